"""The hybrid paper's success model and phone simulation."""

from pathlib import Path

import numpy as np
import pytest
import yaml
from pydantic import ValidationError
from scipy.spatial.distance import pdist

from sparsesense.papers.hybrid.estimator.equations import estimate_missing_readings
from sparsesense.papers.hybrid.estimator.neighbours import Network, find_gaps
from sparsesense.papers.hybrid.figures.phone_maps import build_phone_table
from sparsesense.papers.hybrid.phones import crowd, success
from sparsesense.papers.hybrid.phones.baselines import compute_baseline_estimates
from sparsesense.papers.hybrid.phones.simulator import SimulationRun, Simulator
from sparsesense.papers.hybrid.settings import STUDIES, Hybrid, Phones
from sparsesense.papers.hybrid.studies.phones import simulate_study

CONFIG = yaml.safe_load((Path(__file__).parents[1] / "config/hybrid.yaml").read_bytes())["hybrid"]
SETTINGS = Hybrid(**CONFIG)
SCENARIO = SETTINGS.phones.scenario.with_overrides(
    phones=50, rounds=8, participatory_share=0.2, missing_rate=0.2
)


def simulate_run(scenario, deployment, seed):
    return Simulator(seed).run(scenario, deployment)


@pytest.mark.parametrize(
    ("compute_success", "expected"),
    [
        # For one phone: 0.3 × 0.8 × (0.02 + 0.98 × 0.2), and 0.8 × 0.01.
        (success.compute_participatory_success, [0.05184, 0.797, 0.930]),
        (success.compute_opportunistic_success, [0.008, 0.2141, 0.331]),
    ],
)
def test_success_probability_matches_manual_calculation(compute_success, expected):
    actual = compute_success(SETTINGS.success.parameters, np.array([1, 30, 50]))
    np.testing.assert_allclose(actual, expected, 1e-3)


@pytest.fixture(scope="module", params=crowd.DEPLOYMENTS)
def run(request):
    scenario = SCENARIO.with_overrides(exposure_error=0.2, sensor_error=0.01)
    return simulate_run(scenario, request.param, seed=0)


def test_simulation_assigns_participatory_share(run):
    assert run.network.participatory.sum() == 10


def test_simulation_applies_missing_rate_after_round_zero(run):
    assert np.isnan(run.readings).sum(axis=1).tolist() == [0] + [10] * 8


def test_participatory_phones_always_report(run):
    assert not np.isnan(run.readings[:, run.network.participatory]).any()


def test_only_opportunistic_phones_move(run):
    has_moved = np.ptp(run.network.coordinates, axis=0).any(axis=1)
    np.testing.assert_equal(has_moved, ~run.network.participatory)


def test_phones_stay_inside_field(run):
    coordinates = run.network.coordinates
    assert 0 <= coordinates.min() < coordinates.max() <= SCENARIO.field_size


def test_only_opportunistic_phones_have_exposure_error(run):
    errors = run.readings / run.truth - 1
    assert errors[:, run.network.participatory].std() == pytest.approx(0.01, rel=0.3)
    assert np.nanstd(errors[:, ~run.network.participatory]) == pytest.approx(0.2, rel=0.2)


def test_phone_table_has_reading_or_estimate_for_every_phone(run):
    phones = build_phone_table(run, 3)
    assert (phones["reading"].isna() == phones["estimate"].notna()).all()
    np.testing.assert_equal(phones["reading"].fillna(phones["estimate"]).array, run.filled[3])


def test_phone_table_lists_only_participatory_heads(run):
    phones = build_phone_table(run, 3)
    assert set(phones["role"][phones["head"]]) == {"participatory"}


def test_constant_field_without_noise_gives_zero_error():
    phenomenon = SCENARIO.phenomenon.model_dump() | {"variation": 0, "hot_spots": 0}
    scenario = SCENARIO.with_overrides(phenomenon=phenomenon, sensor_error=0, exposure_error=0)
    error_rates = simulate_run(scenario, "random", 0).compute_error_rates()
    np.testing.assert_allclose(error_rates, 0, atol=1e-12)


def test_field_translates_with_velocity(run):
    coordinates = np.random.default_rng(0).uniform(0, 500, (1, 30, 2))
    initial = run.field.compute_values(coordinates, np.array([0.0]))
    minutes = np.array([60.0])
    translated = run.field.compute_values(coordinates + 60 * run.field.velocity, minutes)
    np.testing.assert_allclose(translated, initial, rtol=1e-5)
    assert not np.allclose(run.field.compute_values(coordinates, minutes), initial)


def build_run(readings, truth=None, filled=None):
    """Build a run of three phones on a line, of which the last is participatory."""
    network = Network(np.arange(3.0).reshape(1, 3, 1), np.array([False, False, True]))
    gaps = find_gaps(~np.isnan(readings), network, 2)
    return SimulationRun(None, network, gaps, truth, np.array(readings), filled)


