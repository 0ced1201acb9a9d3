"""Run a fitted model forward as readings arrive, and forecast from each step."""

from copy import copy
from typing import NamedTuple, Self

import numpy as np

from sparsesense.kalman.incremental import KalmanFilter
from sparsesense.panel import Array, Indices, Panel
from sparsesense.statespace.model import BlockStateSpaceModel
from sparsesense.statespace.seasonality import (
    AdaptiveSeasonalProfile,
    Times,
    compute_recent_level,
)

WARM_UP_STEPS = 1000  # older readings have a negligible effect on the filter
# The filter starts at a multiple of this. So one run serves many updates, and the result depends
# only on the record, not on how it was split into updates.
WARM_UP_STRIDE = 240


class PredictiveMoments(NamedTuple):
    """(origins, horizons, S) arrays, in units of anomalies or of readings."""

    mean: Array
    std: Array


class OnlineFilter:
    """A Kalman filter for each block. Horizon 0 is the present step, with its gaps filled."""

    def __init__(self, model: BlockStateSpaceModel, horizons: tuple[int, ...]) -> None:
        self.model = model
        self.horizons = horizons
        self.block_filters = [
            KalmanFilter(dynamics.model, horizons, dynamics.initial_state)
            for dynamics in model.dynamics
        ]
        self.level = np.zeros(len(model.normalizer.centre))
        self.profile = AdaptiveSeasonalProfile.create_empty(
            model.hyperparameters.adaptive_season_length, len(self.level)
        )

    def copy_with_horizons(self, horizons: tuple[int, ...]) -> Self:
        """Return an independent filter with the same state."""
        other = copy(self)
        other.horizons = horizons
        other.block_filters = [
            KalmanFilter(block_filter.model, horizons, block_filter.state)
            for block_filter in self.block_filters
        ]
        return other

    def filter_readings(self, readings: Panel) -> None:
        """Advance through `readings` without forecasting from them."""
        residuals, _, _ = self._remove_adaptive_components(readings)
        for block, block_filter in zip(self.model.blocks, self.block_filters, strict=True):
            block_filter.advance(residuals[:, block.station_indices])

    def forecast_anomalies(
        self, readings: Panel, origins: slice | Indices = slice(None)
    ) -> PredictiveMoments:
        """Advance through `readings`, and forecast from the rows `origins` of them."""
        residuals, profile, levels = self._remove_adaptive_components(readings)
        origin_rows = np.arange(len(readings))[origins]
        mean, variance = np.empty((2, len(origin_rows), len(self.horizons), residuals.shape[1]))
        for block, dynamics, block_filter in zip(
            self.model.blocks, self.model.dynamics, self.block_filters, strict=True
        ):
            block_values = residuals[:, block.station_indices]
            filtered = block_filter.advance(block_values)
            block_mean = block_filter.forecast(filtered.means[origins])
            mean[..., block.core_indices] = block_mean[..., : block.core_size]
            gap_variance = np.where(np.isnan(block_values), np.maximum(filtered.gap_variance, 0), 0)
            block_variance = dynamics.forecast_variance(gap_variance[origins, None], self.horizons)
            variance[..., block.core_indices] = block_variance[..., : block.core_size]
        if season_length := self.model.hyperparameters.adaptive_season_length:
            # The profile reaches one season ahead, and repeats after that.
            offsets = [horizon and (horizon - 1) % season_length + 1 for horizon in self.horizons]
            mean += profile[origin_rows[:, None] + offsets]
        if window_steps := self.model.hyperparameters.level_window_steps:
            # A recent mean is informative for about as many steps ahead as its window is long.
            weights = np.exp(-((np.array(self.horizons) / (2.5 * window_steps)) ** 2))
            mean += levels[origin_rows, None] * weights[:, None]
        return PredictiveMoments(mean, np.sqrt(variance))

    def to_means(self, anomalies: PredictiveMoments, origin_times: Times) -> PredictiveMoments:
        """Return the mean and std in units of readings, by two-point quadrature."""
        lower = self._to_readings(anomalies.mean - anomalies.std, origin_times)
        upper = self._to_readings(anomalies.mean + anomalies.std, origin_times)
        return PredictiveMoments((upper + lower) / 2, (upper - lower) / 2)

    def to_medians(self, anomalies: PredictiveMoments, origin_times: Times) -> PredictiveMoments:
        """Return the median in units of readings, and the std by the delta method."""
        median = self._to_readings(anomalies.mean, origin_times)
        slope = self.model.normalizer.compute_inverse_slope(median)
        return PredictiveMoments(median, anomalies.std * slope)

    def _remove_adaptive_components(self, readings: Panel) -> tuple[Array, Array, Array]:
        """Advance the adaptive profile and the level through `readings`.

        Returns:
            The (T, S) anomalies less both; the (T + season length, S) profile; and the (T + 1, S)
            level. A disabled component has no rows.
        """
        residuals = self.model.normalizer.transform(readings)
        profile = levels = residuals[:0]
        if self.model.hyperparameters.adaptive_season_length:
            extended = self.profile.append_rows(residuals)
            self.profile = extended.drop_rows(len(readings))
            profile = extended.values
            residuals = residuals - profile[: len(readings)]
        if window_steps := self.model.hyperparameters.level_window_steps:
            levels = compute_recent_level(residuals, window_steps, self.level)
            self.level = levels[-1]
            residuals = residuals - levels[:-1]
        return residuals, profile, levels

    def _to_readings(self, anomalies: Array, origin_times: Times) -> Array:
        step = np.timedelta64(round(1000 * self.model.step_seconds), "ms")
        times = (origin_times[:, None] + np.array(self.horizons) * step).ravel()
        flat = anomalies.reshape(len(times), anomalies.shape[2])
        return self.model.normalizer.inverse_transform(flat, times).reshape(anomalies.shape)


def get_warm_up_start(step_count: int) -> int:
    """Return the row at which the filter starts, to forecast from a record of `step_count` rows."""
    return max(step_count - WARM_UP_STEPS, 0) // WARM_UP_STRIDE * WARM_UP_STRIDE


def warm_up_filter(
    model: BlockStateSpaceModel, history: Panel, horizons: tuple[int, ...]
) -> OnlineFilter:
    """Return a filter that has advanced to the end of `history`."""
    online_filter = OnlineFilter(model, horizons)
    online_filter.filter_readings(history.rows(get_warm_up_start(len(history)), None))
    return online_filter
