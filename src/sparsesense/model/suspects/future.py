"""Allow for an event in the forecast of a station whose latest readings are suspect.

One forecast ignores those readings as a fault, and another accepts them. The second was fitted to
ordinary readings, so it returns to normal too soon and too surely. It gets an added error

    x(h) ~ N(m, m² + σ² · h · d),   m = w · (y − f) · d,   d = exp(−(h − 1) / τ).

Here h counts steps since the last reading y, f is that forecast's first value, and σ is the size of
the latest changes. An event that has lasted longer is expected to last longer, which sets τ. The
result is the mixture of the two forecasts, weighted by the fault probability.
"""

import logging
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from sparsesense.calibration.conformal import PROBABILITIES, Z_SCORES, PredictionInterval
from sparsesense.errors import format_names
from sparsesense.faults.segments import Segments
from sparsesense.model.estimates import EstimateOptions, Estimates
from sparsesense.model.suspects.screening import Screening
from sparsesense.panel import Array, Indices
from sparsesense.record.decisions import ACCEPT, Decision
from sparsesense.record.record import Record
from sparsesense.record.time_grid import to_instants

PERSISTENCE_WEIGHT = 0.5  # w
MIN_TIME_CONSTANT = 8  # τ, in steps
TIME_CONSTANT_PER_STEP = 2  # for each step that the event has lasted
CHANGE_COUNT = 3  # the latest changes, which give σ
MAX_AGE_STEPS = 48  # an older suspect reading has no bearing on the future

logger = logging.getLogger(__name__)


class OngoingEvents(NamedTuple):
    """(E,) the suspect runs that end with their station's latest reading."""

    stations: Indices
    fault_probabilities: Array
    last_values: Array
    change_scales: Array
    durations: Indices  # in steps
    ages: Indices  # steps from the last reading to the record's end

    @classmethod
    def from_screening(cls, screening: Screening, record: Record) -> Self:
        """Find them in `screening`, which covers the last rows of `record`."""
        readings = record.panel.values[-len(screening.values) :]
        readings = np.where(screening.is_removed, np.nan, readings)
        observed = ~np.isnan(readings)
        runs = Segments.from_faults((screening.is_suspect & observed).astype(np.int8), observed)
        ages = len(readings) - 1 - runs.rows[runs.last_cells]
        selected = np.flatnonzero(runs.is_ongoing & (ages <= MAX_AGE_STEPS))
        stations = runs.stations[runs.last_cells[selected]]
        last_values, change_scales = np.zeros((2, len(selected)))
        for index, (station, length) in enumerate(
            zip(stations, runs.lengths[selected], strict=True)
        ):
            rows = np.flatnonzero(observed[:, station])[-min(length, CHANGE_COUNT) - 1 :]
            changes = np.diff(readings[rows, station]) / np.diff(rows)
            last_values[index] = readings[rows[-1], station]
            change_scales[index] = np.sqrt(np.sum(changes**2) / max(len(changes), 1))
        durations = runs.rows[runs.last_cells] - runs.rows[runs.first_cells] + 1
        probabilities = runs.compute_means(screening.probabilities[runs.cells])
        return cls(
            stations=stations,
            fault_probabilities=probabilities[selected].round(2),
            last_values=last_values,
            change_scales=change_scales,
            durations=durations[selected],
            ages=ages[selected],
        )

    def accept_readings(self, record: Record, screening: Screening) -> Record:
        """Return `record` with decisions that accept the suspect readings of these events."""
        times = record.panel.times[-len(screening.values) :]
        instants = to_instants(record.grid.to_index(times))
        first_rows = len(times) - self.ages - self.durations
        accepted = [
            Decision(record.panel.stations[station], instant, instant, ACCEPT, "")
            for station, row in zip(self.stations, first_rows, strict=True)
            for instant in instants[row:][screening.is_suspect[row:, station]]
        ]
        return replace(record, decisions=(*accepted, *(record.decisions or ())))

    def list_probabilities(self, station_count: int) -> Array:
        """Return the (S,) fault probabilities; 0 at a station whose latest reading is valid."""
        probabilities = np.zeros(station_count)
        probabilities[self.stations] = self.fault_probabilities
        return probabilities

    def log_warning(self, record: Record, is_replaced: bool) -> None:
        if not len(self.stations):
            return
        names = format_names(record.panel.stations[station] for station in self.stations)
        subject = (
            f"the latest {record.quantity} readings" if record.quantity else "the latest readings"
        )
        consequence = (
            "are ignored" if is_replaced else "may be a real event, which the result allows for"
        )
        logger.warning(
            "%s at %s are suspect (fault_probability %s) and %s; accept or reject them with "
            "`check --events` and --decisions",
            subject,
            names,
            ", ".join(f"{probability:g}" for probability in self.fault_probabilities[:6]),
            consequence,
        )


