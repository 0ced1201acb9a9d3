"""DSAR and its baselines, against independent references and known truths."""

from copy import deepcopy
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from sklearn.svm import SVR
from statsmodels.tsa.arima.model import ARIMA

from sparsesense import masks, registry
from sparsesense.datasets.simulated_city import simulate
from sparsesense.errors import InputError
from sparsesense.evaluation.forecasting import fit_and_forecast
from sparsesense.forecasters import fitting
from sparsesense.forecasters.causal_fill import CausalFill
from sparsesense.forecasters.kkf import compute_principal_fields
from sparsesense.forecasters.starmax import compute_inverse_distance_weights
from sparsesense.forecasters.svr import RbfFunction
from sparsesense.panel import Panel
from sparsesense.papers.dsar import spatial_weights
from sparsesense.papers.dsar.topics import TopicSettings, compute_hellinger_distances, fit_topics

METHODS = ["persistence", "dsar", "dsar_printed", "starmax", "arima", "svr", "kkf"]


def build_panel(values, **fields):
    values = np.array(values, float)
    times = np.datetime64("2020-01-01") + np.arange(len(values))
    return Panel(values, times, tuple(map(str, range(values.shape[1]))), **fields)


def mask_points(panel, rate):
    return panel.hide(masks.sample_mask("points", panel.observed, rate, seed=0))


def simulate_var1(transition, noise):
    series = noise.copy()
    for step in range(1, len(series)):
        series[step] += transition @ series[step - 1]
    return series


def fit_forecaster(name, history, **settings):
    forecaster = registry.forecaster(name, **settings)
    forecaster.fit(history)
    return forecaster


def test_persistence_repeats_latest_reading():
    forecaster = fit_forecaster("persistence", build_panel([[1, 2], [3, np.nan]]))
    forecasts = forecaster.update(build_panel([[np.nan, np.nan], [np.nan, 7]]))
    assert forecasts[:, 0].tolist() == [[3, 2], [3, 7]]


@pytest.mark.parametrize("name", METHODS)
def test_update_in_batches_matches_single_update(name, city):
    panel = mask_points(city, 0.5)
    unbatched = fit_forecaster(name, panel.rows(None, 400), horizons=(1, 5))
    batched = deepcopy(unbatched)
    edges = [400, 401, 408, 409, 410, 460, 480]  # W is refreshed at row 408
    batch_forecasts = [batched.update(panel.rows(*rows)) for rows in pairwise(edges)]
    np.testing.assert_allclose(
        np.concatenate(batch_forecasts), unbatched.update(panel.rows(400, None)), 1e-9
    )


DEGENERATE_NETWORKS = {
    "one station": lambda values: values[:, :1],
    "constant": lambda values: np.full_like(values, -3.3),
    "an empty and a constant station": lambda values: values * [np.nan, 0, 1, 1, 1, 1],
    "more stations than steps": lambda values: values[-24:],
}


@pytest.mark.parametrize("case", DEGENERATE_NETWORKS)
@pytest.mark.parametrize("name", METHODS)
def test_forecasts_stay_bounded_on_degenerate_network(name, case, city):
    panel = build_panel(DEGENERATE_NETWORKS[case](mask_points(city, 0.3).values[:100]))
    history = panel.rows(None, -20)
    forecasts = fit_forecaster(name, history, horizons=(1, 24)).update(panel.rows(-20, None))
    assert np.abs(forecasts).max() <= 5 * np.nanmax(np.abs(panel.values))


@pytest.mark.parametrize("name", METHODS[1:])
def test_sparse_rmse_stays_within_ratio_of_persistence(name, city):
    def compute_error(method):
        forecasts = fit_and_forecast(registry.forecaster(method), mask_points(city, 0.8), 300)
        return np.nanmean((forecasts[:, 0] - city.values[300:]) ** 2)

    # These two cannot use another station's reading in the same step.
    max_ratio = 1.25 if name in ("arima", "dsar_printed") else 1
    assert np.sqrt(compute_error(name) / compute_error("persistence")) < max_ratio


def test_dsar_printed_matches_equation_1(city):
    panel = mask_points(city, 0.5)
    model = fit_forecaster(
        "dsar_printed", panel.rows(None, 400), weights="distance", horizons=(1, 2)
    )
    (block_model,) = model.block_models
    weights = spatial_weights.compute_fixed_weights("distance", panel, model.sharpness)
    block_model.phi = np.linspace([0.9, -0.1], [0.6, 0.2], 6).T
    block_model.tracker.model = next(block_model.build_state_spaces(np.array([[weights] * 2])))
    first, second = (weights @ np.diag(phi) for phi in block_model.phi)
    latest, previous = block_model.tracker.state.mean.reshape(2, 6)
    expected = []
    for readings in panel.values[400:] - model.scaler.means:
        estimate = first @ latest + second @ previous
        previous = latest
        latest = np.where(np.isnan(readings), estimate, readings / model.scaler.scale)
        forecast = first @ latest + second @ previous
        expected.append([forecast, first @ forecast + second @ latest])
    forecasts = model.update(panel.rows(400, None))
    np.testing.assert_allclose(forecasts, model.scaler.inverse_transform(np.array(expected)), 1e-9)


