"""Support vector regression (scikit-learn): one model for each horizon, shared by the stations.

It predicts the change from the station's filled value, so far from its training data it falls
back toward persistence and not toward a constant.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from sklearn.svm import SVR

from sparsesense.forecasters.causal_fill import CausalFill
from sparsesense.gaps import carry_forward, find_previous_rows, station_means
from sparsesense.methods import Forecaster
from sparsesense.panel import Array, Panel

ROWS_PER_BATCH = 64  # keeps the kernel matrix in the cache


class RbfFunction(NamedTuple):
    """f(x) = Σ aᵢ exp(−γ ‖x − xᵢ‖²) + b, by matrix products: far faster than `SVR.predict`."""

    support_vectors: Array
    dual_coefficients: Array
    intercept: float
    gamma: float

    @classmethod
    def from_svr(cls, svr: SVR, scale: float) -> RbfFunction:
        """Extract the function of a fitted `svr`, multiplied by `scale`."""
        return cls(
            svr.support_vectors_, scale * svr.dual_coef_[0], scale * svr.intercept_[0], svr.gamma
        )

    def predict(self, features: Array) -> Array:
        # −γ ‖x − xᵢ‖² = γ [x, ‖x‖², 1] · [2 xᵢ, −1, −‖xᵢ‖²]
        left = np.c_[features, (features**2).sum(axis=1), np.ones(len(features))]
        right = np.c_[
            2 * self.support_vectors,
            -np.ones(len(self.dual_coefficients)),
            -(self.support_vectors**2).sum(axis=1),
        ]
        right = np.ascontiguousarray(self.gamma * right.T)
        batches = np.split(left, range(ROWS_PER_BATCH, len(left), ROWS_PER_BATCH))
        sums = [np.exp(batch @ right) @ self.dual_coefficients for batch in batches]
        return np.concatenate(sums) + self.intercept


@dataclass(kw_only=True)
class Svr(Forecaster):
    lags: PositiveInt = 2
    # scikit-learn's C, ε and γ × features, for features and changes of unit variance
    cost: PositiveFloat = 10.0
    tube: NonNegativeFloat = 0.5
    curvature: PositiveFloat = 0.03
    training_samples: PositiveInt = 4000
    training_steps: PositiveInt | None = None  # sample from the history's last steps only
    fill: Path | None = None

    def fit(self, history: Panel) -> None:
        history = history.rows(-(self.training_steps or len(history)), None)
        self.means = station_means(history.values)
        self.causal_fill = CausalFill(history, self.fill)
        self.recent_anomalies = np.zeros((self.lags, len(self.means) + 1))
        self.last_rows = np.full(len(self.means), -1)
        filled, features = self._compute_features(history)
        self.feature_means, self.feature_stds = (
            features.mean(axis=(0, 1)),
            features.std(axis=(0, 1)),
        )
        self.feature_stds[self.feature_stds <= 1e-9 * self.feature_stds.max()] = np.inf
        rng = np.random.default_rng(self.seed)
        self.functions = []
        for horizon in self.horizons:
            changes = history.values[horizon:] - filled[:-horizon]
            cells = rng.permutation(np.flatnonzero(~np.isnan(changes)))[: self.training_samples]
            sample = features.reshape(filled.size, -1)[cells]
            self.functions.append(self._fit_function(sample, changes.ravel()[cells]))

    def update(self, readings: Panel) -> Array:
        filled, features = self._compute_features(readings)
        standardized = ((features - self.feature_means) / self.feature_stds).reshape(
            filled.size, -1
        )
        changes = [
            function.predict(standardized).reshape(filled.shape) for function in self.functions
        ]
        return filled[:, None] + np.stack(changes, axis=1)

    def _fit_function(self, features: Array, changes: Array) -> RbfFunction:
        if not len(changes):  # the history is shorter than the horizon
            return RbfFunction(features, changes, 0.0, 1.0)
        scale = float(changes.std()) or 1.0
        svr = SVR(C=self.cost, epsilon=self.tube, gamma=self.curvature / features.shape[1])
        return RbfFunction.from_svr(
            svr.fit((features - self.feature_means) / self.feature_stds, changes / scale), scale
        )

    def _compute_features(self, readings: Panel) -> tuple[Array, Array]:
        """Return the (T, S) fill of the next rows, and their (T, S, F) features.

        The features are the station's anomaly, the network's anomaly minus that, the age of the
        latest reading, and the last `lags` changes of both anomalies.
        """
        filled = self.causal_fill.take(readings)
        step_count = len(readings)
        counts = readings.observed.sum(axis=1, keepdims=True)
        sums = np.nansum(readings.values - self.means, axis=1, keepdims=True)
        network_anomaly = carry_forward(
            sums / np.where(counts, counts, np.nan), self.recent_anomalies[-1, -1:]
        )
        anomalies = filled - self.means
        series = np.vstack([self.recent_anomalies, np.hstack([anomalies, network_anomaly])])
        rows = find_previous_rows(readings.observed)
        rows = np.where(rows >= 0, rows, self.last_rows)
        self.recent_anomalies = series[-self.lags :].copy()
        self.last_rows = rows[-1] - step_count

        columns = [
            anomalies,
            network_anomaly - anomalies,
            np.log1p(np.arange(step_count)[:, None] - rows),
        ]
        changes = np.diff(series, axis=0)
        for start in range(self.lags):
            columns += np.split(changes[start : start + step_count], [-1], axis=1)
        return filled, np.stack(np.broadcast_arrays(*columns), axis=2)
