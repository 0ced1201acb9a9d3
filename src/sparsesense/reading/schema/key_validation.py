"""Check that station and time are the whole key: no unused column may split a station's series."""

import calendar
from collections.abc import Sequence

import numpy as np
import pandas as pd

from sparsesense.errors import (
    AmbiguousInputError,
    InputError,
    SuggestedOptions,
    format_names,
    suggest_ignore,
    suggest_option,
)
from sparsesense.panel import Indices
from sparsesense.reading import patterns
from sparsesense.reading.parsing.row_selection import SelectedRows
from sparsesense.reading.parsing.rows import ParsedRows
from sparsesense.reading.patterns import MAX_QUANTITY_COUNT, MISSING_TEXTS, name_matches
from sparsesense.reading.schema.quantities import build_mixed_quantities_error
from sparsesense.reading.schema.time_grid import infer_step
from sparsesense.reading.sources.column_types import ColumnType
from sparsesense.record.options import FILE_NAMES, ReadOptions
from sparsesense.record.report import ReadReport
from sparsesense.record.schema import Role
from sparsesense.record.time_grid import format_step

MAX_CONFLICT_FRACTION = 0.3  # of the readings; more conflicting duplicates are systematic
MIN_TRANSITION_COUNT = 12  # between consecutive rows, to judge whether labels alternate
CALENDAR_PREFIXES = {name[:3].lower() for name in (*calendar.day_name, *calendar.month_name)}


def validate_duplicates(
    rows: ParsedRows, selection: SelectedRows, options: ReadOptions, report: ReadReport
) -> None:
    """Count readings that repeat a station and time, and reject those that must not be averaged."""
    if rows.has_unique_keys:
        return
    table, layout = rows.table, rows.layout
    is_repeated = pd.Series(rows.keys[rows.sorted_rows]).duplicated(keep=False).to_numpy()
    repeated_rows = rows.sorted_rows[is_repeated]
    cell_columns, positions = np.nonzero(rows.is_reading[:, repeated_rows])
    cell_rows = repeated_rows[positions]
    values = rows.values[cell_columns, cell_rows]
    is_duplicate = (np.diff(cell_columns) == 0) & (np.diff(rows.keys[cell_rows]) == 0)
    report.duplicate_count = int(is_duplicate.sum())
    conflicts = np.flatnonzero(is_duplicate & (np.diff(values) != 0))
    if not len(conflicts):
        return
    first_rows, second_rows = cell_rows[conflicts], cell_rows[conflicts + 1]
    conflict_rows = np.append(first_rows, second_rows)
    second_location = table.describe_row(second_rows[0])
    if table.file_indices[first_rows[0]] == table.file_indices[second_rows[0]]:
        second_location = f"row {table.row_numbers[second_rows[0]]}"
    example = f"{table.describe_row(first_rows[0])} and {second_location}"

    def compute_differing_fraction(name: str) -> float:
        codes = _get_codes(rows, name)
        return float(np.mean(codes[first_rows] != codes[second_rows]))

    is_systematic = len(conflicts) > max(MAX_CONFLICT_FRACTION * rows.is_reading.sum(), 2)
    # Collocated instruments differ by little, relative to the variation of their readings.
    values_agree = np.median(abs(np.diff(values)[conflicts])) < 0.5 * np.std(values)
    # A key has about as many labels as a station has rows at one time.
    conflict_station_count = len(pd.unique(rows.station_indices[first_rows]))
    max_series_count = 2 * conflict_station_count * pd.Series(rows.keys).value_counts().max()
    names = layout.list_unused_columns(selection.equality_columns)
    names = _list_key_candidates(rows, names + layout.get_columns(Role.LOCATION), options)
    if len(table.files) > 1 and FILE_NAMES not in options.ignore:
        names.append(FILE_NAMES)
    for name in names:
        if table.types.get(name) is ColumnType.WORDS:
            labels = table.get_labels(name)
            labels = [labels[code] for code in pd.unique(table.get_codes(name)[conflict_rows])]
            are_equivalent = patterns.are_equivalent_labels(labels)
            is_key = compute_differing_fraction(name) > 0.5 and not are_equivalent
        else:  # another measurement differs too, but only a key repeats the same few labels
            series_count = len(pd.unique(_compute_series_ids(rows, name)[conflict_rows]))
            is_key = (
                (is_systematic or not values_agree)
                and compute_differing_fraction(name) > 0.9
                and 1.5 * series_count <= len(conflicts)
                and (series_count <= max_series_count or name == FILE_NAMES)
            )
        if is_key:
            subject = "file" if name == FILE_NAMES else f"column {name!r}"
            raise AmbiguousInputError(
                f"rows of one station and time differ in {subject} ({example})",
                *_suggest_key_options(rows, name, first_rows[0], "to average them"),
            )

    if not values_agree:
        reading_counts = np.bincount(rows.station_indices, rows.is_reading.sum(axis=0))
        conflict_counts = np.bincount(
            rows.station_indices[first_rows], minlength=len(reading_counts)
        )
        max_counts = np.maximum(MAX_CONFLICT_FRACTION * reading_counts, 2)
        is_systematic |= bool((conflict_counts > max_counts).any())
    ignored = [*layout.ignored_columns, *({FILE_NAMES} & set(options.ignore))]
    is_accepted = options.resample or any(
        compute_differing_fraction(name) > 0.5 for name in ignored
    )
    if is_systematic and not is_accepted:
        cause = (
            f"{len(conflicts):,} readings repeat a station and time with another value "
            f"({example}), and no column distinguishes them"
        )
        intervals = np.diff(np.unique(rows.epoch_microseconds)).astype(np.intp)
        if not len(intervals):
            raise InputError(cause)
        step = format_step(infer_step(intervals))
        raise AmbiguousInputError(
            cause, suggest_option("resample", step, "or a longer step to average them")
        )
    advice = "" if rows.timestamps.zone else "; if the clock was set back then, pass --timezone"
    report.warnings.append(
        f"averaged {report.duplicate_count:,} reading(s) that repeat a station and time, "
        f"such as {example}{advice}"
    )


