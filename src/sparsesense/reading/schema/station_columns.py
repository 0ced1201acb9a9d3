"""Infer which columns name the stations."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from sparsesense.panel import Indices
from sparsesense.reading import patterns
from sparsesense.reading.parsing.timestamps import ParsedTimestamps
from sparsesense.reading.patterns import filter_names, name_matches
from sparsesense.reading.sources.column_types import ColumnType
from sparsesense.reading.sources.table import Table

ID_SUFFIX = r"(id|code|no|nr|num|number|name)$"


def infer_station_columns(
    table: Table, names: list[str], coordinate_columns: list[str], timestamps: ParsedTimestamps
) -> list[str]:
    """Return the column among `names` that is named for stations, if there is one.

    Otherwise return the column, or the `coordinate_columns`, that best separates the rows of one
    time; or an empty list.
    """
    names = table.drop_empty_names(names)
    if not names:
        return []
    time_codes, time_count = _factorize_times(table, timestamps)

    def holds_readings(name: str) -> bool:
        """Where times do not repeat, `Old Well` or `North Site` is a station of a wide table."""
        words = patterns.normalize_name(name)
        if table.types[name] is not ColumnType.NUMBERS or re.search(ID_SUFFIX, words):
            return False
        return (" " in words or table.has_fractions(name)) and time_count >= 0.75 * len(table)

    station_names = [
        name for name in filter_names(patterns.STATION, names) if not holds_readings(name)
    ]
    if station_names:
        # Next to `station`, a `meter` with fractions holds readings.
        label_columns = [
            name
            for name in station_names
            if table.types[name] is not ColumnType.NUMBERS or not table.has_fractions(name)
        ]
        return [max(label_columns or station_names, key=table.count_labels)]

    times_repeat = time_count <= 0.8 * len(table)
    label_columns = [
        name
        for name in names
        if (
            table.types[name] in (ColumnType.WORDS, ColumnType.DIRECTIONS)
            or (times_repeat and _mixes_integers_and_words(table, name))
        )
        and not name_matches(name, patterns.NOTE, patterns.QUANTITY_KEY, patterns.UNIT_KEY)
    ]
    identifiers = filter_names(patterns.IDENTIFIER, names)
    generic_ids = filter_names(patterns.GENERIC_ID, names)
    generic_ids = [name for name in generic_ids if not name_matches(name, patterns.QUANTITY_KEY)]
    candidates = [[name] for name in dict.fromkeys([*identifiers, *label_columns, *generic_ids])]
    if coordinate_columns:
        candidates.append(coordinate_columns)
    best_columns: list[str] = []
    max_key_count = 0
    for columns in candidates:
        name = columns[0]
        codes, label_count = factorize_columns(table, columns)
        if 2 * label_count > len(table):
            continue
        if name in label_columns and patterns.are_different_quantities(table.get_labels(name)):
            continue
        key_count = len(pd.unique(time_codes * label_count + codes))
        is_station = (
            key_count > 1.25 * time_count
            or name in identifiers
            or (name in generic_ids and _are_interleaved(codes, timestamps, name in label_columns))
        )
        if is_station and key_count > max_key_count:
            best_columns, max_key_count = columns, key_count
    return best_columns


def factorize_columns(table: Table, names: Sequence[str]) -> tuple[Indices, int]:
    """Return each row's index into the distinct labels of one or two columns, and their count."""
    if len(names) == 1:
        return table.get_codes(names[0]), table.count_labels(names[0])
    codes, pairs = pd.factorize(table.get_codes(names[0]) * len(table) + table.get_codes(names[1]))
    return codes, len(pairs)


def _factorize_times(table: Table, timestamps: ParsedTimestamps) -> tuple[Indices, int]:
    """Return each row's index into the distinct pairs of file and time, and their count."""
    if len(table.files) == 1:
        return timestamps.codes, len(timestamps.instants)
    codes, pairs = pd.factorize(table.file_indices * len(timestamps.instants) + timestamps.codes)
    return codes, len(pairs)


def _are_interleaved(codes: Indices, timestamps: ParsedTimestamps, is_text: bool) -> bool:
    """Return whether the labels `codes` alternate in time, as sensors on separate clocks do."""
    times = timestamps.instants[timestamps.codes]
    order = np.argsort(times)
    change_fraction = np.mean(np.diff(codes[order]) != 0)
    intervals = np.diff(times[order])
    intervals = intervals[intervals > np.timedelta64(0, "us")]
    is_irregular = len(intervals) and np.mean(intervals < np.median(intervals) / 2) > 0.1
    if is_text and is_irregular:  # a numeric id needs more evidence: it may be a weather code
        return bool(change_fraction * (len(codes) - 1) > 2 * codes.max() > 0)
    return bool(change_fraction > (0.25 if is_irregular else 0.9))


def _mixes_integers_and_words(table: Table, name: str) -> bool:
    """Test for ids. Readings that are mixed with words for missing usually have fractions."""
    cells = set(table.get_sample(name)) - patterns.MISSING_TEXTS
    return any(map(str.isalpha, cells)) and not table.has_fractions(name)
