"""The kriged Kalman filter (Mardia, Goodall, Redfern and Alonso 1998).

y(t) = H α(t) + ν(t) + ε(t),   α(t) = P α(t−1) + η(t)

H holds the principal fields of the kriging covariance C = exp(−d / range). The residual field
ν ~ N(0, sill · C) is white in time, and ε is the nugget. The state is [α, ν], so that the filter's
update does the kriging.
"""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt
from scipy.linalg import block_diag, null_space

from sparsesense.forecasters import fitting
from sparsesense.forecasters.blockwise import Blockwise
from sparsesense.forecasters.fitting import Standardizer
from sparsesense.kalman.filtering import StateSpace
from sparsesense.kalman.incremental import KalmanFilter
from sparsesense.numerics import fit_ridge
from sparsesense.panel import Array, Panel


@dataclass(kw_only=True)
class Kkf(Blockwise):
    field_share: Annotated[float, Field(gt=0, le=1)] = 1.0  # principal fields per station
    relative_range: PositiveFloat = 1.0  # in mean distances between stations
    nugget_share: Annotated[float, Field(gt=0, le=1)] = 0.3  # of the variance of ν + ε
    shrinkage: PositiveFloat = 10.0  # shrinks P toward a multiple of I
    training_steps: PositiveInt = 8760
    rounds: PositiveInt = 6

    def fit_block(self, history: Panel) -> None:
        self.scaler = Standardizer.fit(history.values)
        readings = self.scaler.transform(history.values[-self.training_steps :])
        distances = history.distances()
        station_count = len(history.stations)
        correlation = np.exp(-distances / (self.relative_range * distances.mean() or 1.0))
        # The nugget is white too, so it is added to ν in the state.
        self.residual_correlation = (
            1 - self.nugget_share
        ) * correlation + self.nugget_share * np.eye(station_count)
        self.fields = compute_principal_fields(
            correlation, max(round(self.field_share * station_count), 1)
        )
        count = self.fields.shape[1]
        self.transition = fitting.INITIAL_AR_COEFFICIENT * np.eye(count)
        self.process_cov = (
            self.fields.T @ fitting.create_initial_process_cov(station_count) @ self.fields
        )
        self.sill = 0.1 * (1 - fitting.INITIAL_AR_COEFFICIENT**2)

        for _ in range(self.rounds):
            blocks = [slice(count), slice(count, None)]
            self.process_cov, residual_cov = fitting.refit_process_cov(
                self._build_state_space(), readings, blocks
            )
            self.sill = (
                np.trace(np.linalg.solve(self.residual_correlation, residual_cov)) / station_count
            )
            states = KalmanFilter(self._build_state_space(), ()).advance(readings).means
            self._update_transition(readings, fitting.lag_rows(states[:, :count]))
        self.filter = KalmanFilter(self._build_state_space(), self.horizons)
        self.filter.advance(readings)

    def update_block(self, readings: Panel) -> Array:
        states = self.filter.advance(self.scaler.transform(readings.values)).means
        return self.scaler.inverse_transform(self.filter.forecast(states))

    def _build_state_space(self) -> StateSpace:
        station_count = len(self.fields)
        return StateSpace(
            transition=block_diag(self.transition, np.zeros((station_count, station_count))),
            process_cov=block_diag(self.process_cov, self.sill * self.residual_correlation),
            design=np.hstack([self.fields, np.eye(station_count)]),
            observation_variance=np.zeros(station_count),
        )

    def _update_transition(self, readings: Array, lagged_states: Array) -> None:
        """Update P, by regressing each station's readings on the (T, K) estimates of α(t−1)."""
        observed = ~np.isnan(readings)
        lagged_estimates = lagged_states @ self.fields.T
        (ar_coefficient,) = fit_ridge(
            lagged_estimates[observed][:, None],
            readings[observed],
            penalty=fitting.DEFAULT_RIDGE_PENALTY,
        )
        errors = readings - ar_coefficient * lagged_estimates
        corrections = [
            fit_ridge(lagged_states[rows], errors[rows, station], penalty=self.shrinkage)
            for station, rows in enumerate(observed.T)
        ]
        transition = ar_coefficient * np.eye(lagged_states.shape[1]) + self.fields.T @ np.array(
            corrections
        )
        transition = fitting.relax_coefficients(self.transition, transition, readings)
        self.transition = transition * fitting.compute_damping_factors(transition[None])


def compute_principal_fields(correlation: Array, count: int) -> Array:
    """Return (S, count) orthonormal fields: the constant trend, then the smoothest contrasts.

    The contrasts are the eigenvectors of the bending energy matrix, in order of increasing energy.
    """
    constant = np.full((len(correlation), 1), len(correlation) ** -0.5)
    contrasts = null_space(constant.T)
    _, eigenvectors = np.linalg.eigh(contrasts.T @ correlation @ contrasts)
    return np.hstack([constant, contrasts @ eigenvectors[:, ::-1]])[:, :count]
