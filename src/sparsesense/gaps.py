"""Locate, measure and fill the gaps of (T, S) readings, and average what is observed."""

import numpy as np

from sparsesense.panel import Array, Indices, Mask


def find_previous_rows(observed: Mask) -> Indices:
    """Return the (T, S) row of the latest reading at or before each cell; −1 if there is none."""
    rows = np.arange(len(observed))[:, None]
    return np.maximum.accumulate(np.where(observed, rows, -1), axis=0)


def find_next_rows(observed: Mask) -> Indices:
    """Return the (T, S) row of the earliest reading at or after each cell; T if there is none."""
    return len(observed) - 1 - find_previous_rows(observed[::-1])[::-1]


def compute_gap_lengths(observed: Mask) -> Indices:
    """Return the (T, S) length of the gap that contains each cell; 0 for a reading."""
    return np.maximum(find_next_rows(observed) - find_previous_rows(observed) - 1, 0)


def find_best_observed_span(observed: Mask, step_count: int) -> tuple[int, int]:
    """Return the start and stop of the `step_count` rows with the most readings; last on a tie."""
    step_count = min(step_count, len(observed))
    cumulative_counts = np.r_[0, observed.sum(axis=1).cumsum()]
    span_counts = cumulative_counts[step_count:] - cumulative_counts[:-step_count]
    stop = len(observed) - int(span_counts[::-1].argmax())
    return stop - step_count, stop


def carry_forward(values: Array, start: Array) -> Array:
    """Fill each gap with the station's latest reading, or with (S,) `start` before the first."""
    rows = find_previous_rows(~np.isnan(values))
    return np.where(rows >= 0, np.take_along_axis(values, rows, axis=0), start)


def interpolate_gaps(values: Array, fallback: Array) -> Array:
    """Fill gaps linearly, constant at the ends, and with (S,) `fallback` for an empty station."""
    filled = np.empty_like(values)
    rows = np.arange(len(values))
    for station, series in enumerate(values.T):
        observed_rows = np.flatnonzero(~np.isnan(series))
        filled[:, station] = (
            np.interp(rows, observed_rows, series[observed_rows])
            if len(observed_rows)
            else fallback[station]
        )
    return filled


def station_means(values: Array) -> Array:
    """Return the (S,) means; the network's mean for a station without readings."""
    counts, sums = (~np.isnan(values)).sum(axis=0), np.nansum(values, axis=0)
    return np.where(counts > 0, sums / np.maximum(counts, 1), sums.sum() / max(counts.sum(), 1))


def compute_observed_mean(values: Array, axis: int, prior_count: float = 1e-9) -> Array:
    """Return the mean along `axis` ignoring NaN, as if `prior_count` zeros were also observed."""
    return np.nansum(values, axis=axis) / ((~np.isnan(values)).sum(axis=axis) + prior_count)


def compute_absolute_changes(values: Array) -> Array:
    """Return (T, S) |change| / √steps since the station's previous reading; NaN in the gaps."""
    previous_rows = find_previous_rows(~np.isnan(values))[:-1]
    previous_values = np.where(
        previous_rows >= 0, np.take_along_axis(values, previous_rows, axis=0), np.nan
    )
    changes = np.full(values.shape, np.nan)
    changes[1:] = np.abs(values[1:] - previous_values) / np.sqrt(
        np.arange(1, len(values))[:, None] - previous_rows
    )
    return changes


def compute_random_walk_scales(values: Array, looks_ahead: bool) -> Array:
    """Return the (T, S) error scale of a random walk that is conditioned on the readings.

    With a steps since the previous reading and b until the next, it is ∝ √(a b / (a + b)).
    """
    observed = ~np.isnan(values)
    rows = np.arange(len(values))[:, None]
    previous_rows, next_rows = find_previous_rows(observed), find_next_rows(observed)
    precision = (previous_rows >= 0) / np.maximum(rows - previous_rows, 1) + 1 / len(values)
    if looks_ahead:
        precision += (next_rows < len(values)) / np.maximum(next_rows - rows, 1)
    step_scales = station_means(compute_absolute_changes(values))
    return (step_scales + 0.01 * step_scales.mean() + 1e-12) / np.sqrt(precision)
