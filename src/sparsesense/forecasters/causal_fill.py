"""Fill gaps without using any later reading, for methods that need a complete series."""

from pathlib import Path

import numpy as np

from sparsesense.errors import InputError
from sparsesense.gaps import carry_forward, station_means
from sparsesense.panel import Array, Panel


class CausalFill:
    """Supplies the rows of the filled panel at `path` or, without one, the latest readings."""

    def __init__(self, history: Panel, path: Path | None = None) -> None:
        self.precomputed = None if path is None else Panel.load(path)
        self.latest_values = station_means(history.values)

    def take(self, readings: Panel) -> Array:
        """Return the next (T, S) `readings` with their gaps filled."""
        if self.precomputed is None:
            filled = carry_forward(readings.values, self.latest_values)
            if len(filled):
                self.latest_values = filled[-1].copy()
            return filled
        start = int(np.searchsorted(self.precomputed.times, readings.times[0]))
        rows = self.precomputed.rows(start, start + len(readings))
        if rows.stations != readings.stations or not np.array_equal(rows.times, readings.times):
            raise InputError(
                "the precomputed fill and the readings have different stations and times; "
                "compute the fill from the same readings"
            )
        return rows.values
