"""Tests of the fitting steps that the linear forecasters share."""

import numpy as np
import pytest

from sparsesense.forecasters import fitting
from sparsesense.kalman.filtering import StateSpace

EXPLOSIVE_LAGS = np.array([1.7, -0.6]).reshape(2, 1, 1)  # roots 1.2 and 0.5


def test_refit_process_cov_reaches_sample_covariance():
    noise = np.random.default_rng(0).standard_normal((2000, 2)) @ [[2, 1], [0, 1]]
    model = StateSpace(np.zeros((2, 2)), np.eye(2), np.eye(2), np.zeros(2))
    (cov,) = fitting.refit_process_cov(model, noise, [slice(2)])
    np.testing.assert_allclose(cov, noise.T @ noise / 2000, rtol=0.005)


def test_damping_factors_shrink_explosive_root():
    damped = EXPLOSIVE_LAGS * fitting.compute_damping_factors(EXPLOSIVE_LAGS)[:, None, None]
    assert np.abs(np.roots([1, *-damped.ravel()])).max() == pytest.approx(fitting.MAX_ROOT_MODULUS)


def test_damping_factors_keep_stable_roots():
    assert (fitting.compute_damping_factors(EXPLOSIVE_LAGS / 2) == 1).all()
