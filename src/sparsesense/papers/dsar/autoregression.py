"""The poster's eq. 1 on one block of stations, for standardized readings and a given W.

x(t) = Σᵢ (Wᵢᵗ φᵢ + ψᵢ) x(t−i) + u(t),   u ~ N(0, Q),   φᵢ and ψᵢ diagonal

The printed equation lacks two things that are added here: ψ, the weight of a station on itself,
and the Kalman update under Q, which corrects unobserved stations by the innovations of observed
ones. `as_printed` disables both.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from sparsesense.forecasters import fitting
from sparsesense.kalman.companion import build_companion_matrix
from sparsesense.kalman.filtering import Inputs, State, StateSpace
from sparsesense.kalman.incremental import KalmanFilter
from sparsesense.panel import Array, Indices


class Autoregression:
    """An order-p autoregression of S stations with a piecewise constant W.

    In every method, `readings` is (T, S) with NaN for missing values, `refresh_rows` is (R,) the
    rows at which W changes, and `weights` is (R, p, S, S) the W that applies from each of them.
    """

    def __init__(self, horizons: tuple[int, ...], shrinkage: float, as_printed: bool):
        self.horizons = horizons
        self.shrinkage = shrinkage
        self.as_printed = as_printed

    def fit(
        self, readings: Array, refresh_rows: Indices, weights: Array, iteration_count: int
    ) -> None:
        """Fit φ, ψ and Q by alternating between filtering and regression on the filtered states."""
        mean_weights = weights.mean(axis=0, keepdims=True)
        _, order, station_count, _ = weights.shape
        state_size = order * station_count
        self.phi, self.psi = np.zeros((2, order, station_count))
        initial_coefficients = self.phi if self.as_printed else self.psi
        initial_coefficients[0] = fitting.INITIAL_AR_COEFFICIENT
        self.process_cov = fitting.create_initial_process_cov(station_count)
        segment_indices = np.searchsorted(refresh_rows, np.arange(len(readings)), "right") - 1

        def filter_readings() -> Array:
            (model,) = self.build_state_spaces(mean_weights)
            initial_state = State(np.zeros(state_size), np.zeros((state_size, state_size)))
            self.tracker = KalmanFilter(model, self.horizons, initial_state)
            return np.concatenate(list(self._filter_segments(readings, refresh_rows, weights)))

        for _ in range(iteration_count):
            if not self.as_printed:  # without the Kalman update, Q does not affect forecasts
                (model,) = self.build_state_spaces(mean_weights)
                (self.process_cov,) = fitting.refit_process_cov(
                    model, readings, [slice(station_count)]
                )
            lagged_states = fitting.lag_rows(filter_readings()).reshape(-1, order, station_count)
            self._fit_coefficients(readings, lagged_states, weights, segment_indices)
        filter_readings()  # leaves the filter at the last row, with the final coefficients

    def update(self, readings: Array, refresh_rows: Indices, weights: Array) -> Array:
        """Filter the next rows, and return the (T, horizons, S) forecasts made after each."""
        segments = self._filter_segments(readings, refresh_rows, weights)
        return np.concatenate([self.tracker.forecast(states) for states in segments])

    def build_state_spaces(self, weights: Array) -> Iterator[StateSpace]:
        """Yield the model in companion form for each W, damped if it would be unstable."""
        _, order, station_count, _ = weights.shape
        state_size = order * station_count
        design = np.eye(station_count, state_size)
        process_cov = np.zeros((state_size, state_size))
        process_cov[:station_count, :station_count] = self.process_cov
        psi_matrices = np.eye(station_count) * self.psi[:, None]
        for lag_matrices in weights * self.phi[:, None] + psi_matrices:  # Wᵢ φᵢ + ψᵢ
            damped = lag_matrices * fitting.compute_damping_factors(lag_matrices)[:, None, None]
            transition = build_companion_matrix(np.hstack(list(damped)))
            yield StateSpace(transition, process_cov, design, np.zeros(station_count))

    def _filter_segments(
        self, readings: Array, refresh_rows: Indices, weights: Array
    ) -> Iterator[Array]:
        """Yield the filtered states of each segment of constant W, while the filter has that W."""
        models = self.build_state_spaces(weights)
        for segment_index, (start, stop) in enumerate(pairwise([0, *refresh_rows, len(readings)])):
            if segment_index > 0:
                self.tracker.model = next(models)
            if stop > start:
                yield self._filter_rows(readings[start:stop])

    def _filter_rows(self, readings: Array) -> Array:
        """Advance the filter, and return the (T, p · S) filtered means."""
        if not self.as_printed:
            return self.tracker.advance(readings).means
        # With process noise only at observed stations, the filter copies their readings into the
        # state and leaves the other stations at their predictions.
        process_scale = np.zeros((len(readings), self.phi.size))
        process_scale[:, : readings.shape[1]] = ~np.isnan(readings)
        return self.tracker.advance(readings, Inputs(process_scale=process_scale)).means

    def _fit_coefficients(
        self, readings: Array, lagged_states: Array, weights: Array, segment_indices: Indices
    ) -> None:
        """Update φ and ψ by ridge regression of the readings on the (T, p, S) `lagged_states`.

        `segment_indices` is (T,) the index into `weights` of each row.
        """
        order, station_count = self.phi.shape
        size = self.phi.size
        # The unknowns are φ and then ψ, each flattened lag by lag. `shrinkage` penalises each
        # coefficient's deviation from the mean over stations at its lag.
        centring = np.kron(np.eye(2 * order), np.eye(station_count) - 1 / station_count)
        gram = self.shrinkage * centring + fitting.DEFAULT_RIDGE_PENALTY * np.eye(2 * size)
        cross_products = np.zeros(2 * size)
        for station, series in enumerate(readings.T):
            rows = np.flatnonzero(~np.isnan(series))
            phi_features = weights[segment_indices[rows], :, station] * lagged_states[rows]
            psi_features = lagged_states[rows, :, station]
            if self.as_printed:
                psi_features[:] = 0  # the ridge penalty then keeps ψ at 0
            features = np.hstack([phi_features.reshape(len(rows), size), psi_features])
            unknown_indices = np.r_[:size, size + station : 2 * size : station_count]
            gram[np.ix_(unknown_indices, unknown_indices)] += features.T @ features
            cross_products[unknown_indices] += features.T @ series[rows]
        solution = np.linalg.solve(gram, cross_products).astype(float)
        self.phi, self.psi = fitting.relax_coefficients(
            np.array([self.phi, self.psi]), solution.reshape(2, order, station_count), readings
        )
