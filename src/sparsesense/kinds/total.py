"""A cumulative meter, encoded as its rate. The rate distributes the known increase over a gap."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from sparsesense.gaps import compute_observed_mean, find_next_rows, find_previous_rows
from sparsesense.kinds.level import Interval, LastValueKind
from sparsesense.panel import Array, Indices, Mask, Panel

MAX_OUTLIER_RUN = 24  # a meter that returns to its total within this many readings was not reset


class KnownTotals(NamedTuple):
    """The nearest known totals in each cell's cycle. Each field is (T, S)."""

    first: Array  # at or before the cell: a reading, 0 at a scheduled reset, or else NaN
    last: Array  # at or after the cell: a reading, or else NaN
    previous_rows: Indices  # of `first`; for a reset, the row before it
    next_rows: Indices  # of `last`
    gap_ids: Indices  # equal for the cells of a station that share `first`


@dataclass(frozen=True)
class Total(LastValueKind):
    name = "total"
    is_cumulative = True

    # With a schedule: given a first time and a row count, returns the rows that start from zero.
    find_resets: Callable[[np.datetime64, int], Mask] | None = None
    first_time: np.datetime64 | None = None

    def starting_at(self, times: np.ndarray) -> Self:
        return replace(self, first_time=times[0])

    def find_invalid_readings(self, readings: Array) -> Mask:
        """Find runs that leave the total and return to it, and a last reading that jumps."""
        is_invalid = np.zeros(readings.shape, bool)
        cycles = self._get_resets(len(readings)).cumsum()
        for station, column in enumerate(readings.T):
            rows = np.flatnonzero(~np.isnan(column))
            totals = column[rows]
            changes = np.diff(totals)
            max_rate = 5 * np.quantile(np.append((changes / np.diff(rows))[changes > 0], 0), 0.9)
            for drop in np.flatnonzero((changes < 0) & (np.diff(cycles[rows]) == 0)):
                run = _find_outlier_run(totals, rows, int(drop), max_rate)
                is_invalid[rows[run], station] = True
            if len(changes) > MAX_OUTLIER_RUN and (
                changes[-1] > 20 * max_rate * (rows[-1] - rows[-2]) > 0
            ):
                is_invalid[rows[-1], station] = True
        return is_invalid

    def encode(self, panel: Panel) -> Panel:
        kind = self.starting_at(panel.times)
        known = kind._find_known_totals(panel.values)
        resets = kind._get_resets(len(panel))[:, None]
        increases = panel.values - np.where(resets, 0, _shift_rows(known.first))
        rows = np.arange(len(panel))[:, None]
        intervals = np.where(resets, 1, rows - _shift_rows(known.previous_rows))
        rates = increases / intervals
        # A mean rate over a gap would blur the daily profile, so it is used only for a station
        # without consecutive readings. A negative rate is a reset.
        has_consecutive = np.any(panel.observed[1:] & panel.observed[:-1], axis=0)
        is_usable = (rates >= 0) & ((intervals == 1) | ~has_consecutive)
        return panel.with_values(np.where(is_usable, rates, np.nan))

    def decode(self, values: Array, scales: Array, readings: Array) -> tuple[Array, Array]:
        """Integrate the rates, scaled to match the readings at both ends of each gap."""
        first, last, previous_rows, next_rows, _ = self._find_known_totals(readings)

        def sum_to_readings(increments: Array) -> tuple[Array, Array]:
            """Return the (T, S) sums since the previous known total, and until the next one."""
            sums = np.cumsum(increments, axis=0)
            previous_sums = np.nan_to_num(_take_rows(sums, previous_rows))
            return sums - previous_sums, _take_rows(sums, next_rows) - sums

        rise_since, rise_until = sum_to_readings(values.clip(0) + 1e-6 * scales)
        variance_since, variance_until = sum_to_readings(scales**2)
        with np.errstate(invalid="ignore", divide="ignore"):
            bridge = first + (last - first) * np.nan_to_num(rise_since / (rise_since + rise_until))
            bridge_variance = 1 / (1 / variance_since + 1 / variance_until)
        # Bridge a gap without a reset; else integrate forward or, at the start, backward.
        cases = [last >= first, ~np.isnan(first)]
        backward = np.maximum(last - rise_until, np.minimum(last, 0))
        totals = np.select(cases, [bridge, first + rise_since], backward)
        variances = np.select(cases, [bridge_variance, variance_since], variance_until)
        return np.nan_to_num(totals), np.sqrt(np.nan_to_num(variances, nan=1))

    def decode_forecasts(
        self, values: Array, scales: Array, readings: Array, origins: Indices
    ) -> tuple[Array, Array]:
        known = self._find_known_totals(readings)
        # Between its last reading and the origin, a meter is assumed to run at its mean rate.
        gap_steps = (origins[:, None] - known.previous_rows[origins])[:, None]
        changes = np.diff(readings, axis=0)
        mean_rates = compute_observed_mean(np.where(changes >= 0, changes, np.nan), axis=0)
        origin_totals = known.first[origins, None] + gap_steps * mean_rates
        leads = np.arange(1, values.shape[1] + 1)
        resets = self._get_resets(len(readings) + len(leads))[origins[:, None] + leads]
        reset_leads = np.maximum.accumulate(resets * leads, axis=1)[:, :, None]  # 0 before any

        def sum_in_cycle(origin_values: Array, increments: Array) -> Array:
            """Add up (origins, leads, S) `increments`, from the origin or from the last reset."""
            sums = increments.cumsum(axis=1)
            earlier_sums = np.take_along_axis(sums - increments, reset_leads - 1, axis=1)
            return sums + np.where(reset_leads > 0, -earlier_sums, origin_values)

        variances = sum_in_cycle(gap_steps * scales[:, :1] ** 2, scales**2)
        return sum_in_cycle(origin_totals, values.clip(0)), np.sqrt(variances)

    def constrain_interval(self, interval: Interval, readings: Array) -> Interval:
        """Make the interval non-decreasing in each gap, and within the totals at its ends."""
        known = self._find_known_totals(readings)
        rows = slice(-len(interval[0]), None)
        first, last, gap_ids = known.first[rows], known.last[rows], known.gap_ids[rows]
        low = np.where(np.isnan(first), np.where(last < 0, -np.inf, 0), first)
        high = np.where(last >= low, last, np.inf)
        values, lower, upper = (np.clip(array, low, high) for array in interval)
        # The bounds move outward, so that they lose no coverage.
        return (
            _accumulate_maximum(values, gap_ids),
            -_accumulate_maximum(-lower[::-1], gap_ids[::-1])[::-1],
            _accumulate_maximum(upper, gap_ids),
        )

    def compute_increases(self, totals: Array, earlier_totals: Array) -> Array:
        """Return the increase per step of (T, S) `totals`, which follow (S,) `earlier_totals`."""
        resets = self._get_resets(len(totals))[:, None]
        previous_totals = np.where(resets, 0, np.vstack([earlier_totals, totals[:-1]]))
        is_unscheduled_reset = totals < previous_totals / 2
        return totals - np.where(is_unscheduled_reset, 0, previous_totals)

    def _get_resets(self, row_count: int) -> Mask:
        """Return which of the first `row_count` rows follow a scheduled reset."""
        if self.find_resets is None:
            return np.zeros(row_count, bool)
        assert self.first_time is not None, "a schedule needs `starting_at`"
        return self.find_resets(self.first_time, row_count)

    def _find_known_totals(self, readings: Array) -> KnownTotals:
        observed = ~np.isnan(readings)
        reading_rows, next_rows = find_previous_rows(observed), find_next_rows(observed)
        resets = self._get_resets(len(readings))[:, None]
        reset_rows = find_previous_rows(resets)
        is_reset_nearer = reset_rows > reading_rows
        next_reset_rows = np.r_[find_next_rows(resets)[1:], [[len(readings)]]]
        previous_rows = np.where(is_reset_nearer, reset_rows - 1, reading_rows)
        return KnownTotals(
            first=np.where(is_reset_nearer, 0, _take_rows(readings, reading_rows)),
            last=np.where(next_rows < next_reset_rows, _take_rows(readings, next_rows), np.nan),
            previous_rows=previous_rows,
            next_rows=next_rows,
            gap_ids=2 * previous_rows + is_reset_nearer,
        )


