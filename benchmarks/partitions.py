"""The accuracy, time and memory of the target NAME_filled, which Snakemake runs in partitions.

./run python benchmarks/partitions.py accuracy MIRROR
./run python benchmarks/partitions.py scale                         2 and 8 million simulated cells
./run python benchmarks/partitions.py scale 800x10000 4000x26304    8 and 105 million
"""

import argparse
import os
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from growth import MAXRSS_UNITS_PER_MIB, simulate_city_with_gaps
from networks import add_gaps, to_frame
from results_page import ROOT_DIRECTORY, publish_result

import sparsesense
from sparsesense.calibration.conformal import PredictionInterval
from sparsesense.datasets import beijing, melbourne
from sparsesense.datasets.simulated_city import simulate
from sparsesense.pipeline.partitions.storage import read_pickle
from sparsesense.report.tables import to_markdown
from sparsesense.threads import get_thread_count

CITY_STATIONS = 400
CITY_SPACING_KM = 12 * CITY_STATIONS**0.5  # the width of a simulated city
BORDER_STEPS = 24
BORDER_NEIGHBOUR_COUNT = 3


def run_workflow(directory, partitioning):
    """Build results/grid/filled from the directory `exports`, both under `directory`.

    Returns:
        The plan, and the resource usage of Snakemake and its jobs.
    """
    entry = {"name": "grid", "readings": "exports", "partitioning": partitioning}
    (directory / "own.yaml").write_text(yaml.safe_dump({"own_datasets": [entry]}))
    command = [sys.executable, "-m", "snakemake", "grid_filled", "--quiet", "all"]
    command += ["--cores", str(get_thread_count())]
    command += ["--snakefile", ROOT_DIRECTORY / "Snakefile", "--configfile", "own.yaml"]
    process = subprocess.Popen(command, cwd=directory)
    _, exit_status, usage = os.wait4(process.pid, 0)
    if exit_status:
        raise RuntimeError(f"the workflow failed with status {exit_status}")
    return read_pickle(directory / "data/partitions/grid/partitions.pickle"), usage


def write_exports(directory, frames, coordinates):
    """Write each of the wide `frames` as a long Parquet file, and any `coordinates` by name."""
    (directory / "exports").mkdir()
    for index, frame in enumerate(frames):
        table = frame.stack().rename("value").rename_axis(["time", "station"]).reset_index()
        table.to_parquet(directory / f"exports/{index:03}.parquet")
    if coordinates:
        table = pd.DataFrame.from_dict(coordinates, "index", columns=["x", "y"])
        table.to_csv(directory / "exports/stations.csv", index_label="station")


def extract_interval(table, frame):
    wide = table.pivot(index="time", columns="station")
    columns = ("value", "lower", "upper")
    return PredictionInterval(*(wide[name][frame.columns].to_numpy() for name in columns))


def find_border_cells(plan, frame):
    """Return (T, S) masks of the cells near a border in time, and near one between stations."""
    rows = np.arange(len(frame))[:, None] + plan.stations.slot_range[0]
    borders = [window.core.start for window in plan.windows[1:]]
    is_near_in_time = (np.abs(rows + 0.5 - borders) < BORDER_STEPS).any(axis=1)
    group_ids = pd.Series(0, list(plan.stations.names))
    for index, group in enumerate(plan.groups):
        group_ids.iloc[group.core_indices] = index
    group_ids = group_ids[frame.columns].to_numpy()
    correlations = frame.diff().corr().fillna(-1).to_numpy()
    neighbours = np.argsort(-correlations, axis=1)[:, 1 : BORDER_NEIGHBOUR_COUNT + 1]
    is_near_in_space = (group_ids[neighbours] != group_ids[:, None]).any(axis=1)
    return np.broadcast_arrays(is_near_in_time[:, None], is_near_in_space)


def format_error_ratio(errors, cell_mask):
    """Return the ratio of the two (T, S) `errors` in `cell_mask`, ± two standard errors.

    The independent units are spans of 2 · BORDER_STEPS steps at one station.
    """
    if not cell_mask.any():
        return "none"
    span_starts = np.arange(0, errors.shape[1], 2 * BORDER_STEPS)
    partitioned, whole = np.add.reduceat(errors * cell_mask, span_starts, axis=1)
    ratio = partitioned.sum() / whole.sum()
    standard_error = np.linalg.norm(partitioned - ratio * whole) / whole.sum()
    return f"{ratio:.3f} ± {2 * standard_error:.3f}"


