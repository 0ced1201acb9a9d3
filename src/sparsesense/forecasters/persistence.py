"""Forecast the station's latest reading at every horizon."""

from dataclasses import dataclass

import numpy as np

from sparsesense.forecasters.causal_fill import CausalFill
from sparsesense.methods import Forecaster
from sparsesense.panel import Array, Panel


@dataclass(kw_only=True)
class Persistence(Forecaster):
    def fit(self, history: Panel) -> None:
        self.causal_fill = CausalFill(history)
        self.causal_fill.take(history)

    def update(self, readings: Panel) -> Array:
        latest = self.causal_fill.take(readings)
        return np.repeat(latest[:, None], len(self.horizons), axis=1)
