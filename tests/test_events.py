"""Results keep suspect readings, and allow both for a fault and for a real event."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from simulations import simulate_levels, simulate_weather, to_frame

import sparsesense
from sparsesense.cli import main

STATIONS = pd.DataFrame({"station": list("abcde"), "x": [0, 4, 8, 1, 7], "y": [0, 1, 0, 6, 7]})
RISE = [0.3, 0.9, 1.8, 2.6, 3.0]
PLUME_ROWS = slice(290, 297)  # on 2023-03-13


def simulate_plume():
    readings = to_frame(12 * np.exp(0.3 * simulate_weather(400, 5))).round(1)
    readings.iloc[PLUME_ROWS, 0] += [120, 450, 380, 240, 130, 60, 25]
    return readings


@pytest.fixture(scope="module")
def history():
    return sparsesense.fit(simulate_levels()[:-10], kind="positive", stations=STATIONS)


def update_copy(model, readings, directory):
    model.save(directory / "river.model")
    return sparsesense.update(directory / "river.model", readings[-10:])


@pytest.fixture(scope="module")
def flood(history, tmp_path_factory):
    return update_copy(history, simulate_levels(RISE), tmp_path_factory.mktemp("flood"))


@pytest.fixture(scope="module")
def spike(history, tmp_path_factory):
    return update_copy(history, simulate_levels([3.0]), tmp_path_factory.mktemp("spike"))


def fill_station(readings, **options):
    table = sparsesense.fill(readings, method="kalman", kind="positive", **options)
    return table[table["station"] == "a"].set_index("time")


def test_period_keeps_measured_mean():
    readings = simulate_plume()
    day = fill_station(readings, per="1d", above=50).loc["2023-03-13"]
    assert day["value"] == pytest.approx(readings.loc["2023-03-13", "a"].mean(), rel=1e-12)
    assert day["status"] == "suspect"
    assert day["suspect_count"] >= 6
    assert day["chance"] > 0.8


def test_replace_suspect_gives_cleaned_period():
    day = fill_station(simulate_plume(), per="1d", replace_suspect=True).loc["2023-03-13"]
    assert day["upper"] < 30


def test_period_interval_covers_both_explanations():
    readings = simulate_levels()
    clean_mean = readings.loc["2023-03-13", "a"].mean()
    readings.iloc[294:300, 0] += 1.5
    day = fill_station(readings, per="1d").loc["2023-03-13"]
    assert day["value"] == day["upper"] == pytest.approx(clean_mean + 1.5 / 4)
    assert day["lower"] < clean_mean + 0.005


def test_step_chance_is_probability_that_reading_is_real():
    readings = simulate_levels()
    readings.iloc[294:300, 0] += 1.5
    suspect = fill_station(readings, above=3).query("status == 'suspect'")
    assert len(suspect) == 6
    assert_allclose(suspect["chance"], 1 - suspect["fault_probability"], atol=0.01)


def test_gap_within_event_follows_event():
    readings = simulate_plume()
    readings.iloc[292, 0] = np.nan
    gap = fill_station(readings).iloc[292]
    assert gap["status"] == "filled"
    assert 250 < gap["value"] < 450


def test_event_leaves_other_stations_unchanged():
    readings = simulate_plume()
    readings.iloc[PLUME_ROWS, 1] = np.nan
    filled = sparsesense.fill(readings, method="kalman", kind="positive", wide=True)
    assert filled["b"].max() < 2 * readings["b"].max()


def test_absurd_reading_is_replaced_with_warning(caplog):
    readings = simulate_levels()
    readings.iloc[100, 0] = 31_234.5
    cell = fill_station(readings).iloc[100]
    assert (cell["status"], cell["fault_probability"]) == ("filled", 1)
    assert cell["upper"] < 3
    assert "1 impossible reading" in caplog.text


def test_sustained_rise_moves_forecast_median(flood):
    first = flood.forecast(2, above=3.5).iloc[0]
    assert first["value"] > 4
    assert first["chance"] > 0.7
    assert 0 < first["fault_probability"] < 0.5


def test_spike_widens_forecast_without_moving_median(spike):
    first = spike.forecast(2).iloc[0]
    cleaned = spike.forecast(2, replace_suspect=True).iloc[0]
    assert cleaned["lower"] < first["value"] < cleaned["upper"]
    assert first["upper"] > 4


def test_event_leaves_other_forecasts_unchanged(flood):
    mixed, cleaned = (flood.forecast(3, replace_suspect=flag) for flag in (False, True))
    pd.testing.assert_frame_equal(mixed.query("station != 'a'"), cleaned.query("station != 'a'"))


def test_mixed_forecast_is_independent_of_horizon(flood):
    columns = ["value", "lower", "upper"]
    assert_allclose(flood.forecast(3)[columns], flood.forecast(30)[columns][:15], atol=1e-4)


@pytest.mark.parametrize("name", ["flood", "spike"])
def test_mixture_quantiles_match_sampled_paths(name, request):
    model = request.getfixturevalue(name)
    first = model.forecast(1, level=80, above=3.5).iloc[0]
    samples = model.paths(1500, 1)["a"]
    assert (samples > 3.5).mean() == pytest.approx(first["chance"], abs=0.04)
    assert (samples > first["upper"]).mean() == pytest.approx(0.1, abs=0.04)


def test_map_shows_flood(flood):
    locations = pd.DataFrame({"name": ["gauge", "nearby"], "x": [0, 0.3], "y": [0, 0.2]})
    table = flood.map(at=locations, when="last")
    cleaned = flood.map(at=locations, when="last", replace_suspect=True)
    assert table["value"][0] == simulate_levels(RISE).iloc[-1, 0]
    assert table["upper"][1] > 3 > cleaned["upper"].max()
    assert (table["fault_probability"] > 0).all()


def test_map_median_ignores_spike(spike):
    gauge = spike.map(at=STATIONS[:1], when="last").iloc[0]
    assert gauge["value"] < 3 < gauge["upper"]


@pytest.mark.parametrize("command", ["forecast --horizon 2", "map --grid 3x3 --when last"])
def test_quiet_command_warns_about_event(flood, command, tmp_path, capsys):
    flood.save(tmp_path / "river.model")
    arguments = [
        *command.split(),
        "-q",
        "-o",
        str(tmp_path / "out.csv"),
        str(tmp_path / "river.model"),
    ]
    assert main(arguments) == 0
    assert capsys.readouterr().err.count("at 'a' are suspect") == 1


def test_meter_forecast_allows_for_latest_jump():
    increases = 1 + 0.1 * simulate_weather(200, 3)
    increases[-1, 0] = 500
    readings = to_frame(increases.cumsum(axis=0))
    first = sparsesense.forecast(readings, 2, kind="total", method="persistence").iloc[0]
    assert first["value"] < readings.iloc[-2, 0] + 5
    assert first["upper"] > readings.iloc[-1, 0]


def test_event_forecast_ignores_impossible_reading(history, tmp_path):
    model = update_copy(history, simulate_levels([*RISE, -50]), tmp_path)
    assert model.forecast(1)["value"][0] > 3.5
