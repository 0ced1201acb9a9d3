"""Infer the kind of the readings, and the schedule on which a counter is reset."""

from typing import NamedTuple

import numpy as np

from sparsesense.kinds.inference import StationSeries, infer_kinds
from sparsesense.reading.parsing.rows import ParsedRows
from sparsesense.reading.schema.quantities import get_cf_attributes
from sparsesense.reading.sources.column_types import ColumnType
from sparsesense.record.long_readings import LongReadings
from sparsesense.record.resets import infer_reset_schedule
from sparsesense.record.time_grid import TimeGrid

MAX_SAMPLE_READINGS = 200_000
MAX_SAMPLE_STATIONS = 100


class KindChoice(NamedTuple):
    names: tuple[str, ...]  # the likeliest kind, followed by any others that the readings may have
    reset_schedule: TimeGrid | None


def infer_kind(
    rows: ParsedRows, readings: LongReadings, quantity: str, unit: str, grid: TimeGrid, kind: str
) -> KindChoice:
    """Infer the kind unless the option `kind` names it. Only a `total` has a reset schedule."""
    if kind not in ("auto", "total"):
        return KindChoice((kind,), None)
    layout = rows.layout
    if rows.table.filter_by_type(layout.value_columns, ColumnType.DIRECTIONS) and kind == "auto":
        return KindChoice(("angle",), None)
    series = _sample_station_series(readings, len(rows.station_names))
    schedule = infer_reset_schedule(series, grid)
    if kind == "total":
        return KindChoice((kind,), schedule)
    names = layout.value_columns if layout.is_wide and not quantity else [quantity]
    cf_attributes = get_cf_attributes(rows.table, layout)
    kinds = infer_kinds(series, names, unit, cf_attributes, has_resets=schedule is not None)
    return KindChoice(kinds, schedule if "total" in kinds else None)


def _sample_station_series(readings: LongReadings, station_count: int) -> list[StationSeries]:
    """Return the readings of evenly spaced stations, each sorted by time."""
    stride = max(
        len(readings.value) // MAX_SAMPLE_READINGS, station_count // MAX_SAMPLE_STATIONS, 1
    )
    stations = np.flatnonzero(np.bincount(readings.station, minlength=station_count))[::stride]
    indices = np.flatnonzero(np.isin(readings.station, stations, kind="table"))
    indices = indices[-MAX_SAMPLE_READINGS:]
    indices = indices[np.lexsort((readings.time[indices], readings.station[indices]))]
    boundaries = np.flatnonzero(np.diff(readings.station[indices])) + 1
    return [
        StationSeries(readings.time[series].astype(np.int64), readings.value[series])
        for series in np.split(indices, boundaries)
    ]
