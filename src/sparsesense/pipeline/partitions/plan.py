"""Divide a network into groups of neighbouring stations, and its record into windows of time.

A partition is one group in one window. It answers for its core, and also reads the neighbours and
the steps around that, so that estimates at the core's border have the same evidence as the others.
"""

import logging
import math
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from sparsesense.errors import InputError, format_names
from sparsesense.geometry import EMBEDDING_DIMENSION
from sparsesense.panel import Array
from sparsesense.pipeline.partitions.conversion import NO_SLOT, SKETCH_WIDTH, StationSummary
from sparsesense.reading.location_tables import load_table, locate_stations
from sparsesense.record.record import Record
from sparsesense.record.report import ReadReport
from sparsesense.statespace.blocks import Block, build_overlapping_blocks

logger = logging.getLogger(__name__)

MIN_GROUP_SIZE = 60  # stations, with the overlap; below it, a long record is divided in time


class Window(NamedTuple):
    """Two ranges of grid slots."""

    core: range
    extent: range  # `core` and its overlap


class PartitionPlan(NamedTuple):
    """Partition p is group p % len(groups) in window p // len(groups)."""

    template: Record
    stations: StationSummary
    groups: list[Block]
    windows: list[Window]

    @property
    def partition_count(self) -> int:
        return len(self.groups) * len(self.windows)

    @property
    def latest_partitions(self) -> range:
        """The partitions that end with the record, which are those that forecast."""
        return range(self.partition_count - len(self.groups), self.partition_count)

    def get_partition(self, index: int) -> tuple[Block, Window]:
        window_index, group_index = divmod(index, len(self.groups))
        return self.groups[group_index], self.windows[window_index]


def merge_summaries(summaries: Iterable[StationSummary]) -> StationSummary:
    """Merge `summaries` one at a time. Stations are in the order of their first appearance."""
    indices: dict[str, int] = {}
    points: dict[str, Array] = {}
    start, stop = NO_SLOT, -NO_SLOT
    first_slots, last_slots = np.empty((2, 0), np.intp)
    sketches = np.empty((2, 0, 1 + SKETCH_WIDTH))
    for summary in summaries:
        rows = [indices.setdefault(name, len(indices)) for name in summary.names]
        new_count = len(indices) - len(first_slots)
        first_slots = np.pad(first_slots, (0, new_count), constant_values=NO_SLOT)
        last_slots = np.pad(last_slots, (0, new_count), constant_values=-NO_SLOT)
        sketches = np.pad(sketches, ((0, 0), (0, new_count), (0, 0)))
        np.minimum.at(first_slots, rows, summary.first_slots)
        np.maximum.at(last_slots, rows, summary.last_slots)
        sketches[:, rows] += summary.sketches
        start, stop = min(start, summary.slot_range[0]), max(stop, summary.slot_range[1])
        if summary.coordinates is not None:
            pairs = zip(summary.names, summary.coordinates, strict=True)
            points |= {name: point for name, point in pairs if not np.isnan(point).any()}
    coordinates = (
        np.array([points[name] for name in indices]) if len(points) == len(indices) else None
    )
    return StationSummary(
        tuple(indices), coordinates, (start, stop), first_slots, last_slots, sketches
    )


