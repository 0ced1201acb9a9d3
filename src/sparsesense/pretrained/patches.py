"""Causal reductions of series with gaps, on NumPy arrays or PyTorch tensors (see `tokens.py`)."""

import math
from types import ModuleType
from typing import Any

import numpy as np

Tensor = Any  # a NumPy array or a PyTorch tensor

PATCH_STEPS = 32
RELATION_STEPS = 600  # the time constant of correlations and slopes
MIN_WEIGHT = 1e-4  # an average with less total weight is unknown


class Patches:
    """Reductions of a (…, T) series over all steps up to the end of each token."""

    def __init__(self, xp: ModuleType, values: Tensor, token_count: int) -> None:
        self.xp = xp
        self.token_count = token_count
        self.weights = xp.ones_like(values) * ~xp.isnan(values)
        steps = xp.arange(values.shape[-1], dtype=values.dtype, device=values.device)
        self.step_ages = PATCH_STEPS - 1 - steps[:PATCH_STEPS]
        starts = steps[::PATCH_STEPS]
        self.patch_ages = starts[-token_count:] - starts[:, None]  # (patches, tokens), in steps
        self._patch_weights: dict[float, Tensor] = {}  # by time constant
        self.reading_counts = self._compute_sum(self.weights, math.inf)
        self.latest_steps = self.compute_maximum((steps + 1) * self.weights) - 1

    def split_patches(self, series: Tensor) -> Tensor:
        """Return the (…, tokens, PATCH_STEPS) patches of the tokens themselves."""
        return _split_patches(series)[..., -self.token_count :, :]

    def compute_average(self, series: Tensor, time_constant: float, prior: Tensor) -> Tensor:
        """Average with weights exp(−age / `time_constant`). A long gap gives `prior`."""
        total = self._compute_sum(replace_nan(self.xp, series), time_constant)
        weights = self.weights * ~self.xp.isnan(series)
        weight = self._compute_sum(weights, time_constant)
        return (total + MIN_WEIGHT * prior) / (weight + MIN_WEIGHT)

    def compute_maximum(self, series: Tensor) -> Tensor:
        maxima = self.xp.amax(_split_patches(series), -1)[..., None]
        return self.xp.amax(self.xp.where(self.patch_ages >= 0, maxima, -math.inf), -2)

    def select_latest(self, series: Tensor) -> Tensor:
        """Return `series` at the step of the latest reading, or 0 if it is unknown there."""
        return replace_nan(self.xp, select_steps(self.xp, series, self.latest_steps))

    def compute_slope(self, response: Tensor, regressor: Tensor) -> Tensor:
        """Return the recent least-squares slope through the origin, or 0 if it is unknown."""
        products = response * regressor
        squares = replace_nan(self.xp, regressor**2) * ~self.xp.isnan(products)
        covariance = self._compute_sum(replace_nan(self.xp, products), RELATION_STEPS)
        return covariance / (self._compute_sum(squares, RELATION_STEPS) + 1e-12)

    def compute_correlations(self, first: Tensor, second: Tensor) -> Tensor:
        """Return the (networks, stations, stations, tokens) recent uncentred correlations."""
        xp = self.xp
        first, second = replace_nan(xp, first), replace_nan(xp, second)
        first_norms, second_norms = (
            xp.sqrt(self._compute_sum(series**2, RELATION_STEPS)) + 1e-6
            for series in (first, second)
        )
        rows = xp.moveaxis(_split_patches(first) * self._compute_step_weights(RELATION_STEPS), 1, 2)
        patch_sums = rows @ xp.moveaxis(_split_patches(second), 1, 3)
        sums = xp.moveaxis(patch_sums, 1, 3) @ self._compute_patch_weights(RELATION_STEPS)
        return sums / (first_norms[:, :, None] * second_norms[:, None])

    def _compute_sum(self, series: Tensor, time_constant: float) -> Tensor:
        patch_sums = _split_patches(series) @ self._compute_step_weights(time_constant)
        return patch_sums @ self._compute_patch_weights(time_constant)

    def _compute_step_weights(self, time_constant: float) -> Tensor:
        return self.xp.exp(-self.step_ages / time_constant)

    def _compute_patch_weights(self, time_constant: float) -> Tensor:
        if time_constant not in self._patch_weights:
            decays = self.xp.exp(-self.xp.abs(self.patch_ages) / time_constant)
            self._patch_weights[time_constant] = decays * (self.patch_ages >= 0)
        return self._patch_weights[time_constant]


def replace_nan(xp: ModuleType, series: Tensor, value: float = 0) -> Tensor:
    if xp is not np:
        return xp.nan_to_num(series, value)
    # This has no branches, and is several times faster than NumPy's `nan_to_num`.
    values = np.full_like(series, value)
    return np.fmax(series, values) + (np.fmin(series, values) - value)


def select_steps(xp: ModuleType, series: Tensor, steps: Tensor) -> Tensor:
    """Return `series` at `steps`, whose first two axes broadcast to (networks, stations)."""
    starts = xp.arange(0, math.prod(series.shape), series.shape[-1], device=series.device)
    starts = starts.reshape(*series.shape[:2], *[1] * (steps.ndim - 2))
    return series.reshape(-1)[starts + xp.asarray(xp.clip(steps, 0, None), dtype=starts.dtype)]


def _split_patches(series: Tensor) -> Tensor:
    return series.reshape(*series.shape[:-1], -1, PATCH_STEPS)


def delay_series(xp: ModuleType, series: Tensor, lag: int) -> Tensor:
    """Return `series` of `lag` ≥ 1 steps earlier, and NaN before its start."""
    delayed = xp.full_like(series, math.nan)
    delayed[..., lag:] = series[..., :-lag]
    return delayed


def fill_forward(xp: ModuleType, series: Tensor) -> Tensor:
    """Replace each gap with the reading before it, in log₂ T passes."""
    filled = series + 0
    for exponent in range(series.shape[-1].bit_length()):
        lag = 2**exponent
        later = filled[..., lag:]
        filled[..., lag:] = xp.where(xp.isnan(later), filled[..., :-lag], later)
    return filled
