"""Measure fault detection, and results in the presence of faults and events, by default settings.

./run python benchmarks/faults.py STUDY MIRROR NETWORKS
./run python benchmarks/faults.py detection MIRROR NETWORKS [PYTHON]

STUDY is unmodified, detection, clocks, events, filling or logan.
PYTHON is an interpreter that has SaQC (`pip install saqc`), whose pins conflict with ours.
"""

import logging
import math
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from networks import add_gaps, format_with_mean, load_every_network, to_frame
from results_page import publish_result

import sparsesense
from sparsesense.evaluation import faults
from sparsesense.faults.detector import FaultDetector
from sparsesense.faults.segments import Segments
from sparsesense.faults.viterbi import CLOCK, FAULT_NAMES
from sparsesense.report.tables import to_markdown

FAULT_FRACTION = 0.03
EVENT_FRACTION = 0.04
SEEDS = [20, 21]
SUBSET_STATIONS, SUBSET_STEPS = 12, 2400  # for the slow studies
ORIGIN_COUNT = 40
ONSET_STEPS = 6
SHIFT_STEPS = 300
# SaQC's tests for outliers, offsets and constants, each at several thresholds.
SAQC_SCRIPT = """
import sys, warnings, numpy as np, pandas as pd, saqc
warnings.simplefilter("ignore")
values = np.load(sys.argv[1])
frame = pd.DataFrame(values, pd.date_range("2020", periods=len(values), freq="h")).rename(columns=str)
def run_test(test, **settings):
    flags = np.zeros(values.shape, bool)
    for index, name in enumerate(frame):
        series = frame[name].dropna()
        if len(series) > 30 and series.std() > 0:
            qc = getattr(saqc.SaQC((series / series.std()).to_frame()), test)(name, **settings)
            flags[:, index] = (qc.flags[name] > 0).reindex(frame.index, fill_value=False)
    return flags
np.savez(
    sys.argv[2],
    np.array([run_test("flagUniLOF", thresh=limit) for limit in (1.5, 2, 3, 6)]),
    np.array([run_test("flagOffset", thresh=limit, tolerance=0.5, window="100h") for limit in (0.8, 1.5, 3)]),
    np.array([run_test("flagConstants", thresh=1e-9, window=f"{hours}h", min_periods=hours // 2) for hours in (8, 20)]),
)
"""  # noqa: E501


def score_saqc(python, panel, is_faulty):
    """Return the F1 of the best combination of SaQC's tests, run in the interpreter `python`."""
    with tempfile.TemporaryDirectory() as directory:
        input_path, output_path = Path(directory, "values.npy"), Path(directory, "flags.npz")
        np.save(input_path, panel.values)
        subprocess.run([python, "-c", SAQC_SCRIPT, input_path, output_path], check=True)
        tests = [[*flags, np.zeros_like(is_faulty)] for flags in np.load(output_path).values()]
    return faults.compute_f1(faults.select_best_union(tests, is_faulty), is_faulty)


def list_subset_stations(panel):
    station_count = len(panel.stations)
    return np.arange(0, station_count, math.ceil(station_count / SUBSET_STATIONS))


def measure_unmodified(mirror, networks_directory):
    rows = []
    for name, panel in load_every_network(mirror, networks_directory, sys.maxsize):
        detector = FaultDetector.fit(panel)
        codes = detector.detect_faults(panel).faults
        is_flagged = codes > 0
        rates = is_flagged.sum(axis=0) / panel.observed.sum(axis=0)
        is_highest = panel.values >= np.nanquantile(panel.values, 0.999)
        rows.append(
            {
                "network": name,
                "flagged %": 100 * is_flagged.sum() / panel.observed.sum(),
                "worst station %": 100 * rates.max(),
                "highest 0.1% flagged %": 100 * is_flagged[is_highest].mean(),
                "unchecked stations": np.count_nonzero(~detector.is_checked),
            }
        )
        for station in np.flatnonzero(rates > 0.05):
            fault = FAULT_NAMES[np.bincount(codes[:, station])[1:].argmax() + 1]
            print(
                f"{name}, station {panel.stations[station]}: {rates[station]:.1%}, mostly {fault}"
            )
    return format_with_mean(rows, "The readings that are suspect in each whole, unmodified record.")


