"""Measure interval coverage and the accuracy of `expected_mae`, for each pattern of gaps.

./run python benchmarks/gaps.py MIRROR NETWORKS

Each repeat samples a segment of a network's best-observed stations, masks gaps of one pattern, and
fills them by `kalman` with default settings. `boosted` uses the same calibration.
"""

import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from networks import extract_interval, load_all_networks, to_frame
from results_page import publish_result

import sparsesense
from sparsesense import masks
from sparsesense.gaps import interpolate_gaps
from sparsesense.report.tables import to_markdown

STEP_COUNT = 1400
STATION_COUNT = 10
REPEAT_COUNT = 2


class Outage(NamedTuple):
    step_count: int
    is_network_wide: bool = False
    is_at_end: bool = False


PATTERNS = {
    "points": None,
    "one station, 24 steps": Outage(24),
    "one station, 200 steps": Outage(200),
    "one station, the last 200": Outage(200, is_at_end=True),
    "all stations, 6 steps": Outage(6, is_network_wide=True),
    "all stations, 100 steps": Outage(100, is_network_wide=True),
    "all stations, the last 24": Outage(24, is_network_wide=True, is_at_end=True),
}


def sample_gaps(outage, observed, rng):
    if outage is None:
        return masks.points(observed, 0.2, rng)
    mask = np.zeros_like(observed)
    last_start = len(mask) - outage.step_count
    for _ in range(1 if outage.is_at_end else max(100 // outage.step_count, 1)):
        start = last_start if outage.is_at_end else rng.integers(50, last_start - 50)
        stations = slice(None) if outage.is_network_wide else rng.integers(mask.shape[1])
        mask[start : start + outage.step_count, stations] = True
    return mask


def run_trials(panel, rng):
    """Yield the pattern's name, the coverage, the expected MAE and the actual MAE of each trial."""
    for name, outage in [*PATTERNS.items()] * REPEAT_COUNT:
        start = rng.integers(max(len(panel) - STEP_COUNT, 1))
        truth = panel.rows(start, start + STEP_COUNT)
        truth = truth.columns(np.argsort(-truth.observed.sum(0), kind="stable")[:STATION_COUNT])
        mask = sample_gaps(outage, truth.observed, rng)
        # Interpolate the existing gaps, so that the expected MAE is that of the masked ones.
        complete = truth.with_values(interpolate_gaps(truth.values, np.zeros(len(truth.stations))))
        filled = sparsesense.fill(to_frame(complete.hide(mask)), method="kalman")
        interval = extract_interval(filled, truth)
        is_scored = mask & truth.observed
        if is_scored.any():
            coverage = interval.contains(truth.values)[is_scored].mean()
            mae = np.abs(interval.values - truth.values)[is_scored].mean()
            yield name, coverage, filled.attrs["expected_mae"]["kalman"], mae


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    rng = np.random.default_rng(0)
    rows = [
        (name, *row)
        for name, panel in load_all_networks(*map(Path, sys.argv[1:]))
        if len(panel) > 600
        for row in run_trials(panel, rng)
    ]
    trials = pd.DataFrame(rows, columns=["network", "gaps", "coverage", "expected", "actual"])
    means = trials.groupby(["gaps", "network"], sort=False).mean()
    log_ratios = np.log(means["expected"] / means["actual"]).groupby("gaps", sort=False).mean()
    coverage = 100 * means["coverage"].groupby("gaps", sort=False).mean()
    columns = {
        "coverage %": coverage.round(1),
        "expected / actual MAE": np.exp(log_ratios).round(2),
    }
    caption = (
        "The coverage of 90% intervals, and the ratio of expected to actual MAE, averaged over "
        f"{len(trials) // len(PATTERNS)} trials of each pattern of gaps."
    )
    publish_result("gaps.py", to_markdown(pd.DataFrame(columns).reset_index(), caption))