def test_error_rate_counts_only_missing_readings():
    run = build_run(
        [[1, 1, 1], [np.nan, np.nan, 50]],
        truth=np.array([[1.0, 1, 1], [10, 20, 5]]),
        filled=np.array([[1, 1, 1], [11, 14, 50]]),
    )
    assert run.compute_error_rates() == pytest.approx([(0.1 + 0.3) / 2])


def test_baseline_estimates_match_manual_calculation():
    run = build_run([[100, 1, 5], [2, 1, 6], [np.nan, 1, 7], [4, 1, 8], [np.nan, 1, 9]])
    last, recent_mean, head = map(list, compute_baseline_estimates(run, window=3).values())
    assert (last, recent_mean, head) == ([2, 4], [51, 3], [7, 9])


@pytest.fixture(scope="module")
def cached_runs():
    """(scenario, deployment, run) for variants of SCENARIO, all from one simulator with seed 3."""
    overrides = {"alpha": 0.9, "exposure_error": 0.3, "missing_rate": 0.4, "neighbours": 2}
    overrides |= {"participatory_share": 0.1, "pairs": 3, "phones": 40, "wander_metres": 1}
    overrides |= {"sensor_error": 0.05}
    variants = [SCENARIO.with_overrides(**{name: value}) for name, value in overrides.items()]
    simulator = Simulator(3)
    return [
        (scenario, deployment, simulator.run(scenario, deployment))
        for deployment in crowd.DEPLOYMENTS
        for scenario in [SCENARIO, *variants]
    ]


def test_cached_run_equals_uncached_run(cached_runs):
    for scenario, deployment, run in cached_runs:
        np.testing.assert_equal(run.filled, simulate_run(scenario, deployment, 3).filled)


def test_simulation_fill_equals_estimator_output(cached_runs):
    for scenario, _, run in cached_runs:
        settings = scenario.model_dump(include={"alpha", "neighbours", "pairs"})
        expected = estimate_missing_readings(run.readings, run.network, run.readings[0], **settings)
        np.testing.assert_equal(run.filled, expected)


@pytest.mark.parametrize("point_count", [2, 7, 40, 200])
def test_unit_grid_spaces_points_evenly(point_count):
    points = crowd.build_unit_grid(point_count)
    assert len(points) == point_count
    assert pdist(points).min() > 0.7 / np.sqrt(point_count)


def simulate_error_rates(study, scenario, sweep_values=()):
    """Return the study's error rates for the random deployment, a share of 0.2 and seed 1."""
    runs = simulate_study(STUDIES[study], scenario, sweep_values, [0, 0.2], range(2))
    rows = runs.query("deployment == 'random' and participatory_share == 0.2 and seed == 1")
    return rows.set_index(STUDIES[study].x_column)["error_rate"]


@pytest.fixture(scope="module")
def expected_rates():
    return 100 * simulate_run(SCENARIO, "random", seed=1).compute_error_rates()


# A missing area of 0.25 is 10 of the 40 opportunistic phones, and so a missing rate of 0.2.
@pytest.mark.parametrize(("study", "missing_rate"), [("round", 0.2), ("round_by_area", 0.25)])
def test_round_study_rows_match_single_run(study, missing_rate, expected_rates):
    actual = simulate_error_rates(study, SCENARIO.with_overrides(missing_rate=missing_rate))
    np.testing.assert_equal(actual.array, expected_rates)


@pytest.mark.parametrize(
    ("study", "overrides", "sweep_values"),
    [("phones", {"phones": 30}, [40, 50]), ("missing_area", {}, [0.25])],
)
def test_sweep_study_rows_match_single_run_mean(study, overrides, sweep_values, expected_rates):
    actual = simulate_error_rates(study, SCENARIO.with_overrides(**overrides), sweep_values)
    assert actual[sweep_values[-1]] == pytest.approx(expected_rates.mean())


def test_unexposed_study_sets_exposure_error_to_zero():
    expected = simulate_error_rates("round", SCENARIO.with_overrides(exposure_error=0))
    assert simulate_error_rates("round_unexposed", SCENARIO).equals(expected)


def test_fresh_batch_uses_disjoint_seeds():
    first, fresh = (
        {
            seed
            for study in STUDIES
            for seed in SETTINGS.phones.get_batch_parameters(study, batch)["seeds"]
        }
        for batch in ("first", "fresh")
    )
    assert len(first) == len(fresh) > 0
    assert not first & fresh


def test_config_rejects_sweep_with_too_many_missing_phones():
    sweeps = CONFIG["phones"]["sweeps"] | {"missing_rate": [0.1, 0.95]}
    with pytest.raises(ValidationError, match=r"missing_rate 0\.95 gives 190 phones without"):
        Phones(**CONFIG["phones"] | {"sweeps": sweeps})
