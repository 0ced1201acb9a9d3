"""Estimate a block's dynamics from anomalies with gaps, in two stages.

In the first, A and each Q are weighted sums of a few spatial patterns, which even a short record
can determine. In the second every entry is free, with the first stage as its prior.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sparsesense.gaps import interpolate_gaps
from sparsesense.kalman.companion import compute_stability_scale
from sparsesense.kalman.filtering import State, compute_moments
from sparsesense.panel import Array
from sparsesense.statespace.dynamics import Dynamics
from sparsesense.threads import parallel_map

# For each iteration, the stride with which it samples the segments. Far from the optimum, a
# fraction of the data gives nearly the same step as all of it.
PATTERN_STRIDES = (3, 3, 2)
FREE_STRIDES = (4, 4, 2, 1)
MIN_RELATIVE_COUNT = 0.25  # of a station's readings per segment, in a subset against all segments
# A minorise-maximise step multiplies each variance by (observed / expected)^0.5 (Zhou, Hu, Zhou
# and Lange, 2019). Over-relaxation reaches the same fixed point in fewer passes over the data.
OVERRELAXATION = 1.5
MAX_PERSISTENCE = 0.9995
OBSERVATION_PRIOR_COUNT = 20  # the weight of R's prior, in readings


class Segment(NamedTuple):
    anomalies: Array  # (T, S)
    volatility: Array  # (T, S)

    def select_rows(self, rows: slice) -> Segment:
        return Segment(self.anomalies[rows], self.volatility[rows])


class SufficientStatistics(NamedTuple):
    """The sums over time that one update needs. They add over segments."""

    second_moment: Array  # X = Σ x xᵀ of the lagged fast states
    cross_moment: Array  # C = A X + Q ∂/∂A
    score_outer_product: Array  # (2, S, S) Σ r rᵀ, fast and slow
    information: Array  # (2, S, S) Σ N, fast and slow
    squared_smoothing_errors: Array  # (S,) Σ u²
    precisions: Array  # (S,) Σ d
    persistence_gradient: float  # ∂/∂ρ
    persistence_curvature: float


def compute_sufficient_statistics(
    dynamics: Dynamics, segment: Segment, initial_state: State
) -> tuple[SufficientStatistics, State]:
    """Return the statistics of `segment`, and the state at its end."""
    inputs = dynamics.build_inputs(segment.volatility)
    moments = compute_moments(dynamics.model, segment.anomalies, initial_state, inputs)
    station_count, fast_size = dynamics.lag_matrices.shape
    fast_cov, slow_cov = dynamics.process_covs
    fast = np.s_[:station_count, :station_count]
    slow = np.s_[fast_size:, fast_size:]
    second_moment = moments.second_moment[:fast_size, :fast_size]
    lag_gradient = moments.transition_gradient[:, :fast_size]
    variance_factors = segment.volatility**2
    statistics = SufficientStatistics(
        second_moment=second_moment,
        cross_moment=dynamics.lag_matrices @ second_moment + fast_cov @ lag_gradient,
        score_outer_product=np.array(
            [moments.score_outer_product[cells] for cells in (fast, slow)]
        ),
        information=np.array([moments.information[cells] for cells in (fast, slow)]),
        squared_smoothing_errors=np.sum(
            moments.smoothed.smoothing_errors**2 * variance_factors, axis=0
        ),
        precisions=np.sum(moments.smoothed.precisions * variance_factors, axis=0),
        persistence_gradient=moments.diagonal_gradient[fast_size:].sum(),
        persistence_curvature=np.trace(np.linalg.solve(slow_cov, moments.second_moment[slow])),
    )
    return statistics, moments.final_state


def fit_dynamics(
    pattern_segments: Sequence[Segment],
    free_segments: Sequence[Segment],
    distances: Array,
    order: int,
    shrinkage: float,
) -> Dynamics:
    """Fit the patterns' weights on `pattern_segments`, then every entry on `free_segments`.

    Args:
        pattern_segments: The data of the first stage.
        free_segments: The data of the second stage.
        distances: (S, S) distances between the stations.
        order: The number of lags of the fast component.
        shrinkage: The weight of the patterns in the second stage, as a number of steps.
    """
    kernels, couplings = _build_spatial_patterns(distances, order)
    dynamics, kernel_weights = _initialize_dynamics(pattern_segments, kernels, couplings)
    for segments in _subsample_segments(pattern_segments, PATTERN_STRIDES):
        statistics = _sum_statistics(dynamics, segments)
        matrices = np.array([statistics.score_outer_product, statistics.information])
        observed, expected = np.einsum("kij,mcij->mck", kernels, matrices)
        kernel_weights = kernel_weights * _compute_variance_factor(observed, expected)
        observation_factor = _compute_variance_factor(
            statistics.squared_smoothing_errors.sum(), statistics.precisions.sum()
        )
        dynamics = Dynamics(
            _stabilize_lags(_fit_couplings(dynamics, statistics, couplings, shrinkage=1e7)),
            _update_persistence(dynamics, statistics),
            np.tensordot(kernel_weights, kernels, 1),
            dynamics.observation_variance * observation_factor,
        )
    pattern_covs = dynamics.process_covs
    for segments in _subsample_segments(free_segments, FREE_STRIDES):
        statistics = _sum_statistics(dynamics, segments)
        # The prior constrains mainly the correlations, because variances are easy to estimate.
        scales = (dynamics.process_covs.diagonal(0, 1, 2) / pattern_covs.diagonal(0, 1, 2)) ** 0.4
        prior = Dynamics(
            _fit_couplings(dynamics, statistics, couplings, shrinkage),
            _update_persistence(dynamics, statistics),
            pattern_covs * scales[:, None] * scales[:, :, None],
            np.full_like(dynamics.observation_variance, np.median(dynamics.observation_variance)),
        )
        dynamics = update_parameters(dynamics, statistics, prior, shrinkage)
        dynamics = replace(dynamics, lag_matrices=_stabilize_lags(dynamics.lag_matrices))
    return dynamics


def update_parameters(
    dynamics: Dynamics, statistics: SufficientStatistics, prior: Dynamics, prior_steps: float
) -> Dynamics:
    """Take one step toward the posterior mode. `prior` weighs `prior_steps` steps, and gives ρ."""
    # A = (C + λ A₀)(X + λ I)⁻¹
    penalty, inverse_moment = _invert_second_moment(dynamics, statistics, prior_steps)
    lag_matrices = (statistics.cross_moment + penalty * prior.lag_matrices) @ inverse_moment

    # Solve Q' (Σ N + ν Q⁻¹) Q' = Q (Σ r rᵀ) Q + ν Q₀ in the basis where Q is the identity.
    root = np.linalg.cholesky(dynamics.process_covs)
    inverse_root = np.linalg.inv(root)
    expected = root.mT @ statistics.information @ root + prior_steps * np.eye(len(lag_matrices))
    observed = root.mT @ statistics.score_outer_product @ root
    observed += prior_steps * inverse_root @ prior.process_covs @ inverse_root.mT
    expected_root = np.linalg.cholesky(expected)
    inverse_expected_root = np.linalg.inv(expected_root)
    geometric_mean = _compute_matrix_power(expected_root.mT @ observed @ expected_root, 0.5)
    ratio = inverse_expected_root.mT @ geometric_mean @ inverse_expected_root
    process_covs = root @ _compute_matrix_power(ratio, OVERRELAXATION) @ root.mT

    variance = dynamics.observation_variance
    prior_precision = OBSERVATION_PRIOR_COUNT / variance
    prior_squares = prior_precision * prior.observation_variance / variance
    variance_factor = _compute_variance_factor(
        statistics.squared_smoothing_errors + prior_squares, statistics.precisions + prior_precision
    )
    return Dynamics(lag_matrices, prior.persistence, process_covs, variance * variance_factor)


def _build_spatial_patterns(distances: Array, order: int) -> tuple[Array, Array]:
    """Return kernels that span each Q, and couplings (self, neighbours, all) that span A."""
    identity = np.eye(len(distances))
    scaled = distances / (np.median(distances[distances > 0]) if distances.any() else 1)
    kernels = [
        np.ones_like(scaled),
        np.exp(-scaled / 2),
        np.exp(-scaled / 0.3),
        np.exp(-(scaled**2)),
        np.exp(-((scaled / 0.3) ** 2)),
        identity,
    ]
    neighbour_weights = np.exp(-np.minimum(scaled, 100) / 0.3) * (1 - identity)
    neighbour_weights /= neighbour_weights.sum(axis=1, keepdims=True) + 1e-300
    patterns = (identity, neighbour_weights, np.ones_like(identity) / len(identity))
    couplings = [np.kron(lag, pattern) for lag in np.eye(order) for pattern in patterns]
    return np.array(kernels), np.array(couplings)


def _initialize_dynamics(
    segments: Sequence[Segment], kernels: Array, couplings: Array
) -> tuple[Dynamics, Array]:
    """Return the starting point of the first stage, and its (2, kernels) weights."""
    station_count = kernels.shape[1]
    # A random walk's variance per step, from the changes between successive readings.
    squares = count = 1e-3
    for anomalies, volatility in segments:
        changes = np.diff(interpolate_gaps(anomalies, np.zeros(station_count)), axis=0)
        squares += np.sum((changes / volatility[1:]) ** 2)
        count += np.sum(~np.isnan(anomalies))
    variance = min(squares / count, 1.0)
    ar_coefficient = np.clip(1 - 2 * variance, 0.3, 0.99)
    kernel_weights = np.outer([0.8, 0.05], np.full(len(kernels), variance / len(kernels)))
    dynamics = Dynamics(
        lag_matrices=ar_coefficient * (0.9 * couplings[0] + 0.1 * couplings[1]),
        persistence=0.985,
        process_covs=np.tensordot(kernel_weights, kernels, 1),
        observation_variance=np.full(station_count, 0.1 * variance),
    )
    return dynamics, kernel_weights


def _subsample_segments(
    segments: Sequence[Segment], strides: Sequence[int]
) -> Iterator[Sequence[Segment]]:
    """Yield each iteration's subset of `segments`, or all if it would under-represent a station."""
    counts = np.array([np.count_nonzero(~np.isnan(values), axis=0) for values, _ in segments])
    for iteration, stride in enumerate(strides):
        subset = slice(iteration % min(stride, len(segments)), None, stride)
        is_representative = counts[subset].mean(axis=0) >= MIN_RELATIVE_COUNT * counts.mean(axis=0)
        yield segments[subset] if is_representative.all() else segments


