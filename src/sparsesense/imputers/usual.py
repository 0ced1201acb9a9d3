"""Fill each gap with the station's mean at that time of the day or the week."""

from dataclasses import dataclass

import numpy as np

from sparsesense.gaps import station_means
from sparsesense.methods import Imputer
from sparsesense.panel import Array, Panel
from sparsesense.statespace.normalizer import Normalizer
from sparsesense.statespace.seasonality import find_repeated_periods


@dataclass(kw_only=True)
class Usual(Imputer):
    def fit(self, history: Panel) -> None:
        period = max(find_repeated_periods(history), default=0)
        self.normalizer = Normalizer.fit(history, power=1, seasonal=False, profile_period=period)
        errors = np.abs(history.values - self._predict_means(history))
        self.error_scales = station_means(errors) + 1e-12

    def fill(self, panel: Panel) -> Array:
        return np.where(panel.observed, panel.values, self._predict_means(panel))

    def fill_with_spread(self, panel: Panel) -> tuple[Array, Array]:
        return self.fill(panel), np.broadcast_to(self.error_scales, panel.values.shape)

    def _predict_means(self, panel: Panel) -> Array:
        return self.normalizer.inverse_transform(np.zeros(panel.values.shape), panel.times)
