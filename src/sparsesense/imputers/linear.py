"""Fill each gap by linear interpolation in time, separately for each station."""

from dataclasses import dataclass
from typing import Literal

from sparsesense.gaps import interpolate_gaps, station_means
from sparsesense.methods import Imputer
from sparsesense.panel import Array, Panel


@dataclass(kw_only=True)
class Linear(Imputer):
    looks_ahead: Literal[True] = True

    def fit(self, history: Panel) -> None:
        self.means = station_means(history.values)

    def fill(self, panel: Panel) -> Array:
        return interpolate_gaps(panel.values, self.means)
