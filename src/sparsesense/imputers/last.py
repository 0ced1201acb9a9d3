"""Fill each gap with the station's latest reading."""

from dataclasses import dataclass

from sparsesense.gaps import carry_forward, station_means
from sparsesense.methods import Imputer
from sparsesense.panel import Array, Panel


@dataclass(kw_only=True)
class Last(Imputer):
    def fit(self, history: Panel) -> None:
        self.means = station_means(history.values)

    def fill(self, panel: Panel) -> Array:
        return carry_forward(panel.values, self.means)
