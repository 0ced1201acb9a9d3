"""The local ridge regressions against a direct weighted least-squares fit."""

import numpy as np
import pytest

from sparsesense.imputation.local_regression import regress_locally


@pytest.mark.parametrize(("use_smoother", "segment_steps"), [(True, 6), (False, 2)])
def test_fitted_values_equal_weighted_ridge_regression(use_smoother, segment_steps):
    time_constant, penalty = 12.0, 0.3
    rng = np.random.default_rng(0)
    mean = rng.normal(size=(83, 6))
    anomalies = np.where(rng.random(mean.shape) < 0.3, np.nan, mean)
    neighbours = (np.arange(6)[:, None] + np.arange(1, 6)) % 6
    (actual,) = regress_locally(
        anomalies, mean, neighbours, np.array([0]), {time_constant: penalty}, use_smoother
    )
    assert np.isnan(actual[:, 1:]).all()

    level = mean[:, 1:4].mean(axis=1)
    design = np.column_stack([np.ones(len(mean)), level, mean[:, 1:] - level[:, None]])
    segments = np.arange(len(mean)) // segment_steps
    for row in (20, 41, 82):
        ages = segments[row] - segments - (not use_smoother)
        weights = np.exp(-np.abs(ages) * segment_steps / time_constant)
        weights *= ~np.isnan(anomalies[:, 0]) & (use_smoother | (ages >= 0))
        gram = design.T * weights @ design
        mean_square = gram.diagonal()[2:].mean() / (weights.sum() + 1)
        gram += 10 * penalty * mean_square * np.eye(len(gram))
        coefficients = np.linalg.solve(gram, design.T * weights @ (mean[:, 0] - level))
        assert actual[row, 0] == pytest.approx(level[row] + design[row] @ coefficients, abs=1e-6)
