"""Decide which readings are suspect, and give each the probability that it is a fault."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from sparsesense.faults import classifier
from sparsesense.faults.anomalies import Anomalies, AnomalyModel
from sparsesense.faults.point_masses import PointMasses
from sparsesense.faults.ranges import ValidRanges
from sparsesense.faults.segments import Segments
from sparsesense.faults.stuck_values import RepeatProbabilities
from sparsesense.faults.viterbi import CLOCK, DRIFT, NO_FAULT, SPIKE, STUCK, FaultCodes
from sparsesense.numerics import sample_segments
from sparsesense.panel import Array, Mask, Panel

# Fitting samples the larger of these two sizes from a long record.
SAMPLE_CELLS = 300_000
MIN_SAMPLE_STEPS = 1500
SEGMENT_STEPS = 500

# A suspect reading keeps its value, so a doubtful anomaly is better listed than missed.
MIN_SUSPECT_PROBABILITY = 0.2
MAX_DOUBTFUL_READINGS = 500  # a longer anomaly is suspect only if it is probably a fault
MAX_NEW_READINGS = 24  # an ongoing anomaly is suspect for this long, whatever its probability
PROBABILITY_RANGE = (0.01, 0.99)  # only a decision or an impossible value gives certainty
TEST_PROBABILITY = 0.95  # of a segment that the test for stuck values or for clock shifts finds
# The best evidence of a fault is the step with which it ends. Until then, an event stays within
# a 90% interval. A gradual change that has not ended is more likely real than not.
MAX_ONGOING_PROBABILITY = 0.9
MAX_ONGOING_DRIFT_PROBABILITY = 0.3
MIN_LONE_PROBABILITY = 0.8  # of an anomalous latest reading that follows a normal one
# The reference does not fit a station at which this many anomalies cover this fraction of the
# readings, or at which they cover nearly all.
MIN_POOR_FIT_FRACTION = 0.2
MIN_POOR_FIT_SEGMENTS = 5
MAX_ANOMALOUS_FRACTION = 0.9


class Detection(NamedTuple):
    faults: FaultCodes  # (T, S); 0 unless the reading is suspect
    probabilities: NDArray[np.float32]  # (T, S) of a fault; 1 if the reading is excluded

    @classmethod
    def create_empty(cls, shape: tuple[int, ...]) -> Self:
        return cls(np.zeros(shape, np.int8), np.zeros(shape, np.float32))


@dataclass(frozen=True)
class FaultDetector:
    anomaly_model: AnomalyModel
    ranges: ValidRanges
    has_poor_fit: Mask  # (S,) stations that the reference does not fit
    prior_shifts: Array  # by fault code; see `classifier.fit_prior_shifts`

    @classmethod
    def fit(cls, panel: Panel) -> Self:
        """Fit to all readings, and then again without those that the first fit finds suspect."""
        sample = _sample_panel(panel)
        repeat_probabilities = RepeatProbabilities.fit(panel.values)
        point_masses = PointMasses.fit(panel.values)
        anomaly_model = AnomalyModel.fit(sample, repeat_probabilities, point_masses)
        anomalies = anomaly_model.find_anomalies(sample)
        has_poor_fit = _find_poorly_fitted_stations(anomalies.faults, sample.observed)
        valid = sample.hide((anomalies.faults > 0) & ~has_poor_fit).values

        def fit_ranges(plausible: Array) -> ValidRanges:
            return ValidRanges.fit(valid, plausible, point_masses.floors, anomaly_model.scale)

        detector = cls(anomaly_model, fit_ranges(valid), has_poor_fit, np.empty(0))
        segments, features = detector.describe_anomalies(anomalies)
        log_odds = classifier.compute_log_odds(features, segments.faults)
        prior_shifts = classifier.fit_prior_shifts(log_odds, segments.faults)
        detector = replace(detector, prior_shifts=prior_shifts)
        probabilities = detector._classify_anomalies(anomalies, sample).probabilities
        detector = replace(detector, ranges=fit_ranges(sample.hide(probabilities > 0.5).values))
        screened = sample.hide(detector._classify_anomalies(anomalies, sample).faults > 0)
        anomaly_model = AnomalyModel.fit(screened, repeat_probabilities, point_masses)
        return replace(detector, anomaly_model=anomaly_model)

    @property
    def is_checked(self) -> Mask:
        """(S,) False for a station with too few readings, or that the reference does not fit."""
        return self.anomaly_model.has_enough_readings & ~self.has_poor_fit

    def detect_faults(self, panel: Panel, is_incremental: bool = False) -> Detection:
        """Screen `panel`. `is_incremental` reuses the rows shared with the previous such call."""
        anomalies = self.anomaly_model.find_anomalies(panel, is_incremental)
        return self._classify_anomalies(anomalies, panel)

    def describe_anomalies(
        self, anomalies: Anomalies
    ) -> tuple[Segments, classifier.SegmentFeatures]:
        """Return the segments that the classifier judges, and their features."""
        faults = np.where(np.isin(anomalies.faults, (STUCK, CLOCK)), NO_FAULT, anomalies.faults)
        segments = Segments.from_faults(faults, ~np.isnan(anomalies.z))
        quantiles = self.anomaly_model.to_fault_units(self.ranges.quantiles)
        features = classifier.compute_features(
            segments, anomalies.z, anomalies.residuals, quantiles
        )
        return segments, features

    def _classify_anomalies(self, anomalies: Anomalies, panel: Panel) -> Detection:
        detection = Detection.create_empty(panel.values.shape)
        if not anomalies.faults.any():
            return detection
        segments = Segments.from_faults(anomalies.faults, panel.observed)
        probabilities = self._estimate_probabilities(anomalies, segments)
        values = panel.values[segments.cells]
        stations = segments.stations[segments.first_cells]

        def exceeds_limits(limits: Array) -> Mask:
            low, high = limits[:, segments.stations]
            return segments.compute_maxima((values < low) | (values > high))

        thresholds = np.where(
            segments.lengths > MAX_DOUBTFUL_READINGS, 0.5, MIN_SUSPECT_PROBABILITY
        )
        is_suspect = probabilities >= thresholds
        is_suspect |= segments.is_ongoing & (segments.lengths <= MAX_NEW_READINGS)
        is_suspect &= ~self.has_poor_fit[stations] | (segments.faults == STUCK)
        # A local storm has the shape of a spike.
        is_spike = segments.faults == SPIKE
        is_upward = anomalies.residuals[segments.cells][segments.first_cells] > 0
        is_suspect &= ~(is_spike & is_upward & self.ranges.is_bursty[stations])
        # An extreme would distort the fit and the other stations' estimates even if it were real.
        is_suspect |= exceeds_limits(self.ranges.extreme_limits)
        probabilities[
            is_spike & (segments.lengths == 1) & exceeds_limits(self.ranges.absurd_limits)
        ] = 1

        detection.faults[segments.cells] = (segments.faults * is_suspect)[segments.ids]
        detection.probabilities[segments.cells] = (probabilities * is_suspect)[segments.ids]
        _relabel_repeats(detection.faults, panel.values)
        return detection

    def _estimate_probabilities(self, anomalies: Anomalies, segments: Segments) -> Array:
        """Return the (M,) probability that each of `segments` is a fault."""
        judged, features = self.describe_anomalies(anomalies)
        log_odds = classifier.compute_log_odds(features, judged.faults)
        log_odds += self.prior_shifts[judged.faults]
        by_cell = np.full(anomalies.faults.shape, TEST_PROBABILITY, np.float32)
        by_cell[judged.cells] = classifier.to_probability(log_odds)[judged.ids]
        probabilities = segments.compute_maxima(by_cell[segments.cells]).clip(*PROBABILITY_RANGE)

        is_drift = segments.faults == DRIFT
        upper = np.where(is_drift, MAX_ONGOING_DRIFT_PROBABILITY, MAX_ONGOING_PROBABILITY)
        lower = np.where((segments.lengths == 1) & ~is_drift, MIN_LONE_PROBABILITY, 0)
        return np.where(segments.is_ongoing, probabilities.clip(lower, upper), probabilities)


def _relabel_repeats(faults: FaultCodes, values: Array) -> None:
    """Label three or more equal suspect readings in a row as stuck, in place."""
    is_shape_fault = (faults > 0) & (faults != CLOCK)
    is_repeat = (values[1:] == values[:-1]) & is_shape_fault[1:] & is_shape_fault[:-1]
    starts_triple = is_repeat[1:] & is_repeat[:-1]
    for shift in range(3):
        faults[shift : len(faults) - 2 + shift][starts_triple] = STUCK


def _find_poorly_fitted_stations(faults: FaultCodes, observed: Mask) -> Mask:
    """Return the (S,) stations at which anomalies are too frequent to be exceptions."""
    segments = Segments.from_faults(np.where(faults == STUCK, NO_FAULT, faults), observed)
    station_count = faults.shape[1]
    reading_counts = np.bincount(segments.stations, minlength=station_count)
    long_starts = segments.first_cells[segments.faults != SPIKE]
    segment_counts = np.bincount(segments.stations[long_starts], minlength=station_count)
    fractions = reading_counts / np.maximum(observed.sum(axis=0), 1)
    is_frequent = (fractions > MIN_POOR_FIT_FRACTION) & (segment_counts >= MIN_POOR_FIT_SEGMENTS)
    return is_frequent | (fractions > MAX_ANOMALOUS_FRACTION)


def _sample_panel(panel: Panel) -> Panel:
    """Return evenly spaced segments of a long record, each ending in a missing row."""
    step_count = max(SAMPLE_CELLS // len(panel.stations), MIN_SAMPLE_STEPS)
    if len(panel) < 1.5 * step_count:
        return panel
    segments = sample_segments(panel.observed, step_count, SEGMENT_STEPS)
    rows = np.r_[*segments]
    values = panel.values[rows]
    values[np.isin(rows + 1, [segment.stop for segment in segments])] = np.nan
    return Panel(values, panel.times[rows], panel.stations, panel.coordinates)
