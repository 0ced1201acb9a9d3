"""A lumped physical model in which each station independently relaxes toward its daily cycle.

x(n) − c(n) = ρ (x(n−1) − c(n−1))

This is Newton's law of cooling, where the cycle c is a mean plus daily harmonics.
"""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field, NonNegativeInt

from sparsesense.gaps import find_previous_rows, station_means
from sparsesense.methods import Imputer
from sparsesense.panel import Array, Panel

DAY = np.timedelta64(1, "D")


@dataclass(kw_only=True)
class Physical(Imputer):
    # Candidate numbers of harmonics. `fit` selects by MAE on the last third of the history.
    harmonics: Annotated[tuple[NonNegativeInt, ...], Field(min_length=1)] = (0, 1, 2, 4, 8)

    def fit(self, history: Panel) -> None:
        split_row = 2 * len(history) // 3

        def compute_error(harmonic_count: int) -> float:
            self._fit_parameters(history.rows(None, split_row), harmonic_count)
            errors = self._predict_readings(history) - history.values
            return float(np.nansum(np.abs(errors[split_row + 1 :])))

        self.selected_settings = {"harmonics": min(self.harmonics, key=compute_error)}
        self._fit_parameters(history, self.selected_settings["harmonics"])

    def fill(self, panel: Panel) -> Array:
        return np.where(panel.observed, panel.values, self._predict_readings(panel))

    def _fit_parameters(self, history: Panel, harmonic_count: int) -> None:
        self.harmonic_count = harmonic_count
        self.means = station_means(history.values)
        basis = self._build_fourier_basis(history)
        anomalies = history.values - self.means
        # A unit ridge penalty keeps the cycle flat when the step is a day or readings are few.
        penalty = np.eye(basis.shape[1])
        self.amplitudes = np.column_stack(
            [
                np.linalg.solve(basis[mask].T @ basis[mask] + penalty, basis[mask].T @ series[mask])
                for series, mask in zip(anomalies.T, history.observed.T, strict=True)
            ]
        )
        # ρ = Σ r(n−1) r(n) / Σ r(n−1)², over consecutive readings; 1 if the divisor is zero.
        residuals = anomalies - basis @ self.amplitudes
        previous, current = residuals[:-1], residuals[1:]
        squares = np.nansum(np.where(np.isnan(current), np.nan, previous**2), axis=0)
        slopes = np.nansum(previous * current, axis=0) / np.where(squares > 0, squares, 1)
        self.ar_coefficients = np.where(squares > 0, np.clip(slopes, 0, 1), 1)

    def _predict_readings(self, panel: Panel) -> Array:
        """Return (T, S) predictions, each from the station's latest earlier reading."""
        cycle = self.means + self._build_fourier_basis(panel) @ self.amplitudes
        previous_rows = np.full(cycle.shape, -1)
        previous_rows[1:] = find_previous_rows(panel.observed)[:-1]
        residuals = np.take_along_axis(panel.values - cycle, previous_rows, axis=0)
        ages = np.arange(len(panel))[:, None] - previous_rows
        return cycle + np.where(previous_rows >= 0, residuals, 0) * self.ar_coefficients**ages

    def _build_fourier_basis(self, panel: Panel) -> Array:
        """Return the (T, 2 · harmonic_count) cosines and sines of the time of day."""
        day_fraction = (panel.times - panel.times.astype("datetime64[D]")) / DAY
        angles = 2 * np.pi * np.outer(day_fraction, np.arange(1, self.harmonic_count + 1))
        return np.hstack([np.cos(angles), np.sin(angles)])
