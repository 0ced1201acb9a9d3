"""Holdout masks for validating imputers: copies of the gaps that are to be filled."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from sparsesense import masks
from sparsesense.gaps import find_best_observed_span, find_next_rows, find_previous_rows
from sparsesense.panel import Array, Indices, Mask, Panel
from sparsesense.statespace.seasonality import DAY_SECONDS

HOLDOUT_FRACTION = 0.1  # the target for all gap lengths together
MAX_FRACTION_PER_LENGTH = 0.15  # in one fold
MAX_VALIDATION_FOLDS = 4
MIN_COPY_COUNT = 12  # of each gap length, because the errors within one gap are correlated
MAX_VALIDATION_CELLS = 1_500_000
MIN_VISIBLE_READINGS = 10  # a station that would keep fewer has none held out


class GapCopies(NamedTuple):
    """(N,) row ranges to hold out. Gaps that were copied together share a `copy_ids` value."""

    copy_ids: Indices
    stations: Indices
    starts: Indices
    stops: Indices


def select_validation_rows(panel: Panel, max_cell_count: int = MAX_VALIDATION_CELLS) -> slice:
    """Return the best-observed window of about `max_cell_count` cells."""
    step_count = max(max_cell_count // len(panel.stations), 200)
    return slice(*find_best_observed_span(panel.observed, step_count))


def build_validation_masks(
    panel: Panel,
    seed: int = 0,
    max_cell_count: int = MAX_VALIDATION_CELLS,
    template_mask: Mask | None = None,
) -> list[Mask]:
    """Build holdout masks whose gap lengths follow those of `template_mask`.

    Args:
        panel: Readings of shape (T, S), with NaN for missing values.
        seed: Seed for the positions of the copied gaps.
        max_cell_count: Approximate size of the validation window, in cells.
        template_mask: (T, S), False in the gaps to copy. Defaults to `panel.observed`.

    Returns:
        One to `MAX_VALIDATION_FOLDS` masks of shape (T, S), True for held-out readings. There are
        several only if the gaps are long.
    """
    rng = np.random.default_rng(seed)
    observed = panel.observed
    rows = select_validation_rows(panel, max_cell_count)
    window = observed[rows]
    template_mask = observed if template_mask is None else template_mask
    starts, stops = _find_gap_bounds(template_mask)
    lengths = np.minimum(stops - starts, max(len(window) // 5, 1))
    is_gap = ~template_mask & observed.any(axis=0)
    length_classes = np.where(is_gap, np.log2(lengths.clip(1)) // 2, -1)
    classes, cell_counts = np.unique(length_classes[is_gap], return_counts=True)
    quotas = HOLDOUT_FRACTION * window.size * np.sqrt(cell_counts) / np.sqrt(cell_counts).sum()
    day_steps = max(round(DAY_SECONDS / (panel.step_seconds or DAY_SECONDS)), 1)
    copies_by_class = [
        _copy_gaps(length_classes == value, starts, lengths, quota, len(window), day_steps, rng)
        for value, quota in zip(classes, quotas, strict=True)
    ]
    # A class with more than MAX_FRACTION_PER_LENGTH of the window is split over several folds.
    fold_counts = [
        np.ceil((copies.stops - copies.starts).sum() / (MAX_FRACTION_PER_LENGTH * window.size))
        for copies in copies_by_class
    ]
    holdout_masks = []
    for fold in range(int(min(max(fold_counts, default=1), MAX_VALIDATION_FOLDS))):
        edges = np.zeros((len(window) + 1, window.shape[1]), np.int32)
        for copies, fold_count in zip(copies_by_class, fold_counts, strict=True):
            in_fold = copies.copy_ids % fold_count == fold
            stations = copies.stations[in_fold]
            np.add.at(edges, (copies.starts[in_fold].clip(0, len(window)), stations), 1)
            np.add.at(edges, (copies.stops[in_fold].clip(0, len(window)), stations), -1)
        holdout_mask = np.zeros_like(observed)
        holdout_mask[rows] = edges.cumsum(axis=0)[:-1] > 0
        # Add generic gaps, for later readings and for a record that has no gaps to copy.
        copied_fraction = (holdout_mask & observed).sum() / max(int(window.sum()), 1)
        rate = 0.02 if 3 * copied_fraction > HOLDOUT_FRACTION else HOLDOUT_FRACTION
        holdout_mask[rows] |= masks.mixed(window, rate, rng)
        has_enough_readings = (observed & ~holdout_mask).sum(axis=0) >= MIN_VISIBLE_READINGS
        holdout_masks.append(holdout_mask & observed & has_enough_readings)
    return holdout_masks


def _find_gap_bounds(observed: Mask) -> tuple[Indices, Indices]:
    """Return the (T, S) start and stop of each cell's gap.

    A gap at an end of the record is reflected to twice its length, because it has readings on one
    side only and so is as hard as that.
    """
    starts = find_previous_rows(observed) + 1
    stops = find_next_rows(observed)
    reflected_starts = np.where(starts == 0, -stops, starts)
    return reflected_starts, np.where(stops == len(observed), 2 * stops - starts, stops)


def _copy_gaps(
    is_gap: Mask,
    starts: Indices,
    lengths: Indices,
    cell_quota: float,
    window_steps: int,
    day_steps: int,
    rng: Generator,
) -> GapCopies:
    """Copy gaps of about `cell_quota` cells in total to random rows of the validation window.

    Simultaneous gaps are copied together, and to the same time of day if the window has four days.
    """
    cell_counts = np.sum(lengths, axis=1, where=is_gap)
    # Dividing by the length makes a long gap as likely as a short one.
    probabilities = is_gap.sum(axis=1) / np.maximum(cell_counts, 1)
    probabilities /= probabilities.sum()
    count = int(np.clip(cell_quota / (probabilities @ cell_counts), MIN_COPY_COUNT, window_steps))
    sources = rng.choice(len(is_gap), count, p=probabilities)
    # Stratified, so that copies rarely overlap and every season gets some.
    targets = ((rng.permutation(count) + rng.random(count)) * window_steps / count).astype(int)
    if window_steps >= 4 * day_steps:
        shifts = (targets - sources + day_steps // 2) % day_steps - day_steps // 2
        targets = (targets - shifts) % window_steps
    copy_ids, stations = np.nonzero(is_gap[sources])
    source_rows = sources[copy_ids]
    gap_lengths = lengths[source_rows, stations]
    copy_starts = targets[copy_ids] - (source_rows - starts[source_rows, stations]) % gap_lengths
    return GapCopies(copy_ids, stations, copy_starts, copy_starts + gap_lengths)


def compute_gap_distances(observed: Mask) -> Array:
    """Return the (T, S) steps from each cell to its station's nearest reading; T if it has none."""
    step_count = len(observed)
    rows = np.arange(step_count)[:, None]
    previous_rows = find_previous_rows(observed)
    next_rows = find_next_rows(observed)
    steps_back = np.where(previous_rows < 0, step_count, rows - previous_rows)
    steps_forward = np.where(next_rows == step_count, step_count, next_rows - rows)
    return np.minimum(steps_back, steps_forward).astype(np.float32)


def compute_covariate_gap_rates(panel: Panel) -> Array:
    """Return the (C,) fractions of the gaps of `panel` in which each covariate is missing too."""
    if panel.covariates is None:
        return np.empty(0)
    is_gap = ~panel.observed & panel.observed.any(axis=0)
    return np.isnan(panel.covariates[is_gap]).sum(axis=0) / max(int(is_gap.sum()), 1)


def apply_holdout_mask(
    panel: Panel, holdout_mask: Mask, covariate_gap_rates: Array, rng: Generator
) -> Panel:
    """Remove the readings at `holdout_mask`, and covariates in whole gaps at the given rates."""
    if panel.covariates is None:
        return panel.hide(holdout_mask)
    gap_starts = find_previous_rows(~holdout_mask)
    uniform_draws = np.take_along_axis(rng.random(holdout_mask.shape), gap_starts, axis=0)
    is_removed = holdout_mask[..., None] & (uniform_draws[..., None] < covariate_gap_rates)
    covariates = np.where(is_removed, np.nan, panel.covariates)
    return replace(panel.hide(holdout_mask), covariates=covariates)
