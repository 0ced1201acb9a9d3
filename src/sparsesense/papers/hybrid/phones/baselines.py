"""Model-free baseline estimates for the gaps of a simulation run."""

import numpy as np

from sparsesense.gaps import carry_forward
from sparsesense.panel import Array
from sparsesense.papers.hybrid.phones.simulator import SimulationRun


def compute_baseline_estimates(run: SimulationRun, window: int) -> dict[str, Array]:
    """Map each baseline's label to its (G,) estimates for `run.gaps`.

    The recent mean covers the `window` rounds before the gap. Round 0 must have no gaps.
    """
    rounds, nodes, neighbours, _ = run.gaps
    last_readings = carry_forward(run.readings, run.readings[0])[rounds, nodes]

    def sum_windows(values: Array) -> Array:
        totals = np.cumsum(values, axis=0)
        earlier_totals = totals[np.maximum(rounds - window - 1, 0), nodes]
        return totals[rounds, nodes] - np.where(rounds > window, earlier_totals, 0)

    counts = sum_windows(np.isfinite(run.readings).astype(float))
    means = sum_windows(np.nan_to_num(run.readings)) / np.maximum(counts, 1)
    return {
        "repeating the phone's last reading": last_readings,
        "the phone's own recent mean": np.where(counts > 0, means, last_readings),
        "copying the phone's head": run.readings[rounds, neighbours[:, 0]],
    }
