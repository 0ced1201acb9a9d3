"""A paired block bootstrap: whole blocks of time (or whole runs) are resampled together."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from sparsesense.panel import Array


class Estimate(NamedTuple):
    """A point estimate and its confidence interval."""

    value: float
    low: float
    high: float


class Statistic(NamedTuple):
    """A statistic's value on the data and on each resample."""

    value: float
    draws: Array  # (resamples,)
    level: float  # of the confidence interval, as a fraction

    @classmethod
    def from_constant(cls, value: float) -> Statistic:
        return cls(value, np.full(1, value), 1.0)

    @classmethod
    def from_function(
        cls, function: Callable[[Array], Array], operands: Sequence[Statistic]
    ) -> Statistic:
        """Apply `function`, from (operands, 1 + resamples) to (1 + resamples,), to `operands`."""
        samples = np.array([np.r_[operand.value, operand.draws] for operand in operands])
        value, *draws = function(samples)
        return cls(float(value), np.array(draws), operands[0].level)

    def subtract(self, other: Statistic) -> Statistic:
        return Statistic(self.value - other.value, self.draws - other.draws, self.level)

    def compute_percent_change(self, reference: Statistic) -> Statistic:
        with np.errstate(divide="ignore", invalid="ignore"):  # a resample's error may be zero
            return self.from_function(lambda pair: 100 * (pair[0] / pair[1] - 1), [self, reference])

    def compute_sqrt(self) -> Statistic:
        return Statistic(float(np.sqrt(self.value)), np.sqrt(self.draws), self.level)

    def to_estimate(self) -> Estimate:
        """Return the value with the central percentile interval at `level`."""
        low, high = np.nanquantile(self.draws, [(1 - self.level) / 2, (1 + self.level) / 2])
        return Estimate(self.value, float(low), float(high))


class Bootstrap(NamedTuple):
    """The `bootstrap` section of the config."""

    resamples: int
    level: float
    seed: int

    def estimate_mean(self, sums: ArrayLike, counts: ArrayLike = 1) -> Statistic:
        """Estimate the pooled mean Σ sums / Σ counts from the (B,) totals of B blocks.

        The resamples depend only on B and `seed`, so two methods' draws are paired.
        """
        sums = np.asarray(sums, float)
        counts = np.full_like(sums, counts)
        return self.estimate_two_way_mean(sums[None], counts[None])

    def estimate_two_way_mean(self, sums: Array, counts: Array) -> Statistic:
        """Estimate the pooled mean of (seeds, B) totals, resampling both seeds and blocks.

        Each resample draws n − 1 of n seeds, because n draws underestimate the variance at small n.
        """
        seed_count, block_count = sums.shape
        block_weights = _draw_counts(block_count, block_count, self.resamples, self.seed)
        seed_draw_count = max(seed_count - 1, 1)
        seed_weights = _draw_counts(seed_draw_count, seed_count, self.resamples, self.seed + 1)
        resampled_sums = ((block_weights @ sums.T) * seed_weights).sum(axis=1)
        resampled_counts = ((block_weights @ counts.T) * seed_weights).sum(axis=1)
        with np.errstate(invalid="ignore"):  # a resample of empty blocks is NaN
            draws = resampled_sums / resampled_counts
        return Statistic(float(sums.sum() / counts.sum()), draws, self.level)

    def estimate_mae(self, errors: Array, block_steps: int) -> Statistic:
        """Estimate the MAE of (T, S) `errors`, ignoring NaN cells and empty blocks."""
        sums = sum_blocks(np.nansum(np.abs(errors), axis=1), block_steps)
        counts = sum_blocks((~np.isnan(errors)).sum(axis=1), block_steps)
        return self.estimate_mean(sums[counts > 0], counts[counts > 0])


def compute_simultaneous_intervals(statistics: Sequence[Statistic]) -> list[Estimate]:
    """Return max-t intervals, value ± c · std, that cover all `statistics` at once.

    c is a quantile of each resample's largest |t|. No interval is narrower than the statistic's
    percentile interval.
    """
    values = np.array([statistic.value for statistic in statistics])
    errors = np.array([statistic.draws for statistic in statistics]) - values[:, None]
    stds = np.nanstd(errors, axis=1)
    max_t = np.nan_to_num(np.abs(errors) / np.where(stds > 0, stds, np.inf)[:, None]).max(axis=0)
    half_widths = np.quantile(max_t, statistics[0].level) * stds
    estimates = map(Statistic.to_estimate, statistics)
    return [
        Estimate(value, min(low, value - half_width), max(high, value + half_width))
        for (value, low, high), half_width in zip(estimates, half_widths, strict=True)
    ]


def sum_blocks(step_values: Array, block_steps: int) -> Array:
    """Sum consecutive blocks along the first axis. The last block may be short."""
    return np.add.reduceat(step_values, np.arange(0, len(step_values), block_steps), axis=0)


@lru_cache(maxsize=8)
def _draw_counts(draw_count: int, item_count: int, resample_count: int, seed: int) -> Array:
    """Return (resample_count, item_count): how often each resample draws each item."""
    probabilities = np.full(item_count, 1 / item_count)
    counts = np.random.default_rng(seed).multinomial(draw_count, probabilities, resample_count)
    return counts.astype(float)
