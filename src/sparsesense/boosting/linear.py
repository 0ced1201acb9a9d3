"""The linear stage of a residual model. It comes first, because trees approximate sums poorly."""

import numpy as np

from sparsesense.numerics import fit_ridge, fit_robust_regression
from sparsesense.panel import Array, Indices

MIN_EXAMPLES_PER_FEATURE = 5
MIN_RESIDUAL = 0.2  # bounds the weights that approximate the absolute error
ROBUST_FIT_COUNT = 4


def fit_grouped_regression(
    features: Array,
    targets: Array,
    weights: Array,
    groups: Indices,
    group_count: int,
    relative_penalty: float,
    is_squared_loss: bool = False,
) -> Array:
    """Fit a ridge regression in each group, minimising the weighted absolute or squared error.

    `features` has shape (N, K), and `targets`, `weights` and `groups` have shape (N,). The result
    has shape (group_count, K), and is zero for a group with too few examples.
    """

    def fit_group(features: Array, targets: Array, weights: Array) -> Array:
        def compute_weights(residuals: Array) -> Array:
            return weights / np.maximum(residuals, MIN_RESIDUAL) / weights.sum()

        if is_squared_loss:
            return fit_ridge(
                features, targets, weights / weights.sum(), relative_penalty=relative_penalty
            )
        return fit_robust_regression(
            features,
            targets,
            compute_weights(np.abs(targets)),
            compute_weights,
            ROBUST_FIT_COUNT,
            relative_penalty=relative_penalty,
        )

    feature_count = features.shape[1]
    coefficients = np.zeros((group_count, feature_count))
    for group in np.flatnonzero(np.bincount(groups) >= MIN_EXAMPLES_PER_FEATURE * feature_count):
        rows = groups == group
        coefficients[group] = fit_group(features[rows], targets[rows], weights[rows])
    return coefficients