def test_only_dsar_corrects_unobserved_station_in_same_step(city):
    def compute_response(name):
        model = fit_forecaster(name, city.rows(None, 400), weights="identity")
        low, high = (
            deepcopy(model).update(build_panel([[value] + [np.nan] * 5])) for value in (50, 150)
        )
        return (high - low)[0, 0, 1:]

    assert (compute_response("dsar") > 5).all()
    assert not compute_response("dsar_printed").any()


@pytest.mark.parametrize("sparsity", [0, 0.6])
def test_dsar_recovers_parameters(sparsity):
    process_cov = 0.5 + 0.5 * np.eye(4)
    noise = np.random.default_rng(0).multivariate_normal(np.zeros(4), process_cov, 6000)
    panel = build_panel(simulate_var1(0.3 / 4 + 0.6 * np.eye(4), noise))
    model = fit_forecaster(
        "dsar", mask_points(panel, sparsity), weights="uniform", order=1, rounds=8
    )
    (block_model,) = model.block_models
    np.testing.assert_allclose(
        [block_model.phi[0], block_model.psi[0]], [[0.3] * 4, [0.6] * 4], atol=0.05
    )
    np.testing.assert_allclose(
        block_model.process_cov * model.scaler.scale**2, process_cov, atol=0.12
    )


@pytest.mark.parametrize(
    ("weights", "refresh_steps"), [("topics", [24, 48]), ("frozen topics", [])]
)
def test_dsar_refreshes_weights_on_schedule(weights, refresh_steps, city):
    model = fit_forecaster("dsar", city.rows(None, 384), weights=weights)
    transitions = []
    for step in range(384, 434):
        model.update(city.rows(step, step + 1))
        transitions.append(model.block_models[0].tracker.model.transition)
    assert (
        np.flatnonzero(np.diff(transitions, axis=0).any(axis=(1, 2))) + 1
    ).tolist() == refresh_steps


def test_only_trained_topics_depend_on_passes(city):
    def depends_on_passes(weights):
        first_forecast, second_forecast = (
            fit_and_forecast(registry.forecaster("dsar", weights=weights, topics=topics), city, 400)
            for topics in (TopicSettings(passes=1), TopicSettings(passes=2))
        )
        return not np.array_equal(first_forecast, second_forecast)

    assert [*map(depends_on_passes, ("topics", "random topics", "word counts"))] == [
        True,
        False,
        False,
    ]


@pytest.mark.parametrize("name", ["dsar", "dsar_printed", "starmax", "kkf"])
def test_blockwise_rmse_matches_single_block(name, monkeypatch):
    truth = simulate(steps=300, stations=16, seed=0)
    truth = truth.with_values(truth.values + 1000 * np.arange(16))  # exposes misordered stations

    def compute_error():
        forecaster = registry.forecaster(name, rounds=3)
        forecasts = fit_and_forecast(forecaster, mask_points(truth, 0.3), 200)[:, 0]
        return len(forecaster.blocks), np.sqrt(np.nanmean((forecasts - truth.values[200:]) ** 2))

    block_count, expected = compute_error()
    assert block_count == 1
    for constant, size in {"MAX_SINGLE_BLOCK_SIZE": 8, "CORE_SIZE": 4, "BLOCK_SIZE": 8}.items():
        monkeypatch.setattr(f"sparsesense.statespace.blocks.{constant}", size)
    assert compute_error() == (4, pytest.approx(expected, rel=0.1))


@pytest.fixture(params=["dsar", "svr"])
def precomputed(request, city, tmp_path):
    """The filled panel, the settings that name precomputed files, and a forecasting function."""
    panel = mask_points(city, 0.5)
    history = panel.rows(None, 400)
    filled = panel.with_values(CausalFill(history).take(panel))
    paths = {"fill": tmp_path / "fill.npz"}
    filled.save(paths["fill"])
    if request.param == "dsar":
        paths["topics"] = tmp_path / "topics.npz"
        fit_topics(filled.values[:400], TopicSettings(), seed=0).save(paths["topics"])

    def forecast(**settings):
        return fit_forecaster(request.param, history, **settings).update(panel.rows(400, None))

    return filled, paths, forecast


def test_precomputed_files_reproduce_default_forecasts(precomputed):
    _, paths, forecast = precomputed
    np.testing.assert_allclose(forecast(**paths), forecast())


def test_precomputed_fill_affects_forecasts(precomputed):
    filled, paths, forecast = precomputed
    filled.with_values(filled.values[::-1]).save(paths["fill"])
    assert not np.allclose(forecast(**paths), forecast())


def test_precomputed_fill_rejects_different_times(precomputed):
    filled, paths, forecast = precomputed
    filled.rows(1, None).save(paths["fill"])
    with pytest.raises(InputError, match="stations and times"):
        forecast(**paths)


