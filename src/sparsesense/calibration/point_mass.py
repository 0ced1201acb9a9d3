"""The probability of a reading at its lower bound exactly, such as no rain or no sunlight.

A continuous distribution around a forecast of zero would exceed zero half of the time.
"""

from typing import NamedTuple, Self

import numpy as np

from sparsesense.panel import Array, Mask

MAX_BIN_COUNT = 40
MIN_BIN_SIZE = 200


class FrequencyCurve(NamedTuple):
    """The frequency of an event in bins of a predictor, which have about equal sizes."""

    medians: Array  # (bins,) of the predictor, ascending
    frequencies: Array  # (bins,)

    @classmethod
    def fit(cls, predictor: Array, events: Mask) -> Self:
        bin_count = np.clip(len(events) // MIN_BIN_SIZE, 1, MAX_BIN_COUNT)
        edges = np.quantile(predictor, np.arange(1, bin_count) / bin_count)
        _, bins, sizes = np.unique(
            np.searchsorted(edges, predictor), return_inverse=True, return_counts=True
        )
        medians = np.sort(predictor)[sizes.cumsum() - sizes // 2 - 1]
        return cls(medians, np.bincount(bins, events) / sizes)


class PointMass(NamedTuple):
    """The frequency of `bound`, by the prediction's height above it.

    The height is measured both in the readings' unit and in error scales. The first alone confuses
    a small station with a dry one, and the second noon with night, so the lower frequency is used.
    """

    bound: float
    absolute: FrequencyCurve
    relative: FrequencyCurve

    @classmethod
    def fit(cls, bound: float, truth: Array, values: Array, scales: Array) -> Self | None:
        """Fit to (N,) predicted `values`. Return None if `truth` is never at `bound`."""
        is_at_bound = truth - bound <= 1e-9 * scales  # `truth` has rounding errors
        if not is_at_bound.any():
            return None
        heights = np.maximum(values - bound, 0)
        absolute = FrequencyCurve.fit(heights, is_at_bound)
        return cls(bound, absolute, FrequencyCurve.fit(heights / scales, is_at_bound))

    def predict_probabilities(self, values: Array, scales: Array) -> Array:
        heights = np.maximum(values - self.bound, 0)
        return np.minimum(
            np.interp(heights, *self.absolute), np.interp(heights / scales, *self.relative)
        )