def _sum_statistics(dynamics: Dynamics, segments: Sequence[Segment]) -> SufficientStatistics:
    state = dynamics.initial_state
    statistics = parallel_map(
        lambda segment: compute_sufficient_statistics(dynamics, segment, state)[0], segments
    )
    return SufficientStatistics._make(map(sum, zip(*statistics, strict=True)))


def _compute_variance_factor(observed: Array | float, expected: Array | float) -> Array:
    """Return the over-relaxed minorise-maximise factor for a variance, within [0.2, 5]."""
    ratio = (np.maximum(observed, 0) + 1e-9) / (np.maximum(expected, 0) + 1e-9)
    return np.clip(ratio ** (OVERRELAXATION / 2), 0.2, 5)


def _invert_second_moment(
    dynamics: Dynamics, statistics: SufficientStatistics, prior_steps: float
) -> tuple[float, Array]:
    """Return λ and (X + λ I)⁻¹. With 100 `prior_steps`, an entry of A has a prior std of 0.04."""
    penalty = 6 * prior_steps * float(dynamics.process_covs[0].diagonal().mean())
    second_moment = statistics.second_moment
    return penalty, np.linalg.inv(second_moment + penalty * np.eye(len(second_moment)))


def _fit_couplings(
    dynamics: Dynamics, statistics: SufficientStatistics, couplings: Array, shrinkage: float
) -> Array:
    """Return the weighted sum of `couplings` A₀ that maximises the likelihood, marginal over A."""
    penalty, inverse_moment = _invert_second_moment(dynamics, statistics, shrinkage)
    precision = penalty * np.linalg.inv(dynamics.process_covs[0])
    basis = couplings.reshape(len(couplings), -1)
    weighted_couplings = precision @ couplings @ (statistics.second_moment @ inverse_moment)
    gram = weighted_couplings.reshape(basis.shape) @ basis.T
    targets = basis @ (precision @ statistics.cross_moment @ inverse_moment).ravel()
    # A weak prior at the current weights resolves what the data cannot, as with one station.
    current_weights = np.linalg.lstsq(basis.T, dynamics.lag_matrices.ravel())[0]
    weights = np.linalg.solve(gram + 2 * np.eye(len(gram)), targets + 2 * current_weights)
    return np.tensordot(weights, couplings, 1)


def _stabilize_lags(lag_matrices: Array) -> Array:
    station_count, fast_size = lag_matrices.shape
    lags = np.arange(fast_size) // station_count + 1
    return lag_matrices * compute_stability_scale(lag_matrices, MAX_PERSISTENCE) ** lags


def _update_persistence(dynamics: Dynamics, statistics: SufficientStatistics) -> float:
    """Take an EM step for ρ, in which the time constant 1 / (1 − ρ) at most doubles or halves."""
    decay_rate = 1 - dynamics.persistence
    step = statistics.persistence_gradient / statistics.persistence_curvature
    decay_rate = np.clip(decay_rate - step, decay_rate / 2, 2 * decay_rate)
    return float(np.clip(1 - decay_rate, 0, MAX_PERSISTENCE))


def _compute_matrix_power(symmetric: Array, exponent: float) -> Array:
    eigenvalues, eigenvectors = np.linalg.eigh(symmetric)
    eigenvalues = np.maximum(eigenvalues, 1e-6 * eigenvalues[..., -1:])
    return eigenvectors * eigenvalues[..., None, :] ** exponent @ eigenvectors.mT
