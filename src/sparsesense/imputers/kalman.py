"""Ours: the state-space model's smoother or, without look-ahead, its filter."""

from dataclasses import dataclass

from sparsesense.imputation.imputer import KalmanSettings
from sparsesense.methods import Imputer
from sparsesense.panel import Array, Panel


@dataclass(kw_only=True)
class Kalman(KalmanSettings, Imputer):
    def fit(self, history: Panel) -> None:
        self.imputer = self.fit_imputer(history)

    def fill(self, panel: Panel) -> Array:
        return self.fill_with_spread(panel)[0]

    def fill_with_spread(self, panel: Panel) -> tuple[Array, Array]:
        return self.imputer.fill_with_spread(panel)
