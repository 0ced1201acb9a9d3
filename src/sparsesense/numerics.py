"""Ridge regression, robust regression and the sampling of row segments."""

from collections.abc import Callable

import numpy as np

from sparsesense.panel import Array, Mask

# A segment with less than this fraction of the mean number of readings is never sampled.
MIN_RELATIVE_READING_COUNT = 0.2


def fit_ridge(
    features: Array,
    targets: Array,
    weights: Array | None = None,
    *,
    penalty: float = 0.0,
    relative_penalty: float = 0.0,
) -> Array:
    """Solve the weighted ridge regression (Xᵀ W X + Λ) β = Xᵀ W y.

    Args:
        features: X, of shape (N, K).
        targets: y, of shape (N,) or (N, M).
        weights: The diagonal of W, of shape (N,). Defaults to ones.
        penalty: The constant part of each diagonal entry of Λ.
        relative_penalty: The part of Λ that is a fraction of the diagonal of Xᵀ W X, and so does
            not depend on the units of the features.

    Returns:
        β, of shape (K,) or (K, M).
    """
    weighted = features.T if weights is None else features.T * weights
    gram = weighted @ features
    penalties = penalty + relative_penalty * (gram.diagonal() + 1e-9)
    return solve_ridge(gram, weighted @ targets, penalties)


def solve_ridge(grams: Array, cross_products: Array, penalties: Array) -> Array:
    """Solve (G + diag(penalties)) β = b for a batch of Gram matrices G, of shape (…, K, K).

    `cross_products` is b, of shape (K,) or (…, K, M). `penalties` broadcasts to (…, K).
    """
    penalized = grams.copy()
    diagonal = np.arange(grams.shape[-1])
    penalized[..., diagonal, diagonal] += penalties
    return np.linalg.solve(penalized, cross_products)


def fit_robust_regression(
    features: Array,
    targets: Array,
    weights: Array,
    compute_weights: Callable[[Array], Array],
    fit_count: int,
    **penalties: float,
) -> Array:
    """Return the (K,) coefficients of `fit_count` iteratively reweighted calls of `fit_ridge`.

    The first fit uses `weights`. Each later one uses `compute_weights` of the (N,) absolute
    residuals of the fit before it.
    """
    coefficients = fit_ridge(features, targets, weights, **penalties)
    for _ in range(fit_count - 1):
        weights = compute_weights(np.abs(targets - features @ coefficients))
        coefficients = fit_ridge(features, targets, weights, **penalties)
    return coefficients


def sample_segments(observed: Mask, total_steps: int, segment_steps: int) -> list[slice]:
    """Select evenly spaced row segments of the (T, S) mask `observed`, in order of time.

    The rows are split into equal segments of at most `segment_steps`. Of those that are not nearly
    empty, the sample has as many as fit in `total_steps`, and at least two if two exist.
    """
    step_count = len(observed)
    edges = np.linspace(0, step_count, -(-step_count // segment_steps) + 1).astype(int)
    reading_counts = np.add.reduceat(observed.sum(axis=1), edges[:-1])
    usable = np.flatnonzero(reading_counts >= MIN_RELATIVE_READING_COUNT * reading_counts.mean())
    sample_size = min(max(total_steps // segment_steps, 2), len(usable))
    selected = usable[((np.arange(sample_size) + 0.5) * len(usable) / sample_size).astype(int)]
    return [slice(edges[index], edges[index + 1]) for index in selected]
