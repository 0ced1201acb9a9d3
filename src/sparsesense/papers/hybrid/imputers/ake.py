"""AKE: regressions on the K nearest stations, weighted by their R²."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sparsesense.methods import Settings
from sparsesense.panel import Array
from sparsesense.papers.hybrid.estimator.equations import fill_with_weighted_mean
from sparsesense.papers.hybrid.estimator.imputer import (
    PAIR_COUNT_CANDIDATES,
    CountCandidates,
    NeighbourImputer,
)
from sparsesense.papers.hybrid.estimator.neighbours import find_gaps
from sparsesense.papers.hybrid.estimator.regression import regress_on_neighbours

MIN_WEIGHT = 1e-9  # gives equal weights when every R² is 0


@dataclass(kw_only=True)
class Ake(NeighbourImputer):
    pairs: CountCandidates = PAIR_COUNT_CANDIDATES

    def get_candidates(self) -> dict[str, Sequence[float]]:
        return super().get_candidates() | {"pairs": self.pairs}

    def estimate_readings(self, readings: Array, settings: Settings) -> Array:
        gaps = find_gaps(~np.isnan(readings), self.network, settings["neighbours"])
        estimates, r_squared = regress_on_neighbours(readings, gaps, settings["pairs"])
        weights = r_squared + MIN_WEIGHT
        return fill_with_weighted_mean(readings, gaps, self.initial_values, estimates, weights)
