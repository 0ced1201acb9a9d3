"""Select the stations that most reduce the next forecast's expected squared error.

The strategy runs a separate Kalman filter, so it works with any forecaster.
"""

from dataclasses import dataclass

import numpy as np

from sparsesense.methods import Strategy
from sparsesense.panel import Array, Indices, Panel
from sparsesense.planning.sensor_selection import SensorSelector
from sparsesense.statespace.online_filter import warm_up_filter
from sparsesense.statespace.selection import StateSpaceSettings


@dataclass(kw_only=True)
class Variance(StateSpaceSettings, Strategy):
    def fit(self, history: Panel) -> None:
        model = self.fit_for_forecasting(history)
        self.selector = SensorSelector(warm_up_filter(model, history, ()), history)

    def choose(self, k: int, forecast: Array | None) -> Indices:
        return np.array([station for station, _ in self.selector.rank_columns(k)], dtype=np.intp)

    def observe(self, stations: Indices, readings: Array) -> None:
        self.selector.observe_readings(stations, readings)
