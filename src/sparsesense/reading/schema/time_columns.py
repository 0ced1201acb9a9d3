"""Find the columns that hold the time, including columns that each stand for a period."""

import calendar
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa

from sparsesense.errors import (
    AmbiguousInputError,
    InputError,
    format_names,
    suggest_ignore,
    suggest_option,
)
from sparsesense.reading import patterns
from sparsesense.reading.parsing.period_columns import (
    MINUTES_PER_DAY,
    NumberedColumns,
    are_year_and_month,
    group_numbered_columns,
    unpivot_periods,
)
from sparsesense.reading.parsing.time_parts import count_date_columns
from sparsesense.reading.parsing.timestamps import convert_arrow_timestamps
from sparsesense.reading.patterns import TIME_PARTS, filter_names
from sparsesense.reading.sources.column_types import ColumnType
from sparsesense.reading.sources.columns import sample_column
from sparsesense.reading.sources.table import Table
from sparsesense.record.options import ONE_STATION, PERIOD_COLUMNS, ReadOptions
from sparsesense.record.report import ReadReport

PERIOD_WORD = re.compile(r"h|hr|he|hour( ending)?|hora|heure|stunde|uhr|[時时시]|d|day")
CLOCK_TIME_MARKER = re.compile(r"\d:\d|\d ?[ap]m|hour", re.IGNORECASE)
MAXIMUM = re.compile("max(imum)?")
MAX_MINUTE_SPACING = 15
MONTH_ABBREVIATIONS = [name.lower() for name in calendar.month_abbr]


def resolve_time_columns(
    table: Table, options: ReadOptions, report: ReadReport
) -> tuple[Table, list[str]]:
    """Return `table` with any period columns unpivoted, and its time columns.

    Nothing is inferred if `options` set both `time` and `value`.
    """
    requested = table.split_names(options.time)
    names = [name for name in dict.fromkeys(requested) if name != PERIOD_COLUMNS]
    time_columns = [table.require_columns(name, "--time")[0] for name in names]
    time_columns = time_columns or infer_time_columns(table, options.ignore)
    requires_periods = PERIOD_COLUMNS in requested
    if (requires_periods or not (options.value or _has_time_of_day(table, time_columns))) and (
        periods := _find_period_columns(table, time_columns, requires_periods, options.ignore)
    ):
        long_table = unpivot_periods(table, time_columns, periods, report)
        return long_table, [*time_columns, PERIOD_COLUMNS]
    return table, time_columns


def resolve_period_values(table: Table, options: ReadOptions) -> ReadOptions:
    """If `station` is set and `value` names the period columns, make those a part of `time`."""
    names = {name for pattern in options.value for name in table.match_columns(pattern)}
    if len(names) < 2 or options.station in (None, ONE_STATION):
        return options
    time = [name for name in table.split_names(options.time) if name != PERIOD_COLUMNS]
    time = time or infer_time_columns(table, options.ignore)
    groups = group_numbered_columns(names).values()
    if not any(map(_covers_month if are_year_and_month(time) else _covers_day, groups)):
        return options
    return replace(options, time=(*time, PERIOD_COLUMNS), value=())


def infer_time_columns(table: Table, ignore: Sequence[str]) -> list[str]:
    """Return one column of timestamps, or the columns of their parts, largest unit first."""
    ignored = {name for pattern in ignore for name in table.match_columns(pattern)}
    names = [name for name in table.drop_empty_names(table.names) if name not in ignored]
    dates = table.filter_by_type(names, ColumnType.DATES)
    if len(dates) == 1 and _has_time_of_day(table, dates):
        return dates
    time_names = filter_names(patterns.TIME, names)
    dates = dates or [
        name
        for name in (*time_names, *names[:2])
        if patterns.majority_matches(table.get_sample(name), patterns.COMPACT_DATE)
    ]
    clocks = table.filter_by_type(names, ColumnType.CLOCK_TIMES)

    # Each part is a list of one name, or empty. `mm` may name both the month and the minute.
    year, month, day, hour, _, second = (
        filter_names(pattern, names)[:1] for pattern in TIME_PARTS.values()
    )
    clock_parts = [name for name in hour if name not in dates]
    minute_names = [name for name in filter_names(TIME_PARTS["minute"], names) if name not in month]
    if clock_parts and minute_names and _holds_minutes(table, minute_names[0]):
        clock_parts += minute_names[:1] + second

    if dates:
        # A date such as that of installation has few distinct values.
        date = max(dates, key=lambda name: (table.count_labels(name), name in time_names))
        if _has_time_of_day(table, [date]):
            return [date]
        later_clocks = [name for name in clocks if names.index(name) > names.index(date)]
        return [date, *((later_clocks or clocks)[:1] or clock_parts)]
    if year and month and day:
        return year + month + day + (clocks[:1] or clock_parts)
    if year and (day := filter_names(patterns.DAY_OF_YEAR, names)[:1] or day):
        return year + day + (clocks[:1] or clock_parts)
    if year and (month or len(filter_names(patterns.MONTH, names)) == 12):
        return year + month
    if time_names:
        return time_names[:1] + [name for name in clocks if name != time_names[0]][:1]
    raise InputError(f"no column of times among {format_names(table.names)}; name it with --time")


