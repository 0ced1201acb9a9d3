"""Ours: the pretrained network, which needs no fitting."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from sparsesense.methods import Forecaster
from sparsesense.panel import Array, Panel
from sparsesense.pretrained.inference import (
    MEAN_WEIGHTS,
    MEDIAN_INDEX,
    StationLayout,
    backtest_quantiles,
    forecast_quantiles,
)
from sparsesense.pretrained.patches import PATCH_STEPS
from sparsesense.pretrained.profiles import LEAD_COUNT
from sparsesense.pretrained.tokens import HISTORY_STEPS, PROBABILITIES

# One run of the network forecasts from every PATCH_STEPS-th row of a block of this many rows. The
# network is causal, so rows that have not arrived yet can stand in the run as gaps.
BLOCK_STEPS = 36 * PATCH_STEPS


@dataclass(kw_only=True)
class Pretrained(Forecaster):
    point: Literal["mean", "median"] = "mean"  # for the squared error and the absolute error

    def fit(self, history: Panel) -> None:
        self.recent_panel = replace(history.rows(-HISTORY_STEPS, None), covariates=None)
        self._start_block()

    def update(self, readings: Panel) -> Array:
        quantiles = self.update_quantiles(readings)
        if self.point == "median":
            return quantiles[:, MEDIAN_INDEX]
        return np.einsum("tphs,p->ths", quantiles, MEAN_WEIGHTS)

    def update_quantiles(self, readings: Panel) -> Array:
        """Like `update`, but return (T, PROBABILITIES, horizons, S) quantiles."""
        shape = len(PROBABILITIES), len(self.horizons), len(readings.stations)
        parts = [np.empty((0, *shape))]
        while len(readings):
            row_count = min(self.block_stop - len(self.recent_panel), len(readings))
            self.recent_panel = self.recent_panel.append_rows(readings.rows(0, row_count))
            readings = readings.rows(row_count, None)
            parts.append(self._forecast_from_last_rows(row_count))
            if len(self.recent_panel) == self.block_stop:
                self._start_block()
        return np.concatenate(parts)

    def _start_block(self) -> None:
        self.recent_panel = self.recent_panel.rows(-HISTORY_STEPS, None)
        self.layout = StationLayout.from_panel(self.recent_panel)
        # The layout lasts for the block, so the block is short while a station is still unknown.
        is_settled = len(self.recent_panel) >= PATCH_STEPS and self.layout.std.all()
        block_steps = min(BLOCK_STEPS, len(self.recent_panel)) if is_settled else PATCH_STEPS
        self.block_stop = len(self.recent_panel) + block_steps

    def _forecast_from_last_rows(self, row_count: int) -> Array:
        panel = self.recent_panel
        rows = range(len(panel) - row_count, len(panel))
        lead_indices = np.array(self.horizons) - 1
        if max(self.horizons) > LEAD_COUNT:  # such a forecast needs runs of its own
            pasts = (panel.rows(0, row + 1) for row in rows)
            return np.array(
                [forecast_quantiles(past, max(self.horizons))[:, lead_indices] for past in pasts]
            )
        padded = _append_gap(panel, self.block_stop - len(panel))
        by_row: dict[int, Array] = {}
        for row in rows[:PATCH_STEPS]:
            stop = self.block_stop - (self.block_stop - 1 - row) % PATCH_STEPS
            origin_rows, quantiles = backtest_quantiles(padded.rows(0, stop), self.layout)
            by_row.update(zip(origin_rows, quantiles[:, :, lead_indices], strict=True))
        return np.array([by_row[row] for row in rows])


def _append_gap(panel: Panel, step_count: int) -> Panel:
    step = np.timedelta64(round(1000 * panel.step_seconds), "ms")
    times = panel.times[-1] + step * np.arange(1, step_count + 1)
    values = np.full((step_count, len(panel.stations)), np.nan)
    return panel.append_rows(replace(panel, values=values, times=times))
