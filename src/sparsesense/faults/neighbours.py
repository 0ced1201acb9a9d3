"""Select each station's neighbours, and average their readings robustly."""

from typing import NamedTuple, Self

import numpy as np

from sparsesense.geometry import compute_positions, find_nearest_neighbours
from sparsesense.jit import jit_compile
from sparsesense.panel import Array, Indices, Panel

CANDIDATE_COUNT = 24
NEIGHBOUR_COUNT = 7
MIN_PAIRED_READINGS = 12  # to estimate a correlation
MIN_CORRELATION = 0.3


class NeighbourWeights(NamedTuple):
    indices: Indices  # (S, K)
    weights: Array  # (S, K); 0 for an unused entry

    @classmethod
    def fit(cls, standardized: Panel) -> Self:
        """Select the most correlated of the nearest stations, from readings of unit scale."""
        values = np.clip(standardized.values, -4, 4)
        station_count = values.shape[1]
        if station_count > CANDIDATE_COUNT + 1:
            positions = compute_positions(standardized.with_values(values))
            candidates = find_nearest_neighbours(positions, CANDIDATE_COUNT)
        else:  # all the others, or a lone station itself
            offsets = np.arange(1, max(station_count, 2))
            candidates = (np.arange(station_count)[:, None] + offsets) % station_count
        changes = np.diff(values, axis=0)
        # The extra row gives a station without changes a positive scale.
        change_scale = np.nanmean(np.abs(np.r_[changes, [[1e-9] * station_count]]), axis=0)
        level_correlation = _compute_correlations(values, candidates)
        change_correlation = _compute_correlations((changes / change_scale).clip(-4, 4), candidates)
        weights = 1 / ((1.02 - level_correlation) * (1.1 - change_correlation))
        is_self = candidates == np.arange(station_count)[:, None]
        weights = np.where((level_correlation > MIN_CORRELATION) & ~is_self, weights, 0)
        order = np.argsort(-weights, axis=1, kind="stable")[:, :NEIGHBOUR_COUNT]
        weights = np.take_along_axis(weights, order, axis=1)
        return cls(
            indices=np.take_along_axis(candidates, order, axis=1),
            weights=weights / (weights.sum(axis=1, keepdims=True) + 1e-300),
        )


@jit_compile
def _compute_correlations(values: Array, candidates: Indices) -> Array:
    """Return the (S, K) correlation of each column with its candidates; 0 if it is undefined."""
    correlations = np.zeros(candidates.shape)
    for station in range(len(candidates)):
        for rank, candidate in enumerate(candidates[station]):
            count = sum_x = sum_y = sum_xx = sum_yy = sum_xy = 0.0
            for t in range(len(values)):
                x, y = values[t, station], values[t, candidate]
                if not np.isnan(x + y):
                    count += 1
                    sum_x, sum_y = sum_x + x, sum_y + y
                    sum_xx, sum_yy, sum_xy = sum_xx + x * x, sum_yy + y * y, sum_xy + x * y
            variances = (count * sum_xx - sum_x * sum_x) * (count * sum_yy - sum_y * sum_y)
            if count >= MIN_PAIRED_READINGS and variances > 0:
                correlations[station, rank] = (count * sum_xy - sum_x * sum_y) / np.sqrt(variances)
    return correlations


@jit_compile
def compute_robust_neighbour_mean(
    values: Array, neighbours: NeighbourWeights, tolerance: float
) -> tuple[Array, Array, Array]:
    """Return the (T, S) mean, median absolute deviation (MAD) and count of observed neighbours.

    The mean is weighted, and winsorized at 3 MAD from the neighbours' median. The median of one
    or two neighbours is not robust to a faulty one. So then the station's value and the
    long-run mean, 0, complete a sample of three, and values are winsorized at `tolerance`.
    """
    means, mads, counts = np.zeros((3, *values.shape))
    sample, weights, buffer = np.empty((3, max(neighbours.indices.shape[1], 3)))
    for t in range(len(values)):
        for station in range(values.shape[1]):
            count = 0
            for rank, neighbour in enumerate(neighbours.indices[station]):
                if neighbours.weights[station, rank] > 0 and not np.isnan(values[t, neighbour]):
                    sample[count] = buffer[count] = values[t, neighbour]
                    weights[count] = neighbours.weights[station, rank]
                    count += 1
            if count == 0:
                continue
            if count >= 3:
                median = _compute_median(buffer, count)
                for index in range(count):
                    buffer[index] = abs(sample[index] - median)
                mads[t, station] = _compute_median(buffer, count)
                limit = 3 * mads[t, station]
            else:
                buffer[2] = 0
                buffer[count] = 0 if np.isnan(values[t, station]) else values[t, station]
                median = _compute_median(buffer, 3)
                limit = tolerance
            weighted_sum = weight_sum = 0.0
            for index in range(count):
                weighted_sum += weights[index] * min(max(sample[index] - median, -limit), limit)
                weight_sum += weights[index]
            means[t, station] = median + weighted_sum / weight_sum
            counts[t, station] = count
    return means, mads, counts


@jit_compile
def _compute_median(buffer: Array, count: int) -> float:
    """Return the median of `buffer[:count]`, which is sorted in place without branches."""
    for sorted_count in range(1, count):
        for index in range(sorted_count, 0, -1):
            left, right = buffer[index - 1], buffer[index]
            buffer[index - 1], buffer[index] = min(left, right), max(left, right)
    return (buffer[count // 2] + buffer[(count - 1) // 2]) / 2
