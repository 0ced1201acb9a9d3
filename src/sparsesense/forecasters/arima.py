"""An ARIMA(p, d, q) for each station, fitted by statsmodels and run on the shared filter.

φ(L) (1 − L)ᵈ (y(t) − mean) = θ(L) ε(t)
"""

import warnings
from dataclasses import dataclass

import numpy as np
from pydantic import NonNegativeInt, PositiveInt
from statsmodels.tools.sm_exceptions import ModelWarning
from statsmodels.tsa.arima.model import ARIMA

from sparsesense.forecasters.fitting import Standardizer
from sparsesense.kalman.filtering import StateSpace
from sparsesense.kalman.incremental import KalmanFilter
from sparsesense.methods import Forecaster
from sparsesense.panel import Array, Panel

# A station with fewer readings gets a random walk, which forecasts its latest reading.
MIN_READINGS_PER_PARAMETER = 5
RANDOM_WALK = StateSpace(np.eye(1), np.eye(1), np.eye(1), np.zeros(1))


@dataclass(kw_only=True)
class Arima(Forecaster):
    order: tuple[NonNegativeInt, NonNegativeInt, NonNegativeInt] = (1, 0, 1)
    training_steps: PositiveInt = 4380

    def fit(self, history: Panel) -> None:
        self.scaler = Standardizer.fit(history.values)
        self.filters = []
        for series in self.scaler.transform(history.values).T:
            # The window ends at the station's last reading, since the station may have closed.
            stop = np.flatnonzero(~np.isnan(series)).max(initial=0) + 1
            model = self._fit_station(series[:stop][-self.training_steps :])
            self.filters.append(KalmanFilter(model, self.horizons))
            self.filters[-1].advance(series[:, None])

    def update(self, readings: Panel) -> Array:
        standardized = self.scaler.transform(readings.values)
        forecasts = [
            station_filter.forecast(station_filter.advance(series[:, None]).means)
            for station_filter, series in zip(self.filters, standardized.T, strict=True)
        ]
        return self.scaler.inverse_transform(np.concatenate(forecasts, axis=2))

    def _fit_station(self, series: Array) -> StateSpace:
        observed_values = series[~np.isnan(series)]
        if (
            len(observed_values) < MIN_READINGS_PER_PARAMETER * (sum(self.order) + 1)
            or np.ptp(observed_values) == 0
        ):
            return RANDOM_WALK
        # Q's scale has no effect on a forecast, so it is concentrated out of the likelihood.
        model = ARIMA(series, order=self.order, trend="n", concentrate_scale=True)
        if model.k_params:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", ModelWarning)
                warnings.filterwarnings("ignore", "Non-(stationary|invertible) starting")
                try:
                    model.update(model.fit(return_params=True))
                except np.linalg.LinAlgError:  # the optimizer reached a unit root
                    return RANDOM_WALK
        selection = model["selection"].real
        return StateSpace(
            model["transition"].real, selection @ selection.T, model["design"].real, np.zeros(1)
        )
