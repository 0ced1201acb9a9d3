"""Infer the time grid of the rows, and the clock that it follows."""

from dataclasses import replace

import numpy as np
import pandas as pd

from sparsesense.errors import InputError
from sparsesense.panel import Indices
from sparsesense.reading.parsing.timestamps import ParsedTimestamps
from sparsesense.record.report import ReadReport
from sparsesense.record.time_grid import (
    DAY,
    HOUR,
    ROUND_STEPS,
    SECOND,
    TIME_DTYPE,
    TimeGrid,
    Times,
    describe_grid,
    to_epoch_months,
)
from sparsesense.record.time_zones import ZoneSource

MAX_SAMPLE_ROWS = 500_000
SAMPLE_SEGMENT_COUNT = 1000


def infer_time_grid(
    timestamps: ParsedTimestamps,
    station_indices: Indices,
    requested_grid: TimeGrid | None,
    time_label: str | None,
    report: ReadReport,
) -> TimeGrid:
    """Return `requested_grid` or else the rows' own grid, with its time zone and clock.

    `station_indices` has one entry for each row of `timestamps`.
    """
    instants, wall_times, codes = timestamps.instants, timestamps.wall_times, timestamps.codes
    if len(codes) > MAX_SAMPLE_ROWS:  # evenly spaced segments of the period show the step too
        segments = np.argsort(np.argsort(instants)) * SAMPLE_SEGMENT_COUNT // len(instants)
        is_sampled = (segments % (len(codes) // MAX_SAMPLE_ROWS) == 0)[codes]
        codes, station_indices = codes[is_sampled], station_indices[is_sampled]

    def fit_grid(times: Times) -> TimeGrid:
        distinct_times, ranks = np.unique(times, return_inverse=True)
        keys = np.sort(station_indices * len(distinct_times) + ranks[codes])
        stations, time_indices = np.divmod(keys, len(distinct_times))
        intervals = np.diff(distinct_times.astype(np.int64)[time_indices])
        return _fit_step_and_phase(
            distinct_times, intervals[(np.diff(stations) == 0) & (intervals > 0)]
        )

    zone, source = timestamps.zone, timestamps.zone_source
    utc_offsets = pd.unique(wall_times - instants)
    if requested_grid:
        grid = requested_grid.localize_periods(zone, utc_offsets[0].item())
    elif len(utc_offsets) == 1:
        # A zone's offset may still change within a forecast, so steps under a day follow UTC.
        grid = fit_grid(wall_times).localize_periods(zone, utc_offsets[0].item(), DAY)
    else:
        # Daily readings at local midnight are 23 or 25 hours apart when the offset changes.
        grid = fit_grid(instants)
        local_grid = fit_grid(wall_times) if np.ptp(wall_times) else grid
        if (
            local_grid.step_microseconds > HOUR
            and local_grid.step_microseconds >= grid.step_microseconds
            and local_grid.contains_times(wall_times).all()
        ):
            grid = replace(local_grid, uses_wall_clock=True)
    keeps_each_clock = grid.uses_wall_clock and source is ZoneSource.MIXED_OFFSETS
    grid = replace(
        grid,
        zone=None if keeps_each_clock else zone,
        zone_source=source,
        labels_end=time_label == "end" if time_label else timestamps.has_hour_24,
    )
    report.decisions |= describe_grid(grid)
    return grid


def infer_step(intervals: Indices) -> int:
    """Return the step that the `intervals` between readings suggest, all in microseconds."""
    mode, mode_fraction = _find_mode(intervals)
    # A rare interval of one second divides the others only because times are in whole seconds.
    if np.mean(intervals % mode == 0) > 0.98 and (mode > SECOND or mode_fraction > 0.05):
        return mode
    divisor = int(np.gcd.reduce(intervals))
    median = np.median(intervals)
    if divisor >= DAY or median <= 4 * divisor or np.mean(intervals == divisor) > 0.05:
        return divisor
    return next((step for step in ROUND_STEPS if step >= 0.9 * median), ROUND_STEPS[-1])


def _fit_step_and_phase(times: Times, station_intervals: Indices) -> TimeGrid:
    """Fit a grid to the sorted distinct `times`, and the intervals between each station's rows."""
    if len(times) == 1:
        raise InputError(f"all rows have the time {times[0]}; two or more times are needed")
    microseconds = times.astype(np.int64)
    network_intervals = np.diff(microseconds)
    intervals = station_intervals if len(station_intervals) else network_intervals
    if monthly_grid := _fit_monthly_grid(times, intervals):
        return monthly_grid
    step = infer_step(intervals)
    # Stations that report on different hours or days share a finer grid than any has alone.
    shared_step = int(np.gcd.reduce(network_intervals))
    is_staggered = shared_step >= DAY or (
        HOUR <= shared_step < step and np.mean(network_intervals == shared_step) > 0.7
    )
    if is_staggered and step % shared_step == 0 and _find_mode(microseconds % step)[1] <= 0.98:
        step = shared_step
    phase, phase_fraction = _find_mode(microseconds % step)
    if phase_fraction <= 0.5:
        # With jitter, use the circular mean to a quarter of a step, if the phases cluster.
        mean = np.exp(2j * np.pi * (microseconds % step) / step).mean()
        phase = round(np.angle(mean) / (np.pi / 2)) % 4 * step // 4 if abs(mean) > 0.7 else 0
    return TimeGrid(step, phase)


def _fit_monthly_grid(times: Times, intervals: Indices) -> TimeGrid | None:
    months = to_epoch_months(times)
    if intervals.min() < 20 * DAY or months[0] == months[-1]:
        return None
    step = int(np.gcd.reduce(np.diff(months)))
    grid = TimeGrid(step, int(months[0] % step), is_monthly=True)
    for reference_months in (months + 1, months):  # offsets from the month's end, then its start
        month_starts = reference_months.astype("datetime64[M]").astype(TIME_DTYPE)
        offsets = (times - month_starts).astype(np.int64)
        if np.ptp(offsets) == 0 and -DAY <= offsets[0] < 28 * DAY:
            return replace(grid, month_offset_microseconds=int(offsets[0]))
    # Readings on roughly the same day of each month are monthly; those four weeks apart are not.
    is_roughly_monthly = np.gcd.reduce(intervals) <= DAY and np.ptp(offsets) < 10 * DAY
    return grid if is_roughly_monthly else None


def _find_mode(numbers: Indices) -> tuple[int, float]:
    """Return the most frequent of `numbers` (the smallest, in a tie) and its fraction."""
    distinct_numbers, counts = np.unique(numbers, return_counts=True)
    return int(distinct_numbers[counts.argmax()]), counts.max() / len(numbers)