def _holds_minutes(table: Table, name: str) -> bool:
    """Return whether the column `name` holds minutes. `min` may be a minimum, and `mm` a depth."""
    if patterns.normalize_name(name) not in ("min", "mm"):
        return True
    numbers = pd.to_numeric(pd.Series(table.get_labels(name)), errors="coerce").dropna()
    if filter_names(MAXIMUM, table.names) or not numbers.isin(range(60)).all():
        return False
    # Minutes repeat at a regular spacing around the hour, whereas readings cluster.
    spacings = np.diff(np.r_[np.unique(numbers), numbers.min() + 60])
    if spacings.min() == 1 and spacings.max() > MAX_MINUTE_SPACING:
        raise InputError(
            f"column {name!r} may hold minutes or readings; list the time columns with --time, "
            f"separated by commas, and include {name!r} only if it holds minutes"
        )
    return True


def _has_time_of_day(table: Table, time_columns: list[str]) -> bool:
    if len(time_columns) > 1:
        return len(time_columns) > count_date_columns(table, time_columns)
    (name,) = time_columns
    if pa.types.is_timestamp(table.columns[name].type):
        wall_times = convert_arrow_timestamps(sample_column(table.columns[name]))[0]
        return bool((wall_times > wall_times.astype("datetime64[D]")).any())
    midnight = r"(?<![\d:+-])0?0:00(?!:0?[1-9]).*"
    cells = (re.sub(midnight, "", cell) for cell in table.get_sample(name))
    return any(re.search(r"\d:\d|^\d{10}", cell) for cell in cells)


def _find_period_columns(
    table: Table, time_columns: list[str], is_required: bool, ignore: Sequence[str]
) -> dict[str, str]:
    """Map each column that stands for an hour, day or month to that part of the time, as text."""
    names = [name for name in table.names if name not in time_columns]
    if (
        len(time_columns) == 1
        and len(months := filter_names(patterns.MONTH, names)) == 12
        and (is_required or filter_names(TIME_PARTS["year"], time_columns))
    ):
        return {
            name: str(MONTH_ABBREVIATIONS.index(patterns.normalize_name(name)[:3]))
            for name in months
        }
    are_days = are_year_and_month(time_columns)
    groups = {
        stem: group
        for stem, group in group_numbered_columns(names).items()
        if (_covers_month(group) if are_days else _covers_day(group))
        and not patterns.FLAG.fullmatch(stem)
    }
    if not groups and is_required:
        raise InputError(
            f"--time: no columns are hours, days or months: {format_names(table.names)}"
        )
    if not groups:
        return {}
    stem = max(groups, key=lambda stem: len(table.filter_by_type(groups[stem], ColumnType.NUMBERS)))
    group = groups[stem]
    first_name = next(iter(group))
    # Stations may be numbered from 0 or 1 too, but hardly from `00`, or next to a station column.
    is_certain = (
        is_required
        or (not stem and ("00" in first_name or filter_names(patterns.STATION, names)))
        or PERIOD_WORD.fullmatch(stem)
        or CLOCK_TIME_MARKER.search(first_name)
    )
    if not is_certain:
        unit = "days" if are_days else "hours"
        raise AmbiguousInputError(
            f"the columns {format_names(group, 3)} may be {unit} or stations",
            suggest_option(
                "time", ",".join([*time_columns, PERIOD_COLUMNS]), f"if they are {unit}"
            ),
            suggest_option("value", "*", "if each is a station"),
        )
    if are_days:
        return {name: str(minutes // 60) for name, minutes in group.items()}
    periods = {}
    for name, minutes in group.items():
        if minutes <= MINUTES_PER_DAY:
            periods[name] = f"{minutes // 60:02}:{minutes % 60:02}"
        elif table.types[name] is not ColumnType.EMPTY and name not in ignore:
            raise AmbiguousInputError(
                f"column {name!r} is a 25th hour, as at the end of daylight saving time",
                suggest_ignore([name], "to exclude it, and read the other hours as numbered"),
            )
    return periods


def _covers_day(group: NumberedColumns) -> bool:
    """Return whether `group` divides a day evenly, or has explicit clock times for part of one."""
    minutes = sorted(group.values())
    if minutes == list(range(60, MINUTES_PER_DAY + 61, 60)):  # 25 hours
        return bool(PERIOD_WORD.search(patterns.normalize_name(next(iter(group)))))
    steps = {later - earlier for earlier, later in pairwise(minutes)}
    is_whole_day = len(minutes) >= 4 and steps == {MINUTES_PER_DAY / len(minutes)}
    is_explicit = len(minutes) > 1 and 0 not in steps and all(map(CLOCK_TIME_MARKER.search, group))
    return (is_whole_day or is_explicit) and minutes[-1] <= MINUTES_PER_DAY


def _covers_month(group: NumberedColumns) -> bool:
    return sorted(group.values()) == list(range(60, 32 * 60, 60))
