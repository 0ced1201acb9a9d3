"""Compiled recursions behind `filtering.py`, in the univariate form of Durbin and Koopman (2012).

Readings enter one at a time, so a gap is a skipped update and no matrix is inverted. F and Z are
sparse, so a companion or diagonal transition costs only its non-zero entries. An optional array is
omitted by passing it with no rows. Rows as long as the state are padded (see `simd.py`).
"""

from typing import NamedTuple, Self

import numpy as np

from sparsesense.jit import compile_inline, compile_kernel
from sparsesense.kalman.simd import (
    add_product,
    add_scaled,
    combine_rows,
    compute_dot,
    multiply_matrices,
    pad_rows,
    transpose_matrix,
)
from sparsesense.panel import Array, Indices

# A reading with a smaller innovation variance is determined by the state, and is skipped.
MIN_INNOVATION_VARIANCE = 1e-13
MIN_DENSE_ENTRIES = 6  # non-zero entries that make a row or a column dense


class SparseRows(NamedTuple):
    """A matrix in compressed sparse row form."""

    starts: Indices
    columns: Indices
    entries: Array

    @classmethod
    def from_dense(cls, matrix: Array) -> Self:
        rows, columns = np.nonzero(matrix)
        starts = np.searchsorted(rows, np.arange(len(matrix) + 1))
        return cls(starts, np.ascontiguousarray(columns), matrix[rows, columns].astype(float))


class Transition(NamedTuple):
    """A square matrix as a dense top left block plus a sparse remainder."""

    dense_block: Array
    dense_width: int  # without padding
    remainder: SparseRows

    @classmethod
    def from_dense(cls, matrix: Array) -> Self:
        is_dense_row = np.count_nonzero(matrix, axis=1) >= MIN_DENSE_ENTRIES
        is_dense_column = np.count_nonzero(matrix, axis=0) >= MIN_DENSE_ENTRIES
        height = np.flatnonzero(is_dense_row).max(initial=-1) + 1
        width = np.flatnonzero(is_dense_column).max(initial=-1) + 1
        remainder = matrix.copy()
        remainder[:height, :width] = 0
        return cls(pad_rows(matrix[:height, :width]), int(width), SparseRows.from_dense(remainder))


class Model(NamedTuple):
    """A `StateSpace`, as the first arguments of `filter_forward`."""

    transition: Transition
    design: SparseRows
    process_cov: Array
    observation_variance: Array


@compile_inline
def _dot_row(sparse: SparseRows, row: int, vector: Array) -> float:
    """Return sparse[row] · vector."""
    total = 0.0
    for n in range(np.uintp(sparse.starts[row]), np.uintp(sparse.starts[row + 1])):
        total += sparse.entries[n] * vector[np.uintp(sparse.columns[n])]
    return total


@compile_inline
def _multiply_row(sparse: SparseRows, row: int, matrix: Array, addend: Array, out: Array) -> None:
    """out ← addend + sparse[row] · matrix"""
    start, stop = sparse.starts[row], sparse.starts[row + 1]
    combine_rows(out, addend, sparse.entries[start:stop], sparse.columns[start:stop], matrix)


@compile_kernel
def _multiply_vector(transition: Transition, vector: Array, out: Array) -> None:
    """out ← transition · vector"""
    dense_block, _, remainder = transition
    for i in range(len(remainder.starts) - 1):
        out[i] = _dot_row(remainder, i, vector)
        if i < len(dense_block):
            out[i] += compute_dot(dense_block[i], vector)


@compile_kernel
def _multiply_matrix(
    transition: Transition, matrix: Array, out: Array, zeros: Array, column_count: int
) -> None:
    """out ← transition · matrix, but only in `column_count` columns of the dense rows"""
    dense_block, dense_width, remainder = transition
    multiply_matrices(out, dense_block[:, :dense_width], matrix[:, :column_count], False)
    for i in range(len(remainder.starts) - 1):
        if i >= len(dense_block) or remainder.starts[i] < remainder.starts[i + 1]:
            _multiply_row(remainder, i, matrix, out[i] if i < len(dense_block) else zeros, out[i])


@compile_kernel
def _propagate_symmetric(
    transition: Transition, symmetric: Array, left_product: Array, scratch: Array, zeros: Array
) -> None:
    """left_product ← A · symmetric,  symmetric ← A · symmetric · Aᵀ,  with A = transition"""
    size, dense_height = len(symmetric), len(transition.dense_block)
    _multiply_matrix(transition, symmetric, left_product, zeros, size)
    transpose_matrix(scratch, left_product[:size, :size])
    _multiply_matrix(transition, scratch, symmetric, zeros, dense_height)
    _copy_lower_block(symmetric, dense_height)


@compile_inline
def _copy_lower_block(symmetric: Array, split: int) -> None:
    """Complete `symmetric`, whose rows before `split` lack their columns from `split`."""
    transpose_matrix(symmetric[:split, split:], symmetric[split:, :split])


