"""Give every column of a table its role."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from sparsesense.errors import InputError, format_names
from sparsesense.reading import patterns
from sparsesense.reading.parsing.row_selection import SelectedRows
from sparsesense.reading.patterns import filter_names
from sparsesense.reading.schema import flags
from sparsesense.reading.schema.station_columns import infer_station_columns
from sparsesense.reading.schema.value_columns import infer_value_columns, match_value_columns
from sparsesense.reading.sources.column_types import ColumnType
from sparsesense.reading.sources.table import Table
from sparsesense.record.options import FILE_NAMES, ONE_STATION, ReadOptions
from sparsesense.record.report import ReadReport
from sparsesense.record.schema import Layout, Role


class ColumnGroups(NamedTuple):
    """What can be said of the columns before the stations and the values are known."""

    ignored: list[str]
    available: list[str]  # neither ignored nor reserved
    flags: dict[str, str | None]  # among `available`, each with the column that it flags
    coordinates: list[str]  # two among `available`, or none


def infer_layout(selection: SelectedRows, options: ReadOptions, report: ReadReport) -> Layout:
    """Take the station and value columns from `options`, or else infer them from the table.

    That the remaining columns can be ignored is only assumed here: `key_validation` tests it.
    """
    table = selection.table
    groups = group_columns(table, selection.time_columns, options)
    if options.station is None:
        candidates = exclude_names(groups.available, [*groups.flags, *options.value])
        station_columns = infer_station_columns(
            table, candidates, groups.coordinates, selection.timestamps
        )
    else:
        station_columns = require_station_columns(table, table.split_names([options.station]))
    is_location = patterns.is_geographic(groups.coordinates) or all(
        table.count_labels(name) == 1 for name in groups.coordinates
    )
    if not (station_columns or options.cell or is_location):
        groups = groups._replace(coordinates=[])  # in a wide table, `x` and `y` may be stations

    candidates = list_unassigned_columns(selection, groups, station_columns)
    if options.value:
        value_columns = match_value_columns(table, candidates, options.value)
    else:
        candidates = exclude_names(candidates, groups.flags)
        value_columns = infer_value_columns(selection, candidates, station_columns, report)
    return build_layout(selection, groups, station_columns, value_columns)


def exclude_names(names: Iterable[str], excluded: Iterable[str]) -> list[str]:
    excluded = set(excluded)
    return [name for name in names if name not in excluded]


def group_columns(table: Table, reserved: Iterable[str], options: ReadOptions) -> ColumnGroups:
    """Group the columns other than `reserved`. One that `value` names is always available."""
    ignored = [
        name
        for pattern in options.ignore
        if pattern != FILE_NAMES
        for name in table.require_columns(pattern, "--ignore")
    ]
    available = exclude_names(table.names, {*reserved, *ignored} - set(options.value))
    numeric_columns = table.filter_by_type(available, ColumnType.NUMBERS)
    coordinates = patterns.find_coordinate_columns(numeric_columns)
    return ColumnGroups(ignored, available, flags.find_flag_columns(table, available), coordinates)


def require_station_columns(table: Table, names: Sequence[str]) -> list[str]:
    return [
        name if name == FILE_NAMES else table.require_columns(name, "--station")[0]
        for name in names
        if name != ONE_STATION
    ]


def list_unassigned_columns(
    selection: SelectedRows, groups: ColumnGroups, station_columns: list[str]
) -> list[str]:
    """Return the available columns that a glob in `value` may match."""
    column_flags = [name for name, flagged in groups.flags.items() if flagged]
    assigned = [*station_columns, *groups.coordinates, *selection.condition_columns, *column_flags]
    return exclude_names(groups.available, assigned)


def build_layout(
    selection: SelectedRows,
    groups: ColumnGroups,
    station_columns: list[str],
    value_columns: list[str],
) -> Layout:
    """Validate `value_columns`, and give the remaining columns their roles by name."""
    table = selection.table
    remaining = exclude_names(groups.available, [*station_columns, *value_columns])
    _validate_value_columns(table, value_columns, station_columns, remaining)
    label_columns = table.filter_by_type(remaining, ColumnType.WORDS, ColumnType.DIRECTIONS)
    unit_columns = flags.find_described_columns(
        table, filter_names(patterns.UNIT_KEY, label_columns), patterns.UNIT_WORD
    )
    roles = dict.fromkeys(table.names, Role.UNUSED)
    for role, names in (  # a later role overrides an earlier one
        (Role.QUANTITY, filter_names(patterns.QUANTITY_KEY, label_columns)),
        (Role.QUANTITY, filter_names(patterns.QUANTITY_CODE, remaining)),
        (
            Role.UNIT,
            [name for name in unit_columns if unit_columns[name] in (None, *value_columns)],
        ),
        (Role.FLAG, groups.flags),
        (Role.STATION, exclude_names(station_columns, [FILE_NAMES])),
        (Role.LOCATION, groups.coordinates),
        (Role.VALUE, value_columns),
        (Role.TIME, selection.time_columns),
    ):
        roles |= dict.fromkeys(names, role)
    return Layout(
        time_columns=tuple(selection.time_columns),
        station_columns=tuple(station_columns),
        value_columns=tuple(value_columns),
        ignored_columns=tuple(name for name in groups.ignored if roles[name] is Role.UNUSED),
        roles=roles,
    )


def _validate_value_columns(
    table: Table, value_columns: list[str], station_columns: list[str], remaining: list[str]
) -> None:
    if not value_columns:
        raise InputError(
            f"no column of numbers among {format_names(table.names)}; name it with --value"
        )
    if duplicates := [name for name in value_columns if name in table.duplicate_names]:
        raise InputError(f"several columns are named {duplicates[0]!r}; give each a unique name")
    if len(value_columns) == 1:
        return
    if any(name == FILE_NAMES or table.count_labels(name) > 1 for name in station_columns):
        raise InputError(
            f"{format_names(station_columns)} names the stations, so --value takes one column"
        )
    start, stop = map(table.names.index, (value_columns[0], value_columns[-1]))
    for name in table.filter_by_type(remaining, ColumnType.DATES):
        if start <= table.names.index(name) < stop:
            raise InputError(
                f"column {name!r} starts a second table next to the first; save each as a separate "
                "file, or read one with --time and --value"
            )
