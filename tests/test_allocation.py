"""The allocation strategies and the closed loop."""

from copy import deepcopy

import numpy as np
import pytest

from sparsesense import registry
from sparsesense.errors import InputError
from sparsesense.evaluation.allocation import run_allocation, run_closed_loop
from sparsesense.panel import Panel
from sparsesense.papers.dsar.ewiem import compute_rank_similarity

STRATEGIES = ["random", "static", "coverage", "round_robin", "ewiem"]
LINE_WITH_OUTLIER = np.array([[0.0, 0], [1, 0], [2, 0], [30, 0]])


def fit_strategy(name, values, coordinates=None, **settings):
    values = np.array(values, float)
    times = np.datetime64("2020-01-01") + np.arange(len(values))
    strategy = registry.strategy(name, **settings)
    strategy.fit(Panel(values, times, tuple(map(str, range(values.shape[1]))), coordinates))
    return strategy


def test_rank_similarity_matches_printed_formula():
    other_rankings = np.array([[4, 1, 2], [4, 2, 1], [0, 3, 2], [1, 2, 4]])
    assert compute_rank_similarity(np.array([4, 1, 2]), other_rankings).tolist() == [6, 1, 3, 0]


@pytest.fixture
def ewiem():
    return fit_strategy("ewiem", np.zeros((5, 3)), learning_rate=0.5, hazard_levels=[0, 10, 100])


def test_ewiem_ranks_first_cycle_by_alertness(ewiem):
    assert ewiem.choose(2, np.array([55.0, 10, 0])).tolist() == [0, 1]


def test_ewiem_keeps_weights_when_readings_missing(ewiem):
    ewiem.observe(ewiem.choose(2, np.array([55.0, 10, 0])), np.full(2, np.nan))
    assert list(ewiem.expert_weights.values()) == [1 / 3] * 3


def test_ewiem_update_matches_manual_calculation(ewiem):
    ewiem.observe(ewiem.choose(2, np.array([55.0, 10, 0])), np.full(2, np.nan))
    # Scaled: TU = (0, 1, 1/9), IF = (0, 0, 1), AT = (1, 17/26, 0); the sums are 1, 1.65, 1.11.
    selected = ewiem.choose(1, np.array([55.0, 19, 3]))
    assert selected.tolist() == [1]
    # The RMSE is 4, and only TU ranked station 1 first.
    ewiem.observe(selected, np.array([23.0]))
    expected = np.array([np.exp(-0.5 * 4), 1, 1])
    np.testing.assert_allclose(list(ewiem.expert_weights.values()), expected / expected.sum())
    # With a low weight on TU, the station that has not been selected yet ranks first.
    assert ewiem.choose(1, np.array([3.0, 19, 19])).tolist() == [2]


def test_round_robin_selects_all_stations_equally():
    strategy = fit_strategy("round_robin", np.zeros((2, 5)))
    selected = np.concatenate([strategy.choose(3, None) for _ in range(5)])
    assert np.bincount(selected).tolist() == [3] * 5


def test_static_skips_duplicate_of_selected_station():
    first, second = np.random.default_rng(0).standard_normal((2, 300))
    strategy = fit_strategy("static", np.c_[3 * first, 3 * first, second])
    assert [strategy.choose(2, None).tolist() for _ in range(2)] == [[0, 2]] * 2


def test_coverage_without_memory_repeats_centre_and_outlier():
    strategy = fit_strategy("coverage", np.zeros((2, 4)), LINE_WITH_OUTLIER, memory=0)
    assert [strategy.choose(2, None).tolist() for _ in range(2)] == [[1, 3]] * 2


def test_coverage_with_memory_selects_centre_then_outlier():
    strategy = fit_strategy("coverage", np.zeros((2, 4)), LINE_WITH_OUTLIER, memory=0.8)
    assert [strategy.choose(1, None).item() for _ in range(2)] == [1, 3]


@pytest.mark.parametrize(("name", "is_constant"), [("spatial_coverage", True), ("coverage", False)])
def test_default_coverage_changes_selection_only_with_time_term(name, is_constant, city):
    strategy = fit_strategy(name, city.values, city.coordinates)
    selections = {frozenset(strategy.choose(2, None)) for _ in range(10)}
    assert (len(selections) == 1) == is_constant


@pytest.fixture(scope="module")
def dsar(city):
    forecaster = registry.forecaster("dsar")
    forecaster.fit(city.rows(None, 400))
    return forecaster


def run_recorded_loop(forecaster, strategy, truth):
    """Return the closed loop's forecasts at k = 2, and the (T, S) mask of sensed cells."""
    strategy = deepcopy(strategy)
    observe = strategy.observe
    selections = []

    def record_selection(station_indices, readings):
        selections.append(station_indices)
        observe(station_indices, readings)

    strategy.observe = record_selection
    run = run_closed_loop(deepcopy(forecaster), strategy, truth, 2, np.full(6, 60.0))
    return run.forecasts, np.eye(6, dtype=bool)[selections].any(axis=1)


@pytest.fixture(scope="module", params=STRATEGIES)
def strategy(request, city):
    return fit_strategy(request.param, city.values[:400], city.coordinates)


@pytest.fixture(scope="module")
def recorded_loop(dsar, strategy, city):
    return run_recorded_loop(dsar, strategy, city.rows(400, None))


def test_closed_loop_senses_k_stations_per_step(recorded_loop):
    _, sensed_mask = recorded_loop
    assert (sensed_mask.sum(axis=1) == 2).all()


def test_closed_loop_matches_batch_forecast_from_sensed_cells(recorded_loop, dsar, city):
    forecasts, sensed_mask = recorded_loop
    expected = deepcopy(dsar).update(city.rows(400, None).hide(~sensed_mask))[:-1, 0]
    np.testing.assert_allclose(forecasts[1:], expected, 1e-9)


def test_closed_loop_ignores_unsensed_and_future_cells(recorded_loop, dsar, strategy, city):
    forecasts, sensed_mask = recorded_loop
    truth = city.rows(400, None)
    altered = np.where(sensed_mask, truth.values, 999)
    altered[50:] += 100
    actual, _ = run_recorded_loop(dsar, strategy, truth.with_values(altered))
    np.testing.assert_array_equal(actual[:51], forecasts[:51])
    assert not np.allclose(actual[51], forecasts[51])


def compute_forecasts_by_k(panel, sensor_counts):
    forecaster = registry.forecaster("persistence")
    runs = run_allocation(forecaster, [registry.strategy("ewiem")], panel, 400, sensor_counts)
    return {k: run.forecasts for _, k, run in runs}


def test_allocation_skips_k_covering_all_stations(city):
    assert list(compute_forecasts_by_k(city, [1, 3, 6, 7])) == [1, 3]


def test_allocation_restarts_from_history_for_every_k(city):
    actual = compute_forecasts_by_k(city, [1, 3])[3]
    np.testing.assert_array_equal(actual, compute_forecasts_by_k(city, [3])[3])
    np.testing.assert_array_equal(actual[0], city.values[399])


def test_allocation_without_valid_k_raises_input_error(city):
    with pytest.raises(InputError, match="below the station count, 6"):
        compute_forecasts_by_k(city, [6])
