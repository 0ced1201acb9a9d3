"""NetCDF and xarray input, and NetCDF output, with the quantity's name and unit."""

import sys

import netCDF4
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import sparsesense
from sparsesense.cli import main

TIMES = pd.date_range("2024-05-01", periods=30, freq="h")
VALUES = (12 + np.sin(np.arange(30) / 4) + [[0], [1]]).round(1)
VALUES[0, 5] = VALUES[1, -2:] = np.nan
STATION, ROW = np.nonzero(~np.isnan(VALUES))
STATION_VARIABLES = {
    "id": ("site", np.array([b"Ash", b"Elm"]), {"cf_role": "timeseries_id"}),
    "north": ("site", [50.0, 51.0], {"standard_name": "latitude"}),
    "east": ("site", [4.0, 4.0], {"standard_name": "longitude"}),
    "height": ("site", [12.5, 30.0]),
}


def build_dataset(dims, values, **variables):
    return xr.Dataset({"temp": (dims, values, {"units": "degC"}), **variables, **STATION_VARIABLES})


RAGGED = {"dims": "obs", "values": VALUES[STATION, ROW], "time": ("obs", TIMES[ROW])}
PADDED = np.where(np.isnan(VALUES), np.datetime64("NaT", "us"), TIMES.to_numpy())
LAYOUTS = {
    "shared times": build_dataset(("site", "time"), VALUES, time=TIMES),
    "time first, single precision": build_dataset(
        ("time", "site"), VALUES.T.astype("f4"), time=TIMES
    ),
    "padded": build_dataset(("site", "obs"), VALUES, time=(("site", "obs"), PADDED)),
    "contiguous": build_dataset(
        **RAGGED, n=("site", np.bincount(STATION), {"sample_dimension": "obs"})
    ),
    "indexed": build_dataset(**RAGGED, at=("obs", STATION, {"instance_dimension": "site"})),
}


@pytest.mark.parametrize("data", LAYOUTS.values(), ids=LAYOUTS)
def test_cf_layout_gives_same_readings(tmp_path, data):
    data.to_netcdf(tmp_path / "a.nc")
    for source, times in ((data, TIMES), (tmp_path / "a.nc", TIMES.tz_localize("UTC"))):
        frame = sparsesense.read(source)
        assert (list(frame), list(frame.index)) == (["Ash", "Elm"], list(times))
        np.testing.assert_array_equal(frame, VALUES.T)
        assert (frame.attrs["quantity"], frame.attrs["unit"]) == ("temp", "degC")
        ash, elm = np.array(list(frame.attrs["coordinates"].values()))
        assert np.linalg.norm(ash - elm) == pytest.approx(111.2, abs=0.1)


@pytest.mark.parametrize(("labels", "names"), [({"q": [7, 9]}, ["7", "9"]), ({}, ["0", "1"])])
def test_data_array_uses_other_dimension_as_stations(labels, names):
    array = xr.DataArray(VALUES, {"time": TIMES} | labels, ("q", "time"))
    assert list(sparsesense.read(array)) == names


FLAG_ATTRIBUTES = {"flag_values": [1, 4], "flag_meanings": "good bad"}
FLAGGED = LAYOUTS["shared times"].assign(
    rh=lambda data: data.temp,
    check=(("site", "time"), np.where(VALUES > 13.5, 4, 1), FLAG_ATTRIBUTES),
)


def test_several_variables_need_value_option():
    with pytest.raises(sparsesense.InputError, match="--value temp"):
        sparsesense.read(FLAGGED)


def test_mixed_flag_variable_needs_where_option():
    with pytest.raises(sparsesense.InputError, match="--where 'check flag=good'"):
        sparsesense.read(FLAGGED, value="temp")


def test_where_option_selects_by_flag_meaning():
    assert sparsesense.read(FLAGGED, value="temp", where="check flag=good").max(axis=None) == 13.5


@pytest.mark.parametrize("suffix", ["nc", "parquet"])
def test_output_round_trips_with_quantity_and_unit(tmp_path, suffix):
    source, target = tmp_path / "a.nc", tmp_path / f"filled.{suffix}"
    LAYOUTS["shared times"].to_netcdf(source)
    assert main(["fill", str(source), "-o", str(target), "--method", "linear"]) == 0
    frame = sparsesense.read(target, where="status=observed")
    np.testing.assert_array_equal(frame, VALUES.T)
    assert (frame.attrs["quantity"], frame.attrs["unit"]) == ("temp", "degC")


