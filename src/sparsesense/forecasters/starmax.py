"""Space-time ARMA with exogenous input (Pfeifer and Deutsch 1980; Stoffer 1986).

z(t) = Σᵢ (φᵢ₀ I + φᵢ₁ W) z(t−i) + Σⱼ (θⱼ₀ I + θⱼ₁ W) ε(t−j) + u(t−1) β + ε(t),   ε ~ N(0, Q)

W holds inverse-distance weights and u the covariates, such as weather. The state is
[z(t), …, z(t−p+1), ε(t), …, ε(t−q+1)].
"""

from dataclasses import dataclass

import numpy as np
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveInt

from sparsesense.forecasters import fitting
from sparsesense.forecasters.blockwise import Blockwise
from sparsesense.forecasters.fitting import Standardizer
from sparsesense.gaps import carry_forward, station_means
from sparsesense.kalman.companion import build_companion_matrix
from sparsesense.kalman.filtering import Inputs, StateSpace
from sparsesense.kalman.incremental import KalmanFilter
from sparsesense.numerics import fit_ridge
from sparsesense.panel import Array, Panel


@dataclass(kw_only=True)
class Starmax(Blockwise):
    ar_order: PositiveInt = 1
    ma_order: NonNegativeInt = 1
    distance_power: NonNegativeFloat = 1.0
    covariates: bool = True
    training_steps: PositiveInt = 8760
    rounds: PositiveInt = 6

    def fit_block(self, history: Panel) -> None:
        self.scaler = Standardizer.fit(history.values)
        history = history.rows(-self.training_steps, None)
        readings = self.scaler.transform(history.values)
        station_count = len(history.stations)
        self.covariate_stream = CovariateStream(history, self.covariates)
        lagged, _ = self.covariate_stream.transform_rows(history)
        self.spatial_weights = compute_inverse_distance_weights(
            history.distances(), self.distance_power
        )
        self.coefficients = np.zeros((self.ar_order + self.ma_order, 2))  # of I and of W
        self.coefficients[0, 0] = fitting.INITIAL_AR_COEFFICIENT
        self.beta = np.zeros(lagged.shape[2])
        self.process_cov = fitting.create_initial_process_cov(station_count)

        # Extended least squares: regress each reading on the filter's previous state.
        observed = history.observed
        for _ in range(self.rounds):
            inputs = self._build_inputs(lagged)
            (self.process_cov,) = fitting.refit_process_cov(
                self._build_state_space(), readings, [slice(station_count)], inputs
            )
            states = KalmanFilter(self._build_state_space(), ()).advance(readings, inputs).means
            lags = fitting.lag_rows(states).reshape(len(readings), -1, station_count)
            spatial = np.stack([lags, lags @ self.spatial_weights.T], axis=2)
            features = np.moveaxis(spatial, 3, 1)[observed].reshape(-1, self.coefficients.size)
            solution = fit_ridge(
                np.hstack([features, lagged[observed]]), readings[observed], penalty=1.0
            )
            solution = fitting.relax_coefficients(
                np.r_[self.coefficients.ravel(), self.beta], solution, readings
            )
            coefficients, self.beta = np.split(solution, [self.coefficients.size])
            self.coefficients = coefficients.reshape(-1, 2)
            factors = fitting.compute_damping_factors(self._build_lag_matrices()[: self.ar_order])
            self.coefficients[: self.ar_order] *= factors[:, None]
        self.filter = KalmanFilter(self._build_state_space(), self.horizons)
        self.filter.advance(readings, self._build_inputs(lagged))
        self.covariate_effects = self._compute_covariate_effects()

    def update_block(self, readings: Panel) -> Array:
        lagged, current = self.covariate_stream.transform_rows(readings)
        standardized = self.scaler.transform(readings.values)
        states = self.filter.advance(standardized, self._build_inputs(lagged)).means
        covariate_terms = np.tensordot(current, self.covariate_effects, axes=2)
        return self.scaler.inverse_transform(self.filter.forecast(states) + covariate_terms)

    def _build_lag_matrices(self) -> Array:
        """Return the (p + q, S, S) matrices of the AR lags, then of the MA lags."""
        spatial = np.array([np.eye(len(self.spatial_weights)), self.spatial_weights])
        return np.tensordot(self.coefficients, spatial, axes=1)

    def _build_state_space(self) -> StateSpace:
        station_count = len(self.spatial_weights)
        # ε(t) enters z(t), and is stored as the first MA term.
        has_noise = np.isin(np.arange(len(self.coefficients)), (0, self.ar_order))
        transition = build_companion_matrix(np.hstack(list(self._build_lag_matrices())))
        transition[self.ar_order * station_count :][:station_count] = 0
        process_cov = np.kron(np.outer(has_noise, has_noise), self.process_cov).astype(float)
        design = np.eye(station_count, len(transition))
        return StateSpace(transition, process_cov, design, np.zeros(station_count))

    def _build_inputs(self, lagged: Array) -> Inputs:
        intercepts = np.zeros((len(lagged), len(self.coefficients) * len(self.spatial_weights)))
        intercepts[:, : len(self.spatial_weights)] = lagged @ self.beta
        return Inputs(intercepts)

    def _compute_covariate_effects(self) -> Array:
        """Return the (S, C, horizons, S) effect of the current covariates, each an AR(1) with ρ.

        G(h) = F G(h−1) + β ρ^(h−1)
        """
        model = self.filter.model
        effect = np.zeros((len(self.beta), *model.design.T.shape))
        effects = {}
        for lead in range(1, max(self.horizons) + 1):
            impulse = self.beta * self.covariate_stream.ar_coefficients ** (lead - 1)
            effect = model.transition @ effect + impulse[:, None, None] * model.design.T
            effects[lead] = model.design @ effect
        return np.array([effects[lead] for lead in self.horizons]).transpose(3, 1, 0, 2)


