"""The base class of the imputers that use a station's neighbours."""

import logging
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field, PositiveInt

from sparsesense import masks
from sparsesense.gaps import station_means
from sparsesense.geometry import compute_positions
from sparsesense.methods import Imputer, Settings, search_settings
from sparsesense.panel import Array, Panel
from sparsesense.papers.hybrid.estimator.neighbours import Network

type CountCandidates = Annotated[tuple[PositiveInt, ...], Field(min_length=1)]

PAIR_COUNT_CANDIDATES = (1, 2, 3, 4, 6, 12, 24, 48)
MAX_SEARCH_PASSES = 20  # the search usually converges in a few
MIN_VALIDATION_STEPS = 100  # enough for the longest regressions, at any number of stations

logger = logging.getLogger(__name__)


@dataclass(kw_only=True)
class NeighbourImputer(Imputer):
    """An imputer whose tuple settings list candidates. `fit` selects among them by holdout MAE."""

    neighbours: CountCandidates = (1, 2, 3, 5, 8, 16, 32)
    validation_rate: Annotated[float, Field(gt=0, lt=1)] = 0.5  # the fraction that is held out
    validation_cells: PositiveInt = 50_000  # tuning uses only this many of the latest cells

    @abstractmethod
    def estimate_readings(self, readings: Array, settings: Settings) -> Array:
        """Fill the (T, S) `readings`. `settings` has a value for each key of `get_candidates`."""

    def get_candidates(self) -> dict[str, Sequence[float]]:
        return {"neighbours": self.neighbours}

    def count_participatory_stations(self, station_count: int) -> int:
        return 0

    def fit(self, history: Panel) -> None:
        station_count = len(history.stations)
        self.initial_values = station_means(history.values)
        permutation = np.random.default_rng(self.seed).permutation(station_count)
        self.network = Network(
            coordinates=np.ascontiguousarray(compute_positions(history)[None], dtype=float),
            participatory=permutation < self.count_participatory_stations(station_count),
        )
        step_count = max(self.validation_cells // station_count, MIN_VALIDATION_STEPS)
        self.selected_settings = self._select_settings(history.values[-step_count:])
        logger.info("%s selected %s", type(self).__name__, self.selected_settings)

    def fill(self, panel: Panel) -> Array:
        return self.estimate_readings(panel.values, self.selected_settings)

    def _select_settings(self, truth: Array) -> Settings:
        """Minimise the holdout MAE by coordinate search, starting at the middle candidates."""
        observed = ~np.isnan(truth)
        point_mask = masks.sample_mask("points", observed, self.validation_rate, self.seed)
        holdout_mask = observed & point_mask
        masked = np.where(holdout_mask, np.nan, truth)

        def compute_error(settings: Settings) -> float:
            errors = self.estimate_readings(masked, settings) - truth
            return float(np.abs(errors)[holdout_mask].sum())

        candidates = self.get_candidates()
        initial = {name: values[len(values) // 2] for name, values in candidates.items()}
        return search_settings(initial, candidates, compute_error, passes=MAX_SEARCH_PASSES)
