"""Positions of the stations, and their nearest neighbours."""

import numpy as np

from sparsesense.gaps import compute_observed_mean
from sparsesense.panel import Array, Indices, Panel

MAX_EMBEDDING_ROWS = 2000
EMBEDDING_DIMENSION = 16


def compute_positions(history: Panel) -> Array:
    """Return the (S, D) coordinates or, without them, an embedding of the stations' correlation."""
    if history.coordinates is not None and np.isfinite(history.coordinates).all():
        return history.coordinates
    rows = np.flatnonzero(history.observed.any(axis=1))
    if not len(rows):
        return np.zeros((len(history.stations), 1))
    values = history.values[rows[:: len(rows) // MAX_EMBEDDING_ROWS + 1]]
    values = values - compute_observed_mean(values, axis=0)
    values = np.nan_to_num(values / (np.sqrt(compute_observed_mean(values**2, axis=0)) + 1e-300))
    # The leading principal components by subspace iteration, whose cost is linear in S.
    basis = np.random.default_rng(0).standard_normal((len(values), EMBEDDING_DIMENSION))
    for _ in range(4):
        basis = np.linalg.qr(values @ (values.T @ basis)).Q
    embedding = values.T @ basis
    return embedding / (np.linalg.norm(embedding, axis=1, keepdims=True) + 1e-12)


def find_nearest_neighbours(positions: Array, count: int) -> Indices:
    """Return (S, count) indices of the nearest other stations; the farthest repeats if needed."""
    from scipy.spatial import KDTree  # a slow import, which a saved model does not need

    ranks = np.minimum(np.arange(count) + 2, len(positions))  # rank 1 is the station itself
    _, indices = KDTree(positions).query(positions, k=ranks[-1])
    return indices.reshape(len(positions), -1)[:, ranks - 1]
