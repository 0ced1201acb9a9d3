"""The network's inputs: one token for each station and patch, computed from its past only.

Training passes PyTorch tensors and inference passes NumPy arrays. `xp` is that library, and the
code uses only what the two have in common. Time is the last axis, and a gap is NaN.
"""

import math
from types import ModuleType
from typing import NamedTuple

from sparsesense.pretrained.patches import (
    PATCH_STEPS,
    Patches,
    Tensor,
    delay_series,
    fill_forward,
    replace_nan,
)
from sparsesense.pretrained.profiles import build_profiles

TOKEN_COUNT = 48  # that the network attends to
HISTORY_STEPS = 4096  # that the seasonal profiles and the averages cover
MAX_GAP_STEPS = 672  # a longer gap is presented as one of this length
STATION_COUNT = 16  # that attend to one another
PROBABILITIES = (0.01, 0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95, 0.99)

DETAILED_PROFILES = (1, 6, 8, 9, 10)  # whose residuals and levels the network gets in full
OFFSET_COUNT = 2 * len(DETAILED_PROFILES) + 1
RELATION_COUNT = 4
MIN_SCALE = 3e-3  # in standard deviations of the series


class Tokens(NamedTuple):
    """Each field has the leading axes (networks, stations, tokens)."""

    features: Tensor  # (…, features)
    shapes: Tensor  # (…, PROFILE_COUNT, LEAD_COUNT) each profile less its mean, over `scale`
    # (…, OFFSET_COUNT) the detailed profiles' latest residuals; then their means and the minimum,
    # less `last`. All are over `scale`.
    offsets: Tensor
    log_dispersion: Tensor  # (…, LEAD_COUNT) the relative size of past residuals at each phase
    volatility: Tensor  # the size of recent changes, over `scale`
    relations: Tensor  # (…, stations, RELATION_COUNT) correlations with each station
    last: Tensor  # the latest reading
    scale: Tensor  # the recent standard deviation


NETWORK_INPUTS = Tokens._fields[:6]


