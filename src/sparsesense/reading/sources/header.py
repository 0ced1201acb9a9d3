"""Find a table's header among titles, export metadata and rows of units."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from sparsesense.errors import InputError
from sparsesense.panel import Indices
from sparsesense.reading import patterns
from sparsesense.reading.patterns import COMPACT_DATE, DATE, NUMBER
from sparsesense.reading.sources.columns import TEXT, strip_whitespace
from sparsesense.reading.sources.table import Table

DATA_ROW_PATTERNS = (DATE, COMPACT_DATE, NUMBER)  # cells that mark a data row, most reliable first
MAX_SEARCH_ROWS = 300
MAX_SEARCH_CELLS = 50_000
MAX_HEADER_ROWS = 5  # of names, units and the like, directly above the data
MIN_SERIES_ROWS = 3  # fewer rows with a date may be notes
NO_TABLE_MESSAGE = (
    "holds no table: it needs a row of column names, then rows with a time and a value"
)

type Row = Sequence[str]


class Header(NamedTuple):
    names: list[str]
    units: list[str]  # from a row of units, if there is one
    headings: list[str]  # all other text above and below each name
    name_row: int
    first_data_row: int


def find_header(
    rows: Sequence[Row], pattern: re.Pattern[str], has_empty_cells: bool = True
) -> Header | None:
    """Return the header of the first table that has a column whose cells match `pattern`.

    Without `has_empty_cells`, as between spaces, only rows of equal length are known to align.
    """
    lengths = list(map(len, rows))
    nonblank_rows = [index for index, row in enumerate(rows) if any(row)]
    width = max(lengths, default=0)
    rows = [[*row, *[""] * (width - len(row))] for row in rows]
    # The lower half is data whatever precedes it, so it shows which columns are in use.
    sample = [rows[index] for index in nonblank_rows[len(nonblank_rows) // 2 :]]
    sample = sample[: max(MAX_SEARCH_CELLS // max(width, 1), 3)]
    match_counts = [
        sum(bool(pattern.fullmatch(row[column])) for row in sample) for column in range(width)
    ]
    if not any(match_counts):
        return None
    key_column = match_counts.index(max(match_counts))
    data_rows = [row for row in sample if pattern.fullmatch(row[key_column])]
    used_columns = [
        column
        for column in range(width)
        if 2 * sum(bool(row[column]) for row in data_rows) >= len(data_rows)
    ]

    def count_names(index: int) -> int:
        return sum(bool(rows[index][column]) or column == key_column for column in used_columns)

    def is_header_candidate(index: int) -> bool:
        other_cells = [*rows[index][:key_column], *rows[index][key_column + 1 :]]
        return 2 * count_names(index) > len(used_columns) and any(other_cells)

    def score_name_row(index: int) -> tuple[bool, ...]:
        cells = [cell for cell in rows[index] if cell]
        is_distinct = len(set(cells)) == len(cells)
        return (
            not any(map(DATE.fullmatch, cells)),
            pattern is NUMBER and bool(patterns.find_coordinate_columns(cells)),  # station table
            is_distinct or not cells[0].startswith("#"),  # not a comment that lists types
            count_names(index) == len(used_columns),
            not any(map(patterns.is_unit, cells)),
            patterns.name_matches(rows[index][key_column], patterns.TIME),
            is_distinct,
        )

    date_counts = set(map(count_dates, data_rows))

    def is_metadata(index: int) -> bool:
        """Return whether the row is unlike the data, and its block ends before the data does.

        Examples are `Exported, 2024-05-01`, and a table of the periods that a station was in use.
        """
        cells = rows[index]
        is_pair = key_column == 1 and not any(cells[2:]) and not NUMBER.fullmatch(cells[0])
        row_count = MAX_HEADER_ROWS if is_pair else len(nonblank_rows) // 2
        next_rows = [row for row in nonblank_rows if row > index][:row_count]
        return (is_pair or count_dates(cells) not in date_counts) and any(
            is_header_candidate(row) and not pattern.fullmatch(rows[row][key_column])
            for row in next_rows
        )

    text_rows: list[int] = []
    for index in nonblank_rows:
        if not pattern.fullmatch(rows[index][key_column]):
            text_rows.append(index)
            continue
        candidates = list(filter(is_header_candidate, text_rows[-MAX_HEADER_ROWS:]))
        if candidates and not is_metadata(index):
            break
    else:
        return None
    name_row = max(reversed(candidates), key=score_name_row) if candidates[1:] else candidates[0]
    # Below the names, a row with a number is data with an invalid time, and not a row of units.
    first_data_row = next(
        (row for row in range(name_row + 1, index) if any(map(NUMBER.fullmatch, rows[row]))), index
    )
    heading_indices = {*candidates, *range(name_row + 1, first_data_row)} - {name_row}
    heading_rows = [
        rows[row]
        for row in sorted(heading_indices)
        if has_empty_cells or lengths[row] == lengths[name_row]
    ]
    headings = [
        " ".join(f"({row[column]})" for row in heading_rows if row[column])
        for column in range(width)
    ]
    units = next(filter(_has_units, heading_rows), [""] * width)
    return Header(list(rows[name_row]), list(units), headings, name_row, first_data_row)


def count_dates(cells: Iterable[str]) -> int:
    return sum(bool(DATE.fullmatch(cell) or COMPACT_DATE.fullmatch(cell)) for cell in cells)


def _has_units(row: Row) -> bool:
    return any(patterns.is_unit(f"({cell})") for cell in set(row) if cell)


def validate_preamble(rows: Sequence[Row], header: Header, path: Path) -> None:
    """Reject consecutive rows of readings above the header, which would be skipped as titles."""
    date_count = count_dates(rows[header.first_data_row])
    row_numbers = [
        number
        for number, row in enumerate(rows[: header.name_row], 1)
        if count_dates(row) in (1, date_count)
        and any(map(DATE.fullmatch, row))
        and any(map(NUMBER.fullmatch, row))
    ]
    if any(second == first + 1 for first, second in pairwise(row_numbers)):
        raise InputError(
            f"{path.name} has one table at row {row_numbers[0]} and another at row "
            f"{header.name_row + 1}; save each as a separate file"
        )


def transpose_rows(rows: Iterable[Row], column_count: int) -> list[pa.ChunkedArray]:
    """Convert `rows` to `column_count` text columns, padding or truncating each row."""
    padded_rows = ([*row, *[""] * column_count][:column_count] for row in rows)
    return [pa.chunked_array([column], TEXT) for column in zip(*padded_rows, strict=True)]


def build_table(
    header: Header, columns: Sequence[pa.ChunkedArray], path: Path, row_numbers: Indices
) -> Table:
    """Build a table from a header and the text `columns` below it."""
    columns = strip_whitespace(columns)
    last_named_index = max(index for index, name in enumerate(header.names) if name)
    for column in columns[last_named_index + 1 :]:
        cells = column.to_pylist() if column.null_count < len(column) else []
        for row, cell in enumerate(cells):
            if cell and NUMBER.fullmatch(cell):
                raise InputError(
                    f"{path.name}, row {row_numbers[row]} has more cells than the header has "
                    "names; name every column, and quote numbers that contain the separator"
                )
    names = [header.names[0].lstrip("# ") or header.names[0], *header.names[1:]]
    units = {name: {unit} for name, unit in zip(names, header.units, strict=True) if unit}
    headings = dict(zip(names, header.headings, strict=True))
    table = Table.from_columns(names, columns, path, row_numbers)
    return replace(table, units=units, headings=headings)
