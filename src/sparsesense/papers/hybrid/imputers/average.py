"""The mean of the nearest stations' readings in the same round."""

from dataclasses import dataclass

import numpy as np

from sparsesense.methods import Settings
from sparsesense.panel import Array
from sparsesense.papers.hybrid.estimator.equations import fill_with_weighted_mean
from sparsesense.papers.hybrid.estimator.imputer import NeighbourImputer
from sparsesense.papers.hybrid.estimator.neighbours import find_gaps


@dataclass(kw_only=True)
class Average(NeighbourImputer):
    def estimate_readings(self, readings: Array, settings: Settings) -> Array:
        gaps = find_gaps(~np.isnan(readings), self.network, settings["neighbours"])
        values = gaps.get_neighbour_values(readings)
        weights = np.ones_like(values)
        return fill_with_weighted_mean(readings, gaps, self.initial_values, values, weights)