def measure_detection(mirror, networks_directory, python=None):
    rows = []
    for name, panel in load_every_network(mirror, networks_directory):
        scores = faults.score_detectors(panel, FAULT_FRACTION, SEEDS).set_index("method")
        row = {"network": name, **scores["f1"][["check", "all three"]]}
        if python:  # SaQC is slow, so it runs on one seed and a subset of the stations
            faulty, codes = faults.inject_faults(panel, FAULT_FRACTION, SEEDS[0])
            subset = list_subset_stations(panel)
            is_faulty = codes[:, subset] > 0
            is_flagged = faults.run_fault_detector(faulty)[:, subset] > 0
            row["check, subset"] = faults.compute_f1(is_flagged, is_faulty)
            row["SaQC, subset"] = score_saqc(python, faulty.columns(subset), is_faulty)
        rows.append(row)
    caption = (
        "The F1 score per reading, on simulated faults. "
        "The baselines' thresholds are selected on the scored data."
    )
    return format_with_mean(rows, caption)


def measure_clock_shifts(mirror, networks_directory):
    rows = []
    for name, panel in load_every_network(mirror, networks_directory, SUBSET_STEPS):
        if len(panel) < 2 * SHIFT_STEPS:
            continue
        steps_per_hour = round(3600 / panel.step_seconds)
        lags = np.array([1, -2, 8]) * steps_per_hour if steps_per_hour else np.array([1, -2, 3])
        values = panel.values.copy()
        is_shifted = np.zeros(values.shape, bool)
        stations = np.argsort(-panel.observed.sum(axis=0), kind="stable")[: 2 * len(lags) : 2]
        starts = np.linspace(100, len(panel) - SHIFT_STEPS - 100, len(lags)).astype(int)
        for station, start, lag in zip(stations, starts, lags, strict=True):
            cells = slice(start, start + SHIFT_STEPS), station
            values[cells] = np.roll(panel.values, lag, axis=0)[cells]
            is_shifted[cells] = ~np.isnan(values[cells])
        is_detected = is_shifted & (faults.run_fault_detector(panel.with_values(values)) == CLOCK)
        recalls = is_detected.sum(axis=0)[stations] / is_shifted.sum(axis=0)[stations].clip(1)
        rows.append([name, *recalls])
    table = pd.DataFrame(rows, columns=["network", "1 hour late", "2 hours early", "8 hours late"])
    counts = (table.set_index("network") > 0.5).sum()
    summary = pd.DataFrame(
        {"shift": counts.index, "found": counts.to_numpy(), "networks": len(table)}
    )
    caption = (
        f"The networks on which most of a simulated clock shift of {SHIFT_STEPS} steps is flagged. "
        "With daily readings, the shifts are 1, 2 and 3 days."
    )
    return to_markdown(summary, caption)


def find_covered_periods(measured, truth, is_event, replace_suspect=False):
    """Return whether the interval covers the mean, for each station and period with an event."""
    period = "1D" if measured.step_seconds < 86_400 else "W"
    frame = to_frame(truth)
    is_complete = frame.notna().resample(period).mean() == 1
    has_event = to_frame(truth.with_values(is_event)).resample(period).max()
    is_scored = (is_complete & has_event).to_numpy()[1:-1]  # the first and last may be partial
    means = frame.resample(period).mean().to_numpy()[1:-1][is_scored]
    table = sparsesense.fill(
        to_frame(measured),
        kind="level",
        method="kalman",
        per=period,
        replace_suspect=replace_suspect,
    )
    lower, upper = (
        table[bound].to_numpy().reshape(-1, len(truth.stations))[1:-1][is_scored]
        for bound in ("lower", "upper")
    )
    tolerance = 1e-9 * np.abs(means)  # for the order of summation
    return (lower - tolerance <= means) & (means <= upper + tolerance)


def find_covered_forecasts(measured, truth, is_event):
    """Return a row for each next-step forecast from within an event in the record's second half."""
    events = Segments.from_faults(is_event.astype(np.int8), truth.observed)
    ages = events.rows - events.rows[events.first_cells][events.ids]
    split = len(truth) // 2
    is_origin = (events.rows > split) & (np.diff(events.rows, append=-1) == 1)
    origins = np.random.default_rng(SEEDS[0]).permutation(np.flatnonzero(is_origin))[:ORIGIN_COUNT]
    frame = to_frame(measured)
    model = sparsesense.fit(frame[:split], kind="level")
    rows = []
    for origin in origins[np.argsort(events.rows[origins])]:
        row, station = events.rows[origin], events.stations[origin]
        if np.isnan(measured.values[row]).all():  # the record would end at an earlier row
            continue
        model.update(frame[split : row + 1])
        split = row
        hits = {"age": ages[origin]}
        for replace_suspect in (False, True):
            forecast = model.forecast(1, replace_suspect=replace_suspect).iloc[station]
            hits[replace_suspect] = (
                forecast.lower <= truth.values[row + 1, station] <= forecast.upper
            )
        rows.append(hits)
    return pd.DataFrame(rows, columns=["age", False, True])


