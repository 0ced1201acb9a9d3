"""The Python functions: their signatures, their documentation and their results."""

import inspect
import runpy
from dataclasses import fields
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import sparsesense
from sparsesense.api.functions import READINGS_DOC, open_model
from sparsesense.cli.parser import READING_FLAGS
from sparsesense.reading.inputs import Options
from sparsesense.record.options import ReadOptions

NAN = np.nan
DOCS_DIRECTORY = Path(__file__).parents[1] / "docs"
FUNCTION_NAMES = [name for name in sparsesense.__all__ if name.islower()]
STATION_TABLE = pd.DataFrame({"id": list("fedcba"), "x": range(6), "y": 0, "height": range(10, 16)})


def build_hourly_frame(**stations):
    frame = pd.DataFrame(stations, dtype=float)
    return frame.set_axis(pd.date_range("2024-01-01", periods=len(frame), freq="h", name="time"))


@pytest.fixture
def network(city):
    return pd.DataFrame(city.values, pd.Index(city.times, name="time"), list("abcdef"), copy=True)


def test_api_page_equals_docstrings():
    render_page = runpy.run_path(str(DOCS_DIRECTORY / "generate_api_page.py"))["render_page"]
    assert (DOCS_DIRECTORY / "api.md").read_text("utf-8") == render_page()


@pytest.mark.parametrize("name", FUNCTION_NAMES)
def test_docstring_names_every_parameter_result_and_error(name):
    function = getattr(sparsesense, name)
    docstring = function.__doc__
    for parameter in set(inspect.signature(function).parameters) - {"options"}:
        assert f"{parameter}: " in docstring or f"`{parameter}`" in docstring
    assert "Returns:" in docstring
    assert "Raises:" in docstring


@pytest.mark.parametrize("name", sorted(set(FUNCTION_NAMES) - {"fit", "load", "update"}))
def test_function_has_parameters_of_model_method(name):
    _, *function_parameters, _ = inspect.signature(getattr(sparsesense, name)).parameters.values()
    _, *method_parameters = inspect.signature(getattr(sparsesense.Model, name)).parameters.values()
    assert function_parameters == method_parameters


def test_interfaces_list_same_reading_options():
    expected = {field.name for field in fields(ReadOptions)}
    assert set(Options.__annotations__) == expected
    assert {flag[2:].replace("-", "_") for flag in READING_FLAGS} == expected - {"trust_all"}
    assert [name for name in expected if f"    {name}: " not in READINGS_DOC] == []


def test_unknown_keyword_raises_type_error(network):
    with pytest.raises(TypeError, match="'levle'"):
        sparsesense.fill(network, levle=80)


def test_inspect_counts_readings():
    summary = sparsesense.inspect(build_hourly_frame(a=[1, NAN, 3], b=[4, 5, 6]))
    assert (summary["stations"], summary["readings"], summary["mean"]) == (2, 5, 3.8)


def test_stations_lists_coordinates_and_attributes(network):
    actual = open_model(network, {"stations": STATION_TABLE}).stations
    assert actual.loc["a"].to_dict() == {"x": 5, "y": 0, "height": 15}


def test_stations_returns_degrees_for_geographic_coordinates(network):
    table = STATION_TABLE.rename(columns={"x": "lat", "y": "lon"}).assign(lon=4.5)
    actual = open_model(network, {"stations": table}).stations
    assert actual.loc["a", ["lat", "lon"]].tolist() == pytest.approx([5, 4.5])


def test_stations_keeps_integer_labels_without_coordinates(network):
    actual = open_model(network.set_axis(range(1, 7), axis="columns"), {}).stations
    assert (actual.index.tolist(), actual.columns.tolist()) == ([1, 2, 3, 4, 5, 6], [])


@pytest.mark.parametrize("max_gap", [3, "3h"])
def test_fill_leaves_long_gap_entirely_missing(max_gap):
    table = sparsesense.fill(
        build_hourly_frame(a=[1, NAN, NAN, 4, *[NAN] * 10, 5]), max_gap=max_gap
    )
    assert table["status"].tolist()[1:-1] == ["filled"] * 2 + ["observed"] + ["missing"] * 10
    assert table[["value", "lower", "upper"]][4:14].isna().all(axis=None)


NEAR_ZERO = build_hourly_frame(a=[80, 40, 5, NAN, NAN, NAN, 1, 30])


def test_positive_readings_get_nonnegative_estimates():
    assert sparsesense.fill(NEAR_ZERO)["lower"].min() == 0
    assert sparsesense.forecast(NEAR_ZERO, 6)["lower"].min() >= 0


def test_min_overrides_limit_of_kind():
    assert sparsesense.fill(NEAR_ZERO, min=-1)["lower"].min() == -1


def test_negative_readings_remove_lower_limit():
    assert sparsesense.fill(NEAR_ZERO - 10)["value"][3:6].max() < 0


def test_max_limits_estimates_but_not_readings():
    table = sparsesense.fill(NEAR_ZERO, max=3)
    assert (table["upper"][3:6].max(), table["value"][0]) == (3, 80)