class CovariateStream:
    """Standardizes the covariates, and fills their gaps with the latest value."""

    def __init__(self, history: Panel, is_enabled: bool) -> None:
        self.is_enabled = is_enabled
        values = self._get_covariates(history)
        pooled = values.reshape(history.values.size, -1)
        self.means = station_means(pooled)
        self.scales = np.sqrt(station_means((pooled - self.means) ** 2))
        self.scales[self.scales < 1e-12 * np.abs(self.means) + 1e-300] = np.inf
        self.latest_values = np.zeros(values[0].size)
        standardized = np.nan_to_num((values - self.means) / self.scales)
        squares = (standardized**2).sum(axis=(0, 1))
        self.ar_coefficients = (standardized[1:] * standardized[:-1]).sum(axis=(0, 1)) / np.maximum(
            squares, 1
        )

    def transform_rows(self, readings: Panel) -> tuple[Array, Array]:
        """Return the (T, S, C) covariates of the next rows, lagged by one step and unlagged."""
        standardized = (self._get_covariates(readings) - self.means) / self.scales
        filled = carry_forward(standardized.reshape(len(readings), -1), self.latest_values)
        lagged = np.vstack([self.latest_values, filled[:-1]])
        self.latest_values = filled[-1]
        return lagged.reshape(standardized.shape), filled.reshape(standardized.shape)

    def _get_covariates(self, panel: Panel) -> Array:
        if self.is_enabled and panel.covariates is not None:
            return panel.covariates
        return np.empty((*panel.values.shape, 0))


def compute_inverse_distance_weights(distances: Array, power: float) -> Array:
    """Return (S, S) weights whose rows sum to 1 over the other stations.

    A distance of 0 is replaced by the smallest positive distance.
    """
    min_distance = distances[distances > 0].min(initial=distances.max() or 1.0)
    weights = (min_distance / np.maximum(distances, min_distance)) ** power
    np.fill_diagonal(weights, 0)
    return weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-300)
