"""Group faulty readings into segments: a station's consecutive readings with the same fault."""

from typing import NamedTuple, Self

import numpy as np

from sparsesense.faults.viterbi import FaultCodes
from sparsesense.panel import Array, Indices, Mask


class Segments(NamedTuple):
    """N cells, sorted by station and then by row, in M segments. Gaps do not split a segment."""

    rows: Indices  # (N,)
    stations: Indices  # (N,)
    ids: Indices  # (N,) each cell's segment
    first_cells: Indices  # (M,) indices into the N cells
    last_cells: Indices  # (M,)
    faults: FaultCodes  # (M,)
    is_ongoing: Mask  # (M,) whether it includes the station's latest reading

    @classmethod
    def from_faults(cls, faults: FaultCodes, observed: Mask) -> Self:
        """Find the segments of (T, S) `faults`, which are 0 wherever `observed` is False."""
        stations, rows = np.nonzero(faults.T)
        reading_counts = np.cumsum(observed, axis=0, dtype=np.int32)
        ordinals = reading_counts[rows, stations]
        codes = faults[rows, stations]
        is_first = np.diff(ordinals, prepend=-1) != 1
        is_first |= np.diff(stations, prepend=-1) != 0
        is_first |= np.diff(codes, prepend=0) != 0
        first_cells = np.flatnonzero(is_first)
        last_cells = np.flatnonzero(np.roll(is_first, -1))
        is_ongoing = ordinals[last_cells] == reading_counts[-1, stations[last_cells]]
        ids = np.cumsum(is_first) - 1
        return cls(rows, stations, ids, first_cells, last_cells, codes[first_cells], is_ongoing)

    @property
    def cells(self) -> tuple[Indices, Indices]:
        """The index of the N cells in a (T, S) array."""
        return self.rows, self.stations

    @property
    def lengths(self) -> Indices:
        return self.last_cells - self.first_cells + 1

    def compute_sums(self, values: np.ndarray) -> Array:
        """Return the (M,) sums of the (N,) `values`."""
        return np.add.reduceat(values, self.first_cells, dtype=float)

    def compute_means(self, values: np.ndarray) -> Array:
        return self.compute_sums(values) / self.lengths

    def compute_maxima(self, values: np.ndarray) -> np.ndarray:
        return np.maximum.reduceat(values, self.first_cells)

    def compute_changes(self, values: np.ndarray) -> np.ndarray:
        """Return the (N,) changes since the previous cell; 0 at the start of each segment."""
        changes = np.diff(values, prepend=0)
        changes[self.first_cells] = 0
        return changes