def mix_forecasts(
    cleaned: Estimates,
    accepted: Estimates,
    events: OngoingEvents,
    record: Record,
    options: EstimateOptions,
) -> Estimates:
    """Return `cleaned`, mixed with `accepted` at the stations of `events`. It is modified."""
    kind, columns = record.kind, events.stations
    sample_cleaned, sample_accepted = cleaned.sample_path, accepted.sample_path
    assert sample_cleaned and sample_accepted
    medians = accepted.interval.values[:, columns]
    means, scales = _predict_added_error(events, medians)
    if kind.is_cumulative:  # a meter keeps what it has counted
        means, scales = np.zeros((2, *medians.shape))
    limits = options.get_limits(kind)

    # Each explanation's quantiles at Z_SCORES, as point masses, give the mixture's quantiles.
    fault_quantiles, accepted_quantiles = (
        np.array([sample(np.full(cleaned.status.shape, z))[:, columns] for z in Z_SCORES])
        for sample in (sample_cleaned, sample_accepted)
    )
    z_scores = Z_SCORES[:, None, None]
    deviations = np.sign(z_scores) * np.hypot(accepted_quantiles - medians, scales * z_scores)
    event_quantiles = (medians + means + deviations).clip(*limits)
    masses = np.gradient(PROBABILITIES)[:, None]
    masses = np.vstack(
        [masses * events.fault_probabilities, masses * (1 - events.fault_probabilities)]
    )
    support = np.concatenate([fault_quantiles, event_quantiles])
    order = np.argsort(support, axis=0)
    support = np.take_along_axis(support, order, axis=0)
    cumulative_masses = np.take_along_axis(masses[:, None], order, axis=0).cumsum(axis=0)

    def compute_quantiles(levels: Array | float) -> Array:
        ranks = np.sum(cumulative_masses < levels, axis=0, keepdims=True).clip(max=len(support) - 1)
        return np.take_along_axis(support, ranks, axis=0)[0]

    def sample_path(rng: np.random.Generator | Array) -> Array:
        path = sample_cleaned(rng)
        if isinstance(rng, np.ndarray):
            path[:, columns] = compute_quantiles(
                np.interp(rng[:, columns], Z_SCORES, PROBABILITIES)
            )
            return path
        is_event = rng.random(len(columns)) >= events.fault_probabilities
        errors = means + scales * rng.standard_normal(len(columns))
        event_path = (sample_accepted(rng)[:, columns] + errors).clip(*limits)
        path[:, columns] = np.where(is_event, event_path, path[:, columns])
        return path

    tail = (1 - options.level / 100) / 2
    mixed = PredictionInterval(*map(compute_quantiles, (0.5, tail, 1 - tail)))
    extremes = np.vstack([events.last_values, cleaned.interval.values[:1, columns]])
    mixed = options.round_interval(mixed, extremes)
    for bound, values in zip(cleaned.interval, mixed, strict=True):
        bound[:, columns] = values.clip(*limits)
    return cleaned._replace(sample_path=sample_path)


def _predict_added_error(events: OngoingEvents, medians: Array) -> tuple[Array, Array]:
    """Return the (H, E) mean and scale of x, given the (H, E) forecast that accepts the events."""
    first_medians = pd.DataFrame(medians).bfill().to_numpy()[0]  # some steps may be missing
    leads = np.arange(1, len(medians) + 1)[:, None] + events.ages
    time_constants = np.maximum(TIME_CONSTANT_PER_STEP * events.durations, MIN_TIME_CONSTANT)
    decay = np.exp(-(leads - 1) / time_constants)
    means = PERSISTENCE_WEIGHT * (events.last_values - first_medians) * decay
    return means, np.hypot(events.change_scales * np.sqrt(leads * decay), means)