def validate_unused_columns(
    rows: ParsedRows, selection: SelectedRows, options: ReadOptions, report: ReadReport
) -> None:
    """Reject an unused column whose labels behave as separate series, though no time repeats."""
    table, layout = rows.table, rows.layout
    names = layout.list_unused_columns(selection.equality_columns)
    names = [name for name in _list_key_candidates(rows, names, options) if _may_be_key(rows, name)]
    if not names:
        return
    # The first row of each station and time, paired with that of the station's next time.
    first_rows = rows.sorted_rows[np.unique(rows.keys[rows.sorted_rows], return_index=True)[1]]
    is_transition = np.diff(rows.station_indices[first_rows]) == 0
    previous_rows, next_rows = first_rows[:-1][is_transition], first_rows[1:][is_transition]
    intervals = rows.epoch_microseconds[next_rows] - rows.epoch_microseconds[previous_rows]
    station_count = len(pd.unique(rows.station_indices[rows.sorted_rows]))
    lacks_station_column = layout.station_columns in ((), (FILE_NAMES,)) and not layout.is_wide
    numeric_count = len(table.filter_by_type(table.names, ColumnType.NUMBERS))

    possible_station_columns = []
    for name in names:
        is_change = table.get_codes(name)[previous_rows] != table.get_codes(name)[next_rows]
        series_count = len(pd.unique(_compute_series_ids(rows, name)[rows.sorted_rows]))
        labels = [label for label in table.get_labels(name) if label]
        is_text = table.types[name] is ColumnType.WORDS
        is_contiguous = is_change.sum() <= series_count - station_count  # one block for each label
        if is_text and is_contiguous and patterns.are_different_quantities(labels):
            raise build_mixed_quantities_error(name, labels, layout)
        if not is_change.any() or len(rows.sorted_rows) < 2 * series_count:
            continue
        change_fraction = is_change.mean()
        if change_fraction < 0.6 and not is_contiguous and _is_value_class(rows, name):
            continue
        if len(is_change) < max(MIN_TRANSITION_COUNT, 4 * len(labels)):
            change_fraction = 0
        changes_often = change_fraction > 0.25
        alternates = change_fraction > 0.95 or (changes_often and _would_merge_readings(intervals))
        has_one_measurement = numeric_count <= (1 if is_text else 2)
        # Without a station column, labels next to the only measurement can hardly be anything else.
        replaces_stations = lacks_station_column and (is_contiguous or has_one_measurement)
        is_label = is_text or name_matches(name, patterns.GENERIC_ID)
        may_split = alternates or (lacks_station_column and changes_often and is_text)
        if (is_label and (alternates or replaces_stations)) or (
            may_split and _is_smoother_when_split(rows, name)
        ):
            raise AmbiguousInputError(
                f"column {name!r} ({format_names(labels, 3)}) may split the rows into several "
                "series",
                *_suggest_key_options(
                    rows, name, next_rows[is_change][0], "if they are one series"
                ),
            )
        if is_text and lacks_station_column:
            possible_station_columns.append(name)
    if possible_station_columns:
        report.warnings.append(
            f"ignored {format_names(possible_station_columns)}; --station names a station column"
        )


