"""Detect mobile sensors, and infer their time step and their offsets."""

import numpy as np
import pandas as pd

from sparsesense.errors import (
    AmbiguousInputError,
    InputError,
    format_names,
    suggest_ignore,
    suggest_option,
)
from sparsesense.kinds import Kind
from sparsesense.panel import Array, Indices
from sparsesense.reading import patterns
from sparsesense.reading.parsing.coordinates import find_mobile_sensors
from sparsesense.reading.parsing.rows import ParsedRows
from sparsesense.record.locations import KM_PER_DEGREE
from sparsesense.record.long_readings import LongReadings
from sparsesense.record.report import ReadReport
from sparsesense.record.time_grid import ROUND_STEPS, TimeGrid, format_step, parse_step

SUGGESTED_CELL_COUNT = 10  # across the area, for the cell size that an error suggests
MIN_OBSERVED_FRACTION = 0.15  # of the cells in a step
MIN_STEP_COUNT = 12
MAX_REPORTED_OFFSETS = 6


def validate_fixed_stations(rows: ParsedRows) -> None:
    """Reject sensors that move, since such a series belongs to no single location."""
    points, columns, names = rows.points, rows.coordinate_columns, rows.station_names
    if points is None:
        return
    is_geographic = patterns.is_geographic(columns)
    is_mobile = find_mobile_sensors(points, is_geographic, rows.station_indices, len(names))
    if not is_mobile.any():
        return
    mobile_names = format_names(names[index] for index in np.flatnonzero(is_mobile))
    extent = np.ptp(np.nanquantile(points, [0.02, 0.98], axis=0), axis=0).max()
    scale, unit = (KM_PER_DEGREE, "km") if is_geographic else (1, "")
    side = float(f"{extent / SUGGESTED_CELL_COUNT * scale:.1g}")
    raise AmbiguousInputError(
        f"{format_names(columns)} show moving sensors "
        f"({mobile_names if len(names) > 1 else 'the readings'})",
        suggest_option("cell", f"{side:g}{unit}", "to aggregate them into cells"),
        suggest_ignore(columns, "to read each sensor as one series, wherever it is"),
    )


