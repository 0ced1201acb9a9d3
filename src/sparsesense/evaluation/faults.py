"""Injection of simulated faults into readings, and the scores of fault detectors."""

from itertools import product

import numpy as np
import pandas as pd

from sparsesense.faults.viterbi import DRIFT, FAULT_NAMES, NOISE, OFFSET, SPIKE, STUCK, FaultCodes
from sparsesense.gaps import compute_observed_mean
from sparsesense.geometry import compute_positions, find_nearest_neighbours
from sparsesense.kinds import Kind
from sparsesense.model.station_groups import StationGroup
from sparsesense.panel import Array, Mask, Panel

SEGMENT_LENGTH_RANGE = (24, 96)  # in steps
# In standard deviations of the station's readings.
MAGNITUDE_RANGES = {SPIKE: (3, 8), STUCK: (0, 0), OFFSET: (1, 3), DRIFT: (2, 4), NOISE: (0.5, 1.5)}
EVENT_MAGNITUDE_RANGE = (3, 10)
EVENT_RISE_RANGE = (1, 24)  # in steps
EVENT_RECESSION_RANGE = (1, 18)  # the time constant, in steps
FALLING_EVENT_FRACTION = 0.25
Z_SCORE_THRESHOLDS = (2, 3, 4, 6, 9, 14, 25, 50, np.inf)
RUN_LENGTH_THRESHOLDS = (3, 4, 6, 9, 14, 22, np.inf)
BUDDY_COUNT = 5  # neighbours in the buddy check


def inject_faults(
    panel: Panel, fraction: float, seed: int, length_range: tuple[int, int] = SEGMENT_LENGTH_RANGE
) -> tuple[Panel, FaultCodes]:
    """Corrupt a `fraction` of the readings, and return the panel and its (T, S) fault codes.

    Each fault type gets an equal part of `fraction`, and at least one segment.
    """
    rng = np.random.default_rng(seed)
    values = panel.values.copy()
    observed = panel.observed
    faults = np.zeros(values.shape, np.int8)
    stds = _compute_stds(values)
    cells = np.argwhere(observed)
    for fault, magnitude_range in MAGNITUDE_RANGES.items():
        corrupted_count = 0
        for start, station in cells[rng.permutation(len(cells))]:
            length = 1 if fault == SPIKE else rng.integers(*length_range, endpoint=True)
            segment = slice(start, start + length), station
            if corrupted_count >= fraction * len(cells) / len(MAGNITUDE_RANGES):
                break
            if faults[segment].any():
                continue
            magnitude = rng.choice([-1, 1]) * rng.uniform(*magnitude_range) * stds[station]
            profiles = {DRIFT: np.arange(1, length + 1) / length, NOISE: rng.normal(size=length)}
            profile = profiles.get(fault, np.ones(length))
            values[segment] += magnitude * profile[: len(values[segment])]
            if fault == STUCK:
                values[segment] = np.where(observed[segment], values[start, station], np.nan)
            faults[segment] = np.where(observed[segment], fault, 0)
            corrupted_count += int(observed[segment].sum())
    return panel.with_values(values), faults


def inject_events(panel: Panel, fraction: float, seed: int) -> tuple[Panel, Mask]:
    """Add real local events to a `fraction` of the readings; return them with their (T, S) mask.

    An event rises, may stay level, and recedes exponentially, like a flood, a plume or a traffic
    jam. Its size fluctuates. A fall stops at the station's lowest reading.
    """
    rng = np.random.default_rng(seed)
    values = panel.values.copy()
    observed = panel.observed
    is_event = np.zeros(values.shape, bool)
    stds = _compute_stds(values)
    cells = np.argwhere(observed)
    event_count = 0
    for start, station in cells[rng.permutation(len(cells))]:
        if event_count >= fraction * len(cells):
            break
        profile = _sample_event_profile(rng)[: len(values) - start]
        segment = slice(start, start + len(profile)), station
        if is_event[segment].any():
            continue
        sign = -1 if rng.random() < FALLING_EVENT_FRACTION else 1
        excess = sign * rng.uniform(*EVENT_MAGNITUDE_RANGE) * stds[station] * profile
        if sign < 0:
            room = np.nanmin(values[segment]) - np.nanmin(panel.values[:, station])
            excess *= min(room / max(-excess.min(), 1e-300), 1)
        values[segment] += excess
        is_event[segment] = observed[segment]
        event_count += int(observed[segment].sum())
    return panel.with_values(values), is_event


def _sample_event_profile(rng: np.random.Generator) -> Array:
    """Return an event's relative size at each step, with a peak near 1."""
    rise_steps = round(np.exp(rng.uniform(*np.log(EVENT_RISE_RANGE))))
    rise = np.sin(np.arange(1, rise_steps + 1) / rise_steps * np.pi / 2) ** 2
    plateau = np.ones(rng.integers(2, 12) if rng.random() < 0.3 else 0)
    time_constant = np.exp(rng.uniform(*np.log(EVENT_RECESSION_RANGE)))
    recession = np.exp(-np.arange(1, 3 * time_constant) / time_constant)
    profile = np.concatenate([rise, plateau, recession])
    fluctuations = np.convolve(rng.normal(size=len(profile) + 2), np.ones(3) / np.sqrt(3), "valid")
    return profile * np.exp(rng.uniform(0, 0.25) * fluctuations)


