"""Read delimited text, such as CSV."""

import csv
import io
import mmap
import re
from dataclasses import replace
from itertools import product, zip_longest
from pathlib import Path

import chardetng_py
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import webencodings

from sparsesense.errors import InputError
from sparsesense.panel import Indices
from sparsesense.reading.patterns import DATE, FRACTION, NUMBER
from sparsesense.reading.sources.columns import DICTIONARY_TEXT, TEXT
from sparsesense.reading.sources.files import LARGE_FILE_BYTES, Source
from sparsesense.reading.sources.header import (
    DATA_ROW_PATTERNS,
    MAX_SEARCH_ROWS,
    NO_TABLE_MESSAGE,
    build_table,
    find_header,
    transpose_rows,
    validate_preamble,
)
from sparsesense.reading.sources.table import Table
from sparsesense.record.report import ReadReport

DELIMITERS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
MAX_SEARCH_BYTES = 2_000_000
MAX_LONG_TABLE_COLUMNS = 40  # a table with more columns is wide


def read_delimited(source: Source, encoding: str | None, report: ReadReport) -> Table:
    """Find the delimiter and the header in the first lines, and read all cells as text."""
    path = source.path
    content = transcode_to_utf8(source, encoding, report)
    encoded_lines = content[:MAX_SEARCH_BYTES].splitlines(keepends=True)[:MAX_SEARCH_ROWS]
    lines = [line.decode(errors="ignore") for line in encoded_lines]
    head = "".join(lines)
    for pattern, delimiter in product(DATA_ROW_PATTERNS, DELIMITERS):
        if delimiter not in head or (delimiter == " " and re.search("[\t;|,]", lines[-1])):
            continue
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        rows = []
        row_start_lines = [0]
        for row in reader:
            rows.append([cell.strip(" \t\ufeff") for cell in row])
            row_start_lines.append(reader.line_num)
        if header := find_header(rows, pattern, has_empty_cells=delimiter != " "):
            break
    else:
        raise InputError(f"{path} {NO_TABLE_MESSAGE}")
    validate_preamble(rows, header, path)
    report.decisions.setdefault("separator", DELIMITERS[delimiter])

    skipped_line_count = row_start_lines[header.first_data_row]
    body_offset = sum(map(len, encoded_lines[:skipped_line_count]))
    body: bytes | memoryview = memoryview(content)[body_offset:]
    if delimiter == " ":
        body = re.sub(rb"(?m)^ +| +(?= |\r|$)", b"", body)
    elif f'{delimiter} "' in head:  # Arrow recognises a quote only at the start of a cell
        body = re.sub(re.escape(delimiter.encode()) + rb' +"', f'{delimiter}"'.encode(), body)
    arrow_types = _select_arrow_types(rows[header.first_data_row :], len(body))
    columns, row_numbers = _parse_body(
        body, delimiter, arrow_types, len(header.names), path, skipped_line_count
    )
    if content.find(b'"', body_offset) >= 0:
        _validate_quotes(columns, delimiter, path)
    table = build_table(header, columns, path, row_numbers)
    return replace(table, uses_semicolons=delimiter == ";")


def transcode_to_utf8(
    source: Source, encoding: str | None, report: ReadReport
) -> bytes | mmap.mmap:
    if not encoding and np.frombuffer(source.content, np.uint8).max(initial=0) < 128:
        return source.content  # ASCII is UTF-8 already, so a large file is not copied
    content = bytes(source.content)
    try:
        if encoding:
            report.decisions.setdefault("encoding", encoding)
            return content.decode(encoding).encode(errors="replace")
        # Firefox's detector, as for a Western site, which decodes `µg/m³` correctly. It reads only
        # 7 MB a second, and would always answer UTF-8 for valid UTF-8.
        is_utf8 = "\ufffd" not in content.decode(errors="replace")
        label = "utf-8" if is_utf8 else chardetng_py.detect(content, allow_utf8=True, tld=b"us")
        text, codec = webencodings.decode(content, label.replace("cp", "windows-"), "strict")
    except (LookupError, UnicodeError) as error:
        advice = f"--encoding {encoding}" if encoding else "name its encoding with --encoding"
        raise InputError(f"{source.path} cannot be decoded ({error}): {advice}") from None
    if not codec.name.startswith("utf") and report.decisions.get("encoding") != codec.name:
        report.warnings.append(
            f"read the text as {codec.name}; if names look wrong, pass --encoding"
        )
        report.decisions["encoding"] = codec.name
    report.decisions.setdefault("encoding", codec.name)
    return text.encode(errors="replace")


