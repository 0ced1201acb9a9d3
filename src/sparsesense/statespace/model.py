"""The state-space model of a network: a normalizer, and dynamics for each block of stations."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from sparsesense.geometry import compute_positions
from sparsesense.kalman.filtering import (
    NO_INPUTS,
    Inputs,
    PiecewiseModel,
    State,
    StateSpace,
    run_filter,
    run_smoother,
)
from sparsesense.numerics import sample_segments
from sparsesense.panel import Array, Panel
from sparsesense.statespace.blocks import Block, partition_stations
from sparsesense.statespace.dynamics import Dynamics
from sparsesense.statespace.estimation import Segment, fit_dynamics
from sparsesense.statespace.normalizer import Normalizer
from sparsesense.statespace.seasonality import compute_adaptive_profile, compute_recent_level
from sparsesense.statespace.time_varying import fit_local_dynamics
from sparsesense.statespace.volatility import compute_volatility_factors, estimate_mean_changes
from sparsesense.threads import parallel_map

SEGMENT_STEPS = 200
# The first stage of `fit_dynamics` reads this fraction of the second stage's steps.
PATTERN_STEP_FRACTION = 0.4
MAX_PATTERN_STEPS = 1200
# A block is fitted on at most this many steps · stations², sampled evenly from the record.
FITTING_BUDGET = 5_000_000
MAX_FULL_BUDGETS = 16  # more blocks than this share that many budgets
LONG_RECORD_STEPS = 4000


@dataclass(frozen=True)
class Hyperparameters:
    """The settings that validation selects. A period or a length of 0 disables its component."""

    power: float = 1.0
    seasonal: bool = False  # whether the mean has Fourier terms
    profile_period: float = 0.0  # in seconds
    adaptive_season_length: int = 0  # in steps
    has_trend: bool = False
    level_window_steps: int = 0  # forecasts revert to the mean of this window, not of the record
    order: int = 1
    shrinkage: float = 5.0  # the spatial patterns' weight, in steps per station of a block
    network_volatility_exponent: float = 0.0
    station_volatility_exponent: float = 0.0
    is_time_varying: bool = False


class Posterior(NamedTuple):
    """(T, S) arrays, in units of anomalies."""

    mean: Array  # the reading itself where there is one
    std: Array  # of a reading about `mean`; valid in the gaps
    residual: Array  # leave-one-out (smoother) or one-step (filter); NaN in the gaps
    volatility: Array  # the volatility factor that `std` does not include

    @property
    def error_scale(self) -> Array:
        """The relative size of errors. `volatility` is noisy, so its exponent is 0.5."""
        return self.std * np.sqrt(self.volatility)


@dataclass(frozen=True)
class BlockStateSpaceModel:
    hyperparameters: Hyperparameters
    normalizer: Normalizer
    mean_changes: Array  # (S,) the reference for the volatility factors
    blocks: list[Block]
    dynamics: list[Dynamics]  # for each block
    step_seconds: float

    @classmethod
    def fit(
        cls,
        history: Panel,
        hyperparameters: Hyperparameters,
        use_smoother: bool,
        budget: int = FITTING_BUDGET,
        blocks: list[Block] | None = None,
    ) -> Self:
        normalizer = Normalizer.fit(
            history,
            hyperparameters.power,
            hyperparameters.seasonal,
            hyperparameters.profile_period,
            hyperparameters.has_trend,
        )
        anomalies = normalizer.transform(history)
        if season_length := hyperparameters.adaptive_season_length:
            anomalies -= compute_adaptive_profile(anomalies, season_length, use_smoother)
        if window_steps := hyperparameters.level_window_steps:
            initial_level = np.zeros(len(history.stations))
            anomalies -= compute_recent_level(anomalies, window_steps, initial_level)[:-1]
        mean_changes = estimate_mean_changes(anomalies)
        positions = compute_positions(history)
        blocks = blocks or partition_stations(positions, history.observed.any(axis=0))
        budget = max(budget * MAX_FULL_BUDGETS // max(len(blocks), MAX_FULL_BUDGETS), budget // 4)

        def fit_block(block: Block) -> Dynamics:
            indices = block.station_indices
            values = anomalies[:, indices]
            # Only the network's factor weights the fit: with one weight per step, that is exact.
            factor, _ = compute_volatility_factors(values, mean_changes[indices], use_smoother)
            volatility = factor**hyperparameters.network_volatility_exponent
            record = Segment(values, np.broadcast_to(volatility, values.shape))

            def sample_record(step_count: int) -> list[Segment]:
                segments = sample_segments(~np.isnan(values), step_count, SEGMENT_STEPS)
                return [record.select_rows(rows) for rows in segments]

            step_count = min(budget // len(indices) ** 2, len(values) + SEGMENT_STEPS)
            return fit_dynamics(
                sample_record(min(int(PATTERN_STEP_FRACTION * step_count), MAX_PATTERN_STEPS)),
                sample_record(step_count),
                # Not `compute_distances`, whose import of scipy.spatial would slow down `check`.
                np.linalg.norm(positions[indices, None] - positions[indices], axis=2),
                hyperparameters.order,
                hyperparameters.shrinkage * len(indices),
            )

        dynamics = parallel_map(fit_block, blocks, description="fitting blocks of stations")
        return cls(
            hyperparameters, normalizer, mean_changes, blocks, dynamics, history.step_seconds
        )

    def refit_without_holdout(self, history: Panel, visible: Panel, use_smoother: bool) -> Self:
        """Return a model to validate on the readings of `history` that `visible` lacks.

        This model was fitted on `history`. If that is long and dense, the held-out readings barely
        affect the parameters, so this model is returned.
        """
        if len(history) > LONG_RECORD_STEPS and history.observed.mean() > 0.5:
            return self
        return self.fit(visible, self.hyperparameters, use_smoother, blocks=self.blocks)

    def replace_hyperparameters(self, **changes: Any) -> Self:
        """Return the same parameters with `changes` to hyperparameters that fitting ignores."""
        return replace(self, hyperparameters=replace(self.hyperparameters, **changes))

    def compute_posterior(
        self, block_index: int, panel: Panel, use_smoother: bool, with_variance: bool = True
    ) -> Posterior:
        """Return the posterior of one block. `panel` has that block's stations.

        Without `with_variance`, the smoother takes half as long, and only the mean is valid.
        """
        hyperparameters = self.hyperparameters
        indices = self.blocks[block_index].station_indices
        dynamics = self.dynamics[block_index]
        anomalies = self.normalizer.select_stations(indices).transform(panel)
        profile: Array | float = 0.0
        if season_length := hyperparameters.adaptive_season_length:
            profile = compute_adaptive_profile(anomalies, season_length, use_smoother)
            anomalies -= profile
        network_factor, station_factors = compute_volatility_factors(
            anomalies, self.mean_changes[indices], use_smoother
        )
        volatility = (
            network_factor**hyperparameters.network_volatility_exponent
            * station_factors**hyperparameters.station_volatility_exponent
        )
        inputs = dynamics.build_inputs(volatility)
        model: StateSpace | PiecewiseModel = dynamics.model
        if hyperparameters.is_time_varying:
            model = fit_local_dynamics(dynamics, Segment(anomalies, volatility), use_smoother)
        if use_smoother:
            smoothed = run_smoother(model, anomalies, dynamics.initial_state, inputs, with_variance)
            mean, variance = smoothed.signal, smoothed.variance
            residual = smoothed.smoothing_errors / np.maximum(smoothed.precisions, 1e-300)
        else:
            mean, variance, residual = _filter_signal(
                model, anomalies, dynamics.initial_state, inputs
            )
        is_gap = np.isnan(anomalies)
        return Posterior(
            mean=np.where(is_gap, mean, anomalies) + profile,
            std=np.sqrt(np.maximum(variance, 0) + dynamics.observation_variance * volatility**2),
            residual=np.where(is_gap, np.nan, residual),
            volatility=network_factor * station_factors / volatility,
        )

    def estimate_signal(self, block_index: int, anomalies: Array, use_smoother: bool) -> Array:
        """Estimate any (T, block size) `anomalies` with a block's constant dynamics."""
        dynamics = self.dynamics[block_index]
        model, state = dynamics.model, dynamics.initial_state
        if use_smoother:
            return run_smoother(model, anomalies, state, with_variance=False).signal
        return _filter_signal(model, anomalies, state, NO_INPUTS)[0]


def _filter_signal(
    model: StateSpace | PiecewiseModel, anomalies: Array, state: State, inputs: Inputs
) -> tuple[Array, Array, Array]:
    """Return the (T, S) filtered signal, its variance in the gaps, and the innovations."""
    if isinstance(model, StateSpace):
        model = PiecewiseModel([model], len(anomalies))
    signal, variance, forecasts = np.empty((3, *anomalies.shape))
    for index, segment_model in enumerate(model.models):
        rows = slice(index * model.segment_steps, (index + 1) * model.segment_steps)
        filtered = run_filter(segment_model, anomalies[rows], state, inputs.select_rows(rows))
        lagged_means = np.vstack([state.mean, filtered.means[:-1]])
        signal[rows] = filtered.means @ segment_model.design.T
        variance[rows] = filtered.gap_variance
        forecasts[rows] = lagged_means @ segment_model.transition.T @ segment_model.design.T
        state = filtered.final_state
    return signal, variance, anomalies - forecasts