@pytest.fixture(scope="module")
def degenerate_network(city):
    """Has a constant, a duplicated, an empty and a sparse station. Station b has two gaps."""
    frame = pd.DataFrame(city.values, pd.Index(city.times, name="time"), list("abcdef"), copy=True)
    frame = frame.assign(constant=1013.25, duplicate=frame["a"], empty=NAN, sparse=NAN)
    frame.iloc[[5, 9], -1] = 50
    frame.iloc[[50, *range(200, 272)], 1] = NAN
    frame.iloc[60:70, 6] = NAN
    return frame


@pytest.fixture(scope="module")
def degenerate_fill(degenerate_network):
    return sparsesense.fill(degenerate_network).set_index(["station", "time"]).sort_index()


def test_read_warns_of_empty_and_sparse_stations(degenerate_network, caplog):
    sparsesense.read(degenerate_network)
    assert "no reading from 'empty'" in caplog.text
    assert "readings from 'sparse'" in caplog.text


def test_fill_marks_empty_station_missing(degenerate_fill):
    assert set(degenerate_fill.loc["empty", "status"]) == {"missing"}


def test_fill_gives_degenerate_stations_finite_ordered_bounds(degenerate_fill):
    table = degenerate_fill.drop("empty")
    assert ((table["lower"] <= table["value"]) & (table["value"] <= table["upper"])).all()
    assert np.isfinite(table[["lower", "upper"]]).all(axis=None)


def test_fill_keeps_constant_station_constant(degenerate_fill):
    np.testing.assert_allclose(degenerate_fill.loc["constant", "value"], 1013.25, rtol=1e-12)


def test_interval_widens_with_gap_length(degenerate_fill):
    table = degenerate_fill.loc["b"]
    relative_width = (table["upper"] - table["lower"]) / table["value"]
    assert relative_width.iloc[200:272].mean() > relative_width.iloc[50] > 0


@pytest.mark.parametrize(
    "estimate",
    [partial(sparsesense.fill, method="kalman"), partial(sparsesense.forecast, horizon=2)],
    ids=["fill", "forecast"],
)
def test_empty_and_sparse_stations_change_no_other_station(network, estimate):
    table = estimate(network.assign(empty=NAN, sparse=[50, 60, *[NAN] * 478]))
    other_rows = table[table["station"].isin(network.columns)].reset_index(drop=True)
    assert_frame_equal(other_rows, estimate(network))
    counts = table.groupby("station")["upper"].count()
    assert counts[["empty", "sparse"]].tolist() == [0, len(table) // 8]


def test_forecast_starts_after_last_time_in_local_zone(network):
    network.index = pd.date_range(end="2024-03-31", periods=480, freq="h", tz="Europe/Berlin")
    network.iloc[-48:, 0] = NAN
    table = sparsesense.forecast(network, 3)
    assert list(table) == [
        "time",
        "station",
        "value",
        "lower",
        "upper",
        "status",
        "fault_probability",
    ]
    assert set(table["status"]) == {"forecast"}
    assert table["time"].dt.hour.unique().tolist() == [1, 3, 4]
    assert str(table["time"].dt.tz) == "Europe/Berlin"


def test_forecast_interval_widens_after_station_outage(network):
    complete = sparsesense.forecast(network, 3)
    network.iloc[-48:, 0] = NAN
    outage = sparsesense.forecast(network, 3)
    widths = [(table["upper"] - table["lower"])[0] for table in (complete, outage)]
    assert widths[0] < widths[1] < np.inf


def test_forecast_rejects_two_steps():
    with pytest.raises(sparsesense.InputError, match="at least 3 steps"):
        sparsesense.forecast(build_hourly_frame(a=[1, 2]), 1)


def test_recommend_applies_keep_and_exclude_and_skips_duplicate(network):
    network["duplicate"] = network["a"]
    ranking = sparsesense.recommend(network, 4, keep="a", exclude=["b"])
    assert ranking["station"][0] == "a"
    assert not {"duplicate", "b"} & set(ranking["station"])
    assert 0 < ranking["gain"].sum() <= 1


@pytest.mark.parametrize("step", ["h", "D"])
def test_long_and_wide_frames_keep_zone_and_labels(step):
    times = pd.date_range("2024-10-26 23:00", periods=6, freq=step, tz="Europe/Berlin")
    wide = pd.DataFrame({7: [1, 2, NAN, 4, 5, 6], 10: [6, 5, 4, NAN, 2, 1]}, times)
    long = wide.rename_axis(index="when", columns="sensor").stack().dropna().rename("no2")
    for frame in (wide, long.reset_index(), long, sparsesense.read(wide).rename(columns=int)):
        filled = sparsesense.fill(frame, method="linear", wide=True)
        assert filled.attrs["method"] == "linear"
        assert_frame_equal(filled, wide.interpolate(), check_names=False, check_freq=False)


def test_max_gap_accepts_timedelta(network):
    network.iloc[100:103, 0] = NAN
    network.iloc[200:500, 1] = NAN
    fill = partial(sparsesense.fill, network, method="linear", wide=True)
    assert fill(max_gap=pd.Timedelta("12D")).notna().all(axis=None)
    assert fill(max_gap=pd.Timedelta("2h")).iloc[100:103, 0].isna().all()


def test_stations_option_accepts_frame(network):
    assert sparsesense.read(network, stations=STATION_TABLE).attrs["coordinates"]["a"] == (5, 0)


def test_read_rejects_array(network):
    with pytest.raises(sparsesense.InputError, match="not ndarray"):
        sparsesense.read(network.to_numpy())