def _get_codes(rows: ParsedRows, name: str) -> Indices:
    return rows.table.file_indices if name == FILE_NAMES else rows.table.get_codes(name)


def _compute_series_ids(rows: ParsedRows, name: str) -> Indices:
    """Return (rows,) one integer for each pair of a station and a label of column `name`."""
    return rows.station_indices * len(rows.table) + _get_codes(rows, name)


def _list_key_candidates(rows: ParsedRows, names: Sequence[str], options: ReadOptions) -> list[str]:
    """Return `names` with text first, and then the columns that were inferred to be stations."""
    candidates = sorted(names, key=lambda name: rows.table.types[name] is not ColumnType.WORDS)
    if not options.value and 1 < len(rows.values) <= MAX_QUANTITY_COUNT:
        candidates += rows.layout.value_columns
    return candidates


def _may_be_key(rows: ParsedRows, name: str) -> bool:
    table = rows.table
    if table.types[name] not in (ColumnType.WORDS, ColumnType.NUMBERS):
        return False
    if name_matches(name, patterns.NOTE, patterns.CALENDAR):
        return False
    cells = set(table.get_sample(name))
    if table.types[name] is ColumnType.NUMBERS:
        is_id = name_matches(name, patterns.GENERIC_ID)
        return len(cells) > 1 and (len(cells) <= MAX_QUANTITY_COUNT or is_id)
    is_sparse = 2 * table.columns[name].null_count >= len(table)
    is_sparse |= len(cells - MISSING_TEXTS) <= 1 and bool(cells & MISSING_TEXTS)
    is_calendar = {cell[:3].lower() for cell in cells} <= CALENDAR_PREFIXES
    return not is_sparse and not is_calendar and table.count_labels(name) > 1


def _would_merge_readings(intervals: Indices) -> bool:
    """Return whether many `intervals` are so short that the grid would average their readings."""
    return bool(np.mean(intervals < 0.6 * infer_step(intervals)) > 0.05)


def _is_value_class(rows: ParsedRows, name: str) -> bool:
    """Return whether the labels, such as `low` and `high`, name adjacent ranges of the value."""
    if rows.layout.is_wide or rows.table.types[name] is not ColumnType.WORDS:
        return False
    ranges = pd.Series(rows.values[0]).groupby(rows.table.get_codes(name)).agg(["min", "max"])
    low, high = ranges.dropna().sort_values("min").to_numpy().T
    gaps = low[1:] - high[:-1]
    return bool((gaps > 0).all() and gaps.sum() < 0.1 * (high[-1] - low[0]))


def _is_smoother_when_split(rows: ParsedRows, name: str) -> bool:
    """Return whether splitting by column `name` cuts the mean absolute change to under a third."""
    value_columns = rows.layout.value_columns
    values = rows.values[-2 if value_columns[-1] == name else -1]
    order = rows.sorted_rows[~np.isnan(values[rows.sorted_rows])]

    def compute_mean_change(series_ids: Indices) -> float:
        return float(pd.Series(values[order]).groupby(series_ids[order]).diff().abs().mean())

    split_change = compute_mean_change(_compute_series_ids(rows, name))
    return 3 * split_change < compute_mean_change(rows.station_indices)


def _suggest_key_options(
    rows: ParsedRows, name: str, example_row: int, ignore_purpose: str
) -> list[SuggestedOptions]:
    """Suggest making column `name` a part of the station, selecting one label, or ignoring it."""
    layout, codes = rows.layout, _get_codes(rows, name)
    # Labels that several stations share, such as depths, name a station only with its own name.
    is_shared = len(pd.unique(_compute_series_ids(rows, name))) > len(pd.unique(codes))
    station_columns = [*layout.station_columns, name] if is_shared else [name]
    split = suggest_option("station", ",".join(station_columns), "if each is a station")
    ignore = suggest_ignore([name], ignore_purpose)
    if name == FILE_NAMES:
        if layout.is_wide:
            purpose = "or another column if each file is a station"
            split = suggest_option("value", layout.value_columns[0], purpose)
        return [split, ignore]
    labels = rows.table.get_labels(name)
    select = suggest_option(
        "where", f"{name}={labels[codes[example_row]]}", "or another label to read one series"
    )
    if patterns.are_different_quantities(labels):
        return [select, split, ignore]
    return [split, select, ignore]
