"""The dynamics of one block's anomalies z.

z(t)    = fast(t) + slow(t) + ε(t),           ε ~ N(0, diag(R))
fast(t) = Σ_lag A_lag fast(t − lag) + η(t),   η ~ N(0, Q_fast)
slow(t) = ρ slow(t−1) + ζ(t),                 ζ ~ N(0, Q_slow)
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sparsesense.kalman.companion import build_companion_matrix
from sparsesense.kalman.filtering import Inputs, State, StateSpace
from sparsesense.panel import Array

INITIAL_LEVEL_VARIANCE = 0.02  # added to each slow state, for the error of the station's mean


@dataclass(frozen=True)
class Dynamics:
    lag_matrices: Array  # (S, order · S), the A_lag side by side
    persistence: float  # ρ
    process_covs: Array  # (2, S, S) Q_fast and Q_slow
    observation_variance: Array  # R (S,)

    @cached_property
    def model(self) -> StateSpace:
        """The state-space form, with the state [fast(t), …, fast(t − order + 1), slow(t)]."""
        station_count, fast_size = self.lag_matrices.shape
        state_size = fast_size + station_count
        identity = np.eye(station_count)
        transition, process_cov = np.zeros((2, state_size, state_size))
        transition[:fast_size, :fast_size] = build_companion_matrix(self.lag_matrices)
        transition[fast_size:, fast_size:] = self.persistence * identity
        process_cov[:station_count, :station_count] = self.process_covs[0]
        process_cov[fast_size:, fast_size:] = self.process_covs[1]
        design = np.hstack([np.eye(station_count, fast_size), identity])
        return StateSpace(transition, process_cov, design, self.observation_variance)

    @cached_property
    def initial_state(self) -> State:
        """The distribution after 1,024 steps of process noise, computed by doubling."""
        transition_power = self.model.transition
        cov = self.model.process_cov
        for _ in range(10):
            cov = cov + transition_power @ cov @ transition_power.T
            transition_power = transition_power @ transition_power
        station_count = len(self.observation_variance)
        cov[-station_count:, -station_count:] += INITIAL_LEVEL_VARIANCE * np.eye(station_count)
        return State(np.zeros(len(cov)), cov)

    def build_inputs(self, volatility: Array) -> Inputs:
        """Scale each station's process and observation noise by its (T, S) `volatility`."""
        states_per_station = self.lag_matrices.shape[1] // len(self.observation_variance) + 1
        process_scale = np.tile(volatility, states_per_station)
        return Inputs(process_scale=process_scale, observation_scale=volatility)

    def forecast_variance(self, signal_variance: Array, horizons: tuple[int, ...]) -> Array:
        """Return the (…, horizons, S) variance of later readings.

        `signal_variance`, of shape (…, 1, S), is that of the present signal. The fraction of it
        that remains at a horizon is exact for an AR(1), and is calibrated afterwards.
        """
        readout, noise_variances = self._noise_variance_cache
        while len(noise_variances) <= max(horizons):  # Σ Z Fᵏ Q Fᵏᵀ Zᵀ over k < h
            increment = np.sum(readout @ self.model.process_cov * readout, axis=1)
            noise_variances.append(noise_variances[-1] + increment)
            readout[:] = readout @ self.model.transition
        noise_variance = np.array([noise_variances[horizon] for horizon in horizons])
        remaining_fraction = np.clip(1 - noise_variance / self._stationary_variance, 0, 1)
        return noise_variance + self.observation_variance + remaining_fraction * signal_variance

    @cached_property
    def _noise_variance_cache(self) -> tuple[Array, list[Array]]:
        """Z Fʰ for the largest horizon h so far, and the process noise's variance up to each."""
        return self.model.design.copy(), [np.zeros(len(self.observation_variance))]

    @cached_property
    def _stationary_variance(self) -> Array:
        return np.sum(self.model.design @ self.initial_state.cov * self.model.design, axis=1)
