"""Run a forecaster whose cost is cubic in the station count on blocks of neighbours."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from sparsesense.geometry import compute_positions
from sparsesense.methods import Forecaster
from sparsesense.panel import Array, Panel
from sparsesense.statespace.blocks import Block, partition_stations


@dataclass(kw_only=True)
class Blockwise(Forecaster):
    """Fits one copy of itself to each block. A small network is a single block."""

    @abstractmethod
    def fit_block(self, history: Panel) -> None: ...

    @abstractmethod
    def update_block(self, readings: Panel) -> Array: ...

    def fit(self, history: Panel) -> None:
        self.blocks = partition_panel(history)
        self.block_models = [replace(self) for _ in self.blocks]
        for block, block_model in zip(self.blocks, self.block_models, strict=True):
            block_model.fit_block(history.columns(block.station_indices))

    def update(self, readings: Panel) -> Array:
        forecasts = (
            block_model.update_block(readings.columns(block.station_indices))
            for block, block_model in zip(self.blocks, self.block_models, strict=True)
        )
        return merge_block_forecasts(self.blocks, forecasts)


def partition_panel(history: Panel) -> list[Block]:
    """Split the stations of `history` into overlapping blocks of neighbours."""
    return partition_stations(compute_positions(history), history.observed.sum(axis=0) > 0)


def merge_block_forecasts(blocks: Sequence[Block], forecasts: Iterable[Array]) -> Array:
    """Return (…, S) forecasts, taking each station's from the block that has it in its core."""
    core_forecasts = [
        array[..., : block.core_size] for block, array in zip(blocks, forecasts, strict=True)
    ]
    if len(core_forecasts) == 1:
        return core_forecasts[0]
    order = np.concatenate([block.core_indices for block in blocks]).argsort()
    return np.concatenate(core_forecasts, axis=-1)[..., order]
