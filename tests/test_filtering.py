"""The Kalman filter and smoother, against statsmodels and finite differences."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from statsmodels.tsa.statespace.kalman_smoother import KalmanSmoother

from sparsesense.kalman import filtering
from sparsesense.kalman.filtering import (
    Inputs,
    PiecewiseModel,
    State,
    StateSpace,
    compute_moments,
    run_filter,
    run_smoother,
)
from sparsesense.statespace.dynamics import Dynamics


def create_problem(seed, step_count=60, station_count=4, state_size=7):
    """Return random arguments for `run_filter`: the model, readings, initial state and inputs."""
    rng = np.random.default_rng(seed)
    square, wide = (state_size, state_size), (station_count, state_size)
    root = rng.normal(size=square)
    model = StateSpace(
        transition=rng.normal(0, state_size**-0.5, square) * (rng.random(square) < 0.7),
        process_cov=root @ root.T / state_size,
        design=rng.normal(size=wide) * (rng.random(wide) < 0.8),
        observation_variance=rng.uniform(0.1, 1, station_count),
    )
    readings = rng.normal(size=(step_count, station_count))
    readings[rng.random(readings.shape) < 0.4] = np.nan
    readings[10:14] = np.nan
    inputs = Inputs(
        rng.normal(size=(step_count, state_size)),
        rng.uniform(0.5, 2, (step_count, state_size)),
        rng.uniform(0.5, 2, (step_count, station_count)),
    )
    return model, readings, State(rng.normal(size=state_size), np.eye(state_size)), inputs


def run_statsmodels(model, readings, state, inputs):
    station_count, state_size = model.design.shape
    scales = inputs.process_scale
    process_covs = scales[:, :, None] * model.process_cov * scales[:, None]
    observation_variances = model.observation_variance * inputs.observation_scale**2
    smoother = KalmanSmoother(station_count, state_size, tolerance=0)
    smoother.bind(readings.copy())
    smoother["design"] = model.design
    smoother["transition"] = model.transition
    smoother["selection"] = np.eye(state_size)
    # statsmodels indexes the process noise by the step before the one that it affects.
    smoother["state_cov"] = np.roll(process_covs, -1, axis=0).T
    smoother["state_intercept"] = np.roll(inputs.state_intercept, -1, axis=0).T
    smoother["obs_cov"] = (observation_variances[:, None] * np.eye(station_count)).T
    smoother.initialize_known(
        model.transition @ state.mean + inputs.state_intercept[0],
        model.transition @ state.cov @ model.transition.T + process_covs[0],
    )
    return smoother.smooth()


def compute_signal_variances(model, state_covs):
    return np.einsum("si,ijt,sj->ts", model.design, state_covs, model.design)


def assert_close(actual, expected):
    assert_allclose(actual, expected, rtol=0, atol=1e-8)


@pytest.fixture(
    params=[(1, 1, 1), (4, 7, 7), (9, 3, 3), (8, 16, 16), (13, 33, 33), (13, 39, 13), (7, 45, 18)],
    ids=str,
)
def problem(request):
    """Only the first rows of the transition are dense. The others shift, as in a companion form."""
    station_count, state_size, dense_row_count = request.param
    model, *data = create_problem(state_size, station_count=station_count, state_size=state_size)
    model.transition[dense_row_count:] = 0.9 * np.eye(state_size, k=-2)[dense_row_count:]
    if dense_row_count < state_size:
        model.transition[:dense_row_count, 2 * dense_row_count :] = 0
    return model, *data


def test_filter_matches_statsmodels(problem):
    model, readings, *_ = problem
    actual, expected = run_filter(*problem), run_statsmodels(*problem)
    is_gap = np.isnan(readings)
    expected_variances = compute_signal_variances(model, expected.filtered_state_cov)
    assert_close(actual.means, expected.filtered_state.T)
    assert_close(actual.final_state.cov, expected.filtered_state_cov[..., -1])
    assert_close(actual.gap_variance[is_gap], expected_variances[is_gap])
    assert_close(actual.log_likelihood, expected.llf)


@pytest.mark.parametrize("max_bytes", [filtering.MAX_SMOOTHER_BYTES, 3000])
def test_smoother_matches_statsmodels(problem, max_bytes, monkeypatch):
    monkeypatch.setattr(filtering, "MAX_SMOOTHER_BYTES", max_bytes)
    model = problem[0]
    actual, expected = run_smoother(*problem), run_statsmodels(*problem)
    expected_signal = (model.design @ expected.smoothed_state).T
    assert_close(actual.log_likelihood, expected.llf)
    assert_close(actual.signal, expected_signal)
    assert_close(run_smoother(*problem, with_variance=False).signal, expected_signal)
    assert_close(actual.variance, compute_signal_variances(model, expected.smoothed_state_cov))
    assert_close(compute_moments(*problem).lagged_means[1:], expected.smoothed_state.T[:-1])


def test_piecewise_model_with_equal_segments_matches_constant_model():
    model, *data = create_problem(0)
    actual = run_smoother(PiecewiseModel([model] * 4, 17), *data)
    assert_allclose(actual.signal, run_smoother(model, *data).signal)


def test_piecewise_smoother_propagates_change_to_earlier_segment():
    model, *data = create_problem(0)
    noisier = replace(model, observation_variance=9 * model.observation_variance)
    changed = run_smoother(PiecewiseModel([model] * 3 + [noisier], 17), *data)
    assert not np.allclose(changed.signal[45:51], run_smoother(model, *data).signal[45:51])


def test_gradients_match_finite_differences():
    model, *data = create_problem(0)
    moments = compute_moments(model, *data)
    delta = np.random.default_rng(1).normal(0, 1e-7, model.transition.shape)
    delta += delta.T

    def compute_difference(field, delta):
        upper = run_filter(replace(model, **{field: getattr(model, field) + delta}), *data)
        lower = run_filter(replace(model, **{field: getattr(model, field) - delta}), *data)
        return (upper.log_likelihood - lower.log_likelihood) / 2

    top_delta = delta * (np.arange(7) < 4)[:, None]
    assert_allclose(
        (moments.transition_gradient * top_delta[:4]).sum(),
        compute_difference("transition", top_delta),
        rtol=1e-4,
    )
    assert_allclose(
        moments.diagonal_gradient @ delta.diagonal(),
        compute_difference("transition", np.diag(delta.diagonal())),
        rtol=1e-4,
    )
    cov_gradient = (moments.score_outer_product - moments.information) / 2
    assert_allclose(
        (cov_gradient * delta).sum(), compute_difference("process_cov", delta), rtol=1e-4
    )


def test_smoothing_errors_give_leave_one_out_estimate():
    model, readings, state, inputs = create_problem(2)
    cell = tuple(np.argwhere(~np.isnan(readings))[30])
    other_readings = readings.copy()
    other_readings[cell] = np.nan
    smoothed = run_smoother(model, readings, state, inputs)
    assert_allclose(
        readings[cell] - smoothed.smoothing_errors[cell] / smoothed.precisions[cell],
        run_smoother(model, other_readings, state, inputs).signal[cell],
    )


def test_smoother_accepts_duplicate_noiseless_readings():
    model = StateSpace(np.eye(1), np.eye(1), np.ones((2, 1)), np.zeros(2))
    readings = np.array([[1, 1], [np.nan, np.nan], [3, 3]])
    smoothed = run_smoother(model, readings, State(np.zeros(1), np.eye(1)))
    assert_allclose(smoothed.signal[:, 0], [1, 2, 3])
    assert_allclose(smoothed.variance[:, 0], [0, 0.5, 0], atol=1e-12)


def test_filter_rejects_wrong_shapes():
    model, readings, state, _ = create_problem(0)
    with pytest.raises(ValueError, match="expected shapes"):
        run_filter(model, readings[:, :2], state)


def test_smoother_is_stable_on_very_smooth_readings():
    rng = np.random.default_rng(0)
    identity = np.eye(5)
    coupling = 0.1 * rng.normal(size=(5, 5))
    lag_matrices = np.hstack([1.9 * identity + coupling, -0.91 * identity - coupling])
    dynamics = Dynamics(lag_matrices, 0.999, 1e-4 * np.array([identity] * 2), np.full(5, 1e-5))
    readings = 0.01 * rng.normal(size=(400, 5)).cumsum(axis=0)
    readings[rng.random(readings.shape) < 0.2] = np.nan
    inputs = Inputs(np.zeros((400, 15)), np.ones((400, 15)), np.ones((400, 5)))
    problem = dynamics.model, readings, State(np.zeros(15), 0.01 * np.eye(15)), inputs
    expected = compute_signal_variances(problem[0], run_statsmodels(*problem).smoothed_state_cov)
    assert_allclose(run_smoother(*problem).variance, expected, rtol=1e-4)
