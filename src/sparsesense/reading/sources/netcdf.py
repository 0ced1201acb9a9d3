"""Decode NetCDF files and xarray objects by the CF conventions, whose sections are cited."""

import re
import sys
import warnings
from dataclasses import replace
from importlib import import_module
from math import prod
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeIs

import numpy as np
import pandas as pd
import pyarrow as pa

from sparsesense.errors import InputError
from sparsesense.file_formats import NO_ZONE_COMMENT, import_xarray
from sparsesense.panel import Mask
from sparsesense.reading import patterns
from sparsesense.reading.sources.files import Source
from sparsesense.reading.sources.frames import convert_frame
from sparsesense.reading.sources.table import Table, validate_table_size

if TYPE_CHECKING:
    import xarray as xr

# The column that a variable becomes, by its `cf_role`, `standard_name` or `units` (4.1, 4.2, 9.5).
KEY_COLUMNS = {
    "station": re.compile(r"timeseries_id"),
    "lat": re.compile(r"latitude|degrees?(_north|_?N)"),
    "lon": re.compile(r"longitude|degrees?(_east|_?E)"),
    "x": re.compile(r"projection_x_coordinate"),
    "y": re.compile(r"projection_y_coordinate"),
}
KIND_ATTRIBUTES = ("standard_name", "cell_methods")
RANGE_ATTRIBUTES = {"valid_range", "valid_min", "valid_max"}
PACKING_KEYS = {"dtype", "scale_factor", "add_offset", "_FillValue"}
FLAG_ATTRIBUTES = {"flag_values", "flag_masks"}


def is_xarray(data: object) -> TypeIs[xr.Dataset | xr.DataArray]:
    """Test the type without importing xarray, which a caller with such an object has done."""
    xarray = sys.modules.get("xarray")
    return xarray is not None and isinstance(data, xarray.Dataset | xarray.DataArray)


def read_netcdf(source: Source) -> Table:
    xarray = import_xarray()
    content = bytes(source.content)
    try:
        dataset = xarray.load_dataset(content, engine="netcdf4", decode_times=False)
        # Times are decoded last, since the fill value of an unwritten one would overflow.
        dataset = _apply_masks(dataset, _read_masks(content))
        dataset = xarray.decode_cf(dataset, decode_timedelta=False)
    except ValueError as error:
        raise InputError(f"{source.path} cannot be read: {error}") from None
    return _convert_dataset(dataset, source.path)


def convert_xarray(data: xr.Dataset | xr.DataArray, path: Path) -> Table:
    """Convert `data`. Variables that are as xarray loaded them are masked as their file's are."""
    if isinstance(data, import_module("xarray").DataArray):
        data = data.to_dataset(name="value" if data.name is None else data.name)
    dataset: Any = data
    # Arithmetic clears the encoding, and outdates attributes such as `valid_range`.
    masks = {
        name: _read_masks(_encode_variable(dataset[name].variable))["cells"]
        for name in dataset.data_vars
        if "dtype" in dataset[name].encoding and dataset[name].dtype.kind in "iuf"
    }
    return _convert_dataset(_apply_masks(dataset, masks), path)


def _encode_variable(variable: xr.Variable) -> bytes:
    """Return a file with the numbers of `variable` as they were stored, under the name `cells`."""
    attributes = {key: variable.attrs[key] for key in RANGE_ATTRIBUTES & variable.attrs.keys()}
    encoding = {key: variable.encoding[key] for key in PACKING_KEYS & variable.encoding.keys()}
    dataset = import_xarray().Dataset({"cells": ("cell", variable.values.ravel(), attributes)})
    with warnings.catch_warnings(action="ignore"):  # of NaN in a packed variable
        return bytes(dataset.to_netcdf(engine="netcdf4", encoding={"cells": encoding}))


def _read_masks(content: bytes) -> dict[str, Mask]:
    """Return which cells of each variable netCDF4 masks (2.5.1).

    xarray applies neither the valid range nor the default fill value.
    """
    with import_module("netCDF4").Dataset("content.nc", memory=content) as file:
        return {
            name: np.ma.getmaskarray(variable[...])
            for name, variable in file.variables.items()
            if np.issubdtype(variable.dtype, np.number)
        }


