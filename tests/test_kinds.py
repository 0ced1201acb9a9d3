"""Which statistic a period gets, and when a command must ask for the kind of quantity."""

import shlex

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import sparsesense
from sparsesense.cli import main
from sparsesense.errors import AmbiguousInputError, InputError

TIMES = pd.date_range("2024-06-01", periods=24 * 8, freq="h", name="time")
RNG = np.random.default_rng(0)
LEVELS = RNG.normal(60, 5, len(TIMES)).round(1)
COUNTS = RNG.poisson(60, len(TIMES)).astype(float)
SHOWERS = (RNG.exponential(2, len(TIMES)) * (RNG.random(len(TIMES)) < 0.25)).round(1)
DAYLIGHT = np.where(abs(TIMES.hour - 12) < 4, 5 * LEVELS, 0)
QUICK_FILL = {"method": "linear", "trust_all": True}

parametrize_option = pytest.mark.parametrize("option", ["per", "resample"])


def to_series(values, name):
    return pd.Series(values, TIMES, name=name)


def fill_days(readings, option="per", **options):
    return sparsesense.fill(readings, **{option: "1d"}, **QUICK_FILL, **options)


def assert_daily_statistic(table, values, statistic):
    assert set(table["statistic"]) == {table.attrs["statistic"]} == {statistic}
    assert_allclose(table["value"], to_series(values, "").resample("D").agg(statistic))


def run_suggested_command(command_line, capsys):
    """Run a command that must fail, and then the example that its error ends with."""
    assert main(command_line) == 1
    return main(shlex.split(capsys.readouterr().err.rpartition("such as: sparsesense")[2]))


@parametrize_option
@pytest.mark.parametrize(
    ("name", "values", "statistic"),
    [
        ("count_dir_1", COUNTS, "sum"),
        ("Hourly Precipitation (mm)", SHOWERS, "sum"),
        ("Energy consumption (kWh)", LEVELS, "sum"),
        ("bearing_temp", LEVELS, "mean"),
        ("rainrate", SHOWERS, "mean"),
        ("Rain (mm/h)", SHOWERS, "mean"),
        ("cpu_usage (%)", LEVELS, "mean"),
        ("Solar (W)", DAYLIGHT, "mean"),
        ("x1", LEVELS - 60, "mean"),
    ],
)
def test_metadata_settles_statistic(name, values, statistic, option):
    assert_daily_statistic(fill_days(to_series(values, name), option), values, statistic)


@parametrize_option
@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("cpu_usage", LEVELS),
        ("particle_count", COUNTS),
        ("SNWD", SHOWERS),
        ("x1", DAYLIGHT),
        ("x1", COUNTS),
        ("rain_24h", SHOWERS),
        ("Daily Rain", SHOWERS),
        ("power_consumption", LEVELS),
        ("no_of_bikes", COUNTS),
        ("kwh", LEVELS - 60),
    ],
)
def test_unsettled_kind_suggests_mean_and_sum(name, values, option):
    with pytest.raises(AmbiguousInputError, match="--kind") as error:
        fill_days(to_series(values, name), option)
    for suggestion, statistic in zip(error.value.suggestions, ["mean", "sum"], strict=True):
        table = fill_days(to_series(values, name), option, **dict(suggestion.options))
        assert_daily_statistic(table, values, statistic)


@pytest.mark.parametrize("name", ["cpu_usage", "particle_count", "count_direction", "bearing_load"])
def test_word_in_name_does_not_make_level_amount_or_angle(name):
    assert sparsesense.inspect(to_series(LEVELS, name))["read"]["kind"] in ("level", "positive")


@pytest.mark.parametrize(
    ("attributes", "statistic"),
    [
        ({"cell_methods": "time: sum"}, "sum"),
        ({"standard_name": "lwe_thickness_of_precipitation_amount"}, "sum"),
        ({"standard_name": "surface_snow_thickness"}, "mean"),
        ({"standard_name": "rainfall_amount", "cell_methods": "time: mean"}, "mean"),
        ({"standard_name": "wind_from_direction", "cell_methods": "time: mean"}, "circular mean"),
    ],
)
def test_cf_attributes_settle_statistic(attributes, statistic):
    dataset = xr.Dataset({"v": ("time", SHOWERS, attributes)}, {"time": TIMES})
    assert fill_days(dataset).attrs["statistic"] == statistic


@pytest.fixture(scope="module")
def unnamed_model_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("unnamed") / "model"
    sparsesense.fit(to_series(COUNTS, "x1"), trust_all=True).save(path)
    return path


def test_steps_need_no_kind(unnamed_model_path):
    model = sparsesense.load(unnamed_model_path)
    assert model.forecast(3, above=60)["chance"].between(0, 1).all()
    assert_allclose(sparsesense.read(to_series(COUNTS, "x1"), resample="1h")["x1"], COUNTS)


