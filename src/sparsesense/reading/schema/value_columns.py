"""Match or infer the columns that hold the readings."""

import re
from collections.abc import Sequence

from sparsesense.errors import AmbiguousInputError, format_names, suggest_ignore, suggest_option
from sparsesense.reading import patterns
from sparsesense.reading.parsing.numbers import build_value_column_error
from sparsesense.reading.parsing.row_selection import SelectedRows
from sparsesense.reading.patterns import filter_names, name_matches, normalize_name
from sparsesense.reading.schema.station_columns import factorize_columns
from sparsesense.reading.schema.station_validation import (
    sort_measurements_first,
    validate_station_headers,
)
from sparsesense.reading.sources.column_types import ColumnType
from sparsesense.reading.sources.table import Table
from sparsesense.record.options import FILE_NAMES
from sparsesense.record.report import ReadReport

MIN_COUNTER_ROWS = 20  # consecutive integers that show a column to number the rows


def filter_value_candidates(table: Table, names: list[str]) -> list[str]:
    """Return the numeric columns (or, without any, those of compass points) and the empty ones."""
    has_numbers = ColumnType.NUMBERS in map(table.types.get, names)
    value_type = ColumnType.NUMBERS if has_numbers else ColumnType.DIRECTIONS
    return [
        name
        for name in names
        if table.types[name] is value_type
        or (table.types[name] is ColumnType.EMPTY and not name_matches(name, patterns.NOTE))
    ]


def match_value_columns(table: Table, names: list[str], value_patterns: Sequence[str]) -> list[str]:
    """Return the columns that `value_patterns` name. A glob matches only candidates in `names`."""
    candidates = set(filter_value_candidates(table, names))
    columns: list[str] = []
    for pattern in value_patterns:
        matches = table.require_columns(pattern, "--value")
        is_glob = pattern not in table.columns and re.search(r"[*?[]", pattern)
        columns += [name for name in matches if name in candidates] if is_glob else matches
    return list(dict.fromkeys(columns))


def infer_value_columns(
    selection: SelectedRows, names: list[str], station_columns: list[str], report: ReadReport
) -> list[str]:
    """Return the `names` that hold readings: one, or in a wide table one for each station."""
    table = selection.table
    value_names = filter_names(patterns.VALUE, filter_value_candidates(table, names))
    value_names = table.drop_empty_names(value_names) or value_names
    if len(value_names) == 1:
        return value_names
    key_names = {
        name
        for pattern in (patterns.BOOKKEEPING, patterns.GENERIC_ID, patterns.QUANTITY_CODE)
        for name in filter_names(pattern, names)
        if name != "NO"  # nitric oxide, and not a row number
    }
    if station_columns:
        key_names.update(filter_names(patterns.STATION, names), filter_names(patterns.NOTE, names))
        names = [name for name in names if name not in key_names]
        return _infer_long_value_column(table, names, station_columns)
    return _infer_wide_value_columns(selection, names, key_names, report)


def _infer_long_value_column(
    table: Table, names: list[str], station_columns: list[str]
) -> list[str]:
    candidates = filter_value_candidates(table, names)
    columns = table.drop_empty_names(candidates)
    if len(columns) > 1:
        measured = [name for name in columns if not _is_attribute(table, name, station_columns)]
        columns = measured or columns
    if len(columns) > 1:
        columns = sort_measurements_first(table, columns)
        cause = f"several columns hold numbers: {format_names(columns, 12)}"
        raise build_value_column_error(cause, columns)
    return columns or candidates[-1:]


def _infer_wide_value_columns(
    selection: SelectedRows, names: list[str], key_names: set[str], report: ReadReport
) -> list[str]:
    table = selection.table
    numeric_columns = table.filter_by_type(names, ColumnType.NUMBERS)
    # Numeric columns before the time may be keys too, unless the time comes last.
    time_index = table.names.index(selection.time_columns[0])
    leading_columns = set(table.names[:time_index]).intersection(numeric_columns)
    possible_keys = key_names
    if len(leading_columns) < len(numeric_columns):
        possible_keys = key_names | leading_columns
    names = [
        name
        for name in names
        if not (name in possible_keys and _is_key_column(table, name, name in key_names))
    ]
    candidates = filter_value_candidates(table, names)
    if not table.drop_empty_names(candidates):
        return candidates
    first_name = candidates[0]
    if table.types[first_name] is not ColumnType.EMPTY and patterns.extract_quantities(first_name):
        # Next to a quantity, an empty column is an unused channel, unless it names a quantity too.
        candidates = [
            name
            for name in candidates
            if table.types[name] is not ColumnType.EMPTY or patterns.extract_quantities(name)
        ]
    validate_station_headers(table, candidates)
    columns = _drop_statistics(candidates)
    column_set = set(columns)
    skipped = [name for name in numeric_columns if name not in column_set]
    if skipped and len(candidates) > 1:
        report.warnings.append(f"did not read {format_names(skipped)} as stations")
    return columns


def _is_attribute(table: Table, name: str, station_columns: list[str]) -> bool:
    """Return whether the column has one number for each station, as an elevation does."""
    if FILE_NAMES in station_columns:
        return False
    station_count = table.count_labels(station_columns[0])
    return (
        1 < table.count_labels(name) <= station_count <= len(table) / 3
        and factorize_columns(table, [station_columns[0], name])[1] == station_count
    )


def _is_key_column(table: Table, name: str, has_key_name: bool) -> bool:
    """Return whether a wide table's column, named or positioned like a key, holds no readings."""
    cells = table.get_sample(name)
    distinct_count = len(set(cells))
    if has_key_name and (distinct_count <= 1 or name_matches(name, patterns.CALENDAR)):
        return True
    if not all(re.fullmatch(r"\d{1,30}", cell) for cell in cells):
        return has_key_name and not table.has_fractions(name)
    if has_key_name and distinct_count > 0.9 * len(cells):
        return True
    counter = [str(int(cells[0]) + offset) for offset in range(MIN_COUNTER_ROWS)]
    if table.get_text(name)[:MIN_COUNTER_ROWS].to_pylist() == counter:
        return True
    if has_key_name or (distinct_count == 1 and len(cells) > 2):
        raise AmbiguousInputError(
            f"column {name!r} may hold readings or an id",
            suggest_option("station", name, "if it names the stations"),
            suggest_ignore([name], "to exclude it"),
            suggest_option("value", "*", "if each column is a station"),
        )
    return False


def _drop_statistics(names: list[str]) -> list[str]:
    """Drop columns such as `total`, and `north_sd` next to `north`, unless none would remain."""
    statistics = set(filter_names(patterns.SUMMARY, names))
    if len(statistics) == len(names) > 1:
        raise build_value_column_error(
            f"several columns hold numbers: {format_names(names)}", names
        )
    normalized_names = set(map(normalize_name, names))
    for name in names:
        stem, _, suffix = normalize_name(name).rpartition(" ")
        if stem in normalized_names and patterns.STATISTIC.fullmatch(suffix):
            statistics.add(name)
    return [name for name in names if name not in statistics] or names