def _apply_masks(dataset: xr.Dataset, masks: dict[str, Mask]) -> xr.Dataset:
    """Set masked cells to NaN, except in flags, since an undefined flag is not an absent one."""
    for name, mask in masks.items():
        variable = dataset.variables[name].to_base_variable()
        if mask.any() and not _is_flag(str(name), variable):
            dataset = dataset.assign({name: variable.where(~mask.reshape(variable.shape))})
    return dataset


def _convert_dataset(dataset: xr.Dataset, path: Path) -> Table:
    """Convert `dataset` to a long table, whose columns then get their roles as a file's do."""
    dataset = _expand_ragged_layout(dataset)
    variables = _select_variables(dataset, path)
    sizes = {dim: size for variable in variables.values() for dim, size in variable.sizes.items()}
    validate_table_size(prod(sizes.values()), len(variables), str(path))
    frame = pd.DataFrame(
        {name: _decode_cells(variable, sizes) for name, variable in variables.items()}
    )
    frame = frame[_find_written_rows(frame)]

    # Without a variable of names, a station is named by its coordinate or index on its dimension.
    time_dims = {dim for variable in filter(_is_time, variables.values()) for dim in variable.dims}
    other_dims = [dim for dim in sizes if dim not in time_dims]
    if len(other_dims) == 1 and not patterns.filter_names(patterns.STATION, frame.columns):
        (dim,) = other_dims
        frame = frame.drop(columns=dim, errors="ignore")
        frame["station"] = dataset[dim].variable.set_dims(sizes).values.ravel()[frame.index]
    attributes = {name: variable.attrs for name, variable in variables.items()}
    return replace(
        convert_frame(frame, path),
        units={
            name: {str(attrs["units"])} for name, attrs in attributes.items() if attrs.get("units")
        },
        cf_attributes={
            name: {key: str(attrs[key]) for key in KIND_ATTRIBUTES if key in attrs}
            for name, attrs in attributes.items()
        },
    )


def _decode_cells(variable: xr.Variable, sizes: dict[Any, int]) -> Any:
    """Return one cell for each element of an array that has the dimensions `sizes`."""
    cells = variable.set_dims(sizes).values.ravel()
    if FLAG_ATTRIBUTES & variable.attrs.keys() and cells.dtype.kind in "iuf":
        flags = pd.Series(cells)
        labels = {
            flag: _describe_flag(int(flag), variable.attrs) for flag in flags.dropna().unique()
        }
        return flags.map(labels).array
    if cells.dtype == np.float32:  # through text, so that 12.1 does not become 12.100000381
        return pa.array(cells).cast(pa.string()).cast(pa.float64()).to_numpy()
    # Times that were decoded from CF units are in UTC (4.4).
    is_utc = "units" in variable.encoding and variable.attrs.get("comment") != NO_ZONE_COMMENT
    if isinstance(variable.dtype, np.dtypes.DateTime64DType) and is_utc:
        return pd.to_datetime(cells, utc=True).array
    return cells.astype(object) if cells.dtype.kind == "S" else cells


def _describe_flag(flag: int, attributes: dict[str, Any]) -> str:
    """Return the meanings of `flag` (3.5), '' if no bit is set, or else the number itself."""
    meanings = str(attributes.get("flag_meanings", "")).split()
    values = np.atleast_1d(attributes.get("flag_values", attributes.get("flag_masks", []))).tolist()
    masks = np.atleast_1d(attributes.get("flag_masks", [-1] * len(values))).tolist()  # -1: all bits
    if not len(meanings) == len(values) == len(masks):
        return str(flag)
    matches = [
        meaning
        for meaning, value, mask in zip(meanings, values, masks, strict=True)
        if flag & int(mask) == value
    ]
    return " and ".join(matches) or ("" if "flag_masks" in attributes and not flag else str(flag))


def _find_written_rows(frame: pd.DataFrame) -> Mask:
    """Exclude the padding of short series, and stations that are reserved but unwritten (9.6)."""
    is_written = frame.select_dtypes(["datetime", "datetimetz"]).notna().any(axis="columns")
    if "station" in frame:
        is_unnamed = frame["station"].isna() | frame["station"].isin(["", b""])
        is_written &= ~is_unnamed | frame.select_dtypes("floating").notna().any(axis="columns")
    return is_written.to_numpy()