def plan_partitions(
    template: Record,
    stations: StationSummary,
    station_file: Path | None,
    *,
    max_cells: int,
    core_stations: int,
    overlap_stations: int,
    overlap_steps: int,
) -> PartitionPlan:
    """Plan partitions of at most `max_cells`. The keywords are the config's `partitioning`."""
    if station_file:
        stations = stations._replace(coordinates=_locate(stations.names, station_file, template))
    station_count = len(stations.names)
    # A model loses accuracy with a shorter history, but not with fewer distant stations. So the
    # windows are as long as the smallest groups allow, and the groups as large as those windows do.
    max_group_size = core_stations + overlap_stations
    max_steps = max_cells // min(MIN_GROUP_SIZE, max_group_size, station_count)
    windows = _plan_windows(*stations.slot_range, max_steps, overlap_steps)
    step_count = max(len(window.extent) for window in windows)
    group_size = min(max_cells // step_count, max_group_size)
    overlap_count = overlap_stations * group_size // max_group_size
    groups = _plan_groups(stations, group_size, overlap_count)
    logger.info(
        "%d stations in %d group(s) by %s, and %d steps in %d window(s)",
        station_count,
        len(groups),
        "correlation" if stations.coordinates is None else "distance",
        windows[-1].core.stop - windows[0].core.start,
        len(windows),
    )
    return PartitionPlan(template, stations, groups, windows)


def _plan_windows(start: int, stop: int, max_steps: int, overlap_steps: int) -> list[Window]:
    """Divide the slots from `start` to `stop` equally, into extents of at most `max_steps`."""
    window_count = 1
    if stop - start > max_steps:
        window_count = math.ceil((stop - start) / (max_steps - 2 * overlap_steps))
    edges = [start + (stop - start) * index // window_count for index in range(window_count + 1)]
    return [
        Window(
            range(first, end),
            range(max(first - overlap_steps, start), min(end + overlap_steps, stop)),
        )
        for first, end in pairwise(edges)
    ]


def _plan_groups(stations: StationSummary, max_size: int, overlap_count: int) -> list[Block]:
    """Divide the stations equally, into groups of at most `max_size` including their overlap."""
    station_count = len(stations.names)
    if station_count <= max_size:
        return [Block(np.arange(station_count), station_count)]
    positions = stations.coordinates
    if positions is None:
        positions = _embed_stations(stations.sketches)
    group_count = math.ceil(station_count / (max_size - overlap_count))
    core_size = math.ceil(station_count / group_count)
    has_readings = stations.first_slots < NO_SLOT
    return build_overlapping_blocks(positions, has_readings, core_size, core_size + overlap_count)


def route_readings(
    plan: PartitionPlan, readings: pd.DataFrame, names: tuple[str, ...]
) -> Iterator[pd.DataFrame]:
    """Yield the rows of a converted piece that each partition reads, with a column `partition`.

    `station` indexes `names` in `readings`, and the plan's stations in the result.
    """
    stations = pd.Index(plan.stations.names).get_indexer(pd.Index(names))[readings["station"]]
    readings = readings.assign(station=stations.astype(np.int32))
    slots = plan.template.grid.to_slots(readings["time"].to_numpy())
    rows_by_station = readings.groupby("station").indices
    for group_index, group in enumerate(plan.groups):
        present = [rows_by_station[key] for key in group.station_indices if key in rows_by_station]
        if not present:
            continue
        rows = np.concatenate(present)
        rows = rows[np.argsort(slots[rows], kind="stable")]
        sorted_slots = slots[rows]
        for window_index, (_, extent) in enumerate(plan.windows):
            first, end = np.searchsorted(sorted_slots, [extent.start, extent.stop])
            if first < end:
                partition = np.int32(window_index * len(plan.groups) + group_index)
                yield readings.iloc[rows[first:end]].assign(partition=partition)


def _locate(names: tuple[str, ...], station_file: Path, template: Record) -> Array:
    table = load_table(station_file, template.options.encoding)
    locations = locate_stations(table, names, ReadReport())
    if len(indices := np.flatnonzero(np.isnan(locations.points[:, 0]))):
        unknown = format_names(names[index] for index in indices)
        raise InputError(f"{station_file.name} has no valid coordinates for {unknown}")
    return locations.coordinates


def _embed_stations(sketches: Array) -> Array:
    """Return (S, D) unit vectors that are near each other for correlated stations."""
    values, counts = sketches
    means = values[:, :1] / np.maximum(counts[:, :1], 1)
    centred = (values - means * counts)[:, 1:]
    centred /= np.linalg.norm(centred, axis=1, keepdims=True) + 1e-300
    components = np.linalg.svd(centred, full_matrices=False).Vh[:EMBEDDING_DIMENSION]
    embedding = centred @ components.T
    return embedding / (np.linalg.norm(embedding, axis=1, keepdims=True) + 1e-12)
