"""Seeded (T, S) masks of cells to hold out. Each pattern's function name is its config name."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from sparsesense.errors import InputError
from sparsesense.gaps import compute_gap_lengths, find_next_rows, find_previous_rows
from sparsesense.panel import Mask

MEAN_OUTAGE_STEPS = 24.0
MAX_COPIED_FRACTION = 0.7  # leaves part of a mask for generic gaps, which later readings may have


def points(observed: Mask, rate: float, rng: Generator) -> Mask:
    """Mask each cell with probability `rate`. For one seed, a higher rate masks a superset."""
    return rng.random(observed.shape) < rate


def station_outages(
    observed: Mask, rate: float, rng: Generator, mean_steps: float = MEAN_OUTAGE_STEPS
) -> Mask:
    """Mask independent outages of each station, for the fraction `rate` of the time."""
    step_count, station_count = observed.shape
    return np.column_stack(
        [_sample_outages(step_count, rate, mean_steps, rng) for _ in range(station_count)]
    )


def network_outages(
    observed: Mask, rate: float, rng: Generator, mean_steps: float = MEAN_OUTAGE_STEPS / 4
) -> Mask:
    """Mask simultaneous outages of all stations, for the fraction `rate` of the time."""
    step_count, station_count = observed.shape
    return np.repeat(
        _sample_outages(step_count, rate, mean_steps, rng)[:, None], station_count, axis=1
    )


def shifted(observed: Mask, rate: float, rng: Generator) -> Mask:
    """Mask time-shifted copies of the existing gaps, until they cover `rate` of the readings."""
    mask = np.zeros_like(observed)
    target_count = rate * observed.sum()
    for shift in rng.permutation(np.arange(1, len(observed))):
        if (mask & observed).sum() >= target_count or observed.all():
            break
        mask |= np.roll(~observed, shift, axis=0)
    return mask


def mixed(observed: Mask, rate: float, rng: Generator) -> Mask:
    """Mask half as points and half as station outages, which are shorter in a short record."""
    half_rate = 1 - np.sqrt(1 - rate)
    mean_steps = float(np.clip(len(observed) / 10, 1, MEAN_OUTAGE_STEPS))
    return points(observed, half_rate, rng) | station_outages(observed, half_rate, rng, mean_steps)


def sample_from_gap_pattern(
    observed: Mask, rate: float, rng: Generator, max_copy_count: int = 1
) -> Mask:
    """Mask about `rate` of the readings, in gaps with the lengths of the existing ones.

    Shifted copies of the gaps are thinned to `rate`, or supplemented with a `mixed` mask. There is
    one copy, or up to `max_copy_count` if together they stay under MAX_COPIED_FRACTION of `rate`.
    """
    step_count = len(observed)
    # Exclude the time before a station opens and after it closes, and unrecorded seasons.
    is_inner_gap = (find_previous_rows(observed) >= 0) & (find_next_rows(observed) < step_count)
    is_inner_gap &= ~observed & (compute_gap_lengths(observed) <= max(step_count // 20, 3))
    copy_count = MAX_COPIED_FRACTION * rate * is_inner_gap.size / max(int(is_inner_gap.sum()), 1)
    shifted_gaps = np.zeros_like(observed)
    for _ in range(int(np.clip(copy_count, 1, max_copy_count))):
        shift = rng.integers(step_count // 10, step_count - step_count // 10)
        shifted_gaps |= np.roll(is_inner_gap, shift, axis=0)
    fraction = (shifted_gaps & observed).sum() / max(int(observed.sum()), 1)
    if fraction > rate:
        # Whole gaps are kept or dropped, and those that start together stay together.
        starts = np.where(shifted_gaps, find_previous_rows(~shifted_gaps) + 1, 0)
        return shifted_gaps & (rng.random(step_count) < rate / fraction)[starts] & observed
    return (shifted_gaps | mixed(observed, 1 - (1 - rate) / (1 - fraction), rng)) & observed


PATTERNS: dict[str, Callable[[Mask, float, Generator], Mask]] = {
    pattern.__name__: pattern
    for pattern in (points, station_outages, network_outages, shifted, mixed)
}


def sample_mask(pattern: str, observed: Mask, rate: float, seed: int) -> Mask:
    """Return a mask of the named `pattern` that covers about the fraction `rate` of the cells."""
    if pattern not in PATTERNS:
        raise InputError(f"unknown mask {pattern!r}; choose from {', '.join(PATTERNS)}")
    return PATTERNS[pattern](observed, rate, np.random.default_rng(seed))


def _sample_outages(step_count: int, rate: float, mean_steps: float, rng: Generator) -> Mask:
    """Sample a stationary two-state Markov chain, as alternating segments of geometric length."""
    if rate in (0, 1):
        return np.full(step_count, bool(rate))
    # A segment has at least one step, so a high rate needs longer outages.
    mean_down_steps = max(mean_steps, rate / (1 - rate))
    mean_up_steps = max(mean_down_steps * (1 - rate) / rate, 1)
    is_down = (np.arange(step_count) + (rng.random() < rate)) % 2 == 1
    lengths = np.minimum(
        rng.geometric(1 / np.where(is_down, mean_down_steps, mean_up_steps)), step_count
    )
    segment_count = np.searchsorted(lengths.cumsum(), step_count) + 1
    return np.repeat(is_down[:segment_count], lengths[:segment_count])[:step_count]
