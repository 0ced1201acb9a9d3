"""Select the stations in rotation, in a seeded random order."""

from dataclasses import dataclass

import numpy as np

from sparsesense.methods import Strategy
from sparsesense.panel import Array, Indices, Panel


@dataclass(kw_only=True)
class RoundRobin(Strategy):
    def fit(self, history: Panel) -> None:
        self.queue = np.random.default_rng(self.seed).permutation(len(history.stations))

    def choose(self, k: int, forecast: Array | None) -> Indices:
        selected = self.queue[:k]
        self.queue = np.concatenate([self.queue[k:], selected])
        return selected
