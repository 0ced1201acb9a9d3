"""Inequality constraints between quantities, such as PM2.5 ≤ PM10, which estimates must keep."""

from collections import Counter
from itertools import permutations

import numpy as np

from sparsesense.model.estimates import MISSING, OBSERVED, SUSPECT, Estimates
from sparsesense.panel import Array
from sparsesense.record.record import Record

MIN_PAIR_COUNT = 50
MIN_CORRELATION = 0.5
PASS_COUNT = 3  # enforcing one constraint of a chain can break its neighbour


def find_inequality_constraints(records: dict[str, Record]) -> list[list[str]]:
    """Return the pairs [lower, upper] of quantities where `lower` never exceeds `upper`.

    To rule out coincidence, the two must have the same kind and unit, be correlated, and have
    overlapping ranges.
    """
    pairs = []
    for (lower_name, lower), (upper_name, upper) in permutations(records.items(), 2):
        is_paired = lower.panel.observed & upper.panel.observed
        lower_values, upper_values = lower.panel.values[is_paired], upper.panel.values[is_paired]
        if (
            lower.kind is upper.kind
            and lower.kind.allows_skewed_errors  # not a direction, a meter or a state
            and (not (lower.unit and upper.unit) or lower.unit == upper.unit)
            and len(lower_values) >= MIN_PAIR_COUNT
            and (lower_values <= upper_values).all()
            and (lower_values < upper_values).any()
            and lower_values.max() >= upper_values.min()
            and np.cov(lower_values, upper_values)[0, 1]
            > MIN_CORRELATION * lower_values.std() * upper_values.std()
        ):
            pairs.append([lower_name, upper_name])
    return pairs


def is_constraint_satisfied(lower: Record, upper: Record, first_time: np.datetime64) -> bool:
    """Return whether `lower` ≤ `upper` from `first_time` on."""
    first_row = np.searchsorted(lower.panel.times, first_time)
    return not (lower.panel.values[first_row:] > upper.panel.values[first_row:]).any()


def enforce_constraints(estimates: dict[str, Estimates], pairs: list[list[str]]) -> None:
    """Enforce, in place, each of the [lower, upper] `pairs` whose quantities are in `estimates`."""
    for lower, upper in pairs * PASS_COUNT:
        if lower in estimates and upper in estimates:
            _enforce_constraint(estimates[lower], estimates[upper])


def order_paths(
    paths: dict[str, Array], estimates: dict[str, Estimates], pairs: list[list[str]]
) -> None:
    """Make the (paths, T, S) samples of each quantity keep the [lower, upper] `pairs`, in place."""
    is_sampled = {name: result.status != OBSERVED for name, result in estimates.items()}
    # A quantity that is below more others comes first, so a chain is ordered from its bottom.
    upper_counts = Counter(lower for lower, _ in pairs)
    pairs = sorted(pairs, key=lambda pair: -upper_counts[pair[0]])
    for lower, upper in pairs:
        # Giving both the same ranks removes most violations, and keeps each cell's distribution.
        cells = is_sampled[lower] & is_sampled[upper] & (estimates[lower].status != MISSING)
        ranks = paths[lower][:, cells].argsort(axis=0).argsort(axis=0)
        sorted_values = np.sort(paths[upper][:, cells], axis=0)
        paths[upper][:, cells] = np.take_along_axis(sorted_values, ranks, axis=0)
    for lower, upper in pairs:
        is_violated = is_sampled[lower] & ~is_sampled[upper] & (paths[lower] > paths[upper])
        np.copyto(paths[lower], paths[upper], where=is_violated)
    for lower, upper in pairs:
        is_violated = is_sampled[upper] & (paths[lower] > paths[upper])
        np.copyto(paths[upper], paths[lower], where=is_violated)


def _enforce_constraint(lower: Estimates, upper: Estimates) -> None:
    """Make `lower` ≤ `upper` in place: an estimate moves to a reading, or two to their mean."""
    is_lower_observed, is_upper_observed = lower.status == OBSERVED, upper.status == OBSERVED
    is_adjustable = ~(is_lower_observed & is_upper_observed)
    for status in (lower.status, upper.status):
        is_adjustable &= ~np.isin(status, (MISSING, SUSPECT))
    for lower_values, upper_values in zip(lower.interval, upper.interval, strict=True):
        common_values = np.select(
            [is_lower_observed, is_upper_observed],
            [lower_values, upper_values],
            (lower_values + upper_values) / 2,
        )
        is_violated = is_adjustable & (lower_values > upper_values)
        lower_values[is_violated] = upper_values[is_violated] = common_values[is_violated]
