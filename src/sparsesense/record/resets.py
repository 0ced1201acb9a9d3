"""The schedule on which a counter is reset to zero, as a daily rain total is at midnight.

A schedule is a grid of periods on the local clock. Each period is one cycle of the counter.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sparsesense.kinds.inference import StationSeries
from sparsesense.panel import Mask
from sparsesense.record.time_grid import DAY, FIRST_MONDAY, HOUR, TIME_DTYPE, TimeGrid, Times

SCHEDULES = [
    *(TimeGrid(12, month, is_monthly=True, rounds_down=True) for month in range(12)),
    TimeGrid(1, is_monthly=True, rounds_down=True),
    *(TimeGrid(7 * DAY, FIRST_MONDAY + day * DAY, rounds_down=True) for day in range(7)),
    *(TimeGrid(DAY, hour * HOUR, rounds_down=True) for hour in range(24)),
    TimeGrid(HOUR, rounds_down=True),
]
MIN_CYCLE_READINGS = 6  # with fewer, an amount with a daily profile looks like a counter
MIN_AGREEMENT = 0.8  # between the decreases of a counter and the ends of its cycles
TESTED_CYCLE_COUNT = 60


def infer_reset_schedule(stations: Sequence[StationSeries], grid: TimeGrid) -> TimeGrid | None:
    """Return the schedule at whose boundaries the readings decrease, and hardly anywhere else."""
    times = np.concatenate([station.epoch_microseconds for station in stations])
    values = np.concatenate([station.values for station in stations])
    intervals = np.diff(times)
    is_pair = np.ones(len(intervals), bool)  # of consecutive readings of one station
    is_pair[np.cumsum([len(station.values) for station in stations[:-1]], dtype=int) - 1] = False
    is_drop = is_pair & (np.diff(values) < 0)
    if not 0 < MIN_CYCLE_READINGS * is_drop.sum() <= is_pair.sum():
        return None
    interval = np.median(intervals[is_pair])
    # A gap may span a boundary of any schedule, and a counter at zero cannot decrease.
    is_informative = is_pair & (intervals < 3 * interval) & (values[:-1] > 0)
    cycle_clock = _localize_schedule(SCHEDULES[0], grid)
    local_times = grid.to_period_clock(times.astype(TIME_DTYPE), cycle_clock)
    best_schedule, best_agreement = None, MIN_AGREEMENT
    for schedule in SCHEDULES:
        if schedule.step_microseconds >= MIN_CYCLE_READINGS * interval:
            cycles = schedule.to_slots(local_times)
            is_boundary = is_informative & (np.diff(cycles) > 0)
            is_reset = is_boundary & is_drop
            agreement = is_reset.sum() / max((is_boundary | is_drop & is_informative).sum(), 1)
            if agreement > best_agreement and len(np.unique(cycles[1:][is_reset])) > 1:
                best_schedule, best_agreement = schedule, agreement
    return best_schedule


def find_resets(schedule: TimeGrid, grid: TimeGrid, first_time: np.datetime64, count: int) -> Mask:
    """Return which of the `count` steps of `grid` from `first_time` on start a cycle."""
    slots = grid.to_slots(np.array([first_time])) + np.arange(-1, count)
    times = grid.to_period_clock(grid.to_times(slots), _localize_schedule(schedule, grid))
    return np.diff(schedule.to_slots(times)) > 0


def are_periods_within_cycles(schedule: TimeGrid, period_grid: TimeGrid, times: Times) -> bool:
    """Return whether no reset, from the first of `times` on, falls inside a period."""
    cycles = _localize_schedule(schedule, period_grid)
    slots = cycles.to_slots(times[:1]) + np.arange(TESTED_CYCLE_COUNT)
    reset_times = cycles.to_period_clock(cycles.to_times(slots), period_grid)
    return bool(period_grid.contains_times(reset_times).all())


def _localize_schedule(schedule: TimeGrid, grid: TimeGrid) -> TimeGrid:
    return replace(schedule, zone=grid.zone, uses_wall_clock=True)
