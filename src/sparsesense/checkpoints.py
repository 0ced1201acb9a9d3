"""Resume a recursion over a growing record from the last row that has not changed."""

from collections.abc import Callable

import numpy as np

from sparsesense.panel import Panel

MAX_CHECKPOINTS = 48  # so that a late reading costs only the steps after its time


class CheckpointedRecursion[State]:
    """A recursion over rows whose result depends only on the latest panel, not on earlier calls.

    `advance` takes a state, or None at the first row, and some rows. It returns a new state and an
    array with one output for each row.
    """

    def __init__(self, advance: Callable[[State | None, Panel], tuple[State, np.ndarray]]) -> None:
        self.advance = advance
        self.outputs = np.empty(0)
        self.previous_panel: Panel | None = None
        self.checkpoints: dict[int, State] = {}  # by the index of the next row

    def advance_to(self, panel: Panel) -> tuple[State, np.ndarray]:
        """Return the state after the last row of `panel`, and the outputs of all its rows."""
        unchanged_count = self._count_unchanged_rows(panel)
        valid_rows = [row for row in self.checkpoints if row <= unchanged_count][-MAX_CHECKPOINTS:]
        self.checkpoints = {row: self.checkpoints[row] for row in valid_rows}
        start = max(valid_rows, default=0)
        self.outputs = self.outputs[:start]
        if start < len(panel):
            state, outputs = self.advance(self.checkpoints.get(start), panel.rows(start, None))
            self.checkpoints[len(panel)] = state
            self.outputs = np.concatenate([self.outputs, outputs]) if start else outputs
        self.previous_panel = panel.with_values(panel.values.copy())
        return self.checkpoints[len(panel)], self.outputs

    def _count_unchanged_rows(self, panel: Panel) -> int:
        previous = self.previous_panel
        if previous is None or previous.times[0] != panel.times[0]:
            return 0
        row_count = min(len(previous), len(panel))
        # Compare bit patterns, so that NaN equals NaN.
        old_bits = previous.values[:row_count].view(np.int64)
        changed_cells = np.flatnonzero(old_bits != panel.values[:row_count].view(np.int64))
        return int(changed_cells[0]) // len(panel.stations) if len(changed_cells) else row_count