def _expand_ragged_layout(dataset: xr.Dataset) -> xr.Dataset:
    """In a ragged layout (9.3), repeat each station's name and coordinates for its observations."""
    for name, variable in dataset.variables.items():
        if sample_dim := variable.attrs.get("sample_dimension"):
            counts = np.nan_to_num(variable.values).astype(int)
            station_indices = np.repeat(np.arange(variable.size), counts)
            sample_indices = np.arange(len(station_indices))
            station_dim = variable.dims[0]
        elif station_dim := variable.attrs.get("instance_dimension"):
            sample_indices = np.flatnonzero(variable.values >= 0)
            station_indices = variable.values[sample_indices].astype(int)
            sample_dim = variable.dims[0]
        else:
            continue
        indexer = import_module("xarray").Variable(sample_dim, station_indices)
        try:
            written = dataset.drop_vars([name]).isel({sample_dim: sample_indices})
            return written.isel({station_dim: indexer})
        except (IndexError, ValueError) as error:
            raise InputError(f"variable {name!r} contradicts the dimensions: {error}") from None
    return dataset


def _select_variables(dataset: xr.Dataset, path: Path) -> dict[str, xr.Variable]:
    """Return, by column name, the time series and the variables that name or locate them."""
    variables = {str(name): variable for name, variable in dataset.variables.items()}
    ancillary_names = {  # such as bounds and standard errors
        name
        for variable in variables.values()
        for key in ("bounds", "ancillary_variables")
        for name in str(variable.attrs.get(key, "")).split()
        if name in variables and not _is_flag(name, variables[name])
    }
    for name in ancillary_names:
        del variables[name]
    time_dim_sets = [set(time.dims) for time in filter(_is_time, variables.values()) if time.dims]
    if not time_dim_sets:
        raise InputError(f"{path} has no times in the standard calendar")
    time_series = {
        name: variable
        for name, variable in variables.items()
        if any(time_dims <= set(variable.dims) for time_dims in time_dim_sets)
    }
    dims = set(max(time_series.values(), key=lambda variable: variable.size).dims)
    names = {name: _name_column(name, variable) for name, variable in variables.items()}
    columns: dict[str, xr.Variable] = {}
    for name, variable in variables.items():
        if name in dims and names[name] == name and list(names.values()).count(name) > 1:
            continue  # an index `station`, next to the variable of station ids
        is_label = name in dataset.coords and len(pd.unique(variable.values.ravel())) > 1
        if set(variable.dims) == dims or (
            set(variable.dims) < dims and (is_label or _is_key(names[name], variable))
        ):
            is_taken = names[name] in columns or names[name] in variables.keys() - dims
            columns[name if is_taken else names[name]] = variable
    return columns


def _name_column(name: str, variable: xr.Variable) -> str:
    """Return a name that gives the column the role that the attributes of `variable` state."""
    if FLAG_ATTRIBUTES & variable.attrs.keys() and not patterns.name_matches(name, patterns.FLAG):
        return f"{name} flag"
    texts = [str(variable.attrs.get(key)) for key in ("cf_role", "standard_name", "units")]
    keys = (key for key, pattern in KEY_COLUMNS.items() if any(map(pattern.fullmatch, texts)))
    return next(keys, name)


def _is_time(variable: xr.Variable) -> bool:
    return variable.dtype.kind == "M"


def _is_flag(name: str, variable: xr.Variable) -> bool:
    is_integer = np.dtype(variable.encoding.get("dtype", variable.dtype)).kind in "iu"
    has_flag_name = is_integer and patterns.name_matches(name, patterns.FLAG)
    return has_flag_name or bool(FLAG_ATTRIBUTES & variable.attrs.keys())


def _is_key(name: str, variable: xr.Variable) -> bool:
    """Return whether `variable` holds times, labels or horizontal coordinates."""
    return (
        variable.dtype.kind in "MOSU"
        or "cf_role" in variable.attrs
        or patterns.name_matches(name, patterns.STATION, patterns.GENERIC_ID, *patterns.AXES)
    )