def infer_resampling_grid(rows: ParsedRows, grid: TimeGrid) -> TimeGrid | None:
    """Return the shortest round step at which enough cells have a reading; None if `grid` does."""
    microseconds = rows.epoch_microseconds[rows.is_included]
    cell_indices = rows.station_indices[rows.is_included]
    cell_count = len(rows.station_names)
    duration = np.ptp(microseconds)
    selected_step = int(grid.step_microseconds)
    longer_steps = [step for step in ROUND_STEPS if step > selected_step]
    for step in (selected_step, *longer_steps):
        if duration < MIN_STEP_COUNT * step:
            break
        selected_step = step
        observed_count = len(pd.unique(microseconds // step * cell_count + cell_indices))
        if observed_count >= MIN_OBSERVED_FRACTION * cell_count * duration / step:
            break
    if selected_step > grid.step_microseconds:
        return parse_step(format_step(selected_step), "--resample")
    return None


def infer_sensor_offsets(
    rows: ParsedRows,
    readings: LongReadings,
    grid: TimeGrid,
    kind: Kind,
    stated_offsets: dict[str, float],
    report: ReadReport,
) -> dict[str, float]:
    """Return `stated_offsets`, and the nonzero offsets that are fitted for the other sensors."""
    if not (sensors := rows.sensors):
        return {}
    if unknown := [name for name in stated_offsets if name not in sensors.names]:
        raise InputError(
            f"--offset: no sensor {format_names(unknown)} among {format_names(sensors.names)}"
        )
    offsets = np.array([stated_offsets.get(name, np.nan) for name in sensors.names])
    if "offset" in kind.fault_types and not kind.is_additive:
        offsets[np.isnan(offsets) & sensors.is_fixed] = 0
        group_ids = grid.to_slots(readings.time) * len(rows.station_names) + readings.station
        sensor_indices = sensors.indices[rows.is_reading[0]]
        offsets = fit_sensor_offsets(readings.value, sensor_indices, group_ids, offsets)
    sensor_offsets = stated_offsets | {
        name: float(f"{offset:.4g}")
        for name, offset in zip(sensors.names, np.nan_to_num(offsets), strict=True)
        if offset
    }
    if names := sorted(sensor_offsets, key=lambda name: -abs(sensor_offsets[name])):
        entries = [f"{name} {sensor_offsets[name]:+.3g}" for name in names[:MAX_REPORTED_OFFSETS]]
        if len(names) > MAX_REPORTED_OFFSETS:
            entries.append("and smaller ones")
        report.decisions["offsets taken off"] = ", ".join(entries)
    return sensor_offsets


def fit_sensor_offsets(
    values: Array, sensor_indices: Indices, group_ids: Indices, known_offsets: Array
) -> Array:
    """Fit the (K,) offsets b in: a sensor's mean in a group = the group's true value + b + noise.

    Args:
        values: (N,) readings.
        sensor_indices: (N,) each reading's sensor.
        group_ids: (N,) equal for readings of the same cell and step.
        known_offsets: (K,), NaN for the offsets to fit. Those are shrunk towards 0 by a ridge.
    """
    from scipy.sparse import csr_array, diags_array
    from scipy.sparse.linalg import cg

    means = pd.Series(values).groupby([group_ids, sensor_indices]).mean()
    groups = np.asarray(means.index.codes[0], np.intp)
    sensors = means.index.get_level_values(1).to_numpy()
    group_sizes = np.bincount(groups)
    sensor_count = len(known_offsets)
    fixed_offsets = np.nan_to_num(known_offsets)
    free_sensors = np.flatnonzero(np.isnan(known_offsets))

    def subtract_group_means(entries: Array) -> Array:
        return entries - (np.bincount(groups, entries) / group_sizes)[groups]

    residuals = subtract_group_means(means.to_numpy() - fixed_offsets[sensors])
    if not (len(free_sensors) and residuals.any()):
        return fixed_offsets
    # Clip the residuals, so that a brief plume is not fitted as an offset.
    limit = 3 * np.quantile(np.abs(residuals[group_sizes[groups] > 1]), 0.9)
    residuals = subtract_group_means(residuals.clip(-limit, limit))

    # The normal equations, with the groups' true values eliminated: (A + ridge · I) b = r.
    incidence = csr_array(
        (np.ones(len(means)), (groups, sensors)), (len(group_sizes), sensor_count)
    )
    incidence = incidence[:, free_sensors]
    normal_matrix = (
        diags_array(incidence.sum(axis=0)) - incidence.T @ diags_array(1 / group_sizes) @ incidence
    )
    residual_sums = np.bincount(sensors, residuals, sensor_count)[free_sensors]
    information = normal_matrix.diagonal()
    degrees_of_freedom = len(means) - len(group_sizes)
    offsets = np.zeros(sensor_count)
    ridge = 1.0
    for _ in range(20):  # MacKay's updates of ridge = Var(noise) / Var(b)
        penalty = diags_array(np.full(len(free_sensors), ridge))
        offsets[free_sensors] = cg(normal_matrix + penalty, residual_sums)[0]
        effective_count = np.sum(information / (information + ridge))
        squared_error = np.sum((residuals - subtract_group_means(offsets[sensors])) ** 2)
        noise_variance = squared_error / max(degrees_of_freedom - effective_count, 1)
        ridge = noise_variance * effective_count / (offsets @ offsets + 1e-300)
        ridge = float(np.clip(ridge, 1e-3, 1e9))
    return fixed_offsets + np.where(np.abs(offsets) > 1e-3 * np.sqrt(noise_variance), offsets, 0)