def test_saved_model_takes_suggested_kind(unnamed_model_path, tmp_path, capsys):
    output_path = tmp_path / "days.parquet"
    command_line = ["fill", str(unnamed_model_path), "-o", str(output_path), "--per", "1d"]
    assert run_suggested_command([*command_line, "--method", "linear"], capsys) == 0
    assert "each value is the mean of its period" in capsys.readouterr().out
    assert_daily_statistic(pd.read_parquet(output_path), COUNTS, "mean")


def test_refit_stores_kind(unnamed_model_path):
    model = sparsesense.fit(unnamed_model_path, kind="amount")
    assert_daily_statistic(model.fill(per="1d", method="linear"), COUNTS, "sum")
    with pytest.raises(InputError, match="kind is amount"):
        sparsesense.fill(model, kind="level")


@parametrize_option
def test_suggestions_name_each_unsettled_quantity(option):
    table = pd.DataFrame({"rain": SHOWERS, "x1": COUNTS, "x2": LEVELS}, TIMES)
    options = {"quantities": "rain,x1,x2"}
    for name, choice in [("x1", -1), ("x2", 0)]:
        with pytest.raises(AmbiguousInputError, match=f"quantity '{name}'") as error:
            fill_days(table, option, **options)
        options |= error.value.suggestions[choice].options
    statistics = fill_days(table, option, **options).groupby("quantity")["statistic"].first()
    assert statistics.tolist() == ["sum", "sum", "mean"]


@parametrize_option
@pytest.mark.parametrize("name", ["LAeq (dB)", "noise_level_dba"])
def test_decibels_get_energy_mean(name, option):
    energies = to_series(10 ** (LEVELS / 10), name).resample("D").mean()
    table = fill_days(to_series(LEVELS, name), option)
    assert table.attrs["statistic"] == "energy mean"
    assert_allclose(table["value"], 10 * np.log10(energies))


def test_traces_add_nothing_to_sum():
    cells = np.where((SHOWERS == 0) & (np.roll(SHOWERS, 1) > 0), "T", SHOWERS.astype(str))
    assert_daily_statistic(fill_days(to_series(cells, "precipitation")), SHOWERS, "sum")


def test_station_with_longer_step_suggests_resample():
    rain = to_series(SHOWERS, "").to_frame("rain_a")
    rain["rain_b"] = rain["rain_a"].resample("12h").sum()
    with pytest.raises(AmbiguousInputError, match=r"'rain_b'.* every 12 hours") as error:
        fill_days(rain)
    table = fill_days(rain, **dict(error.value.suggestions[0].options))
    assert_daily_statistic(table[table["station"] == "rain_b"], SHOWERS, "sum")


def test_irregular_amounts_suggest_resample():
    seconds = np.random.default_rng(0).exponential(600, 300).cumsum().round()
    tips = pd.Series(0.2, TIMES[0] + pd.to_timedelta(seconds, "s"), name="rain_mm")
    with pytest.raises(AmbiguousInputError, match="irregular times") as error:
        sparsesense.read(tips)
    sums = sparsesense.read(tips, **dict(error.value.suggestions[0].options))
    assert sums.sum(axis=None) == pytest.approx(tips.sum())


def accumulate(increases, cycles):
    return increases.groupby(cycles).cumsum().round(6)


RAIN = to_series(SHOWERS, "Daily Rain (mm)")
DAILY_COUNTER = accumulate(RAIN, TIMES.date)


@parametrize_option
@pytest.mark.parametrize("kind", [None, "total"])
def test_daily_counter_gives_daily_sums(kind, option):
    table = sparsesense.fill(DAILY_COUNTER, kind=kind, method="linear", **{option: "1d"})
    assert_allclose(table["value"], RAIN.resample("D").sum())
    assert set(table["status"]) == {"observed"}


@pytest.mark.parametrize(
    ("reset_hour", "per", "pandas_alias"), [(0, "2d", "48h"), (9, "1d", "D"), (9, "12h", "12h")]
)
def test_period_across_reset_gives_increase(reset_hour, per, pandas_alias):
    counter = accumulate(RAIN, (TIMES - pd.Timedelta(hours=reset_hour)).date)
    table = sparsesense.fill(counter, per=per, **QUICK_FILL)
    assert table.attrs["statistic"] == "increase"
    assert_allclose(table["value"], RAIN.resample(pandas_alias, origin="epoch").sum(), atol=1e-9)


def test_resample_across_reset_suggests_per():
    with pytest.raises(InputError, match="replace --resample with --per"):
        sparsesense.read(DAILY_COUNTER, resample="2d")


@pytest.mark.parametrize(("alias", "cycle"), [("W-TUE", "1 week"), ("M", "1 month")])
def test_read_infers_longer_reset_schedule(alias, cycle):
    days = pd.date_range("2024-01-10", periods=len(COUNTS))
    counter = accumulate(pd.Series(COUNTS, days, name="kwh"), days.to_period(alias))
    assert sparsesense.inspect(counter)["read"]["reset"] == f"to zero every {cycle}"


