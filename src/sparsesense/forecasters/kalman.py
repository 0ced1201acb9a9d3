"""Ours: the forecasts of the state-space model's filter."""

from dataclasses import dataclass
from typing import Literal

from pydantic import PositiveInt

from sparsesense.methods import Forecaster
from sparsesense.panel import Array, Panel
from sparsesense.statespace.model import BlockStateSpaceModel
from sparsesense.statespace.online_filter import warm_up_filter
from sparsesense.statespace.selection import StateSpaceSettings


@dataclass(kw_only=True)
class Kalman(StateSpaceSettings, Forecaster):
    training_steps: PositiveInt | None = None  # fit on only the last steps of the history
    point: Literal["mean", "median"] = "mean"  # for the squared error and the absolute error

    def fit(self, history: Panel) -> None:
        history = history.rows(-(self.training_steps or len(history)), None)
        self._start_filter(self.fit_for_forecasting(history), history)

    def update(self, readings: Panel) -> Array:
        convert = self.filter.to_means if self.point == "mean" else self.filter.to_medians
        return convert(self.filter.forecast_anomalies(readings), readings.times).mean

    def _start_filter(self, model: BlockStateSpaceModel, history: Panel) -> None:
        self.filter = warm_up_filter(model, history, self.horizons)
