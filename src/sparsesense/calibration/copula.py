"""A Gaussian copula, which joins the marginal predictive distributions into sample paths.

Within a gap or a forecast, the errors' normal scores follow u(t) = ρ u(t−1) + √(1 − ρ²) ε(t), with
ρ = exp(−1 / (correlation_length · distance)). The distance is the number of steps to a reading, or
the lead. A random walk has a correlation length of 2. The stations' ε are equally correlated.
"""

from bisect import bisect
from typing import NamedTuple, Self

import numpy as np

from sparsesense.jit import jit_compile
from sparsesense.panel import Array, Indices

CORRELATION_LENGTHS = np.geomspace(0.05, 50, 31)
RANDOM_WALK_CORRELATION_LENGTH = 2.0


class GaussianCopula(NamedTuple):
    correlation_length: float = RANDOM_WALK_CORRELATION_LENGTH
    station_correlation: float = 0.0

    @classmethod
    def fit(
        cls,
        scores: Array,
        rows: Indices,
        distances: Array,
        sequence_ids: Indices,
        time_ids: Indices,
    ) -> Self:
        """Fit to (N,) `scores` by the method of moments. `HoldoutResiduals` describes the rest."""
        from scipy.special import ndtri  # slow to import

        count = len(scores)
        z_scores = np.empty(count)
        z_scores[np.argsort(scores, kind="stable")] = ndtri((np.arange(count) + 0.5) / count)

        time_groups = np.unique(time_ids, return_inverse=True)[1]
        group_sizes = np.bincount(time_groups)
        pair_products = (np.bincount(time_groups, z_scores) ** 2).sum() - z_scores @ z_scores
        pair_count = group_sizes @ (group_sizes - 1)
        station_correlation = np.clip(pair_products / (pair_count + 30), 0, 0.95)
        correlation_length = _fit_correlation_length(z_scores, rows, distances, sequence_ids)
        return cls(correlation_length, float(station_correlation))

    def sample_z_scores(
        self, rows: Indices, stations: Indices, distances: Array, rng: np.random.Generator
    ) -> Array:
        """Draw normal scores for N cells, which are sorted by row."""
        common = np.sqrt(self.station_correlation) * rng.standard_normal(rows[-1] + 1)[rows]
        individual = np.sqrt(1 - self.station_correlation) * rng.standard_normal(len(rows))
        correlations = np.exp(-1 / (self.correlation_length * distances.astype(float)))
        return _run_autoregression(common + individual, correlations, rows, stations)


def _fit_correlation_length(
    z_scores: Array, rows: Indices, distances: Array, sequence_ids: Indices
) -> float:
    """Return the length under which the sums over sequences have their observed variance."""
    order = np.lexsort((rows, sequence_ids))
    sequences = np.unique(sequence_ids[order], return_inverse=True)[1]
    counts = np.bincount(sequences)
    if counts.max() == 1:
        return RANDOM_WALK_CORRELATION_LENGTH
    sums = np.bincount(sequences, z_scores[order])
    is_first = np.diff(sequences, prepend=-1) != 0
    lags = np.where(is_first, np.inf, np.diff(rows[order], prepend=0) / distances[order])

    def compute_variance_excess(length: float) -> float:
        """Return a measure of modelled less observed variance, which increases with `length`."""
        earlier_sums = _sum_earlier_correlations(np.exp(-lags / length))
        variances = np.bincount(sequences, 1 + 2 * earlier_sums)
        return -float((counts - 1) @ (sums**2 / variances - 1))

    index = bisect(list(CORRELATION_LENGTHS), 0.0, key=compute_variance_excess)
    return float(CORRELATION_LENGTHS[min(index, len(CORRELATION_LENGTHS) - 1)])


@jit_compile
def _sum_earlier_correlations(correlations: Array) -> Array:
    """Sum each cell's correlations with all earlier ones, given those with its predecessor."""
    sums = np.zeros(len(correlations))
    for index in range(1, len(correlations)):
        sums[index] = correlations[index] * (1 + sums[index - 1])
    return sums


@jit_compile
def _run_autoregression(
    innovations: Array, correlations: Array, rows: Indices, stations: Indices
) -> Array:
    """Return u for each cell. A station's sequence restarts where its rows are not consecutive."""
    z_scores = np.empty(len(innovations))
    last_scores = np.zeros(stations.max() + 1)
    last_rows = np.full(stations.max() + 1, -2)
    for index, station in enumerate(stations):
        rho = correlations[index] if last_rows[station] == rows[index] - 1 else 0.0
        z_scores[index] = rho * last_scores[station] + np.sqrt(1 - rho * rho) * innovations[index]
        last_scores[station] = z_scores[index]
        last_rows[station] = rows[index]
    return z_scores
