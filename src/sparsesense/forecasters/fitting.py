"""Steps that DSAR and the linear baselines share for fitting to readings with gaps."""

from typing import NamedTuple, Self

import numpy as np

from sparsesense.gaps import station_means
from sparsesense.kalman.companion import build_companion_matrix, compute_stability_scale
from sparsesense.kalman.filtering import NO_INPUTS, Inputs, StateSpace, compute_moments
from sparsesense.kalman.incremental import create_standard_normal_state
from sparsesense.panel import Array

# Fitting starts from persistent stations whose process noise has a correlation of 0.5.
INITIAL_AR_COEFFICIENT = 0.95
MAX_ROOT_MODULUS = 0.999
DEFAULT_RIDGE_PENALTY = 1e-3
NORM_BOUND_EXPONENT = 512


class Standardizer(NamedTuple):
    """Subtracts each station's mean, and divides by one scale for the whole network."""

    means: Array  # (S,)
    scale: float

    @classmethod
    def fit(cls, values: Array) -> Self:
        means = station_means(values)
        (variance,) = station_means(((values - means) ** 2).reshape(-1, 1))
        return cls(means, float(np.sqrt(variance)) or 1.0)

    def transform(self, values: Array) -> Array:
        return (values - self.means) / self.scale

    def inverse_transform(self, standardized: Array) -> Array:
        return standardized * self.scale + self.means


def lag_rows(rows: Array) -> Array:
    """Shift `rows` one step later. The first becomes zero, the mean of standardized values."""
    return np.vstack([np.zeros_like(rows[:1]), rows[:-1]])


def create_initial_process_cov(station_count: int) -> Array:
    """Return the (S, S) process covariance that gives the initial AR(1) unit variance."""
    return (1 - INITIAL_AR_COEFFICIENT**2) * (np.eye(station_count) + 1) / 2


def compute_damping_factors(lag_matrices: Array) -> Array:
    """Return (p,) factors for the (p, S, S) `lag_matrices` that keep forecasts bounded."""
    lags = np.hstack(list(lag_matrices))
    # No root exceeds ‖Fⁿ‖^(1/n). This bound nearly always avoids the much slower eigenvalues.
    with np.errstate(over="ignore", invalid="ignore"):
        power = np.linalg.matrix_power(build_companion_matrix(lags), NORM_BOUND_EXPONENT)
        is_stable = np.linalg.norm(power) < MAX_ROOT_MODULUS**NORM_BOUND_EXPONENT
    scale = 1.0 if is_stable else compute_stability_scale(lags, MAX_ROOT_MODULUS)
    return np.cumprod(np.full(len(lag_matrices), scale))


def relax_coefficients(old: Array, new: Array, readings: Array) -> Array:
    """Move coefficients from `old` toward `new`, their regression on the filter's estimates.

    An estimate that is g steps old has had the old coefficients applied g times, so the regression
    overshoots about g-fold. A step proportional to the observed fraction, 1 / g, is stable.
    """
    return old + min(1.5 * float(np.mean(~np.isnan(readings))), 1.0) * (new - old)


def refit_process_cov(
    model: StateSpace, readings: Array, blocks: list[slice], inputs: Inputs = NO_INPUTS
) -> list[Array]:
    """Take one step toward the maximum-likelihood value of each of Q's diagonal `blocks`.

    With E = Σ η̂ η̂ᵀ the scatter matrix of the smoothed process noise and V its expectation under
    the model, the likelihood is stationary where E = V. The step is Q ← V^−½ E V^−½ in coordinates
    where Q = I. Unlike the EM step, it does not shrink as readings get sparser.
    """
    moments = compute_moments(model, readings, create_standard_normal_state(model), inputs)
    covs = []
    for block in blocks:
        cholesky = np.linalg.cholesky(model.process_cov[block, block])
        whitening = np.linalg.solve(cholesky, model.process_cov[block])  # η̂ = Q r
        # A prior of one sample per dimension at the old Q regularizes a short record.
        identity = np.eye(len(cholesky))
        scatter, expected_scatter = (
            whitening @ moment @ whitening.T + len(cholesky) * identity
            for moment in (moments.score_outer_product, moments.information)
        )
        eigenvalues, eigenvectors = np.linalg.eigh(expected_scatter)
        step = cholesky @ (eigenvectors / np.sqrt(eigenvalues)) @ eigenvectors.T
        covs.append(step @ scatter @ step.T + 1e-6 * identity)
    return covs
