"""Select the stations that add most to the network's coverage in space and time.

A reading at j covers station s by exp(−d[s, j] / range), which decays by `memory` in each step. A
station's coverage is the maximum over all readings. Stations are selected greedily by the total.
"""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field, PositiveFloat

from sparsesense.methods import Strategy
from sparsesense.panel import Array, Indices, Panel

DecayFactor = Annotated[float, Field(ge=0, lt=1)]


@dataclass(kw_only=True)
class Coverage(Strategy):
    relative_range: PositiveFloat = 0.5  # in mean distances between stations
    memory: DecayFactor = 0.8  # the coverage left after one step; 0 for space only

    def fit(self, history: Panel) -> None:
        distances = history.distances()
        self.kernel = np.exp(-distances / (self.relative_range * distances.mean() or 1.0))
        self.coverage = np.zeros(len(distances))

    def choose(self, k: int, forecast: Array | None) -> Indices:
        self.coverage = self.memory * self.coverage
        selected = np.empty(k, np.intp)
        for rank in range(k):
            totals = np.maximum(self.kernel, self.coverage).sum(axis=1)
            totals[selected[:rank]] = -1
            selected[rank] = totals.argmax()
            self.coverage = np.maximum(self.coverage, self.kernel[selected[rank]])
        return selected