def measure_events(mirror, networks_directory):
    logging.disable(logging.WARNING)  # each forecast from within an event warns
    rows = []
    for name, panel in load_every_network(mirror, networks_directory, SUBSET_STEPS):
        stations = np.sort(np.argsort(-panel.observed.sum(axis=0), kind="stable")[:SUBSET_STATIONS])
        truth, is_event = faults.inject_events(panel.columns(stations), EVENT_FRACTION, SEEDS[0])
        measured, _ = faults.inject_faults(truth, FAULT_FRACTION, SEEDS[1])
        forecasts = find_covered_forecasts(measured, truth, is_event)
        coverages = {
            "daily mean": find_covered_periods(measured, truth, is_event),
            "daily mean, replaced": find_covered_periods(measured, truth, is_event, True),
            "daily mean, with gaps": find_covered_periods(add_gaps(measured), truth, is_event),
            "next step": forecasts[False],
            "next step, at onset": forecasts[False][forecasts["age"] < ONSET_STEPS],
            "next step, replaced": forecasts[True],
        }
        rows.append({"network": name} | {key: 100 * hits.mean() for key, hits in coverages.items()})
    caption = (
        "The percentage of simulated events that the 90% interval covers, beside simulated faults. "
        "Daily networks have weekly means. Replaced is with --replace-suspect, gaps remove a "
        f"fifth of the readings, and the onset is an event's first {ONSET_STEPS} steps."
    )
    return format_with_mean(rows, caption)


def compute_fill_mae(panel, truth, trust_all=False):
    """Return the MAE of `kalman` on `panel`, at the cells that `add_gaps` masks in `truth`."""
    is_visible = add_gaps(truth).observed
    frame = to_frame(panel.hide(~is_visible))
    filled = sparsesense.fill(frame, method="kalman", wide=True, trust_all=trust_all)
    return np.abs(filled.to_numpy() - truth.values)[truth.observed & ~is_visible].mean()


def measure_filling(mirror, networks_directory):
    rows = []
    for name, truth in load_every_network(mirror, networks_directory):
        faulty, codes = faults.inject_faults(truth, FAULT_FRACTION, SEEDS[0])
        oracle_mae = compute_fill_mae(truth.hide(codes > 0), truth)
        ratios = {
            "default": compute_fill_mae(faulty, truth) / oracle_mae,
            "--trust-all": compute_fill_mae(faulty, truth, trust_all=True) / oracle_mae,
        }
        rows.append({"network": name} | ratios)
    caption = "The MAE of kalman with simulated faults, relative to its MAE with them removed."
    return format_with_mean(rows, caption)


def measure_logan_recall(_, networks_directory):
    removals = pd.read_csv(networks_directory / "logan/removed.csv", parse_dates=["time"])
    rows = []
    for quantity, removed in removals.groupby("quantity"):
        listed = sparsesense.check(networks_directory / f"logan/{quantity}.csv")
        rows.append(
            (quantity, len(removed), len(removed.merge(listed)) / len(removed), len(listed))
        )
    table = pd.DataFrame(rows, columns=["quantity", "removed", "recall", "listed"])
    caption = "The readings that the Logan River's technicians removed, and those flagged."
    return to_markdown(table.round(3), caption)


STUDIES = {
    "unmodified": measure_unmodified,
    "detection": measure_detection,
    "clocks": measure_clock_shifts,
    "events": measure_events,
    "filling": measure_filling,
    "logan": measure_logan_recall,
}

if __name__ == "__main__":
    if len(sys.argv) < 4 or sys.argv[1] not in STUDIES:
        sys.exit(__doc__)
    publish_result(f"faults.py {sys.argv[1]}", STUDIES[sys.argv[1]](*map(Path, sys.argv[2:])))
