"""A sound level in decibels, which is averaged as energy."""

import numpy as np

from sparsesense.kinds.level import Kind
from sparsesense.panel import Array, Indices


class Decibel(Kind):
    name = "decibel"
    statistic = "energy mean"

    def aggregate_readings(
        self, cells: Indices, values: Array, times: np.ndarray, cell_count: int
    ) -> Array:
        """Return each cell's 10 log₁₀ mean(10^(L/10)); a single reading is returned exactly."""
        # Energies are relative to the cell's maximum, so that none overflows.
        maxima = np.full(cell_count, -np.inf)
        np.maximum.at(maxima, cells, values)
        energies = 10 ** ((values - maxima[cells]) / 10)
        mean_energies = super().aggregate_readings(cells, energies, times, cell_count)
        return maxima + 10 * np.log10(mean_energies)
