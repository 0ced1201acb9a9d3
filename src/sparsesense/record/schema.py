"""How a record's input is read: inferred once, stored with the model, and applied to updates."""

from collections.abc import Container
from dataclasses import dataclass
from enum import StrEnum
from functools import partial

from sparsesense.kinds import KINDS, Kind
from sparsesense.kinds.total import Total
from sparsesense.record.options import ReadOptions
from sparsesense.record.resets import find_resets
from sparsesense.record.time_grid import TimeGrid


class Role(StrEnum):
    """What a column is used for. The values are those that `inspect` shows."""

    TIME = "time"
    STATION = "station"
    LOCATION = "place"
    QUANTITY = "quantity"
    VALUE = "value"
    FLAG = "flag"
    UNIT = "unit"
    UNUSED = "no bearing"


@dataclass(frozen=True, kw_only=True)
class Layout:
    """The roles of a table's columns, after any period columns have been unpivoted."""

    time_columns: tuple[str, ...]  # a timestamp or its parts, which may end in `PERIOD_COLUMNS`
    station_columns: tuple[str, ...]  # together name a station; may include `FILE_NAMES`
    value_columns: tuple[str, ...]  # one, or one for each station
    ignored_columns: tuple[str, ...]  # unused because the `ignore` option names them
    roles: dict[str, Role]  # of every column

    @property
    def is_wide(self) -> bool:
        return len(self.value_columns) > 1

    @property
    def is_long(self) -> bool:
        """Whether each row names its station. One unnamed station is neither long nor wide."""
        return bool(self.station_columns) and not self.is_wide

    def get_columns(self, role: Role) -> list[str]:
        return [name for name, column_role in self.roles.items() if column_role is role]

    def list_unused_columns(self, exempt: Container[str]) -> list[str]:
        """Return the unused columns that are neither ignored nor in `exempt`."""
        names = self.get_columns(Role.UNUSED)
        return [name for name in names if name not in exempt and name not in self.ignored_columns]


@dataclass(frozen=True, kw_only=True)
class Schema:
    """The user's options, and everything that was inferred where they were unset."""

    options: ReadOptions
    layout: Layout
    date_format: str | None  # as the option; None if the dates cannot be misread, as in ISO 8601
    decimal_mark: str | None  # None if no number showed one
    sentinel_values: tuple[float, ...]  # inferred, so in addition to `options.na`
    grid: TimeGrid
    kind_name: str  # a key of `KINDS`
    alternative_kinds: tuple[str, ...]  # unless empty, a period's statistic is unknown
    reset_schedule: TimeGrid | None  # the cycles of a `total` that restarts from zero
    quantity: str  # as the input names it, or ''
    unit: str
    sensor_offsets: dict[str, float]  # how much too high each mobile sensor reads

    @property
    def kind(self) -> Kind:
        if self.reset_schedule:
            return Total(partial(find_resets, self.reset_schedule, self.grid))
        return KINDS[self.kind_name]


def describe_kind(schema: Schema) -> dict[str, str]:
    """Return the decision `kind` of a read report, and those that qualify it."""
    decisions = {"kind": schema.kind_name}
    if schema.alternative_kinds:
        decisions["or kind"] = f"{', '.join(schema.alternative_kinds)}: a period needs --kind"
    if schema.reset_schedule:
        decisions["reset"] = f"to zero every {schema.reset_schedule}"
    return decisions
