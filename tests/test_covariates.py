"""`--covariates`: reading, alignment with the readings, validation, and use."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import sparsesense
from sparsesense.api.functions import open_model
from sparsesense.boosting.covariate_regression import CovariateRegression
from sparsesense.cli import main
from sparsesense.errors import InputError
from sparsesense.model.monitoring.freshness import validate_freshness
from sparsesense.panel import Panel
from sparsesense.record.covariates.alignment import align_covariate

HISTORY_COUNT = 700
STATIONS = ["a", "b", "c"]
TIMES = pd.date_range("2024-01-01", periods=HISTORY_COUNT + 48, freq="1h", name="time")
COLUMNS = ["value", "lower", "upper"]


def simulate_smooth_noise(seed):
    noise = np.random.default_rng(seed).normal(size=len(TIMES))
    series = pd.Series(noise, TIMES).ewm(3).mean()
    return series / series.std()


WEATHER = pd.DataFrame({"wind": simulate_smooth_noise(0), "unrelated": simulate_smooth_noise(1)})
NOISE = 0.2 * np.random.default_rng(2).normal(size=(len(TIMES), len(STATIONS)))
TRUTH = pd.DataFrame(10 + 2 * WEATHER[["wind"]].to_numpy() + NOISE, TIMES, STATIONS)
READINGS = TRUTH[:HISTORY_COUNT].mask(
    TRUTH[:HISTORY_COUNT].index.day.isin([9, 20])[:, None] & [True] * 3
)


@pytest.fixture(scope="module")
def model_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("covariates") / "model"
    sparsesense.fit(READINGS, covariates=WEATHER[: HISTORY_COUNT + 12], trust_all=True).save(path)
    return path


def align_table(table, readings=READINGS[:72], **options):
    """Return each covariate of `table` at the times and stations of `readings`."""
    record = open_model(readings, {"covariates": table, **options})._network.first_quantity.record
    return {
        name: align_covariate(covariate, record.grid, record.panel.times, record.panel.stations)
        for name, covariate in record.covariates.items()
    }


def test_forecast_starts_after_last_reading_and_follows_covariate(model_path):
    table = sparsesense.forecast(model_path, 12, wide=True)
    assert table.index[0] == TIMES[HISTORY_COUNT]
    assert (table - TRUTH).abs().mean(axis=None) < 0.4  # the noise gives 0.16, and the mean 1.6


def test_validation_drops_unrelated_covariate(model_path):
    assert sparsesense.forecast(model_path, 1).attrs["covariates"] == ["wind"]


def test_only_unrelated_covariate_changes_nothing(caplog):
    actual = sparsesense.forecast(READINGS, 6, covariates=WEATHER[["unrelated"]])
    assert "'unrelated' did not lower the error" in caplog.text
    pd.testing.assert_frame_equal(actual, sparsesense.forecast(READINGS, 6))


def test_steps_after_covariates_end_are_forecast_without_them(model_path, caplog):
    table = sparsesense.forecast(model_path, 20)
    assert f"'wind' have no value at {TIMES[HISTORY_COUNT + 12]}" in caplog.text
    plain = sparsesense.forecast(READINGS, 20, trust_all=True)
    assert_allclose(table[COLUMNS][36:], plain[COLUMNS][36:])
    widths = table["upper"] - table["lower"]
    assert widths[:36].max() < widths[36:].min() / 2
    assert_array_equal(table[COLUMNS][:15], sparsesense.forecast(model_path, 5)[COLUMNS])


def test_update_replaces_and_extends_stored_covariates(model_path):
    revised = WEATHER[HISTORY_COUNT:].assign(wind=1.0)
    table = sparsesense.load(model_path).update(covariates=revised).forecast(48)
    assert table.attrs["covariate_steps"] == 48
    assert_allclose(table["value"][9:].mean(), 12, atol=0.4)


def test_fill_of_network_outage_follows_covariate(model_path):
    errors = (sparsesense.fill(model_path, wide=True) - TRUTH).abs()[READINGS.isna()]
    assert errors.mean(axis=None) < 0.6  # the mean gives 1.6


def test_method_that_ignores_covariates_warns(model_path, caplog):
    sparsesense.forecast(model_path, 2, method="kalman")
    assert "the method kalman does not use covariates" in caplog.text


def test_command_reads_covariate_file(model_path, tmp_path, capsys):
    path, output_path = tmp_path / "weather.csv", tmp_path / "forecast.csv"
    WEATHER[HISTORY_COUNT:].rename(columns=str.title).to_csv(path, sep=";", decimal=",")
    arguments = ["forecast", model_path, "--covariates", path, "--horizon", "30", "-o", output_path]
    assert not main(list(map(str, arguments)))
    assert "with 'wind' for 30 step(s)" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("step", "convert"),
    [
        ("20min", lambda series: series.resample("1h").mean()),
        ("3h", lambda series: series.resample("1h").ffill()),
        ("1D", lambda series: series.resample("1h").ffill()),
    ],
)
def test_other_step_is_averaged_or_held(step, convert):
    times = pd.date_range("2023-12-30", "2024-01-06", freq=step, name="time")
    series = pd.Series(np.random.default_rng(0).normal(size=len(times)), times, name="wind")
    actual = align_table(series.to_frame())["wind"]
    assert_allclose(actual[:, 0], convert(series)[TIMES[:72]])


@pytest.mark.parametrize(
    "columns", [{"holiday": ["New Year", "Feast", "Labour Day"]}, {"holiday": 1}]
)
def test_list_of_dates_marks_whole_days(columns, tmp_path):
    path = tmp_path / "holiday.csv"
    pd.DataFrame({"date": ["2023-12-25", "2024-01-02", "2024-05-01"], **columns}).to_csv(
        path, index=False
    )
    actual = align_table(path)["holiday"]
    assert_array_equal(actual[:, 0] > 0, TIMES[:72].day == 2)
    assert not np.isnan(actual).any()


def test_station_without_covariate_takes_mean_of_others():
    table = pd.DataFrame(
        {"time": TIMES[:72].repeat(2), "site": ["B", "A"] * 72, "wind": np.tile([4.0, 2], 72)}
    )
    assert_array_equal(align_table(table)["wind"], np.tile([2, 4, 3], (72, 1)))


def test_unknown_station_is_named(caplog):
    align_table(pd.DataFrame({"time": TIMES[:2], "station": ["a", "b."], "wind": [1.5, 2.5]}))
    assert "the readings have no station 'b.'" in caplog.text


def test_clock_times_take_zone_of_readings():
    readings = READINGS[:72].tz_localize("Asia/Tokyo")
    expected = WEATHER["wind"][:72]
    assert_allclose(align_table(WEATHER, readings)["wind"][:, 0], expected)
    in_utc = WEATHER.tz_localize("Asia/Tokyo").tz_convert("UTC")
    assert_allclose(align_table(in_utc, readings)["wind"][:, 0], expected)


def test_zoned_covariates_need_zone_of_readings():
    table = WEATHER.tz_localize("UTC")
    with pytest.raises(InputError, match="--timezone"):
        align_table(table)
    assert_allclose(align_table(table, timezone="UTC")["wind"][:, 0], WEATHER["wind"][:72])


def test_repeated_times_without_station_are_rejected():
    with pytest.raises(InputError, match="in a column named station"):
        align_table(pd.concat([WEATHER, WEATHER + 1]))


def test_column_of_readings_is_no_covariate():
    table = WEATHER.assign(pm25=TRUTH["a"])[:72]
    assert list(align_table(table, table, value="pm25")) == ["wind", "unrelated"]


def test_quantity_that_extends_past_the_others_is_named(caplog):
    table = WEATHER[:80].assign(pm25=TRUTH["a"][:60])
    validate_freshness(
        open_model(table, {"quantities": "pm25,wind"})._network.records.values(), None
    )
    assert f"the latest pm25 reading is from {TIMES[59]}, but the forecast starts" in caplog.text


def test_total_keeps_rising_after_covariates_end():
    totals = TRUTH[:400].cumsum()
    table = WEATHER[["wind"]][:406].copy()
    table[400:] = 1.5
    forecast = sparsesense.forecast(totals, 12, kind="total", covariates=table, wide=True)
    increases = forecast.diff().mean(axis=1)
    assert increases[1:6].min() > 12
    assert_allclose(increases[6:], 10, atol=2)


@pytest.mark.parametrize("hours", [[18, 42, 66], [3, 4, 50]])
def test_event_with_time_of_day_lasts_one_step(hours):
    actual = align_table(pd.DataFrame({"time": TIMES[hours], "match": 1}))["match"]
    assert np.flatnonzero(actual[:, 0]).tolist() == hours


def test_value_for_all_stations_replaces_each_stations_value():
    by_station = pd.DataFrame({"time": TIMES[:72], "station": "a", "wind": WEATHER["wind"][:72]})
    scenario = pd.DataFrame({"time": TIMES[70:72], "wind": 9.0})
    actual = align_table([by_station.reset_index(drop=True), scenario])["wind"]
    assert_array_equal(actual[69:], np.tile([[WEATHER["wind"].iloc[69]], [9], [9]], 3))


def test_empty_column_of_later_table_is_a_category():
    events = pd.DataFrame({"time": TIMES[:72], "event": ["match", None, None] * 20 + [None] * 12})
    model = open_model(READINGS[:72], {"covariates": events[:60]})
    assert_array_equal(align_table(events[60:], model)["event"][60:], 0)


def test_monthly_covariate_ends_with_its_month():
    months = pd.date_range("2022-01-01", periods=30, freq="MS", name="time")
    readings = pd.DataFrame(NOISE[:30], months, STATIONS)
    actual = align_table(pd.DataFrame({"price": np.arange(28.0)}, months[:28]), readings)["price"]
    assert_array_equal(actual[26:, 0], [26, 27, np.nan, np.nan])


@pytest.mark.parametrize(
    ("step", "step_count", "run_steps"), [("5min", 20 * 288, 288), ("1h", 720, 24)]
)
def test_validation_keeps_slow_periodic_schedule(step, step_count, run_steps):
    rng = np.random.default_rng(0)
    is_running = np.arange(step_count)[:, None] // run_steps % 5 < 2
    values = 10 + 8 * is_running + rng.normal(size=(step_count, 2))
    panel = Panel(
        values, pd.date_range("2024", periods=step_count, freq=step).to_numpy(), ("a", "b")
    )
    covariates = {"schedule": is_running * np.ones(2), "noise": rng.normal(size=values.shape)}
    assert CovariateRegression.fit(panel, covariates).names == ["schedule"]
