"""Convert a pandas DataFrame to a `Table`."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sparsesense.errors import InputError
from sparsesense.reading.sources.columns import TEXT, strip_whitespace
from sparsesense.reading.sources.table import Table, validate_table_size


def convert_frame(frame: pd.DataFrame, path: Path) -> Table:
    """Convert `frame`. Its index becomes the first columns, unless it only numbers the rows."""
    if frame.columns.nlevels > 1:
        raise InputError(f"{path}: the columns have several levels; select one quantity first")
    row_count, column_count = frame.shape
    validate_table_size(row_count, column_count, str(path))
    names = []
    columns = []
    if frame.index.names != [None] or not pd.api.types.is_integer_dtype(frame.index):
        for level, name in enumerate(frame.index.names):
            if name is None or name not in frame.columns:
                names.append("" if name is None else str(name))
                columns.append(_convert_column(frame.index.get_level_values(level)))
    names += map(str, frame.columns.tolist())
    if set(frame.dtypes.tolist()) == {np.dtype(float)}:  # avoids building a Series per station
        block = pa.chunked_array([pa.array(frame.to_numpy().ravel("F"), from_pandas=True)])
        columns += [block.slice(index * row_count, row_count) for index in range(column_count)]
    else:
        columns += [_convert_column(column) for _, column in frame.items()]
    table = Table.from_columns(names, columns, path, np.arange(1, row_count + 1))
    unit = str(frame.attrs.get("unit", ""))
    units = {name: {unit} for name in names if unit}
    return replace(table, units=units, quantity=str(frame.attrs.get("quantity", "")))


def _convert_column(column: pd.Series | pd.Index) -> pa.ChunkedArray:
    """Keep numbers and times typed, with null for NaN, and convert all else to text."""
    dtype = column.dtype
    if isinstance(dtype, pd.PeriodDtype):
        column = pd.PeriodIndex(column).to_timestamp()
    elif isinstance(dtype, pd.CategoricalDtype) and dtype.categories.dtype.kind == "M":
        column = column.astype(dtype.categories.dtype)
    elif dtype == np.dtype(object) and pd.api.types.infer_dtype(column) == "bytes":
        column = column.map(_decode_label, na_action="ignore")
    is_typed = column.dtype.kind in "iufM" and not str(column.dtype).startswith("date32")
    cells = pa.array(column if is_typed else column.astype("str"), from_pandas=True)
    if not isinstance(cells, pa.ChunkedArray):
        cells = pa.chunked_array([cells])
    if column.dtype.kind == "b":
        cells = pc.utf8_lower(cells)
    return cells if is_typed else strip_whitespace([cells.cast(TEXT)])[0]


def _decode_label(cell: bytes) -> str:
    """Decode a name that is stored as bytes. Other bytes, such as a geometry, become hex digits."""
    text = cell.decode(errors="surrogateescape")
    return text if text.rstrip("\0").isprintable() else cell.hex()