def test_netcdf_output_follows_cf_in_utc(tmp_path):
    columns = {"station": "=A", "lat": -33.5, "lon": 151.25, "Temp 2m (°C)": VALUES[0]}
    pd.DataFrame(columns, TIMES.tz_localize("+10:00")).to_csv(source := tmp_path / "a.csv")
    assert main(["fill", str(source), "-o", str(tmp_path / "a.nc"), "--method", "linear"]) == 0
    data = xr.load_dataset(tmp_path / "a.nc")
    assert data.featureType == "timeSeries"
    assert (data.Temp_2m.long_name, data.Temp_2m.units) == ("Temp 2m", "degC")
    assert (data.station_name.item(), data.lat.item(), data.lon.item()) == ("=A", -33.5, 151.25)
    assert data.time[0] == np.datetime64("2024-04-30T14:00")
    assert data.status.flag_meanings.split()[data.status[0, 5].item()] == "filled"
    assert data.Temp_2m_lower[0, 5] < data.Temp_2m[0, 5] < data.Temp_2m_upper[0, 5]


@pytest.fixture
def netcdf_file(tmp_path):
    """An open file of 30 hours at 2 stations, without readings. Close it before reading it."""
    file = netCDF4.Dataset(tmp_path / "a.nc", "w")
    file.createDimension("time", 30)
    file.createDimension("site", 2)
    add_variable(file, "time", "f8", ["time"], np.arange(30), units="hours since 2024-05-01")
    return file


def add_variable(file, name, data_type, dims, values, **attributes):
    """Write `values` to the first elements of a variable, and leave the others unwritten."""
    variable = file.createVariable(name, data_type, dims)
    variable.setncatts(attributes)
    variable[tuple(map(slice, np.shape(values)))] = values


def close_and_read(file, loader=str, **options):
    path = file.filepath()
    file.close()
    return sparsesense.read(loader(path), **options)


@pytest.mark.parametrize("loader", [str, xr.load_dataset], ids=["file", "xarray"])
@pytest.mark.parametrize(
    ("data_type", "attributes", "invalid_value"),
    [
        ("f4", {"valid_range": np.float32([-40, 50])}, 61.5),
        ("f4", {"valid_max": np.float32(50)}, 61.5),
        ("f8", {"valid_min": 0.0}, -3.5),
        ("i2", {"scale_factor": 0.1, "valid_range": np.int16([0, 500])}, 61.5),
        ("i2", {"scale_factor": 0.1, "add_offset": 10.0}, np.ma.masked),
    ],
)
def test_invalid_or_unwritten_cells_are_missing(
    netcdf_file, loader, data_type, attributes, invalid_value
):
    values = np.ma.array(np.nan_to_num(VALUES))
    values[np.isnan(VALUES)] = invalid_value
    add_variable(netcdf_file, "temp", data_type, ["site", "time"], values, **attributes)
    np.testing.assert_allclose(close_and_read(netcdf_file, loader), VALUES.T)


def test_valid_range_does_not_apply_after_unit_conversion(netcdf_file):
    add_variable(netcdf_file, "temp", "f8", ["site", "time"], VALUES, valid_max=50.0)
    frame = close_and_read(netcdf_file, lambda path: xr.load_dataset(path).temp + 273)
    np.testing.assert_allclose(frame, VALUES.T + 273)


@pytest.mark.parametrize(
    ("attributes", "good_flag", "bad_flag", "label"),
    [
        ({"flag_masks": [1, 2, 4], "flag_meanings": "iced spike stuck"}, 0, 6, "spike and stuck"),
        (
            {"flag_masks": [1, 6, 6], "flag_values": [1, 2, 4], "flag_meanings": "good low high"},
            1,
            5,
            "good and high",
        ),
        ({"flag_values": [1, 2], "flag_meanings": "good bad", "valid_max": np.int8(2)}, 1, 9, "9"),
    ],
)
def test_flag_variable_raises_with_condition_that_drops_flagged_readings(
    netcdf_file, attributes, good_flag, bad_flag, label
):
    dims = ["site", "time"]
    add_variable(netcdf_file, "temp", "f8", dims, VALUES, ancillary_variables="check")
    flags = np.where(VALUES > 13.5, bad_flag, good_flag)
    add_variable(netcdf_file, "check", "i1", dims, flags, **attributes)
    path = netcdf_file.filepath()
    with pytest.raises(sparsesense.InputError, match=f"'{label}' ") as error:
        close_and_read(netcdf_file)
    frame = sparsesense.read(path, **dict(error.value.suggestions[0].options))
    np.testing.assert_array_equal(frame, np.where(VALUES > 13.5, np.nan, VALUES).T)


@pytest.mark.parametrize("units", [("degrees_north", "degrees_east"), ("degreeN", "degree_E")])
def test_units_identify_coordinates(netcdf_file, units):
    add_variable(netcdf_file, "temp", "f8", ["site", "time"], VALUES)
    add_variable(netcdf_file, "phi", "f8", ["site"], [50, 51], units=units[0])
    add_variable(netcdf_file, "lam", "f8", ["site"], [4, 4], units=units[1])
    first, second = np.array(list(close_and_read(netcdf_file).attrs["coordinates"].values()))
    assert np.linalg.norm(first - second) == pytest.approx(111.2, abs=0.1)