def compare_with_whole(name, truth, max_cells):
    """Fill `truth` with added gaps as a whole, and in partitions of at most `max_cells`."""
    frame = to_frame(add_gaps(truth))
    coordinates = frame.attrs.pop("coordinates", {})
    # Smaller maxima do not change the plan, but allow a small `max_cells`.
    core_count = min(len(truth.stations), 80)
    partitioning = {
        "core_stations": core_count,
        "overlap_stations": core_count // 4,
        "max_cells": max_cells,
    }
    with tempfile.TemporaryDirectory() as directory:
        write_exports(directory := Path(directory), [frame], coordinates)
        plan, _ = run_workflow(directory, partitioning)
        partitioned = extract_interval(pd.read_parquet(directory / "results/grid/filled"), frame)
        whole = extract_interval(sparsesense.fill(directory / "exports"), frame)
    is_scored = truth.observed & frame.isna().to_numpy() & ~np.isnan(whole.values)
    in_time, in_space = find_border_cells(plan, frame)
    row = {"network": name, "groups × windows": f"{len(plan.groups)} × {len(plan.windows)}"}
    errors = np.array([np.abs(fill.values - truth.values) for fill in (partitioned, whole)])
    errors[:, ~is_scored] = 0
    selections = {"all": is_scored, "time borders": in_time, "station borders": in_space}
    row |= {label: format_error_ratio(errors, cells) for label, cells in selections.items()}
    for label, fill in {"partitioned": partitioned, "whole": whole}.items():
        row[f"coverage %, {label}"] = round(100 * fill.contains(truth.values)[is_scored].mean(), 1)
    return row


def measure_accuracy(mirror):
    traffic = replace(melbourne.load(mirror / "melbourne", "vehicles"), coordinates=None)
    particles = replace(beijing.load(mirror / "beijing", "PM2.5"), coordinates=None)
    cases = [
        ("simulated city, 6,000 × 120", simulate(6000, 120, seed=7), 360_000),
        ("Melbourne, 2,976 × 140, no coordinates", traffic, 180_000),
        ("simulated city, 40,000 × 24", simulate(40_000, 24, seed=7), 150_000),
        ("Beijing PM2.5, 35,064 × 12", particles, 70_000),
    ]
    rows = [compare_with_whole(*case) for case in cases]
    caption = (
        "The MAE of the partitions relative to one fill, ± two standard errors, with a fifth of "
        f"the readings masked: at all cells, within {BORDER_STEPS} steps of a border, and at "
        f"stations of which one of the {BORDER_NEIGHBOUR_COUNT} most correlated others is in "
        "another group."
    )
    return to_markdown(pd.DataFrame(rows), caption)


def measure_size(station_count, step_count):
    """Fill simulated cities that stand in a row, each written to its own file."""
    coordinates = {}

    def simulate_cities():
        for index in range(station_count // CITY_STATIONS):
            panel = simulate_city_with_gaps(step_count, CITY_STATIONS, seed=index)
            names = [f"{index}_{name}" for name in panel.stations]
            points = panel.coordinates + np.array([index * CITY_SPACING_KM, 0])
            coordinates.update(zip(names, points, strict=True))
            yield pd.DataFrame(panel.values.round(2), panel.times, names)

    with tempfile.TemporaryDirectory() as directory:
        write_exports(directory := Path(directory), simulate_cities(), coordinates)
        plan, usage = run_workflow(directory, {})
    return {
        "stations × steps": f"{len(coordinates):,} × {step_count:,}",
        "million cells": len(coordinates) * step_count / 1e6,
        "partitions": plan.partition_count,
        "CPU seconds": usage.ru_utime + usage.ru_stime,
        "peak MiB of a job": usage.ru_maxrss / MAXRSS_UNITS_PER_MIB,
    }


def measure_scale(sizes):
    table = pd.DataFrame([measure_size(*map(int, size.split("x"))) for size in sizes])
    seconds_per_cell = table["CPU seconds"] / table["million cells"]
    table = table.round({"million cells": 1, "CPU seconds": 0, "peak MiB of a job": 0})
    table["relative time per cell"] = (seconds_per_cell / seconds_per_cell[0]).round(2)
    caption = "NAME_filled of simulated readings in Parquet, with the default partitioning."
    return to_markdown(table, caption)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("study", choices=["accuracy", "scale"])
    parser.add_argument("arguments", nargs="*")
    options = parser.parse_args()
    if options.study == "accuracy":
        text = measure_accuracy(Path(*options.arguments))
    else:
        text = measure_scale(options.arguments or ["400x5000", "800x10000"])
    publish_result(f"partitions.py {options.study}", text)
