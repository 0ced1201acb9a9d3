"""The range of each station's valid readings, and the limits beyond which a reading is extreme."""

from typing import NamedTuple, Self

import numpy as np

from sparsesense.faults.reference import compute_column_quantiles
from sparsesense.panel import Array, Mask

QUANTILE_PROBABILITIES = [0.01, 0.1, 0.5, 0.9, 0.99]
EXTREME_TAIL_LENGTHS = 4.0  # a tail's length is p99 − p90, or p10 − p1
EXTREME_NETWORK_WIDTHS = 0.5  # above the highest reading with a precedent
ABSURD_NETWORK_WIDTHS = 100.0
RECURRENCE_COUNT = 4  # of blocks in which a station reaches a level that recurs
BLOCK_STEPS = 50
MIN_LENGTH_IN_SCALES = 0.1  # added to each length, which can be zero
# A bursty station rests at a floor and has a long upper tail, like a rain gauge. Its record says
# little about its largest valid reading, so its upper limits are this many times as far.
BURST_TOLERANCE = 20.0
MIN_BURST_TAIL_RATIO = 0.7  # of p99 − p90 to p90 − p50


class ValidRanges(NamedTuple):
    quantiles: Array  # (5, S) at QUANTILE_PROBABILITIES
    is_bursty: Mask  # (S,)
    # (2, S) the lower and upper limits. An extreme reading is far from the station's valid ones,
    # and has no precedent. An absurd one is far from all of those.
    extreme_limits: Array
    absurd_limits: Array

    @classmethod
    def fit(cls, valid: Array, plausible: Array, floors: Array, scales: Array) -> Self:
        """Fit to two selections of the (T, S) readings, with NaN in place of the others.

        Args:
            valid: The readings that are no anomaly.
            plausible: Those, and the anomalies that are probably real.
            floors: (S,) each station's lower point mass, or NaN.
            scales: (S,) the scale of each station's readings.
        """
        quantiles = compute_column_quantiles(valid, QUANTILE_PROBABILITIES)
        p1, p10, p50, p90, p99 = quantiles
        is_bursty = (p10 == floors) & (p99 - p90 >= MIN_BURST_TAIL_RATIO * (p90 - p50))
        tolerances = np.where(is_bursty, BURST_TOLERANCE, 1)
        min_length = MIN_LENGTH_IN_SCALES * scales
        station_low = p1 - EXTREME_TAIL_LENGTHS * (p10 - p1 + min_length)
        station_high = p99 + tolerances * EXTREME_TAIL_LENGTHS * (p99 - p90 + min_length)

        low = np.fmin(_find_precedent_minima(plausible), p1)
        high = np.fmax(-_find_precedent_minima(-plausible), p99)
        width = high - low + min_length
        extreme_low = np.minimum(station_low, low)
        extreme_high = np.maximum(station_high, high + EXTREME_NETWORK_WIDTHS * width)
        absurd_low = low - ABSURD_NETWORK_WIDTHS * width
        absurd_high = high + tolerances * ABSURD_NETWORK_WIDTHS * width
        # A constant record has no width to measure a distance in.
        absurd_limits = np.where(high > low, [absurd_low, absurd_high], [[-np.inf], [np.inf]])
        return cls(quantiles, is_bursty, np.array([extreme_low, extreme_high]), absurd_limits)


def _find_precedent_minima(values: Array) -> Array:
    """Return the (S,) lowest of (T, S) `values` that another station has had, or that recurs."""
    block_minima = np.fmin.reduceat(values, np.arange(0, len(values), BLOCK_STEPS))
    padding = np.full((RECURRENCE_COUNT, values.shape[1]), np.nan)
    ranked = np.sort(np.vstack([block_minima, padding]), axis=0)
    lowest, second_lowest = np.sort(np.r_[ranked[0], np.nan])[:2]
    other_minima = np.where(ranked[0] == lowest, second_lowest, lowest)
    return np.fmin(other_minima, ranked[RECURRENCE_COUNT - 1])
