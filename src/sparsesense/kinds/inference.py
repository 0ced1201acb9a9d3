"""Infer the kind of a quantity from its metadata and its values.

Only metadata settles the kind, and only if the values agree with it. The values alone suggest a
kind for filling and forecasting. They decide between a period's sum and its mean only if many are
negative, as no amount is.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from sparsesense.kinds.metadata import MEAN_KINDS, find_mentioned_kinds, find_stated_kinds
from sparsesense.panel import Array

MIN_READING_COUNT = 50  # the distribution of fewer readings is uninformative
MAX_NEGATIVE_FRACTION = 0.05  # of an amount's readings, through faults or corrections


class StationSeries(NamedTuple):
    """One station's readings in chronological order."""

    epoch_microseconds: np.ndarray
    values: Array


def infer_kinds(
    stations: Sequence[StationSeries],
    names: Sequence[str],
    unit: str,
    cf_attributes: Mapping[str, str],
    has_resets: bool,
) -> tuple[str, ...]:
    """Return the kind's name, or several names with different statistics, the likeliest first.

    Args:
        stations: The readings.
        names: Each describes the quantity, as the column headings of a wide table do.
        unit: The unit, or ''.
        cf_attributes: Any `standard_name` and `cell_methods`.
        has_resets: Whether the readings decrease only on a schedule.
    """
    intervals = np.concatenate([np.diff(station.epoch_microseconds) for station in stations])
    step_hours = float(np.median(intervals)) / 3.6e9 if len(intervals) else 0
    stated = find_stated_kinds(names, unit, cf_attributes, step_hours)
    mentioned = find_mentioned_kinds(names, unit) | (stated - MEAN_KINDS)
    values = np.concatenate([station.values for station in stations])
    changes = np.concatenate([np.diff(station.values) for station in stations])
    # Quantiles are robust to a few faulty readings.
    low, high = np.quantile(values, [0.003, 0.997], method="nearest")
    mean_kind = _select_mean_kind(values, low, high, mentioned)

    is_named_counter = bool(mentioned & {"total", "amount"})
    if stated != MEAN_KINDS and (
        has_resets or _is_increasing(stations, 4 if is_named_counter else 30)
    ):
        return ("total",) if is_named_counter else ("total", mean_kind, "amount")
    if low >= -180 and high <= 360:
        if "angle" in stated:
            return ("angle",)
        if mentioned == {"angle"} or (not mentioned and _is_circular(values, changes)):
            return "angle", mean_kind, "amount"
    if "amount" in mentioned and stated != MEAN_KINDS and _is_accumulating(stations):
        return "total", mean_kind, "amount"
    if "amount" in stated and low >= 0:
        return ("amount",)
    if "decibel" in stated:
        return ("decibel",)
    if _is_change_log(stations, mentioned == {"state"}) or (
        mentioned <= {"state"} and _is_discrete(values, changes, mentioned)
    ):
        return ("state",) if mentioned == {"state"} else ("state", mean_kind, "amount")
    is_signed = np.mean(values < 0) > MAX_NEGATIVE_FRACTION  # which rules out an amount
    if stated == MEAN_KINDS or (is_signed and mentioned <= MEAN_KINDS):
        return (mean_kind,)
    # An amount's estimates are exactly zero in dry periods, which also suits power at night.
    min_zero_fraction = 0 if "amount" in mentioned else 0.6
    if low >= 0 and len(values) >= 10 and (values == 0).mean() > min_zero_fraction:
        return "amount", mean_kind
    return mean_kind, "amount", *sorted(mentioned & {"angle", "decibel"})


def _select_mean_kind(values: Array, low: float, high: float, mentioned: set[str]) -> str:
    """Select the limits of a quantity that is averaged. Most `values` are from `low` to `high`."""
    is_saturated = high == 100 and (values == 100).sum() >= max(3, 0.01 * len(values))
    if low >= 0 and (is_saturated or (high <= 105 and "percent" in mentioned)):
        return "percent"
    if low < 0 or "level" in mentioned:
        return "level"
    is_positive = mentioned & {"positive", "amount"} or _has_lower_bound(values)
    return "positive" if is_positive else "level"


def _is_circular(values: Array, changes: Array) -> bool:
    """Return whether `values` are compass points, or wrap around the ends of an angular range."""
    if len(np.unique(values)) >= 12 and not (values % 22.5).any():
        return True
    wrap_count = (np.abs(changes) > 300).sum()
    reversal_count = int((np.abs(np.abs(changes) - 180) < 30).sum())
    degrees = values + 180 if values.max() <= 180 else values
    return bool(
        np.mean((degrees < 0) | (degrees > 360)) < 0.001
        and np.mean((degrees > 0) & (degrees < 30)) > 0.01
        and np.mean((degrees > 330) & (degrees <= 360)) > 0.01
        and wrap_count >= max(4, reversal_count, 0.002 * len(changes))
    )


def _is_increasing(stations: Sequence[StationSeries], min_increases: int) -> bool:
    """Return whether the values almost never decrease. A reset counts as 0.15 of a decrease."""
    increase_count = decrease_count = 0
    for _, values in stations:
        changes = np.diff(values)
        is_reset = values[1:] <= 0.1 * values[:-1]
        increase_count += int((changes > 0).sum())
        decrease_count += np.where(changes < 0, 1 - 0.85 * is_reset, 0).sum()
    return increase_count >= min_increases and decrease_count <= 0.025 * increase_count


def _is_accumulating(stations: Sequence[StationSeries]) -> bool:
    """Return whether positive values seldom decrease, as in a counter with unexplained resets."""
    changes = np.concatenate([np.diff(values)[values[:-1] > 0] for _, values in stations])
    return bool((changes > 0).sum() >= MIN_READING_COUNT / 5 and (changes < 0).mean() < 0.15)


def _is_change_log(stations: Sequence[StationSeries], is_named_state: bool) -> bool:
    """Return whether long gaps mean no change: values do not repeat, and the gaps are no outages.

    An outage starts at any value, whereas an idle device falls silent after a drop to its minimum.
    """
    votes = []
    for times, values in (station for station in stations if len(station.values) > 5):
        if (np.diff(values) == 0).mean() < 0.1:
            intervals = np.diff(times)
            gap_starts = np.flatnonzero(intervals > 20 * np.quantile(intervals, 0.25))
            levels = (values - values.min()) / np.ptp(values)
            drops = levels[(gap_starts - 3).clip(0)] - levels[gap_starts]
            votes += list(is_named_state | (drops > 0.3) & (levels[gap_starts] < 0.05))
    return len(votes) >= 3 and bool(np.mean(votes) > 0.7)


def _is_discrete(values: Array, changes: Array, mentioned: set[str]) -> bool:
    """Return whether there are few distinct values.

    Unless the name mentions a state, there must be two, which alternate rarely or almost always.
    """
    distinct_count = len(np.unique(values))
    if mentioned:
        return distinct_count <= 20
    return (
        distinct_count == 2
        and len(values) >= MIN_READING_COUNT
        and not 0.02 < (changes == 0).mean() < 0.85
    )


def _has_lower_bound(values: Array) -> bool:
    """Return whether `values` are right-skewed, or dense near their minimum."""
    minimum, p5, median, p95 = np.quantile(values, [0.001, 0.05, 0.5, 0.95])
    is_skewed = p95 - median > 1.2 * (median - p5)
    is_truncated = p5 - minimum <= 0.15 * (median - p5)
    return bool(len(values) < MIN_READING_COUNT or is_skewed or is_truncated)