def _find_outlier_run(totals: Array, rows: Indices, drop: int, max_rate: float) -> slice:
    """Return the shortest run that adjoins a `drop` and whose removal leaves a plausible increase.

    The drop is from `totals[drop]` to `totals[drop + 1]`. The run is empty if that is a reset.
    """
    for length in range(1, MAX_OUTLIER_RUN + 1):
        for left, right in ((drop, drop + length + 1), (drop - length, drop + 1)):
            if left >= 0 and right < len(totals):
                increase = totals[right] - totals[left]
                # After a reset, the total climbs back by ordinary steps, without a second jump.
                jumps = np.abs(totals[[left + 1, right]] - totals[[left, right - 1]])
                if (
                    0 <= increase <= max_rate * (rows[right] - rows[left])
                    and 2 * jumps.min() >= jumps.max() - increase
                ):
                    return slice(left + 1, right)
    return slice(0)


def _accumulate_maximum(values: Array, gap_ids: Indices) -> Array:
    """Return the running maximum of each (T, S) column, restarted wherever `gap_ids` changes."""
    group_ids = gap_ids * gap_ids.shape[1] + np.arange(gap_ids.shape[1])
    maxima = pd.Series(values.ravel()).groupby(group_ids.ravel()).cummax()
    return maxima.to_numpy(copy=True).reshape(values.shape)


def _shift_rows(values: Array | Indices) -> Array:
    """Return the (T, S) `values` of the row before, which are NaN for the first row."""
    return np.vstack([np.full(values[:1].shape, np.nan), values[:-1]])


def _take_rows(values: Array, rows: Indices) -> Array:
    """Return `values` at the given row of each column; NaN for a row that is out of range."""
    selected = np.take_along_axis(values, rows.clip(0, len(values) - 1), axis=0)
    return np.where((rows >= 0) & (rows < len(values)), selected, np.nan)
