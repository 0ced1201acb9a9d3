"""The statistic of a longer period, and the cases in which the readings do not determine it."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from sparsesense.errors import AmbiguousInputError, InputError, suggest_option
from sparsesense.kinds import KINDS
from sparsesense.record.record import Record
from sparsesense.record.resets import are_periods_within_cycles
from sparsesense.record.schema import describe_kind
from sparsesense.record.time_grid import TimeGrid

INCREASE = "increase"  # the statistic of a counter over a period that spans its resets
MAX_MERGED_FRACTION = 0.05  # of the amounts; clock jitter moves a few into a neighbour's step
MIN_INTERVAL_COUNT = 10  # between a station's readings, to show that it has a step of its own


class UnknownKindError(AmbiguousInputError):
    """A period's statistic depends on which of `kinds` the readings have."""

    def __init__(self, kinds: tuple[str, ...], quantity: str = "", prefix: str = "") -> None:
        """`prefix` precedes each kind in the suggested option, as `rain=` does.

        The sum is suggested last, since it is meaningless for any other kind.
        """
        subject = f"quantity {quantity!r}" if quantity else "the readings"
        super().__init__(
            f"no name, unit or attribute settles how to combine {subject} over a period",
            *(
                suggest_option("kind", prefix + kind, f"for the {KINDS[kind].statistic}")
                for kind in sorted(kinds, key=lambda kind: KINDS[kind].is_additive)
            ),
        )
        self.kinds = kinds

    def name_quantity(
        self, quantity: str, known_kinds: Mapping[str, str | None]
    ) -> UnknownKindError:
        """Return the error for one of several quantities. Its advice keeps `known_kinds`."""
        entries = [
            f"{name}={kind}" for name, kind in known_kinds.items() if kind not in (None, "auto")
        ]
        prefix = ",".join([*entries, f"{quantity}="]) if quantity else ""
        return UnknownKindError(self.kinds, quantity, prefix)


def get_statistic(record: Record, period_grid: TimeGrid) -> str:
    """Return the name of the statistic that combines the readings of `record` in each period."""
    schedule = record.schema.reset_schedule
    if schedule and not are_periods_within_cycles(schedule, period_grid, record.panel.times):
        return INCREASE
    return record.kind.statistic


def resolve_kind(record: Record, kind_name: str) -> Record:
    """Return a stored `record` with the kind that its metadata left open."""
    schema = record.schema
    options = replace(schema.options, kind=kind_name)  # validates the name
    if kind_name == "auto":
        return record
    if kind_name != schema.kind_name and not schema.alternative_kinds:
        raise InputError(
            f"the model's kind is {schema.kind_name}; omit --kind, or fit again from the files"
        )
    schema = replace(
        schema,
        options=options,
        kind_name=kind_name,
        alternative_kinds=(),
        reset_schedule=schema.reset_schedule if kind_name == "total" else None,
    )
    decisions = {
        key: text
        for key, text in record.report.decisions.items()
        if key not in ("or kind", "reset")
    }
    report = replace(record.report, decisions=decisions | describe_kind(schema))
    record = replace(record, schema=schema, report=report)
    validate_statistic(record)
    return record


def validate_statistic(record: Record) -> None:
    """Reject a record whose steps do not hold the statistic of its kind."""
    if record.options.cell:  # a cell holds the mean of the sensors that passed through it
        return
    schema, grid, panel = record.schema, record.grid, record.panel
    merged_count = (
        record.report.reading_count - record.report.duplicate_count - panel.observed.sum()
    )
    if grid.rounds_down and schema.alternative_kinds and merged_count > 0:
        raise UnknownKindError((schema.kind_name, *schema.alternative_kinds))
    if grid.rounds_down and get_statistic(record, grid) == INCREASE:
        raise InputError(
            f"the counter is reset within a step of {grid}, so its last reading does not describe "
            "that step; replace --resample with --per, which gives the increase in each period"
        )
    if record.kind.is_additive and not schema.alternative_kinds:
        _validate_station_steps(record)
        if not grid.rounds_down and merged_count > MAX_MERGED_FRACTION * panel.observed.sum():
            raise AmbiguousInputError(
                f"the amounts come at irregular times, and {merged_count:,} would be averaged with "
                f"another in a step of {grid}",
                suggest_option("resample", str(grid).replace(" ", ""), "or longer to sum them"),
            )


def _validate_station_steps(record: Record) -> None:
    """Reject amounts from a station that regularly reports the sum of several steps."""
    observed = record.panel.observed
    for station in np.flatnonzero(~(observed[1:] & observed[:-1]).any(axis=0)):
        intervals = np.diff(np.flatnonzero(observed[:, station]))
        if len(intervals) >= MIN_INTERVAL_COUNT and np.median(intervals) == intervals.min():
            step = replace(record.grid, step=record.grid.step * int(intervals.min()))
            raise AmbiguousInputError(
                f"station {record.panel.stations[station]!r} reports an amount every {step}, and "
                f"the network's step is {record.grid}",
                suggest_option("resample", str(step).replace(" ", ""), "to sum all over that step"),
            )
