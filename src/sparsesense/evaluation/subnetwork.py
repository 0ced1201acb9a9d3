"""A smaller part of a network, for studies that must run quickly."""

import numpy as np

from sparsesense.geometry import compute_positions
from sparsesense.panel import Panel


def select_subnetwork(panel: Panel, step_count: int | None, max_stations: int | None) -> Panel:
    """Return the last `step_count` rows at the stations nearest to the median position.

    None means no limit. The stations keep their order.
    """
    panel = panel.rows(-(step_count or len(panel)), None)
    positions = compute_positions(panel)
    distances = np.linalg.norm(positions - np.median(positions, axis=0), axis=1)
    nearest_indices = np.argsort(distances, kind="stable")[:max_stations]
    return panel.columns(np.sort(nearest_indices))
