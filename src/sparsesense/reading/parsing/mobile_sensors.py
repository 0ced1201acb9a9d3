"""Assign the rows of mobile sensors to spatial cells."""

from dataclasses import replace

import numpy as np

from sparsesense.errors import InputError, format_names
from sparsesense.panel import Array, Indices, Mask
from sparsesense.reading import patterns
from sparsesense.reading.parsing.coordinates import find_mobile_sensors
from sparsesense.reading.parsing.numbers import build_value_column_error
from sparsesense.reading.parsing.rows import MobileSensors, ParsedRows
from sparsesense.record.cells import assign_cells, parse_cell_size
from sparsesense.record.locations import format_location_name, to_cartesian
from sparsesense.record.report import ReadReport
from sparsesense.record.time_grid import SECOND

MAX_SPEED_KM_PER_SECOND = 0.1  # faster than any road or rail vehicle
MAX_SPEED_RATIO = 10  # to the upper quartile of the observed speeds


def assign_rows_to_cells(
    rows: ParsedRows,
    row_mask: Mask,
    cell_size: str,
    fixed_points: Array | None,
    report: ReadReport,
) -> ParsedRows:
    """Return `rows` with spatial cells as their stations, and their former stations as sensors.

    Args:
        rows: Rows whose stations are the K sensors.
        row_mask: (rows,), True for the rows to assign.
        cell_size: The `cell` option.
        fixed_points: (K, 2) positions for the rows that have none, NaN where unknown.
        report: Receives the counts of the sensors and of the excluded readings.
    """
    columns, points = rows.coordinate_columns, rows.points
    if not columns:
        names = format_names(rows.table.names)
        raise InputError(f"--cell needs columns lat and lon, or x and y: {names}")
    if points is None:
        cause = "--cell takes one column of numbers"
        raise build_value_column_error(cause, rows.layout.value_columns)
    sensor_indices, sensor_names = rows.station_indices, rows.station_names
    if fixed_points is not None:
        points = np.where(np.isnan(points), fixed_points[sensor_indices], points)
    is_geographic = patterns.is_geographic(columns)
    size = parse_cell_size(cell_size, is_geographic, "cell")
    is_located = row_mask & ~np.isnan(points[:, 0])
    if not is_located.any():
        raise InputError(f"no reading has a position in {format_names(columns)}")

    order = rows.sorted_rows[is_located[rows.sorted_rows]]
    is_jump = _find_position_jumps(
        to_cartesian(points[order], is_geographic),
        sensor_indices[order],
        rows.epoch_microseconds[order] / SECOND,
        tolerance=size.to_distance(is_geographic),
        min_speed_limit=MAX_SPEED_KM_PER_SECOND if is_geographic else 0,
    )
    excluded_counts = {
        "with no position, or at 0, 0": np.sum(rows.is_reading[0] & ~is_located),
        "after an implausible jump in position": np.sum(is_jump),
    }
    if text := "; ".join(f"{count:,} {cause}" for cause, count in excluded_counts.items() if count):
        report.decisions["left out"] = text
        report.warnings.append(f"excluded readings: {text}")
    is_located[order[is_jump]] = False

    is_fixed = ~find_mobile_sensors(
        points[is_located], is_geographic, sensor_indices[is_located], len(sensor_names)
    )
    cell_indices = np.zeros(len(points), np.intp)
    cell_indices[is_located], centres = assign_cells(points[is_located], size)
    report.decisions |= {"station": f"cells of {cell_size}", "coordinates": "the cells' centres"}
    if len(sensor_names) > 1:
        report.decisions["sensors"] = f"{np.sum(~is_fixed):,} moving and {is_fixed.sum():,} fixed"
    station_columns = rows.layout.station_columns
    sensors = MobileSensors(
        indices=sensor_indices,
        names=sensor_names,
        are_named=bool(station_columns) and not patterns.find_coordinate_columns(station_columns),
        is_fixed=is_fixed,
        is_located=is_located,
        cell_coordinates=to_cartesian(centres, is_geographic),
    )
    cell_names = list(map(format_location_name, *centres.T, strict=True))
    return replace(rows, station_indices=cell_indices, station_names=cell_names, sensors=sensors)


def _find_position_jumps(
    positions: Array, sensors: Indices, seconds: Array, tolerance: float, min_speed_limit: float
) -> Mask:
    """Return which of N fixes lie too far from the median of the five nearest of their sensor.

    The (N, 2) or (N, 3) `positions` and the (N,) `sensors` and `seconds` are sorted by sensor and
    time. A fix may lie `tolerance` beyond the distance that the speed limit allows.
    """
    is_same_sensor = np.diff(sensors) == 0
    intervals = np.diff(seconds)
    positive_intervals = intervals[is_same_sensor & (intervals > 0)]
    if not positive_intervals.size:
        return np.zeros(len(sensors), bool)
    min_interval = np.median(positive_intervals)  # timestamps may be coarser than the fixes
    speeds = np.linalg.norm(np.diff(positions, axis=0), axis=1) / intervals.clip(min_interval)
    speed_limit = max(min_speed_limit, MAX_SPEED_RATIO * np.quantile(speeds[is_same_sensor], 0.75))

    starts = np.searchsorted(sensors, sensors, "left")[:, None]
    stops = np.searchsorted(sensors, sensors, "right")[:, None]
    window_starts = (np.arange(len(sensors))[:, None] - 2).clip(
        starts, np.maximum(stops - 5, starts)
    )
    windows = np.minimum(window_starts + np.arange(5), stops - 1)  # (N, 5)
    distances = np.sqrt(sum((axis - np.sort(axis[windows])[:, 2]) ** 2 for axis in positions.T))
    # The limit grows with the time to the other fixes, since a sensor may move during a gap.
    median_lags = np.sort(np.abs(seconds[windows] - seconds[:, None]))[:, 2]
    max_distances = tolerance + speed_limit * median_lags.clip(min_interval)
    return (distances > max_distances) & (stops - starts >= 5)[:, 0]
