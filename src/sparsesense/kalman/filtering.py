"""Kalman filtering and smoothing with missing readings, for M states and S stations.

x(t) = F x(t−1) + c(t) + D(t) η(t),   η ~ N(0, Q)
y(t) = Z x(t) + e(t) ε(t),            ε ~ N(0, diag(R))

r and N are the backward recursion's score and information (Durbin and Koopman, 2012).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sparsesense.kalman import kernels
from sparsesense.kalman.kernels import SparseRows, Transition
from sparsesense.kalman.simd import allocate_padded, pad_rows
from sparsesense.panel import Array, Indices

# A record that needs more is smoothed in segments, each filtered again from a saved state.
MAX_SMOOTHER_BYTES = 2**28

# The kernels take an array with no rows in place of None.
_EMPTY, _EMPTY_3D = np.empty((0, 0)), np.empty((0, 0, 0))


@dataclass(frozen=True)
class StateSpace:
    transition: Array  # F (M, M)
    process_cov: Array  # Q (M, M)
    design: Array  # Z (S, M)
    observation_variance: Array  # R (S,)

    @cached_property
    def _kernel_model(self) -> kernels.Model:
        return kernels.Model(
            Transition.from_dense(self.transition),
            SparseRows.from_dense(self.design),
            pad_rows(self.process_cov),
            _to_contiguous(self.observation_variance),
        )

    @cached_property
    def _transposed_transition(self) -> Transition:
        return Transition.from_dense(self.transition.T)


class PiecewiseModel(NamedTuple):
    """Models of one shape, each of which holds for `segment_steps` consecutive rows."""

    models: Sequence[StateSpace]
    segment_steps: int


class State(NamedTuple):
    """The state's distribution at the step before the next reading."""

    mean: Array  # (M,)
    cov: Array  # (M, M)


class Inputs(NamedTuple):
    """The time-varying terms of the model. Each is optional."""

    state_intercept: Array = _EMPTY  # c (T, M)
    process_scale: Array = _EMPTY  # the diagonal of D (T, M)
    observation_scale: Array = _EMPTY  # e (T, S)

    def select_rows(self, rows: slice) -> Inputs:
        return Inputs(*(_to_contiguous(array[rows]) for array in self))


NO_INPUTS = Inputs()


class Filtered(NamedTuple):
    means: Array  # (T, M) E[x(t) | y up to t]
    gap_variance: Array  # (T, S) Var[Z x(t) | y up to t]; valid in the gaps only
    final_state: State
    log_likelihood: float


class Smoothed(NamedTuple):
    signal: Array  # (T, S) E[Z x(t) | all y]
    variance: Array  # (T, S) Var[Z x(t) | all y]; NaN unless requested
    smoothing_errors: Array  # (T, S) u; a reading's leave-one-out residual is u / d
    precisions: Array  # (T, S) d, 0 in the gaps; that residual's variance is 1 / d
    log_likelihood: float


class Moments(NamedTuple):
    """The statistics that EM needs. The gradients follow Koopman and Shephard (1992)."""

    smoothed: Smoothed
    final_state: State
    lagged_means: Array  # (T, M) x̂ = E[x(t−1) | all y]
    # Σ (x̂ x̂ᵀ + P) / mean(D²). The filtered P bounds the smoothed one and is far cheaper.
    second_moment: Array
    # ∂/∂F = Σ r x̂ᵀ − N F P is expensive, so only its first S rows and its diagonal are computed.
    transition_gradient: Array
    diagonal_gradient: Array
    score_outer_product: Array  # Σ D r rᵀ D
    information: Array  # Σ D N D;  2 ∂/∂Q = score_outer_product − information


def run_filter(
    model: StateSpace, readings: Array, initial_state: State, inputs: Inputs = NO_INPUTS
) -> Filtered:
    """Filter the (T, S) `readings`, which are NaN where missing."""
    return _run_forward(model, _to_contiguous(readings), initial_state, inputs)[0]


def run_smoother(
    model: StateSpace | PiecewiseModel,
    readings: Array,
    initial_state: State,
    inputs: Inputs = NO_INPUTS,
    with_variance: bool = True,
) -> Smoothed:
    """Smooth the (T, S) `readings`, which are NaN where missing."""
    moments = _run_both_passes(
        model, readings, initial_state, inputs, with_variance, with_moments=False
    )
    return moments.smoothed


def compute_moments(
    model: StateSpace, readings: Array, initial_state: State, inputs: Inputs
) -> Moments:
    """Smooth the (T, S) `readings`, and accumulate the statistics for one EM step."""
    if not len(inputs.process_scale):
        inputs = inputs._replace(process_scale=np.ones((len(readings), len(initial_state.mean))))
    return _run_both_passes(
        model, readings, initial_state, inputs, with_variance=True, with_moments=True
    )


def _to_contiguous(array: Array) -> Array:
    # One dtype and memory layout, so that each kernel is compiled once.
    return np.require(array, np.float64, ("C", "W"))


def _allocate_workspace(station_count: int, state_size: int) -> tuple[Array, Indices]:
    """Return seven zeroed matrices and an index range for the kernels, which cannot allocate."""
    row_count = max(station_count, state_size, 3)
    return allocate_padded(7, row_count, state_size), np.arange(row_count)


def _validate_shapes(model: StateSpace, readings: Array, state: State, inputs: Inputs) -> None:
    """Raise ValueError for a wrong shape, because the kernels do not check bounds."""
    step_count = len(readings)
    station_count, state_size = model.design.shape
    actual = [readings.shape, state.cov.shape]
    expected = [(step_count, station_count), (state_size, state_size)]
    for array, width in zip(inputs, (state_size, state_size, station_count), strict=True):
        if len(array):
            actual.append(array.shape)
            expected.append((step_count, width))
    if actual != expected:
        raise ValueError(
            f"expected shapes {expected} for readings, initial_state.cov and inputs, got {actual}"
        )