def build_tokens(
    xp: ModuleType,
    values: Tensor,
    covariate: Tensor,
    days: Tensor,
    steps_per_day: float,
    token_count: int,
) -> Tokens:
    """Return the tokens of the last `token_count` patches.

    Args:
        xp: `numpy` or `torch`.
        values: (networks, stations, T) standardised readings. T is a multiple of `PATCH_STEPS`.
        covariate: (networks, stations, T + LEAD_COUNT) estimates of the readings that are known
            in advance, in the units of `values`.
        days: (networks, 1, T) times, in days since the start of a Monday.
        steps_per_day: May be fractional, and below 1.
        token_count: At most T / `PATCH_STEPS`.
    """
    step_count = values.shape[-1]
    steps = xp.arange(step_count, device=values.device)
    end_steps = steps[PATCH_STEPS - 1 :: PATCH_STEPS][-token_count:]
    patches = Patches(xp, values, token_count)

    forward_filled = fill_forward(xp, values)
    last = replace_nan(xp, forward_filled[..., end_steps])
    overall_mean = patches.compute_average(values, math.inf, 0)
    overall_variance = patches.compute_average(values**2, math.inf, 0) - overall_mean**2
    mean = patches.compute_average(values, 400, overall_mean)
    variance = patches.compute_average(values**2, 400, overall_variance + mean**2) - mean**2
    scale = xp.sqrt(xp.clip(variance + 0.02 * overall_variance, MIN_SCALE**2, None))
    minimum = -patches.compute_maximum(replace_nan(xp, -values, -1e3))
    maximum = patches.compute_maximum(replace_nan(xp, values, -1e3))
    signed_changes = values - delay_series(xp, forward_filled, 1)
    changes = xp.abs(signed_changes)
    overall_change = patches.compute_average(changes, math.inf, scale / 4)
    volatility = 4 * patches.compute_average(changes, 64, overall_change) / scale + 0.01

    profiles, dispersion = build_profiles(
        xp, values, forward_filled, covariate, end_steps, steps_per_day
    )
    future = xp.stack([profile.future for profile in profiles], -2)
    # An unknown phase takes the slowest profile of the shorter period, or else the mean.
    fallback = xp.where(xp.isnan(future[..., 2, :]), mean[..., None], future[..., 2, :])
    known_fractions = xp.asarray(~xp.isnan(future), dtype=future.dtype).mean(-1)
    future = xp.where(xp.isnan(future), fallback[..., None, :], future)
    levels = future.mean(-1)
    shapes = xp.clip((future - levels[..., None]) / scale[..., None, None], -20, 20)
    offset_list = [patches.select_latest(profiles[index].residuals) for index in DETAILED_PROFILES]
    offset_list += [levels[..., index] - last for index in DETAILED_PROFILES]
    offsets = xp.clip(xp.stack([*offset_list, minimum - last], -1) / scale[..., None], -30, 30)
    dispersion = replace_nan(xp, dispersion / scale[..., None], 0.5) + 0.003
    residual_scales = [
        patches.compute_average(xp.abs(profile.residuals), 256, scale) + 0.01 * scale
        for profile in profiles
    ]

    patch = patches.split_patches(forward_filled)
    patch = xp.where(xp.isnan(patch), mean[..., None], patch)
    patch_features = [
        xp.arcsinh((patch - mean[..., None]) / scale[..., None]),
        xp.arcsinh((patch - last[..., None]) / (volatility * scale)[..., None]),
        xp.log(xp.clip((patch - minimum[..., None]) / scale[..., None], 0, 50) + 0.02) / 2,
        patches.split_patches(patches.weights),
    ]
    for index in DETAILED_PROFILES:
        residuals = patches.split_patches(replace_nan(xp, profiles[index].residuals))
        patch_features.append(xp.arcsinh(residuals / residual_scales[index][..., None]))

    end_days = xp.broadcast_to(xp.asarray(days[..., end_steps] % 7, dtype=values.dtype), mean.shape)
    gap_steps = xp.asarray(end_steps, dtype=values.dtype) - patches.latest_steps
    # The covariate's anomaly from its own profile is the difference of these two residuals.
    anomalies = profiles[1].residuals
    covariate_anomalies = anomalies - profiles[10].residuals
    past_covariate = covariate[..., :step_count]
    covariate_changes = past_covariate - delay_series(xp, past_covariate, 1)
    averages = [patches.compute_average(values, length, mean) for length in (6, 24, 96, 2000)]
    scalars = [xp.arcsinh((level - mean) / scale) for level in (*averages, minimum, maximum, last)]
    scalars += [xp.log(size / scale) / 2 for size in residual_scales]
    scalars += [
        xp.log(volatility) / 2,
        xp.log(overall_change / scale + 0.003) / 2,
        xp.log1p(4 * patches.compute_average(changes, 8, overall_change) / scale / volatility),
        xp.log1p(xp.clip(gap_steps, 0, MAX_GAP_STEPS)) / 3,
        xp.clip(gap_steps, 0, MAX_GAP_STEPS) / 200,
        xp.log1p(patches.reading_counts) / 5,
        patches.compute_slope(anomalies, covariate_anomalies),
        patches.compute_slope(signed_changes, covariate_changes),
        *_encode_calendar(xp, end_days, steps_per_day),
    ]
    features = [
        *patch_features,
        xp.stack(scalars, -1),
        xp.arcsinh((levels - last[..., None]) / scale[..., None]),
        known_fractions,
    ]
    has_readings = patches.reading_counts[..., None] > 0
    return Tokens(
        xp.clip(xp.concatenate(features, -1), -8, 8) * has_readings,
        shapes,
        offsets * has_readings,
        xp.log(dispersion / dispersion.mean(-1)[..., None]),
        volatility,
        _compute_relations(xp, patches, forward_filled, signed_changes, profiles[2].residuals),
        last,
        scale,
    )


def _compute_relations(
    xp: ModuleType, patches: Patches, forward_filled: Tensor, changes: Tensor, anomalies: Tensor
) -> Tensor:
    """Return the identity, and correlations of anomalies, of changes, and of lagged changes."""

    def compress_tails(series: Tensor) -> Tensor:
        return xp.sign(series) * xp.sqrt(xp.abs(series))

    anomalies = compress_tails(fill_forward(xp, anomalies))
    earlier_changes = delay_series(
        xp, compress_tails(forward_filled - delay_series(xp, forward_filled, 3)), 1
    )
    changes = compress_tails(changes)
    lagged = patches.compute_correlations(changes, earlier_changes)
    identity = xp.eye(
        forward_filled.shape[1], dtype=forward_filled.dtype, device=forward_filled.device
    )[..., None]
    relations = [
        xp.broadcast_to(identity, lagged.shape),
        2 * patches.compute_correlations(anomalies, anomalies),
        2 * patches.compute_correlations(changes, changes),
        8 * (lagged - xp.swapaxes(lagged, 1, 2)),
    ]
    return xp.swapaxes(xp.stack(relations, -1), 2, 3)


def _encode_calendar(xp: ModuleType, days: Tensor, steps_per_day: float) -> list[Tensor]:
    """Return the step's length, and harmonics of the time of day and of the week."""
    is_subdaily = float(steps_per_day > 1)
    log_frequency = min(max(math.log(steps_per_day), -4), 8) / 3
    encoded = [xp.full_like(days, log_frequency), xp.full_like(days, is_subdaily)]
    for cycles_per_day in (1, 2, 1 / 7, 2 / 7, 3 / 7):
        angle = 2 * math.pi * cycles_per_day * days
        is_resolved = float(steps_per_day > 2 * cycles_per_day)
        encoded += [xp.sin(angle) * is_resolved, xp.cos(angle) * is_resolved]
    return encoded