def _compute_stds(values: Array) -> Array:
    squared_deviations = (values - compute_observed_mean(values, axis=0)) ** 2
    return np.sqrt(compute_observed_mean(squared_deviations, axis=0))


def run_fault_detector(panel: Panel) -> FaultCodes:
    """Return the (T, S) fault codes that `check` assigns to a quantity of kind `level`."""
    station_count = len(panel.stations)
    group = StationGroup(np.arange(station_count), station_count)
    return group.detect_faults(panel, Kind()).faults


def score_detectors(panel: Panel, fraction: float, seeds: list[int]) -> pd.DataFrame:
    """Tabulate each detector's F1, precision and recall by fault type, averaged over `seeds`."""
    rows = []
    for seed in seeds:
        corrupted, faults = inject_faults(panel, fraction, seed)
        truth = faults > 0
        flags = {"check": run_fault_detector(corrupted) > 0} | _run_baselines(corrupted, truth)
        for method, flagged in flags.items():
            precision = truth[flagged].sum() / max(int(flagged.sum()), 1)
            recalls = {
                FAULT_NAMES[fault]: flagged[faults == fault].mean() for fault in MAGNITUDE_RANGES
            }
            f1 = compute_f1(flagged, truth)
            rows.append({"method": method, "f1": f1, "precision": precision, **recalls})
    table = pd.DataFrame(rows).groupby("method", sort=False).mean()
    flagged_fraction = np.count_nonzero(run_fault_detector(panel)) / panel.observed.sum()
    table.loc["check", "untouched_flagged"] = flagged_fraction
    return table.reset_index()


def compute_f1(flagged: Mask, truth: Mask) -> float:
    return float(2 * (flagged & truth).sum() / max(int(flagged.sum() + truth.sum()), 1))


def select_best_union(candidates: list[list[Mask]], truth: Mask) -> Mask:
    """Return the union of one mask from each list of `candidates` that has the highest F1."""
    # The search is exhaustive, so it works on masks packed to one bit a cell.
    packed_candidates = [list(map(np.packbits, masks)) for masks in candidates]
    packed_truth = np.packbits(truth)
    fault_count = truth.sum()

    def compute_half_f1(flagged: np.ndarray) -> float:
        true_positive_count = np.bitwise_count(flagged & packed_truth).sum()
        return true_positive_count / (np.bitwise_count(flagged).sum() + fault_count)

    best = max(map(np.bitwise_or.reduce, product(*packed_candidates)), key=compute_half_f1)
    return np.unpackbits(best, count=truth.size).reshape(truth.shape).astype(bool)


def _run_baselines(panel: Panel, truth: Mask) -> dict[str, Mask]:
    """Run the standard tests, alone and together, with the thresholds that maximize F1."""
    frame = pd.DataFrame(panel.values)
    hampel_scores = [
        _compute_robust_z_scores(frame - frame.rolling(window, center=True, min_periods=2).median())
        for window in (5, 25)
    ]
    buddy_scores = _compute_buddy_scores(panel)
    run_lengths = _compute_run_lengths(panel)
    candidates = {
        "Hampel": [scores > limit for scores in hampel_scores for limit in Z_SCORE_THRESHOLDS],
        "buddy": [buddy_scores > limit for limit in Z_SCORE_THRESHOLDS],
        "repeats": [run_lengths >= limit for limit in RUN_LENGTH_THRESHOLDS],
    }
    flags = {name: select_best_union([masks], truth) for name, masks in candidates.items()}
    return flags | {"all three": select_best_union(list(candidates.values()), truth)}


def _compute_robust_z_scores(residuals: pd.DataFrame) -> Array:
    """Return (T, S) absolute deviations from each station's median, over 1.48 · MAD."""
    deviations = (residuals - residuals.median()).abs()
    mad = deviations.median().clip(lower=0.1 * deviations.mean() + 1e-12)
    return (deviations / (1.48 * mad)).to_numpy()


def _compute_buddy_scores(panel: Panel) -> Array:
    """Return (T, S) z-scores of the scaled readings against their neighbours' median."""
    frame = pd.DataFrame(panel.values)
    scale = frame.quantile(0.9) - frame.quantile(0.1) + 1e-12
    scaled = ((frame - frame.median()) / scale).to_numpy()
    neighbours = find_nearest_neighbours(compute_positions(panel), BUDDY_COUNT)
    medians = np.ma.median(np.ma.masked_invalid(scaled[:, neighbours]), axis=2).filled(np.nan)
    return _compute_robust_z_scores(pd.DataFrame(scaled - medians))


def _compute_run_lengths(panel: Panel) -> Array:
    """Return (T, S): the length of the run of equal readings that contains each reading."""
    lengths = np.zeros(panel.values.shape)
    for station, is_observed in enumerate(panel.observed.T):
        run_ids = np.cumsum(np.diff(panel.values[is_observed, station], prepend=np.nan) != 0)
        lengths[is_observed, station] = np.bincount(run_ids)[run_ids]
    return lengths