def _run_forward(
    model: StateSpace,
    readings: Array,
    initial_state: State,
    inputs: Inputs,
    cross_covs: Array = _EMPTY_3D,
    propagated_covs: Array = _EMPTY_3D,
    cov_sum: Array = _EMPTY,
) -> tuple[Filtered, Array]:
    """Call `kernels.filter_forward`, which documents the last three arguments and the signal."""
    _validate_shapes(model, readings, initial_state, inputs)
    station_count, state_size = model.design.shape
    state_buffer = allocate_padded(state_size + 1, state_size)
    state = State(state_buffer[state_size, :state_size], state_buffer[:state_size, :state_size])
    state.mean[:], state.cov[:] = initial_state
    means = np.empty((len(readings), state_size))
    signal, variance = np.empty((2, *readings.shape))
    if inputs is not NO_INPUTS:
        inputs = inputs.select_rows(slice(None))  # makes them contiguous
    log_likelihood = kernels.filter_forward(
        *model._kernel_model,
        readings,
        *inputs,
        state_buffer,
        means,
        signal,
        variance,
        cross_covs,
        propagated_covs,
        cov_sum,
        *_allocate_workspace(station_count, state_size),
    )
    return Filtered(means, variance, state, log_likelihood), signal


def _run_both_passes(
    model: StateSpace | PiecewiseModel,
    readings: Array,
    initial_state: State,
    inputs: Inputs,
    with_variance: bool,
    with_moments: bool,
) -> Moments:
    """Filter to the start of each segment, then filter and smooth the segments, last first."""
    readings = _to_contiguous(readings)
    step_count, station_count = readings.shape
    state_size = len(initial_state.mean)
    if isinstance(model, StateSpace):
        stored_row_count = station_count + state_size if with_moments else station_count
        max_steps = MAX_SMOOTHER_BYTES // (8 * state_size * stored_row_count)
        segment_steps = max(1, min(step_count, max_steps))
        model = PiecewiseModel([model] * -(-step_count // segment_steps), segment_steps)
    models, segment_steps = model
    segments = [slice(row, row + segment_steps) for row in range(0, step_count, segment_steps)]
    states = [initial_state]
    for segment_model, rows in zip(models, segments[:-1], strict=False):
        filtered = run_filter(segment_model, readings[rows], states[-1], inputs.select_rows(rows))
        states.append(filtered.final_state)

    moment_steps = segment_steps if with_moments else 0
    cross_covs = allocate_padded(segment_steps, station_count, state_size, zeroed=False)
    propagated_covs = allocate_padded(moment_steps, state_size, state_size, zeroed=False)
    lagged_corrections = allocate_padded(moment_steps, state_size)
    signal, variance, smoothing_errors, precisions = np.zeros((4, step_count, station_count))
    scores, lagged_means = np.empty((2, step_count, state_size))
    score = allocate_padded(state_size)
    information = allocate_padded(state_size, state_size) if with_variance else _EMPTY
    information_sum, cov_sum = allocate_padded(2, state_size, state_size)
    gradient_cov_sum = allocate_padded(station_count + 1, state_size)
    log_likelihood = 0.0
    end_states = []
    for segment_model, rows, state in reversed(list(zip(models, segments, states, strict=True))):
        segment_inputs = inputs.select_rows(rows)
        filtered, signal[rows] = _run_forward(
            segment_model,
            readings[rows],
            state,
            segment_inputs,
            cross_covs,
            propagated_covs,
            cov_sum,
        )
        variance[rows] = filtered.gap_variance
        log_likelihood += filtered.log_likelihood
        end_states.append(filtered.final_state)
        kernels.smooth_backward(
            segment_model._transposed_transition,
            segment_model._kernel_model.design,
            segment_model._kernel_model.observation_variance,
            readings[rows],
            segment_inputs.process_scale,
            segment_inputs.observation_scale,
            signal[rows],
            variance[rows],
            cross_covs,
            propagated_covs,
            score,
            information,
            scores[rows],
            smoothing_errors[rows],
            precisions[rows],
            lagged_corrections,
            information_sum,
            gradient_cov_sum,
            *_allocate_workspace(station_count, state_size),
            np.empty(station_count, np.intp),
        )
        if with_moments:
            # x̂(t−1) = a(t−1) + (F P)ᵀ r(t)
            lagged_means[rows] = np.vstack([state.mean, filtered.means[:-1]])
            lagged_means[rows] += lagged_corrections[: len(filtered.means), :state_size]
    if not with_variance:
        variance[:] = precisions[:] = np.nan
    smoothed = Smoothed(signal, variance, smoothing_errors, precisions, log_likelihood)
    if not with_moments:
        return Moments(smoothed, end_states[0], *[_EMPTY] * 6)
    scaled_scores = scores * inputs.process_scale
    weighted_means = lagged_means / np.mean(inputs.process_scale**2, axis=1, keepdims=True)
    row_cov_terms = gradient_cov_sum[: min(station_count, state_size), :state_size]
    diagonal_cov_terms = gradient_cov_sum[-1, :state_size]
    return Moments(
        smoothed,
        end_states[0],
        lagged_means,
        second_moment=weighted_means.T @ lagged_means + cov_sum[:, :state_size],
        transition_gradient=scores[:, :station_count].T @ lagged_means - row_cov_terms,
        diagonal_gradient=np.sum(scores * lagged_means, axis=0) - diagonal_cov_terms,
        score_outer_product=scaled_scores.T @ scaled_scores,
        information=information_sum[:, :state_size],
    )
