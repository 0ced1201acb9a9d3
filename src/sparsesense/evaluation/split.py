"""The split of a panel into history and test period."""

from datetime import date

import numpy as np

from sparsesense.errors import InputError
from sparsesense.panel import Panel


def count_history_steps(panel: Panel, test_start: date | int | float) -> int:
    """Count the rows before `test_start`: a date, a row index, or a fraction of the rows."""
    if isinstance(test_start, date):
        step_count = int(np.searchsorted(panel.times, np.datetime64(test_start)))
    elif isinstance(test_start, int):
        step_count = test_start
    else:
        step_count = round(test_start * len(panel))
    if not 0 < step_count < len(panel):
        raise InputError(
            f"test_start {test_start} leaves no history or no test period in the record, "
            f"which runs from {panel.times[0]} to {panel.times[-1]}"
        )
    return step_count
