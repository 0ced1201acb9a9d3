"""Combine the fault detector's result with people's decisions."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sparsesense.faults.detector import Detection
from sparsesense.faults.viterbi import NO_FAULT, FaultCodes
from sparsesense.model.station_groups import StationGroup
from sparsesense.panel import Array, Mask, Panel
from sparsesense.record.decisions import ACCEPT, REJECT, index_decisions
from sparsesense.record.record import Record


class Screening(NamedTuple):
    """(T, S) arrays. A reading is valid, suspect, or removed."""

    values: Array  # the valid readings, with NaN in place of the others
    faults: FaultCodes  # of the suspect readings, and of those that the detector removed
    probabilities: NDArray[np.float32]  # of a fault: 0 if valid or missing, and 1 if removed

    @property
    def is_suspect(self) -> Mask:
        return (self.probabilities > 0) & (self.probabilities < 1)

    @property
    def is_removed(self) -> Mask:
        """Whether a reading is rejected or impossible, so that it counts as a gap."""
        return self.probabilities == 1


def screen_readings(
    panel: Panel, record: Record, group: StationGroup, is_recent: bool
) -> Screening:
    """Screen `panel`, which has the last rows of `record`. `group` has the stations to check."""
    is_accepted, is_rejected = find_decided_cells(panel, record)
    is_rejected &= panel.observed | record.panel.rows(-len(panel), None).observed
    faults, probabilities = Detection.create_empty(panel.values.shape)
    if not record.options.trust_all:
        columns = group.station_indices
        group_panel = panel.hide(is_rejected).columns(columns)
        detection = group.detect_faults(group_panel, record.kind, is_recent)
        faults[:, columns], probabilities[:, columns] = detection
    if record.options.kind == record.kind.name:
        # Noise can take a valid reading past a stated bound, but no real event can.
        is_outside = (panel.values < record.kind.low) | (panel.values > record.kind.high)
        probabilities[is_outside & (faults > 0)] = 1
    faults[is_accepted] = NO_FAULT
    probabilities[is_accepted] = 0
    probabilities[is_rejected] = 1
    return Screening(panel.hide(probabilities > 0).values, faults, probabilities)


def find_decided_cells(panel: Panel, record: Record) -> tuple[Mask, Mask]:
    """Return the (T, S) masks of the accepted and of the rejected cells."""
    if not record.decisions:
        return np.zeros(panel.values.shape, bool), np.zeros(panel.values.shape, bool)
    indices = index_decisions(record.decisions, record.grid.to_index(panel.times), panel.stations)
    actions = np.array([decision.action for decision in record.decisions] + [""])
    return (actions == ACCEPT)[indices], (actions == REJECT)[indices]