def test_reset_follows_local_midnight_across_clock_change():
    rain = RAIN.set_axis(pd.date_range("2024-03-27", periods=len(RAIN), freq="h", tz="Europe/Rome"))
    table = sparsesense.fill(accumulate(rain, rain.index.date), per="2d", **QUICK_FILL)
    assert table["value"].sum() == pytest.approx(rain.sum())


def test_counter_without_schedule_is_not_summed():
    counter = accumulate(RAIN, np.digitize(np.arange(len(RAIN)), [17, 49, 58, 100, 131, 163]))
    with pytest.raises(AmbiguousInputError, match="--kind total"):
        fill_days(counter)


@pytest.fixture(scope="module")
def daily_meter(tmp_path_factory):
    """A meter's true totals, and a saved model of them with a gap across a midnight."""
    truth = accumulate(to_series(LEVELS / 60, "total_kwh"), TIMES.date)
    path = tmp_path_factory.mktemp("meter") / "model"
    sparsesense.fit(truth.drop(TIMES[68:77])).save(path)
    return truth, sparsesense.load(path)


def test_fill_restarts_counter_within_gap(daily_meter):
    truth, model = daily_meter
    gap = model.fill()[68:77]
    assert_allclose(gap["value"], truth[68:77], atol=0.8)
    assert (gap["lower"][:4] >= truth.iloc[67]).all()
    assert (gap["upper"][4:] <= truth.iloc[77]).all()


def test_forecast_restarts_counter_at_each_midnight(daily_meter):
    forecast = daily_meter[1].forecast(48)
    assert_allclose(forecast["value"], np.arange(48) % 24 + 1, rtol=0.12)
    assert forecast["upper"][24] < 2


def test_forecast_increase_spans_resets(daily_meter):
    (row,) = daily_meter[1].forecast(1, per="2d").itertuples()
    assert row.lower < row.value < row.upper
    assert row.value == pytest.approx(48, rel=0.05)


def test_forecast_increase_starts_from_last_reading():
    increases = to_series(LEVELS / 60, "total_kwh")
    counter = accumulate(increases, (TIMES - pd.Timedelta(hours=9)).date)
    (row,) = sparsesense.forecast(counter, 1, per="1d", method="persistence").itertuples()
    assert row.status == "forecast"
    assert row.lower < 24 < row.upper


def simulate_plug_log():
    """Return a log of changes: bursts of 30-second rows, each ending at a standby power."""
    rng = np.random.default_rng(0)
    tables = []
    for hour in (1, 4, 9, 13, 20, 24):
        watts = np.r_[rng.normal(790, 25, 30), 240, rng.uniform(0, 2)].round(1).astype(str)
        watts[rng.integers(5, 25)] = "unavailable"
        seconds = 3600 * hour + 30 * np.arange(len(watts)) + rng.uniform(0, 2, len(watts))
        times = TIMES[0].tz_localize("UTC") + pd.to_timedelta(seconds.round(3), "s")
        tables.append(pd.DataFrame({"state": watts, "last_changed": times}))
    return pd.concat(tables, ignore_index=True).assign(entity_id="sensor.plug")


@pytest.mark.parametrize("name", ["state", "power"])
def test_change_log_holds_standby_power_while_idle(name, tmp_path):
    simulate_plug_log().rename(columns={"state": name}).to_csv(tmp_path / "a.csv", index=False)
    table = sparsesense.fill(tmp_path / "a.csv")
    idle_rows = table[table["time"].dt.hour.between(5, 8)]
    assert len(idle_rows) > 400
    assert idle_rows["upper"].max() < 2


def test_outages_do_not_make_change_log():
    minutes = np.concatenate([np.arange(40) + 300 * cycle for cycle in range(4)])
    temperatures = pd.Series(LEVELS[:160], pd.to_datetime(minutes, unit="m"), name="x1")
    assert sparsesense.inspect(temperatures)["read"]["kind"] != "state"


def build_showers(name):
    times = pd.date_range("2024-01-01", periods=96, freq="h", name="time")
    return pd.DataFrame({name: np.tile([0, 3, 1, 4, 2.0] + [0] * 19, 4)}, times)


@pytest.mark.parametrize("name", ["Rain (l/m2)", "Niederschlag (l/m²)", "precipitation (kg/m2)"])
def test_rain_per_area_is_summed(name):
    assert sparsesense.read(build_showers(name), resample="1d").iloc[0, 0] == 10


@pytest.mark.parametrize("name", ["no_cars", "light_trucks"])
def test_stray_word_does_not_settle_mean(name):
    with pytest.raises(InputError, match="--kind"):
        sparsesense.read(build_showers(name), resample="1d")


def test_one_negative_reading_does_not_settle_mean():
    readings = build_showers("north")
    readings.iloc[30] = -0.1
    with pytest.raises(InputError, match="--kind"):
        sparsesense.read(readings, resample="1d")


def test_read_frame_keeps_its_quantity():
    rows = build_showers("rain (mm)").assign(station="Water Level").reset_index()
    assert sparsesense.read(sparsesense.read(rows), resample="1d").iloc[0, 0] == 10