def test_hellinger_distances_match_closed_form():
    mixtures = np.array([[1, 0], [0, 1], [0.36, 0.64]])
    actual = compute_hellinger_distances(mixtures, mixtures)[0]
    np.testing.assert_allclose(actual, [0, 1, 0.4**0.5], atol=1e-3)


def test_fixed_weights_match_closed_form():
    pair = build_panel([[0, 0]], coordinates=np.array([[0.0, 0], [3, 4]]))
    actual = spatial_weights.compute_fixed_weights("distance", pair, np.log(3) / 2)
    np.testing.assert_allclose(actual, [[0.75, 0.25], [0.25, 0.75]])  # d / mean d = 2
    assert (spatial_weights.compute_fixed_weights("uniform", pair, 1) == 0.5).all()
    assert (spatial_weights.compute_fixed_weights("identity", pair, 1) == np.eye(2)).all()


def test_inverse_distance_weights_match_closed_form():
    distances = np.abs(np.subtract.outer([0.0, 1, 3], [0, 1, 3]))
    np.testing.assert_allclose(compute_inverse_distance_weights(distances, 1)[0], [0, 0.75, 0.25])


@pytest.mark.filterwarnings("ignore:Non-(stationary|invertible) starting")
@pytest.mark.parametrize("order", [(2, 0, 1), (0, 1, 1), (0, 1, 0)])
def test_arima_matches_statsmodels(order, city):
    panel = mask_points(city, 0.3).columns(np.array([0]))
    model = fit_forecaster("arima", panel.rows(None, 400), order=order, horizons=(1, 6))
    series = model.scaler.transform(panel.values)[:, 0]
    reference = ARIMA(series[:400], order=order, trend="n").fit().append(series[400:])
    forecasts = model.scaler.transform(model.update(panel.rows(400, None)))[-1, :, 0]
    np.testing.assert_allclose(forecasts, reference.forecast(6)[[0, 5]], atol=0.01)


def test_rbf_function_matches_scikit_learn():
    rng = np.random.default_rng(0)
    features, test_features = rng.standard_normal((2, 150, 3))
    svr = SVR(gamma=0.3).fit(features, np.sin(features).sum(axis=1))
    np.testing.assert_allclose(
        RbfFunction.from_svr(svr, 2.0).predict(test_features),
        2 * svr.predict(test_features),
        atol=1e-10,
    )


@pytest.fixture(scope="module")
def starmax_case():
    """A simulated STARMAX panel, its exact (T, 2, S) forecasts, and a model fitted to it."""
    rng = np.random.default_rng(0)
    transition = 0.5 * np.eye(4) + 0.3 * (1 - np.eye(4)) / 3
    wind = simulate_var1(0.8 * np.eye(4), 0.6 * rng.standard_normal((5000, 4)))
    noise = rng.standard_normal((5000, 4))
    values = simulate_var1(transition, noise + fitting.lag_rows(0.4 * noise - 0.7 * wind))
    panel = build_panel(values, covariates=wind[..., None], covariate_names=("wind",))
    one_step = values @ transition + 0.4 * noise - 0.7 * wind
    two_steps = one_step @ transition - 0.7 * 0.8 * wind
    model = fit_forecaster("starmax", panel.rows(None, 4900), horizons=(1, 2))
    return panel, np.stack([one_step, two_steps], axis=1), model


def test_starmax_recovers_coefficients(starmax_case):
    (block_model,) = starmax_case[2].block_models
    np.testing.assert_allclose(block_model.coefficients, [[0.5, 0.3], [0.4, 0]], atol=0.04)


def test_starmax_extrapolates_covariates(starmax_case):
    panel, expected, model = starmax_case
    errors = deepcopy(model).update(panel.rows(4900, None)) - expected[4900:]
    assert np.sqrt(np.mean(errors**2)) < 0.08


def test_starmax_ignores_disabled_covariates(starmax_case):
    panel = starmax_case[0]
    np.testing.assert_array_equal(
        fit_and_forecast(registry.forecaster("starmax", covariates=False), panel, 4900),
        fit_and_forecast(registry.forecaster("starmax"), replace(panel, covariates=None), 4900),
    )


def test_principal_fields_diagonalize_bending_energy():
    positions = np.array([0, 1, 2.5, 3, 7])
    correlation = np.exp(-np.abs(np.subtract.outer(positions, positions)))
    inverse = np.linalg.inv(correlation)
    energy = inverse - np.outer(inverse.sum(axis=0), inverse.sum(axis=0)) / inverse.sum()
    fields = compute_principal_fields(correlation, 5)
    np.testing.assert_allclose(
        fields.T @ energy @ fields, np.diag(np.linalg.eigvalsh(energy)), atol=1e-10
    )


def test_kkf_recovers_transition_matrix():
    transition = np.array([[0.9, 0, 0], [0.5, 0.4, 0], [0, 0.3, 0.6]])
    values = simulate_var1(transition, np.random.default_rng(0).standard_normal((5000, 3)))
    (model,) = fit_forecaster("kkf", build_panel(values)).block_models
    np.testing.assert_allclose(
        model.fields @ model.transition @ model.fields.T, transition, atol=0.06
    )
