"""The times of day, and days of the week, at which a network never has a reading."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from sparsesense.panel import Mask, Panel
from sparsesense.record.time_grid import Times
from sparsesense.statespace.seasonality import (
    DAY_SECONDS,
    compute_slot_indices,
    count_slots,
    find_repeated_periods,
)

MIN_DAY_COUNT = 5  # median number of days with a reading in the other slots


@dataclass(frozen=True)
class UnobservedTimeSlots:
    """These slots are not estimated: a logger that is off at night says nothing of the night."""

    periods: list[float]  # in seconds
    slot_masks: list[Mask]  # for each period, True at its unobserved slots

    @classmethod
    def fit(cls, panel: Panel) -> Self:
        periods = [period for period in find_repeated_periods(panel) if period <= 7 * DAY_SECONDS]
        times = panel.times[panel.observed.any(axis=1)]
        days = times.astype("datetime64[D]").astype(np.int64)
        slot_masks = []
        for period in periods:
            # Slots are whole hours or whole days, so that one unobserved step excludes nothing.
            min_slot_seconds = DAY_SECONDS / 24 if period == DAY_SECONDS else DAY_SECONDS
            slot_count = count_slots(period, max(panel.step_seconds, min_slot_seconds))
            slots = compute_slot_indices(times, period, slot_count)
            day_slots = np.unique(days * slot_count + slots) % slot_count
            day_counts = np.bincount(day_slots, minlength=slot_count)
            is_unobserved = day_counts == 0
            has_evidence = np.median(day_counts[~is_unobserved]) >= MIN_DAY_COUNT
            if period <= DAY_SECONDS:  # an isolated hour can be interpolated
                is_unobserved &= np.roll(is_unobserved, 1) | np.roll(is_unobserved, -1)
            slot_masks.append(is_unobserved & has_evidence)
        return cls(periods, slot_masks)

    def contains(self, times: Times) -> Mask:
        """Return which of `times` lie in an unobserved slot."""
        is_unobserved = np.zeros(len(times), bool)
        for period, slot_mask in zip(self.periods, self.slot_masks, strict=True):
            is_unobserved |= slot_mask[compute_slot_indices(times, period, len(slot_mask))]
        return is_unobserved
