"""Estimate the probability that an anomalous segment is a fault, and not a real local event.

The model is a logistic regression for each type of fault, on features of the segment's shape. Each
feature is signed so that a higher value is evidence of a fault, and no weight is negative.
`benchmarks/faults.py classifier` fits the weights, and writes them to `classifier_weights.json`.
"""

import json
from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np

from sparsesense.faults.segments import Segments
from sparsesense.faults.viterbi import DRIFT, FAULT_NAMES, FaultCodes
from sparsesense.gaps import find_next_rows, find_previous_rows
from sparsesense.panel import Array

WEIGHTS_FILENAME = "classifier_weights.json"
MAX_DURATION = 24
FLOOR_MARGIN = 0.25  # below the first percentile
# The fraction of faults in the training data counts for this many of a network's own segments.
PRIOR_SEGMENT_COUNT = 10
MAX_PRIOR_SHIFT = 2.5  # in log-odds


class SegmentFeatures(NamedTuple):
    """(M,) evidence of a fault. The residuals r are in units of the minimum fault magnitude."""

    magnitude: Array  # the mean of |r|
    duration: Array  # the count of readings, up to `MAX_DURATION`
    exceedance: Array  # the distance beyond the station's valid range, in lengths of that tail
    undershoot: Array  # the fraction of readings below that range
    floor_crossing: Array  # low if it stays within the range where noise would fall below it
    station_symmetry: Array  # low at a station whose valid readings have a long tail on one side
    symmetry: Array  # low if r is skewed, as in a series of bursts
    edge_sharpness: Array  # the smaller of the first and the last step, relative to the peak
    regularity: Array  # how closely r follows a constant or, for a drift, a straight line
    roughness: Array  # the changes within it, relative to r
    is_ongoing: Array  # makes up for the evidence that a segment lacks until it ends


def compute_features(
    segments: Segments, z: Array, residuals: Array, quantiles: Array
) -> SegmentFeatures:
    """Describe `segments` of the (T, S) readings `z`, whose valid ones have the (5, S) `quantiles`.

    All arrays are in units of each station's minimum fault magnitude.
    """
    values = z[segments.cells]
    r = residuals[segments.cells]
    p1, p10, p50, p90, p99 = quantiles[:, segments.stations]
    peak = segments.compute_maxima(np.abs(r)) + 1e-6
    rms = np.sqrt(segments.compute_means(r**2)) + 1e-6
    exceedances = np.maximum((p1 - values) / (p10 - p1 + 0.1), (values - p99) / (p99 - p90 + 0.1))
    station_skewness = segments.compute_means((p99 + p1 - 2 * p50) / (p99 - p1 + 1e-9))

    # Least squares through the origin: r = β · template + error.
    steps = segments.rows - segments.rows[segments.first_cells][segments.ids] + 1
    template = np.where(segments.faults[segments.ids] == DRIFT, steps, 1.0)
    slopes = segments.compute_sums(r * template) / segments.compute_sums(template**2)
    errors = r - slopes[segments.ids] * template
    rms_error = np.sqrt(segments.compute_means(errors**2))
    sign_imbalance = segments.compute_means(np.sign(errors.round(9)))

    change_count = np.maximum(segments.lengths - 1, 1)
    rms_change = np.sqrt(segments.compute_sums(segments.compute_changes(r) ** 2) / change_count)

    # Normal noise of this size falls below the floor with probability Φ(−h) ≈ logistic(−1.7 h).
    floor = p1 - FLOOR_MARGIN
    heights = (values - r - floor) / rms[segments.ids]
    expected_count = segments.compute_sums(to_probability(-1.7 * heights))
    crossing_count = segments.compute_sums(values < floor)

    return SegmentFeatures(
        magnitude=np.log(segments.compute_means(np.abs(r)) + 0.05),
        duration=np.log(np.minimum(segments.lengths, MAX_DURATION)),
        exceedance=np.log1p(segments.compute_maxima(exceedances).clip(0, 20)),
        undershoot=np.sqrt(crossing_count / segments.lengths),
        floor_crossing=-np.log1p(expected_count / (1 + 3 * crossing_count)),
        station_symmetry=-np.abs(station_skewness),
        symmetry=-np.abs(sign_imbalance),
        edge_sharpness=np.log(_compute_smaller_edges(segments, residuals) / peak + 0.05),
        regularity=-np.log(rms_error / rms + 0.03 + 1 / segments.lengths**2),
        roughness=np.where(segments.lengths > 1, np.log(rms_change / rms + 0.02), 0),
        is_ongoing=segments.is_ongoing.astype(float),
    )


def compute_log_odds(features: SegmentFeatures, faults: FaultCodes) -> Array:
    """Return the (M,) log-odds of a fault, at the fraction of faults in the training data."""
    log_odds = np.zeros(len(faults))
    for name, model in _load_models().items():
        is_selected = faults == FAULT_NAMES.index(name)
        log_odds[is_selected] = model["intercept"]
        for feature, values in features._asdict().items():
            log_odds[is_selected] += model[feature] * values[is_selected]
    return log_odds


def fit_prior_shifts(log_odds: Array, faults: FaultCodes) -> Array:
    """Return, by fault code, what to add to `log_odds` for this network's fraction of faults.

    Where most anomalies look like events, as on rivers, a doubtful one probably is one too. The
    fraction is estimated by expectation-maximization (Saerens, Latinne and Decaestecker, 2002).
    """
    shifts = np.zeros(len(FAULT_NAMES))
    for name, model in _load_models().items():
        code, prior = FAULT_NAMES.index(name), model["fault_fraction"]
        selected = log_odds[faults == code]
        for _ in range(20):
            fault_count = to_probability(selected + shifts[code]).sum()
            fraction = (fault_count + PRIOR_SEGMENT_COUNT * prior) / (
                len(selected) + PRIOR_SEGMENT_COUNT
            )
            shifts[code] = np.log(fraction / (1 - fraction)) - np.log(prior / (1 - prior))
    return shifts.clip(-MAX_PRIOR_SHIFT, MAX_PRIOR_SHIFT)


def to_probability(log_odds: Array) -> Array:
    return (1 + np.tanh(log_odds / 2)) / 2


@cache
def _load_models() -> dict[str, dict[str, float]]:
    return json.loads(files(__package__).joinpath(WEIGHTS_FILENAME).read_text("utf-8"))


def _compute_smaller_edges(segments: Segments, residuals: Array) -> Array:
    """Return the (M,) smaller of the steps in `residuals` into each segment and out of it."""
    padded = np.pad(residuals, ((1, 1), (0, 0)))  # the residual is 0 outside the record
    observed = ~np.isnan(padded)
    stations = segments.stations[segments.first_cells]
    first_rows = segments.rows[segments.first_cells] + 1
    last_rows = segments.rows[segments.last_cells] + 1
    previous_rows = find_previous_rows(observed)[first_rows - 1, stations]
    next_rows = find_next_rows(observed)[last_rows + 1, stations]
    first_steps = np.abs(padded[first_rows, stations] - padded[previous_rows, stations])
    last_steps = np.abs(padded[last_rows, stations] - padded[next_rows, stations])
    return np.where(segments.is_ongoing, first_steps, np.minimum(first_steps, last_steps))
