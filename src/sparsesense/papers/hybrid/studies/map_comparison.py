"""A comparison of our `map` command with the paper's estimator, on simulated phone readings."""

from itertools import product

import numpy as np
import pandas as pd

from sparsesense.model.estimates import EstimateOptions
from sparsesense.model.maps import estimate_map
from sparsesense.model.quantity_model import QuantityModel
from sparsesense.panel import Array
from sparsesense.papers.hybrid.phones.crowd import DEPLOYMENTS
from sparsesense.papers.hybrid.phones.simulator import SimulationRun, Simulator
from sparsesense.papers.hybrid.settings import Scenario
from sparsesense.reading.reader import read_frame
from sparsesense.record.locations import Locations
from sparsesense.record.options import ReadOptions


def estimate_gaps_by_map(run: SimulationRun, interval_minutes: float, cell_metres: float) -> Array:
    """Return (G,) estimates for `run.gaps`, from a map fitted to all observed readings."""
    coordinates = run.network.coordinates
    rounds, phones = np.nonzero(~np.isnan(run.readings))
    table = pd.DataFrame(coordinates[rounds, phones], columns=["x", "y"]).assign(
        time=pd.Timestamp("2020-01-01") + pd.to_timedelta(rounds * interval_minutes, "min"),
        device=phones,
        value=run.readings[rounds, phones],
    )
    options = ReadOptions(cell=str(cell_metres), resample=f"{60 * interval_minutes:.0f}s")
    model = QuantityModel.from_record(read_frame(table, options))
    gap_indices = np.arange(len(run.gaps.rounds))
    gap_coordinates = coordinates[run.gaps.rounds, run.gaps.nodes]
    locations = Locations(list(map(str, gap_indices)), gap_coordinates, False, {})
    estimates = estimate_map(model, locations, np.arange(len(coordinates)), EstimateOptions())
    return estimates.interval.values[run.gaps.rounds, gap_indices]


def compare_map_with_estimator(
    scenario: Scenario, cell_metres: float, seed_count: int
) -> pd.DataFrame:
    """Tabulate the paper's `error_rate`, in per cent, by deployment, method and seed."""
    rows = []
    for deployment, seed in product(DEPLOYMENTS, range(seed_count)):
        run = Simulator(seed).run(scenario, deployment)
        map_estimates = estimate_gaps_by_map(run, scenario.interval_minutes, cell_metres)
        for method, estimates in {"hybrid": None, "map": map_estimates}.items():
            rows.append((deployment, method, seed, 100 * run.compute_error_rates(estimates).mean()))
    return pd.DataFrame(rows, columns=["deployment", "method", "seed", "error_rate"])
