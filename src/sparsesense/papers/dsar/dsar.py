"""The poster's dynamic spatial-constrained autoregression (DSAR): eq. 1 with W from topics.

`dsar` includes the two additions to eq. 1 that `autoregression.py` describes.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import repeat
from pathlib import Path
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from sparsesense.forecasters.blockwise import merge_block_forecasts, partition_panel
from sparsesense.forecasters.causal_fill import CausalFill
from sparsesense.forecasters.fitting import Standardizer
from sparsesense.methods import Forecaster
from sparsesense.panel import Array, Indices, Panel
from sparsesense.papers.dsar.autoregression import Autoregression
from sparsesense.papers.dsar.spatial_weights import (
    TopicDistances,
    compute_fixed_weights,
    compute_weights,
)
from sparsesense.papers.dsar.topics import TopicModel, TopicSettings, fit_topics

type WeightSource = Literal[
    "topics", "random topics", "word counts", "frozen topics", "distance", "uniform", "identity"
]
SOURCES_WITHOUT_TOPICS = ("distance", "uniform", "identity")
FIRST_ROW_ONLY = np.zeros(1, np.intp)


@dataclass(kw_only=True)
class Dsar(Forecaster):
    as_printed: ClassVar[bool] = False

    order: PositiveInt = 2  # p, the number of lags
    weights: WeightSource = "topics"
    sharpness: NonNegativeFloat = 3.0  # the decay rate of W with topic or physical distance
    refresh_steps: PositiveInt = 24  # the interval at which W is recomputed
    memory: Annotated[float, Field(ge=0, lt=1)] = 0.98  # the topic distances' decay per refresh
    shrinkage: PositiveFloat = 1000.0  # shrinks φ and ψ toward their mean over stations at each lag
    training_steps: PositiveInt = 8760
    rounds: PositiveInt = 6  # fitting iterations
    topics: TopicSettings | Path = field(default_factory=TopicSettings)  # a path: a saved model
    fill: Path | None = None  # a saved causal fill; by default, each station's last reading

    def fit(self, history: Panel) -> None:
        self.scaler = Standardizer.fit(history.values)
        self.blocks = partition_panel(history)
        self.has_dynamic_weights = self.weights not in (*SOURCES_WITHOUT_TOPICS, "frozen topics")
        readings = self.scaler.transform(history.values[-self.training_steps :])
        refresh_rows, block_weights = self._fit_weights(history, len(readings))
        self.block_models = []
        for block, weights in zip(self.blocks, block_weights, strict=True):
            model = Autoregression(self.horizons, self.shrinkage, self.as_printed)
            model.fit(readings[:, block.station_indices], refresh_rows, weights, self.rounds)
            self.block_models.append(model)

    def update(self, readings: Panel) -> Array:
        standardized = self.scaler.transform(readings.values)
        block_weights: Iterator[Array]
        if self.has_dynamic_weights:
            refresh_rows, distances = self._update_distances(self.causal_fill.take(readings))
            block_weights = map(self._compute_weights, distances)
        else:
            refresh_rows = np.empty(0, np.intp)
            block_weights = repeat(np.empty((0, 1, 1, 1)), len(self.blocks))
        forecasts = [
            model.update(standardized[:, block.station_indices], refresh_rows, weights)
            for model, block, weights in zip(
                self.block_models, self.blocks, block_weights, strict=True
            )
        ]
        return self.scaler.inverse_transform(merge_block_forecasts(self.blocks, forecasts))

    def _fit_weights(self, history: Panel, step_count: int) -> tuple[Indices, Iterator[Array]]:
        """Compute W for the last `step_count` rows of `history`.

        Returns:
            The (R,) rows at which W changes, and for each block its (R, p, S, S) weights.
        """
        if self.weights in SOURCES_WITHOUT_TOPICS:
            panels = (history.rows(0, 1).columns(block.station_indices) for block in self.blocks)
            fixed = (compute_fixed_weights(self.weights, panel, self.sharpness) for panel in panels)
            return FIRST_ROW_ONLY, (np.tile(matrix, (1, self.order, 1, 1)) for matrix in fixed)
        self.causal_fill = CausalFill(history, self.fill)
        filled = self.causal_fill.take(history)
        if isinstance(self.topics, Path):
            model = TopicModel.load(self.topics)
        else:
            model = fit_topics(filled, self.topics, self.seed)
        self.elapsed_steps = 0
        self.topic_distances = TopicDistances(
            model.randomize_topics(self.seed) if self.weights == "random topics" else model,
            previous_rows=filled[: max(len(filled) - step_count, 1)],
            order=self.order,
            memory=self.memory if self.has_dynamic_weights else 0.0,
            use_word_counts=self.weights == "word counts",
        )
        refresh_rows, block_distances = self._update_distances(filled[-step_count:])
        if self.has_dynamic_weights:
            return refresh_rows, map(self._compute_weights, block_distances)
        mean_distances = (distances.mean(axis=0, keepdims=True) for distances in block_distances)
        return FIRST_ROW_ONLY, map(self._compute_weights, mean_distances)

    def _update_distances(self, filled: Array) -> tuple[Indices, Iterator[Array]]:
        """Return the rows of `filled` at which W is refreshed, and each block's distances there."""
        first_row = -self.elapsed_steps % self.refresh_steps
        refresh_rows = np.arange(first_row, len(filled), self.refresh_steps)
        self.elapsed_steps += len(filled)
        blocks = [block.station_indices for block in self.blocks]
        return refresh_rows, self.topic_distances.update(filled, refresh_rows, blocks)

    def _compute_weights(self, distances: Array) -> Array:
        return compute_weights(distances, self.sharpness) if len(distances) else distances
