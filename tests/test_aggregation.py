"""Period statistics, exceedance probabilities and sampled paths."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import sparsesense
from sparsesense import masks
from sparsesense.datasets.simulated_city import simulate

CITY = simulate(24 * 100, 8, seed=2)
TRUTH = pd.DataFrame(CITY.values, pd.Index(CITY.times, name="time"), CITY.stations)
TRUTH = TRUTH.interpolate(limit_direction="both")
HOURS = np.arange(96)
TIMES = pd.date_range("2024-01-01", periods=96, freq="h")


@pytest.fixture(scope="module")
def model():
    holdout_mask = masks.sample_mask("mixed", TRUTH.notna().to_numpy(), 0.3, seed=1)
    return sparsesense.fit(TRUTH.mask(holdout_mask), kind="positive", trust_all=True)


@pytest.fixture(scope="module", params=["1d", None])
def table_with_truth(model, request):
    truth = TRUTH.resample("D").mean() if request.param else TRUTH
    return model.fill(per=request.param, above=60).assign(truth=truth.to_numpy().ravel())


@pytest.fixture(scope="module")
def observed_fractions(model):
    return model.read().notna().resample("MS").sum().div([744, 696, 744, 720], axis=0)


@pytest.fixture(scope="module")
def paths(model):
    return model.paths(2000, 6).to_numpy().reshape(2000, 6, 8)


@pytest.fixture(scope="module")
def door_model():
    rows = pd.DataFrame({"time": TIMES, "door": HOURS // 7 % 2})
    return sparsesense.fit(rows.drop([23, 47]), kind="state")


def test_observed_rows_equal_truth(table_with_truth):
    rows = table_with_truth.query("status == 'observed'")
    assert_allclose(rows["value"], rows["truth"])


def test_intervals_cover_nominal_fraction(table_with_truth):
    rows = table_with_truth.query("status != 'observed'")
    assert 0.85 < rows["truth"].between(rows["lower"], rows["upper"]).mean() < 0.95


@pytest.mark.parametrize("min_probability", [0.05, 0.5])
def test_exceedance_probability_matches_frequency(table_with_truth, min_probability):
    is_selected = table_with_truth["chance"].between(min_probability, min_probability + 0.45)
    rows = table_with_truth[is_selected]
    error = (rows["truth"] > 60).mean() - rows["chance"].mean()
    assert abs(error) < 0.03 + 1 / np.sqrt(len(rows))


def test_fill_reports_observed_fraction_of_period(model, observed_fractions):
    months = model.fill(per="1month")
    assert_allclose(months["observed"], observed_fractions.to_numpy().ravel(), atol=1e-4)
    assert months["status"][8:].tolist() == ["filled"] * 16 + ["partial"] * 8


def test_forecast_completes_current_period(model, observed_fractions):
    april = model.forecast(1, per="1month")
    assert_allclose(april["observed"], observed_fractions.iloc[-1], atol=1e-4)
    assert set(april["status"]) == {"forecast"}


def test_path_quantiles_equal_forecast_bounds(model, paths):
    assert_allclose(np.quantile(paths, 0.95, axis=0).ravel(), model.forecast(6)["upper"], rtol=0.06)


def test_paths_correlate_across_leads_and_stations(paths):
    assert np.corrcoef(paths[:, 4, 0], paths[:, 5, 0])[0, 1] > 0.7
    assert np.corrcoef(paths[:, 5, 0], paths[:, 5, 1])[0, 1] > 0.2


def test_meter_period_holds_last_reading():
    readings = np.where(HOURS < 50, 1000 + 5 * HOURS, 5 * (HOURS - 50))
    rows = pd.DataFrame({"time": TIMES, "kwh": readings}).drop([10, 55])
    assert sparsesense.fill(rows, per="1d")["value"].tolist() == [1115, 1235, 105, 225]


def test_state_period_holds_last_reading(door_model):
    assert door_model.fill(per="1d")["value"].tolist() == [1, 0, 0, 1]


def test_state_paths_take_only_observed_values(door_model):
    assert {*door_model.paths(5, 20).iloc[:, 0], *door_model.paths(2).iloc[:, 0]} == {0, 1}