def _validate_quotes(columns: list[pa.ChunkedArray], delimiter: str, path: Path) -> None:
    """Reject a cell that contains whole data rows, which an unclosed quote produces."""
    for chunk in (chunk for column in columns for chunk in column.chunks):
        cells = chunk.dictionary if chunk.type == DICTIONARY_TEXT else chunk
        for cell in cells.filter(pc.match_substring(cells, "\n")).to_pylist():
            first_line, _, remainder = cell.partition("\n")
            enclosed_cells = remainder.replace("\n", delimiter).split(delimiter)
            if delimiter in remainder and any(map(DATE.fullmatch, enclosed_cells)):
                raise InputError(
                    f"{path.name}: the quote before {first_line[:40]!r} is never closed"
                )


def _select_arrow_types(rows: list[list[str]], byte_count: int) -> list[pa.DataType]:
    """Dictionary-encode the times and names of a large long table, which saves most memory."""
    column_count = len(rows[0])
    if byte_count <= LARGE_FILE_BYTES or column_count > MAX_LONG_TABLE_COLUMNS:
        return [TEXT] * column_count
    columns = list(zip_longest(*rows, fillvalue=""))[:column_count]
    return [TEXT if any(map(FRACTION.fullmatch, cells)) else DICTIONARY_TEXT for cells in columns]


def _parse_body(
    body: bytes | memoryview,
    delimiter: str,
    arrow_types: list[pa.DataType],
    column_count: int,
    path: Path,
    skipped_line_count: int,
) -> tuple[list[pa.ChunkedArray], Indices]:
    """Return `column_count` columns, and each row's number.

    Arrow parses the rows that have one cell for each of `arrow_types`, and `csv` the others.
    """
    expected_cell_count = len(arrow_types)
    ragged_rows: dict[int, list[str]] = {}

    def collect_ragged_row(row: pyarrow.csv.InvalidRow) -> str:
        ragged_rows[row.number] = next(csv.reader(io.StringIO(row.text), delimiter=delimiter), [])
        return "skip"

    names = list(map(str, range(expected_cell_count)))
    table = pyarrow.csv.read_csv(
        pa.BufferReader(body),
        pyarrow.csv.ReadOptions(
            column_names=names,
            use_threads=False,  # Arrow reports row numbers only on a single thread
            block_size=1 << 22 if expected_cell_count <= MAX_LONG_TABLE_COLUMNS else 1 << 24,
        ),
        pyarrow.csv.ParseOptions(
            delimiter=delimiter,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=collect_ragged_row,
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict(zip(names, arrow_types, strict=True)),
            null_values=[""],
            strings_can_be_null=True,
            check_utf8=False,
        ),
    )
    null_column = pa.chunked_array([pa.nulls(len(table), TEXT)])
    columns = table.columns + [null_column] * (column_count - expected_cell_count)
    row_count = len(table) + len(ragged_rows)
    for number, row in ragged_rows.items():
        # With spaces as the delimiter, or in a truncated last row, cells may be shifted or cut.
        is_unreliable = delimiter == " " or (number == row_count and body[-1] not in b"\r\n")
        starts_with_numbers = sum(bool(NUMBER.fullmatch(cell)) for cell in row[:2]) == 2
        is_data = any(map(DATE.fullmatch, row)) or (
            starts_with_numbers and len(row) < expected_cell_count
        )
        if is_data and (is_unreliable or any(row[column_count:])):
            raise InputError(
                f"{path.name}, row {skipped_line_count + number} has {len(row)} cells where others "
                f"have {expected_cell_count}; correct or remove it"
            )
    if ragged_rows:
        ragged_columns = transpose_rows(ragged_rows.values(), column_count)
        columns = [
            _insert_cells(column, cells, list(ragged_rows))
            for column, cells in zip(columns, ragged_columns, strict=True)
        ]
    return columns, np.arange(skipped_line_count + 1, skipped_line_count + 1 + row_count)


def _insert_cells(
    column: pa.ChunkedArray, cells: pa.ChunkedArray, row_numbers: list[int]
) -> pa.ChunkedArray:
    """Insert `cells` into `column`, so that they have the ascending `row_numbers` (from 1)."""
    if column.type == DICTIONARY_TEXT:
        cells = pc.if_else(pc.equal(cells, ""), None, cells).dictionary_encode()
    joined = pa.chunked_array([*column.chunks, *cells.chunks], column.type)
    if row_numbers[0] > len(column):  # a footer
        return joined
    positions = np.array(row_numbers) - 1 - np.arange(len(row_numbers))
    order = np.insert(np.arange(len(column)), positions, np.arange(len(column), len(joined)))
    return joined.take(order)
