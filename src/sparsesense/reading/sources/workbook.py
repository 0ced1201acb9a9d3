"""Read the sheets of a workbook that hold readings."""

import io
import re
from datetime import date, datetime, timedelta
from fnmatch import fnmatchcase
from itertools import product

import numpy as np
import python_calamine

from sparsesense.errors import AmbiguousInputError, InputError, format_names, suggest_option
from sparsesense.reading.patterns import NUMBER
from sparsesense.reading.sources.files import Source, validate_byte_count
from sparsesense.reading.sources.header import (
    DATA_ROW_PATTERNS,
    MAX_SEARCH_ROWS,
    MIN_SERIES_ROWS,
    NO_TABLE_MESSAGE,
    build_table,
    find_header,
    transpose_rows,
    validate_preamble,
)
from sparsesense.reading.sources.table import Table, validate_table_size
from sparsesense.record.report import ReadReport

MAX_WORKBOOK_BYTES = 50_000_000  # every cell becomes a Python object
SERIAL_DAY_ONE = date(1900, 1, 1)  # also how a spreadsheet stores 24:00


def read_workbook(source: Source, sheet_pattern: str | None, report: ReadReport) -> list[Table]:
    """Read the sheets that `sheet_pattern` matches, or else the one visible sheet of readings."""
    path = source.path
    sheets = _load_sheets(source, sheet_pattern)
    for min_row_count, pattern in product((MIN_SERIES_ROWS, 0), DATA_ROW_PATTERNS):
        # A sheet of notes may contain dates too, but not several rows with a date and a number.
        headers = {
            name: header
            for name, rows in sheets.items()
            if (header := find_header(rows[:MAX_SEARCH_ROWS], pattern))
            and (sheet_pattern or _count_reading_rows(rows, pattern) >= min_row_count)
        }
        if headers:
            break
    else:
        raise InputError(f"{path} {NO_TABLE_MESSAGE}")
    if len(headers) > 1 and not sheet_pattern:
        raise AmbiguousInputError(
            f"{path} has tables on the sheets {format_names(headers)}",
            suggest_option("sheet", next(iter(headers)), "or another of them"),
            suggest_option("sheet", "*", "to read each as a file, if they are stations or periods"),
        )
    report.decisions.setdefault("sheet", ", ".join(headers))
    tables = []
    for name, header in headers.items():
        rows = sheets[name]
        # The suffix keeps a dot in `name` from ending the stem, which may name a station.
        table_path = path / f"{name}.sheet" if sheet_pattern not in (None, name) else path
        validate_preamble(rows, header, table_path)
        columns = transpose_rows(rows[header.first_data_row :], len(header.names))
        row_numbers = np.arange(header.first_data_row, len(rows)) + 1
        tables.append(build_table(header, columns, table_path, row_numbers))
    return tables


def _load_sheets(source: Source, sheet_pattern: str | None) -> dict[str, list[list[str]]]:
    """Return the rows of the sheet named `sheet_pattern`, or of the visible ones that match it."""
    validate_byte_count(len(source.content), MAX_WORKBOOK_BYTES, str(source.path))
    with python_calamine.CalamineWorkbook.from_filelike(io.BytesIO(source.content)) as book:
        names = [name for name in book.sheet_names if name == sheet_pattern] or [
            sheet.name
            for sheet in book.sheets_metadata
            if sheet.visible == python_calamine.SheetVisibleEnum.Visible
            and fnmatchcase(sheet.name, sheet_pattern or "*")
        ]
        if not names:
            raise InputError(
                f"--sheet: {source.path} has no sheet {sheet_pattern!r} among "
                f"{format_names(book.sheet_names, 20)}"
            )
        sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}
    for name, sheet in sheets.items():
        validate_table_size(sheet.height, sheet.width, f"{source.path}, sheet {name!r}")
    return {
        name: [list(map(_format_cell, row)) for row in sheet.to_python(skip_empty_area=False)]
        for name, sheet in sheets.items()
    }


def _count_reading_rows(rows: list[list[str]], pattern: re.Pattern[str]) -> int:
    """Count the first rows that have a cell that matches `pattern`, and a number in another."""
    return sum(
        any(map(pattern.fullmatch, row))
        and sum(bool(pattern.fullmatch(cell) or NUMBER.match(cell)) for cell in row) > 1
        for row in rows[:MAX_SEARCH_ROWS]
    )


def _format_cell(cell: object) -> str:
    if type(cell) is date and cell == SERIAL_DAY_ONE:
        return "24:00:00"
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(round(cell.total_seconds()), 60)
        return f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
    if isinstance(cell, datetime):  # stored as a fraction of a day, so round it to 0.01 s
        text = (cell + timedelta(seconds=0.005)).isoformat(" ", "milliseconds")[:-1]
        return text.removesuffix(".00")
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell).strip()
