"""Seasonal profiles: the simple forecasts of which the network outputs a weighted sum."""

import math
from types import ModuleType
from typing import NamedTuple

from sparsesense.pretrained.patches import (
    MIN_WEIGHT,
    Tensor,
    delay_series,
    replace_nan,
    select_steps,
)

LEAD_COUNT = 96  # that one token forecasts
CALENDAR_PERIOD_DAYS = (1, 7, 365.25)
# In cycles, for the shorter and the longer period. The last of each also gives a robust profile.
PROFILE_HALF_LIVES = ((0.4, 2.5, 10), (0.7, 5))
DETRENDED_HALF_LIVES = (2, 10)  # in cycles of the shorter period
# The profiles are four of the shorter period, three of the longer one, two of the detrended
# readings, the covariate, and the covariate less its bias at each phase.
PROFILE_COUNT = 11


class Profile(NamedTuple):
    residuals: Tensor  # (…, T) each reading less the profile's forecast of it
    future: Tensor  # (…, tokens, LEAD_COUNT)


def select_periods(steps_per_day: float) -> tuple[float, float]:
    """Return the two shortest calendar periods that span at least two steps, in steps."""
    period_days = CALENDAR_PERIOD_DAYS if steps_per_day <= 1440 else (1 / 24, 1)
    periods = [days * steps_per_day for days in period_days if days * steps_per_day >= 2] or [1]
    return periods[0], periods[:2][-1]


def _average_window(xp: ModuleType, series: Tensor, step_count: int) -> Tensor:
    """Return the mean of the last `step_count` steps; NaN if the first of them is NaN."""
    sums = xp.cumsum(replace_nan(xp, series), -1)
    earlier_sums = xp.where(xp.isnan(series), math.nan, sums - series)
    if step_count > 1:
        earlier_sums = delay_series(xp, earlier_sums, step_count - 1)
    return (sums - earlier_sums) / step_count


def _average_by_phase(
    xp: ModuleType, series: Tensor, weights: Tensor, period: float, half_life: float
) -> Tensor:
    """Return the weighted mean of the steps t, t − period, t − 2·period, … for each step t."""
    sums = xp.stack([replace_nan(xp, series) * weights, weights * ~xp.isnan(series)])
    cycle_count = 1  # each pass doubles the cycles that a sum covers
    while cycle_count < 10 * half_life and cycle_count * period < series.shape[-1]:
        lag = round(cycle_count * period)
        sums[..., lag:] += 0.5 ** (cycle_count / half_life) * sums[..., :-lag]
        cycle_count *= 2
    # A long period has few cycles, so nearby phases are pooled. This stays causal, because a token
    # reads only steps that are at least period − LEAD_COUNT before its end.
    half_width = 8 if 365 < period < 366 else min(int(period / 600), 4)
    pooled = sums + 0 if half_width else sums
    for lag in range(1, half_width + 1):
        pooled[..., lag:] += sums[..., :-lag]
        pooled[..., :-lag] += sums[..., lag:]
    total, weight = pooled
    return total / xp.where(weight > MIN_WEIGHT, weight, math.nan)


def build_profiles(
    xp: ModuleType,
    values: Tensor,
    forward_filled: Tensor,
    covariate: Tensor,
    end_steps: Tensor,
    steps_per_day: float,
) -> tuple[list[Profile], Tensor]:
    """Return the profiles, and the mean absolute residual at each lead's phase."""
    leads = xp.arange(1, LEAD_COUNT + 1, device=values.device)
    uniform_weights = xp.ones_like(values)

    def build_profile(series: Tensor, weights: Tensor, period: float, half_life: float) -> Profile:
        averages = _average_by_phase(xp, series, weights, period, half_life)
        # The latest step up to each token's end that has the phase of each lead.
        lags = xp.round(xp.ceil(leads / period) * period)
        sources = end_steps[:, None] + leads - xp.asarray(lags, dtype=leads.dtype)
        future = xp.where(sources >= 0, select_steps(xp, averages, sources[None, None]), math.nan)
        return Profile(series - delay_series(xp, averages, round(period)), future)

    periods = select_periods(steps_per_day)
    profiles, dispersions = [], []
    for period, half_lives in zip(periods, PROFILE_HALF_LIVES, strict=True):
        profiles += [
            build_profile(values, uniform_weights, period, half_life) for half_life in half_lives
        ]
        errors = xp.abs(profiles[-1].residuals)
        dispersion = build_profile(errors, uniform_weights, period, half_lives[-1])
        dispersions.append(dispersion.future)
        # The robust profile gives a reading less weight if its residual is larger than expected.
        expected_errors = xp.abs(errors - dispersion.residuals)
        ratios = replace_nan(xp, 2 * errors / (errors + expected_errors + 1e-6), 1.0)
        profiles.append(build_profile(values, 1 / (0.3 + ratios**2), period, half_lives[-1]))

    # A change of level would distort a small cycle, so these profiles are relative to the mean of
    # the latest cycle. That mean is less certain where the cycle has gaps.
    level = _average_window(xp, forward_filled, round(periods[0]))
    observed_fraction = _average_window(xp, uniform_weights * ~xp.isnan(values), round(periods[0]))
    for half_life in DETRENDED_HALF_LIVES:
        residuals, future = build_profile(values - level, observed_fraction, periods[0], half_life)
        profiles.append(Profile(residuals, future + level[..., end_steps, None]))

    errors = values - covariate[..., : values.shape[-1]]
    future = select_steps(xp, covariate, end_steps[None, None, :, None] + leads)
    bias = build_profile(errors, uniform_weights, periods[0], PROFILE_HALF_LIVES[0][1])
    profiles += [Profile(errors, future), Profile(bias.residuals, future + bias.future)]
    return profiles, dispersions[0]
