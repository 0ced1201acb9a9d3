"""The companion form of a vector autoregression of order p.

`lag_matrices` has shape (S, p · S): the p coefficient matrices side by side.
"""

import numpy as np

from sparsesense.panel import Array


def build_companion_matrix(lag_matrices: Array) -> Array:
    """Return the transition matrix F of the state [x(t), …, x(t−p+1)]."""
    station_count, state_size = lag_matrices.shape
    return np.vstack([lag_matrices, np.eye(state_size - station_count, state_size)])


def compute_stability_scale(lag_matrices: Array, max_radius: float) -> float:
    """Return the largest c ≤ 1 that keeps the spectral radius of F within `max_radius`.

    Multiplying the matrix of lag i by cⁱ multiplies each eigenvalue of F by c.
    """
    radius = np.abs(np.linalg.eigvals(build_companion_matrix(lag_matrices))).max()
    return float(max_radius / max(radius, max_radius))
