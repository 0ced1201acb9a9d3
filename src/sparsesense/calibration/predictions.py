"""Point predictions for cells of a table, with their calibrated distributions."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from sparsesense.calibration.conformal import (
    Calibration,
    PointPredictions,
    PredictionInterval,
    PredictiveDistribution,
)
from sparsesense.panel import Array, Indices, Mask


@dataclass(frozen=True)
class CalibratedPredictions:
    """Predictions for N cells. The `write_*` methods set those cells of (T, S) arrays."""

    rows: Indices  # (N,) sorted
    stations: Indices  # (N,)
    predictions: PointPredictions
    calibration: Calibration

    @classmethod
    def from_mask(
        cls,
        cell_mask: Mask,
        predictions: PointPredictions,
        calibration: Calibration,
        constant_values: Array,
    ) -> Self:
        """Assign `predictions` to `cell_mask`. The (S,) `constant_values` override, unless NaN."""
        rows, stations = np.nonzero(cell_mask)
        constants = constant_values[stations]
        values = np.where(np.isnan(constants), predictions.values, constants)
        return cls(rows, stations, predictions._replace(values=values), calibration)

    def reindex_stations(self, station_indices: Indices) -> Self:
        """Map station i to `station_indices[i]`, and drop the stations beyond that array."""
        is_mapped = self.stations < len(station_indices)
        return replace(
            self,
            rows=self.rows[is_mapped],
            stations=station_indices[self.stations[is_mapped]],
            predictions=self.predictions.select_cells(is_mapped),
        )

    def write_interval(self, interval: PredictionInterval, level: float) -> None:
        predicted = self.calibration.predict_interval(self.predictions, level)
        for table, values in zip(interval, predicted, strict=True):
            table[self.rows, self.stations] = values

    def write_quantiles(self, table: Array, z_scores: Array) -> None:
        cells = self.rows, self.stations
        table[cells] = self._distribution.compute_quantiles(z_scores[cells])

    def write_sample_path(self, table: Array, rng: np.random.Generator) -> None:
        if len(self.rows):
            z_scores = self.calibration.copula.sample_z_scores(
                self.rows, self.stations, self.predictions.distances, rng
            )
            table[self.rows, self.stations] = self._distribution.compute_quantiles(z_scores)

    @cached_property
    def _distribution(self) -> PredictiveDistribution:
        return self.calibration.predict_distribution(self.predictions)
