"""The columns in which a fill accounts for its suspect, rejected and impossible readings."""

from dataclasses import replace

import numpy as np

from sparsesense.faults.viterbi import FAULT_NAMES
from sparsesense.model.quantity_model import QuantityModel
from sparsesense.panel import Array
from sparsesense.record.decisions import UNDECIDED, index_decisions

PROBABILITY_COLUMN = "fault_probability"


def to_probability_column(probabilities: np.ndarray) -> Array:
    """Round `probabilities` for the output. 0, and not NaN, keeps `dropna` from dropping a row."""
    return probabilities.astype(float).round(2)


def build_audit_columns(model: QuantityModel) -> dict[str, np.ndarray]:
    """Return the (T, S) columns that say what was measured and who changed it. None is empty."""
    record, screening = model.record, model.get_screening()
    decisions, panel = record.decisions or (), record.panel
    indices = index_decisions(decisions, record.index, panel.stations)
    indices[~panel.observed & ~screening.is_removed] = UNDECIDED
    actions = np.array([*(decision.action for decision in decisions), None], object)
    reasons = np.array([*(decision.reason or None for decision in decisions), None], object)
    faults = screening.faults
    if decisions:  # a decided reading keeps the fault that it was suspected of
        undecided = model.with_record(replace(record, decisions=None)).get_screening()
        faults = np.where(indices == UNDECIDED, faults, undecided.faults)
    return {
        "original_value": panel.values.copy(),
        "fault": np.array([None, *FAULT_NAMES[1:]], object)[faults],
        "decision": actions[indices],
        "reason": reasons[indices],
    }