@compile_kernel
def filter_forward(
    transition: Transition,
    design: SparseRows,
    process_cov: Array,
    observation_variance: Array,
    readings: Array,
    state_intercept: Array,
    process_scale: Array,
    observation_scale: Array,
    state: Array,
    means: Array,
    signal: Array,
    variance: Array,
    cross_covs: Array,
    propagated_covs: Array,
    cov_sum: Array,
    workspace: Array,
    index_range: Indices,
) -> float:
    """Filter, advancing `state` (P, with a as a last row) in place. Return the log-likelihood.

    For a reading, `signal`, `variance` and `cross_covs` get z·a, z P zᵀ and P zᵀ just before its
    update; for a gap, the same after all updates of that step. `propagated_covs` gets each step's
    F P, and `cov_sum` gets Σ P / mean(D²) over the steps.
    """
    step_count, station_count = readings.shape
    state_size = len(process_cov)
    cov, mean = state[:state_size], state[state_size]
    propagated_cov, scratch, cross_cov = workspace[0], workspace[1], workspace[2]
    pending_cross_covs, negative_gains = workspace[3], workspace[4]
    zeros, predicted_mean, scale = workspace[5, 0], workspace[5, 1], workspace[5, 2]
    projections = workspace[6, :, 0]
    log_likelihood = 0.0
    determinant = 1.0
    # The update skips P[:split, split:]. `multiply_matrices` is fastest on multiples of 24.
    split = 24 * ((state_size + 12) // 48)
    for t in range(step_count):
        for i in range(state_size):
            scale[i] = process_scale[t, i] if len(process_scale) else 1.0
        if len(propagated_covs):
            propagated_cov = propagated_covs[t]
            weight = state_size / compute_dot(scale, scale)
            for i in range(state_size):
                add_scaled(cov_sum[i], cov_sum[i], weight, cov[i])

        # a ← F a + c,  P ← F P Fᵀ + D Q D
        _multiply_vector(transition, mean, predicted_mean)
        for i in range(state_size):
            mean[i] = predicted_mean[i] + (state_intercept[t, i] if len(state_intercept) else 0.0)
        _propagate_symmetric(transition, cov, propagated_cov, scratch, zeros)
        for i in range(state_size):
            add_product(cov[i], scale[i], process_cov[i], scale)

        # The updates P ← P − K (P zᵀ)ᵀ are deferred to one pass; each P zᵀ is corrected instead.
        if len(cross_covs):
            cross_cov = cross_covs[t]
        count = 0
        for s in range(station_count):
            if np.isnan(readings[t, s]):
                continue
            _multiply_row(design, s, cov, zeros, cross_cov[s])
            for n in range(count):
                projections[n] = _dot_row(design, s, negative_gains[n])
            combine_rows(
                cross_cov[s], cross_cov[s], projections[:count], index_range, pending_cross_covs
            )
            signal[t, s] = _dot_row(design, s, mean)
            variance[t, s] = _dot_row(design, s, cross_cov[s])
            noise_factor = observation_scale[t, s] ** 2 if len(observation_scale) else 1
            innovation_variance = variance[t, s] + observation_variance[s] * noise_factor
            if innovation_variance > MIN_INNOVATION_VARIANCE:
                innovation = readings[t, s] - signal[t, s]
                precision = 1 / innovation_variance
                add_scaled(pending_cross_covs[count], zeros, 1.0, cross_cov[s])
                add_scaled(negative_gains[count], zeros, -precision, cross_cov[s])
                add_scaled(mean, mean, precision * innovation, cross_cov[s])
                count += 1
                log_likelihood -= 0.5 * innovation**2 * precision
                determinant *= 2 * np.pi * innovation_variance
                if not 1e-100 < determinant < 1e100:  # np.log is slow, so call it rarely
                    log_likelihood -= 0.5 * np.log(determinant)
                    determinant = 1.0
        gains = negative_gains[:count, :state_size].T
        multiply_matrices(cov, gains[:split], pending_cross_covs[:, :split], True)
        multiply_matrices(cov[split:], gains[split:], pending_cross_covs, True)
        _copy_lower_block(cov, split)
        if t % 16 == 0:  # rounding makes P asymmetric, and an explosive F amplifies that
            for i in range(state_size):
                for j in range(i):
                    cov[i, j] = cov[j, i]

        for s in range(station_count):
            if np.isnan(readings[t, s]):
                _multiply_row(design, s, cov, zeros, cross_cov[s])
                signal[t, s] = _dot_row(design, s, mean)
                variance[t, s] = _dot_row(design, s, cross_cov[s])
        for i in range(state_size):
            means[t, i] = mean[i]
    return log_likelihood - 0.5 * np.log(determinant)


@compile_kernel
def smooth_backward(
    transposed_transition: Transition,
    design: SparseRows,
    observation_variance: Array,
    readings: Array,
    process_scale: Array,
    observation_scale: Array,
    signal: Array,
    variance: Array,
    cross_covs: Array,
    propagated_covs: Array,
    score: Array,
    information: Array,
    scores: Array,
    smoothing_errors: Array,
    precisions: Array,
    lagged_corrections: Array,
    information_sum: Array,
    gradient_cov_sum: Array,
    workspace: Array,
    index_range: Indices,
    updated_stations: Indices,
) -> None:
    """Smooth `signal` and `variance` in place, moving r (`score`) and N (`information`) back.

    `smoothing_errors` and `precisions` get each reading's u and d, and `scores` each step's r.
    With `propagated_covs`, `lagged_corrections` gets each step's (F P)ᵀ r, `information_sum` gets
    Σ D N D, and `gradient_cov_sum` gets the first S rows of Σ N F P and then its diagonal. Without
    `information`, only the means are smoothed.
    """
    step_count, station_count = readings.shape
    state_size = scores.shape[1]
    left_product, scratch = workspace[0], workspace[1]
    information_products, updates = workspace[2], workspace[3]
    zeros, previous_score, scale = workspace[5, 0], workspace[5, 1], workspace[5, 2]
    projections = workspace[6, :, 0]
    for t in range(step_count - 1, -1, -1):
        # With m = P zᵀ, one pass computes N m for all stations. Each product is then corrected for
        # the updates of N since that pass.
        if len(information):
            multiply_matrices(
                information_products, cross_covs[t, :, :state_size], information, False
            )
        count = 0
        for is_gap_pass in (True, False):
            for s in range(station_count - 1, -1, -1):
                if np.isnan(readings[t, s]) != is_gap_pass:
                    continue
                # The signal gains m·r, and its variance loses mᵀ N m.
                cross_cov, product = cross_covs[t, s], information_products[s]
                correction = compute_dot(cross_cov, score)
                variance_reduction = 0.0
                if len(information):
                    for n in range(count):
                        other = updated_stations[n]
                        projections[n] = _dot_row(design, other, cross_cov)
                        projection = compute_dot(updates[n], cross_cov)
                        for entry in range(design.starts[other], design.starts[other + 1]):
                            column = np.uintp(design.columns[entry])
                            product[column] += design.entries[entry] * projection
                    combine_rows(product, product, projections[:count], index_range, updates)
                    variance_reduction = compute_dot(cross_cov, product)
                noise_factor = observation_scale[t, s] ** 2 if len(observation_scale) else 1
                noise_variance = observation_variance[s] * noise_factor
                innovation_variance = variance[t, s] + noise_variance
                if is_gap_pass or innovation_variance <= MIN_INNOVATION_VARIANCE:
                    signal[t, s] += correction
                    variance[t, s] -= variance_reduction
                    continue

                # u = (v − m·r) / f,  d = (1 + mᵀ N m / f) / f,  for innovation v of variance f
                inverse_variance = 1 / innovation_variance
                smoothing_error = (readings[t, s] - signal[t, s] - correction) * inverse_variance
                precision = (1 + variance_reduction * inverse_variance) * inverse_variance
                smoothing_errors[t, s] = smoothing_error
                precisions[t, s] = precision
                signal[t, s] = readings[t, s] - noise_variance * smoothing_error
                variance[t, s] = noise_variance - noise_variance * noise_variance * precision
                # r ← r + zᵀ u,  N ← N − zᵀ wᵀ − w z,  with w = N m / f − zᵀ d / 2
                start, stop = design.starts[s], design.starts[s + 1]
                for n in range(start, stop):
                    column, weight = np.uintp(design.columns[n]), design.entries[n]
                    score[column] += weight * smoothing_error
                    product[column] -= weight * precision * innovation_variance / 2
                if len(information):
                    add_scaled(updates[count], zeros, -inverse_variance, product)  # −w
                    updated_stations[count] = s
                    count += 1
        # N ← (M + Mᵀ) / 2, with M = N − 2 Zᵀ W. This also removes the asymmetry from rounding,
        # which the propagation of only one off-diagonal block can amplify.
        if len(information):
            for n in range(count):
                s = updated_stations[n]
                for entry in range(design.starts[s], design.starts[s + 1]):
                    row = information[np.uintp(design.columns[entry])]
                    add_scaled(row, row, 2 * design.entries[entry], updates[n])
            transpose_matrix(scratch, information[:, :state_size])
            for i in range(state_size):
                add_scaled(information[i], information[i], 1.0, scratch[i])
                add_scaled(information[i], zeros, 0.5, information[i])

        if len(propagated_covs):
            propagated_cov = propagated_covs[t]
            combine_rows(
                lagged_corrections[t], zeros, score[:state_size], index_range, propagated_cov
            )
            for i in range(state_size):
                scale[i] = process_scale[t, i]
            for i in range(state_size):
                add_product(information_sum[i], scale[i], information[i], scale)
                add_product(gradient_cov_sum[station_count], 1.0, information[i], propagated_cov[i])
            multiply_matrices(
                gradient_cov_sum, information[:station_count, :state_size], propagated_cov, True
            )
        # r ← Fᵀ r,  N ← Fᵀ N F
        _multiply_vector(transposed_transition, score, previous_score)
        for i in range(state_size):
            scores[t, i] = score[i]
            score[i] = previous_score[i]
        if len(information):
            _propagate_symmetric(transposed_transition, information, left_product, scratch, zeros)
