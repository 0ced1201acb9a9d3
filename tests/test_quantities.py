"""Several quantities in one model."""

from contextlib import chdir

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import sparsesense
from sparsesense import masks
from sparsesense.cli import main
from sparsesense.datasets.simulated_city import simulate
from sparsesense.model.constraints import order_paths
from sparsesense.model.estimates import FILLED, OBSERVED, Estimates

NAMES = ["pm25", "pm10", "wind"]
HOURS = np.arange(96)


def convert_to_wide(panel):
    times, stations = pd.Index(panel.times, name="time"), pd.Index(panel.stations, name="site")
    return pd.DataFrame(panel.values, times, stations)


def build_hourly_rows(**columns):
    return pd.DataFrame({"time": pd.date_range("2024-01-01", periods=96, freq="h"), **columns})


CITY = simulate(700, 4, seed=6)
PM25 = convert_to_wide(CITY).interpolate(limit_direction="both")
PM10 = PM25 * (1 + np.random.default_rng(0).exponential(0.05, PM25.shape))
WIND = convert_to_wide(CITY.with_values(CITY.covariates[..., 0])).iloc[:, :1]  # at one station
OUTAGES = masks.sample_mask("station_outages", CITY.observed, 0.15, seed=0)
COLUMNS = {"pm25": PM25.mask(OUTAGES).stack(), "pm10": PM10.stack(), "wind": WIND.stack()}
TABLE = pd.DataFrame(COLUMNS).reset_index()
LONG_TABLE = TABLE.melt(["time", "site"], var_name="parameter").dropna()


@pytest.fixture(scope="module")
def model():
    return sparsesense.fit(TABLE, quantities=NAMES)


@pytest.fixture(scope="module")
def filled(model):
    return model.fill(wide=True)


def test_other_quantity_reduces_fill_error(filled):
    def compute_mae(frame):
        return np.abs(frame.to_numpy() - PM25.to_numpy())[OUTAGES].mean()

    single_quantity_mae = compute_mae(sparsesense.fill(PM25.mask(OUTAGES), wide=True))
    assert compute_mae(filled.loc["pm25"]) < 0.6 * single_quantity_mae


def test_fill_leaves_quantity_missing_where_never_measured(filled):
    assert filled.loc["wind"].count().tolist() == [700, 0, 0, 0]


@pytest.mark.parametrize(("command", "arguments"), [("fill", ()), ("forecast", (12,))])
def test_estimates_satisfy_inequality_constraint(model, command, arguments):
    table = getattr(model, command)(*arguments)
    bounds = table.set_index("quantity")[["value", "lower", "upper"]]
    assert (bounds.loc["pm25"].to_numpy() <= bounds.loc["pm10"].to_numpy()).all()
    assert table.attrs["wind"]["kind"] == "positive"


def test_quantity_labels_read_like_quantity_columns(model):
    assert_frame_equal(sparsesense.read(LONG_TABLE, quantities="pm25,pm10,wind"), model.read())


def test_read_rejects_unknown_quantity():
    with pytest.raises(sparsesense.InputError, match="'o3' is no"):
        sparsesense.read(LONG_TABLE, quantities="pm25,o3")


@pytest.fixture(scope="module")
def output_directory(tmp_path_factory):
    """Holds the output of each command on a saved model, whose update lacked pm10."""
    directory = tmp_path_factory.mktemp("quantities")
    with chdir(directory):
        TABLE[:800].to_csv("old.csv", index=False)
        TABLE[800:840].drop(columns="pm10").to_csv("new.csv", index=False)
        for command_line in (
            "fit old.csv -o model --quantities pm25,pm10 --kind pm10=level",
            "update model new.csv",
            "fill model -o fill.csv --plot fill.png",
            "forecast model -o forecast.nc --horizon 2 --above 50",
            "check model -o check.csv",
            "recommend model -k 1 -o next.csv",
        ):
            assert main(command_line.split()) == 0
    return directory


def test_update_extends_quantity_absent_from_batch(output_directory):
    last_rows = pd.read_csv(output_directory / "fill.csv").groupby("quantity").last()
    assert last_rows["time"].nunique() == 1
    assert last_rows["status"]["pm10"] == "extrapolated"


def test_recommend_ranks_each_quantity(output_directory):
    assert pd.read_csv(output_directory / "next.csv")["quantity"].tolist() == NAMES[:2]


def test_model_file_keeps_kind_of_each_quantity(output_directory):
    assert sparsesense.inspect(output_directory / "model")["pm10"]["read"]["kind"] == "level"


