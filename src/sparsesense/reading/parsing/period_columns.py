"""Unpivot a table that has a column for each hour, day or month."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa

from sparsesense.reading import patterns
from sparsesense.reading.sources.columns import concatenate_columns
from sparsesense.reading.sources.table import Table, validate_table_size
from sparsesense.record.options import PERIOD_COLUMNS
from sparsesense.record.report import ReadReport
from sparsesense.record.schema import Role

NUMBERED_NAME = re.compile(
    r"(\D*)(\d\d?)(?::?(\d\d)(?::00)?)?(?: ?([ap])m)?(\D*)(?://.*)?",  # may end in a translation
    re.IGNORECASE,
)
MINUTES_PER_DAY = 24 * 60

type NumberedColumns = dict[str, int]  # the number in each name, read as a clock time in minutes


def are_year_and_month(time_columns: Sequence[str]) -> bool:
    return len(time_columns) == 2 and patterns.name_matches(
        time_columns[1], patterns.TIME_PARTS["month"]
    )


def group_numbered_columns(names: Iterable[str]) -> dict[str, NumberedColumns]:
    """Group the `names` that contain a number by the rest of the name."""
    groups: dict[str, NumberedColumns] = {}
    for name in names:
        if match := NUMBERED_NAME.fullmatch(name):
            prefix, hour, minute, meridiem, suffix = match.groups("")
            hours = int(hour)
            if meridiem:
                hours = hours % 12 + (12 if meridiem.lower() == "p" else 0)
            minutes = 60 * hours + int(minute or 0)
            group = groups.setdefault(patterns.normalize_name(f"{prefix} {suffix}"), {})
            if not minutes and max(group.values(), default=0) >= MINUTES_PER_DAY - 60:
                minutes = MINUTES_PER_DAY  # a midnight that follows 23:00 ends the day
            group[name] = minutes
    return groups


def unpivot_periods(
    table: Table, time_columns: Sequence[str], periods: dict[str, str], report: ReadReport
) -> Table:
    """Return a row for each period, with the columns `<columns>`, `value` and, if paired, `flag`.

    `periods` maps each period column to the part of the time that it stands for.
    """
    flag_columns = _find_paired_flags(table, list(periods))
    roles = dict.fromkeys(periods, Role.VALUE.value) | dict.fromkeys(flag_columns, Role.FLAG.value)
    report.roles |= roles
    period_indices, rows = np.divmod(np.arange(len(periods) * len(table)), len(table))
    repeated_names = [name for name in table.names if name not in roles]
    validate_table_size(len(rows), len(repeated_names) + 3, "the table with a row for each time")
    columns = {name: table.columns[name].take(rows) for name in repeated_names}
    columns[PERIOD_COLUMNS] = pa.chunked_array([list(periods.values())]).take(period_indices)
    for name, source_names in (("value", periods), ("flag", flag_columns)):
        if source_names:
            if name in columns:
                columns[f"{name} of the row"] = columns.pop(name)
            columns[name] = concatenate_columns(map(table.get_text, source_names))
    long_table = replace(
        table,
        columns=columns,
        file_indices=table.file_indices[rows],
        row_numbers=table.row_numbers[rows],
        units={"value": set().union(*(table.units.get(name, ()) for name in periods))},
    )
    if not are_year_and_month(time_columns):
        return long_table
    years, months = (table.get_text(name).to_pandas() for name in time_columns)
    month_starts = pd.to_datetime(years + "-" + months, format="%Y-%m", errors="coerce")
    month_lengths = month_starts.dt.days_in_month.fillna(31).to_numpy()
    days = np.array(list(periods.values()), int)
    return long_table.filter_rows(days[period_indices] <= month_lengths[rows])


def _find_paired_flags(table: Table, period_columns: list[str]) -> list[str]:
    """Return a second group of columns with the same numbers, or else each period's next column."""
    periods = next(iter(group_numbered_columns(period_columns).values()), {})
    other_names = [name for name in table.names if name not in periods]
    for group in group_numbered_columns(other_names).values():
        names_by_number = {number: name for name, number in group.items()}
        if periods and names_by_number.keys() >= set(periods.values()):
            return [names_by_number[periods[name]] for name in period_columns]
    next_names = dict(pairwise(table.names))
    flags = [next_names[name] for name in period_columns if name in next_names]
    is_paired = len(flags) == len(period_columns) and set(period_columns).isdisjoint(flags)
    return flags if is_paired else []
