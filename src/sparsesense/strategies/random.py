"""Select a new random set of stations in each step."""

from dataclasses import dataclass

import numpy as np

from sparsesense.methods import Strategy
from sparsesense.panel import Array, Indices, Panel


@dataclass(kw_only=True)
class Random(Strategy):
    def fit(self, history: Panel) -> None:
        self.station_count = len(history.stations)
        self.rng = np.random.default_rng(self.seed)

    def choose(self, k: int, forecast: Array | None) -> Indices:
        return self.rng.permutation(self.station_count)[:k]