def test_netcdf_output_has_variable_per_quantity(output_directory):
    assert sparsesense.read(output_directory / "forecast.nc", value="pm10").shape == (2, 4)


def test_quantities_of_unnamed_station_share_one_station():
    rows = TABLE[TABLE["site"] == "simulated_1"].drop(columns="site")[:100]
    table = sparsesense.fill(rows, quantities=NAMES, method="linear")
    assert (len(table), table["station"].nunique()) == (300, 1)


def test_different_kinds_get_no_inequality_constraint():
    is_wet = HOURS % 24 < 9
    rows = build_hourly_rows(rain=is_wet * (2 + HOURS % 3), temp=3 + 5 * is_wet + HOURS / 100)
    days = sparsesense.fill(rows.drop(40), quantities="rain,temp", per="1d", wide=True)
    assert_allclose([days.loc[name].iloc[1, 0] for name in ("rain", "temp")], [27, 5.2], atol=0.5)


def test_update_drops_violated_inequality_constraint():
    rows = build_hourly_rows(a=10 + np.sin(HOURS), b=10.5 + np.sin(HOURS) - 5 * (HOURS > 90))
    model = sparsesense.fit(rows[:80], quantities="a,b", kind="level")
    assert model.update(rows[80:90])._network.inequality_constraints == [["a", "b"]]
    assert model.update(rows[90:])._network.inequality_constraints == []


def test_meter_column_beside_station_column_holds_readings():
    tables = [
        build_hourly_rows(station=name, meter=1000.5 + HOURS + index)
        for index, name in enumerate("ab")
    ]
    assert list(sparsesense.read(pd.concat(tables), value="meter")) == ["a", "b"]


@pytest.mark.parametrize("horizon", [None, 12])
def test_paths_satisfy_inequality_constraint(model, horizon):
    paths = model.paths(30, horizon)
    assert (paths.loc["pm25"] <= paths.loc["pm10"]).all(axis=None)


def test_ordered_paths_keep_forecast_bounds(model):
    expected = model.forecast(2).query("quantity == 'pm10'")["lower"]
    actual = model.paths(1000, 2).loc["pm10"].groupby("time").quantile(0.05)
    assert_allclose(actual.to_numpy().ravel(), expected, rtol=0.12)


def test_order_paths_resolves_chain_around_readings():
    rng = np.random.default_rng(0)
    names = ["pm10", "pm1", "pm25"]
    readings = dict(zip(["pm1", "pm25", "pm10"], np.sort(rng.random((3, 50, 4)), 0), strict=True))
    estimates, paths = {}, {}
    for name in names:
        status = rng.choice([OBSERVED, FILLED], (50, 4))
        estimates[name] = Estimates.create_empty(None, None, status, {})
        paths[name] = np.where(status == OBSERVED, readings[name], rng.random((7, 50, 4)))
    order_paths(paths, estimates, [["pm25", "pm10"], ["pm1", "pm10"], ["pm1", "pm25"]])
    assert ((paths["pm1"] <= paths["pm25"]) & (paths["pm25"] <= paths["pm10"])).all()
    for name in names:
        assert (paths[name] == readings[name])[:, estimates[name].status == OBSERVED].all()


def build_mixed_rows():
    rows = PM25[:96].stack().rename("pm25").reset_index()
    rows["wind_dir"] = np.random.default_rng(0).integers(0, 360, len(rows))
    return rows.assign(meter_kwh=rows.groupby("site")["pm25"].cumsum())


def test_map_omits_meter_among_other_quantities(caplog):
    stations = pd.DataFrame(CITY.coordinates[:, :2], PM25.columns, ["x", "y"]).reset_index()
    options = {"stations": stations, "grid": "2x2", "when": "last", "trust_all": True}
    table = sparsesense.map(build_mixed_rows(), quantities="meter_kwh,pm25", **options)
    assert set(table["quantity"]) == {"pm25"}
    assert "'meter_kwh' is not mapped" in caplog.text


@pytest.mark.parametrize("per", [None, "1d"])
def test_above_leaves_chance_empty_for_direction(per):
    options = {"above": 50, "per": per, "method": "linear", "trust_all": True}
    table = sparsesense.fill(build_mixed_rows(), quantities="wind_dir,pm25", **options)
    assert (table["chance"].isna() == (table["quantity"] == "wind_dir")).all()
    with pytest.raises(sparsesense.InputError, match="no meaning for a direction"):
        sparsesense.fill(build_mixed_rows(), quantities="wind_dir", **options)
