"""Ridge regressions of each station on its neighbours, with weights that decay in time."""

import numpy as np

from sparsesense.jit import jit_compile
from sparsesense.kalman.simd import allocate_padded, multiply_matrices
from sparsesense.panel import Array, Indices
from sparsesense.statespace.volatility import compute_decayed_sum

SMOOTHER_REFITS_PER_TIME_CONSTANT = 2
FILTER_REFITS_PER_TIME_CONSTANT = 6  # more, because the filter uses only earlier segments


def regress_locally(
    anomalies: Array,
    mean: Array,
    neighbours: Indices,
    stations: Indices,
    penalties: dict[float, float],
    use_smoother: bool,
) -> Array:
    """Return (time constants, T, S) fitted values at `stations`, and NaN elsewhere.

    `penalties` has the ridge penalty for each time constant, which is in steps.
    """
    step_count, station_count = mean.shape
    refits = SMOOTHER_REFITS_PER_TIME_CONSTANT if use_smoother else FILTER_REFITS_PER_TIME_CONSTANT
    fitted = np.full((len(penalties), station_count, step_count), np.nan)
    # The columns are a constant, the level, each neighbour less the level, and the target.
    column_count = neighbours.shape[1] + 3
    table = allocate_padded(step_count, column_count)
    table[:, 0] = 1
    for station in np.unique(stations):
        neighbour_values = mean[:, neighbours[station]]
        level = neighbour_values[:, :3].mean(axis=1)
        table[:, 1] = level
        table[:, 2 : column_count - 1] = neighbour_values - level[:, None]
        table[:, column_count - 1] = anomalies[:, station] - level
        training = table.copy()
        training[np.isnan(anomalies[:, station])] = 0
        for index, (time_constant, penalty) in enumerate(penalties.items()):
            segment_steps = max(round(time_constant / refits), 1)
            grams = _compute_segment_grams(training, column_count, segment_steps)
            sums = compute_decayed_sum(
                grams.reshape(len(grams), -1), time_constant / segment_steps, use_smoother
            )
            if not use_smoother:  # a segment's own readings are in the future
                sums = np.vstack([np.zeros_like(sums[:1]), sums[:-1]])
            predictions = _predict_segments(
                sums.reshape(grams.shape), table, segment_steps, penalty
            )
            fitted[index, station] = level + predictions
    return fitted.mT


@jit_compile
def _compute_segment_grams(table: Array, column_count: int, segment_steps: int) -> Array:
    """Return XᵀX for each segment X of the rows of the padded `table`."""
    grams = np.empty((-(-len(table) // segment_steps), column_count, table.shape[1]))
    for index in range(len(grams)):
        segment = table[index * segment_steps : (index + 1) * segment_steps]
        multiply_matrices(grams[index], segment[:, :column_count].T, segment, False)
    return grams


@jit_compile
def _predict_segments(grams: Array, table: Array, segment_steps: int, penalty: float) -> Array:
    """Solve each segment's ridge regression, and return its predictions for the rows of `table`.

    The last row of a Gram matrix is the target's. The segments are the inner axis of the Gaussian
    elimination, so that it vectorises. A positive definite matrix needs no pivoting.
    """
    segment_count, size = len(grams), grams.shape[1] - 1
    system = np.empty((size, size + 1, segment_count))  # the upper triangle of [G + λI, b]
    for n in range(segment_count):
        # `penalty` is relative to ten steps of the neighbours' columns, and so has no unit.
        square_sum = 0.0
        for i in range(2, size):
            square_sum += grams[n, i, i]
        mean_square = (square_sum / (size - 2) + 1e-6) / (grams[n, 0, 0] + 1)
        for i in range(size):
            for j in range(i, size + 1):
                system[i, j, n] = grams[n, i, j]
            system[i, i, n] += 10 * penalty * mean_square + 1e-9
    for pivot in range(size):
        for i in range(pivot + 1, size):
            factors = system[pivot, i] / system[pivot, pivot]
            for j in range(i, size + 1):
                _subtract_product(system[i, j], factors, system[pivot, j])
    coefficients = system[:, size]
    for i in range(size - 1, -1, -1):
        for j in range(i + 1, size):
            _subtract_product(system[i, size], system[i, j], system[j, size])
        coefficients[i] /= system[i, i]
    predictions = np.zeros(len(table))
    for row in range(len(table)):
        n = row // segment_steps
        for i in range(size):
            predictions[row] += table[row, i] * coefficients[i, n]
    return predictions


@jit_compile
def _subtract_product(out: Array, left: Array, right: Array) -> None:
    for n in range(len(out)):
        out[n] -= left[n] * right[n]