def test_scalar_coordinates_are_not_stations(netcdf_file):
    add_variable(netcdf_file, "stage", "f8", ["time"], VALUES[0], coordinates="x y z")
    for name, value in {"x": 3e5, "y": 6e6, "z": 12.5}.items():
        add_variable(netcdf_file, name, "f8", [], value)
    frame = close_and_read(netcdf_file)
    np.testing.assert_array_equal(frame, VALUES[:1].T)
    assert list(frame.attrs["coordinates"]["stage"]) == [3e5, 6e6]


def test_station_ids_replace_station_index():
    data = LAYOUTS["shared times"].rename(site="station").assign_coords(station=[0, 1], z=2.0)
    assert list(sparsesense.read(data)) == ["Ash", "Elm"]


def test_offset_in_time_units_gives_utc(netcdf_file):
    netcdf_file["time"].units = "hours since 2024-05-01 00:00:00 +10:00"
    add_variable(netcdf_file, "temp", "f8", ["site", "time"], VALUES)
    assert close_and_read(netcdf_file).index[0] == pd.Timestamp("2024-04-30 14:00Z")


@pytest.mark.parametrize(
    ("dim", "values", "attributes"),
    [
        ("site", np.bincount(STATION), {"sample_dimension": "obs"}),
        ("obs", STATION, {"instance_dimension": "site"}),
    ],
    ids=["contiguous", "indexed"],
)
def test_ragged_layout_skips_unwritten_elements(tmp_path, dim, values, attributes):
    file = netCDF4.Dataset(tmp_path / "a.nc", "w")
    file.createDimension("obs", len(ROW) + 7)
    file.createDimension("site", 3)
    add_variable(file, "id", "i4", ["site"], [11, 12], cf_role="timeseries_id")
    add_variable(file, "time", "f8", ["obs"], ROW, units="hours since 2024-05-01")
    add_variable(file, "temp", "f4", ["obs"], VALUES[STATION, ROW])
    add_variable(file, "rows", "i4", [dim], values, **attributes)
    frame = close_and_read(file)
    assert list(frame) == ["11", "12"]
    np.testing.assert_array_equal(frame, VALUES.T)


def test_unwritten_station_is_skipped(netcdf_file):
    add_variable(netcdf_file, "id", "i4", ["site"], [11], cf_role="timeseries_id")
    add_variable(netcdf_file, "temp", "f8", ["site", "time"], VALUES[:1])
    assert list(close_and_read(netcdf_file)) == ["11"]


def test_ragged_counts_beyond_dimension_raise():
    data = build_dataset(**RAGGED, n=("site", [50, 50], {"sample_dimension": "obs"}))
    with pytest.raises(sparsesense.InputError, match="'n' contradicts the dimensions"):
        sparsesense.read(data)


def test_variables_with_different_standard_names_are_not_stations(netcdf_file):
    for name, standard_name in {"a": "air_temperature", "b": "soil_temperature"}.items():
        add_variable(netcdf_file, name, "f8", ["time"], VALUES[0], standard_name=standard_name)
    with pytest.raises(sparsesense.InputError, match="--value a"):
        close_and_read(netcdf_file)


def test_output_without_coordinates_or_zone_claims_neither(tmp_path):
    pd.DataFrame(VALUES.T, TIMES, ["Ash", "Elm"]).to_csv(source := tmp_path / "a.csv")
    assert main(["fill", str(source), "-o", str(tmp_path / "a.nc"), "--method", "linear"]) == 0
    assert "featureType" not in xr.load_dataset(tmp_path / "a.nc").attrs
    frame = sparsesense.read(tmp_path / "a.nc", where="status=observed")
    assert (list(frame), list(frame.index)) == (["Ash", "Elm"], list(TIMES))


@pytest.mark.parametrize("cell_method", ["sum", "mean"])
def test_cell_method_decides_statistic_and_is_written(tmp_path, cell_method):
    data = xr.Dataset({"q7": ("time", VALUES[1, :24], {"cell_methods": f"time: {cell_method}"})})
    data.assign_coords(time=TIMES[:24]).to_netcdf(source := tmp_path / "a.nc")
    options = ["--per", "12h", "--method", "linear", "--trust-all", "-o", str(tmp_path / "b.nc")]
    assert main(["fill", str(source), *options]) == 0
    result = xr.load_dataset(tmp_path / "b.nc").q7
    assert result.cell_methods == f"time: {cell_method}"
    expected = getattr(np, cell_method)(VALUES[1, :24].reshape(2, 12), axis=1)
    np.testing.assert_allclose(result[0], expected, rtol=1e-5)


def test_missing_extra_raises_with_install_command(read_content, monkeypatch):
    monkeypatch.setitem(sys.modules, "netCDF4", None)
    with pytest.raises(sparsesense.InputError, match=r'pip install "\.\[netcdf\]"'):
        read_content({"a.nc": b"CDF"})


def test_corrupt_netcdf_raises(read_content):
    with pytest.raises(sparsesense.InputError, match="cannot be read"):
        read_content({"a.nc": b"not NetCDF"})
