"""Put suspect readings back into a fill, whose estimates assume that they are faults.

A suspect cell's distribution becomes a mixture. With the fault probability p it is the estimate's,
and otherwise it is the reading.
"""

import numpy as np

from sparsesense.calibration.conformal import PROBABILITIES, Z_SCORES, PredictionInterval
from sparsesense.faults.segments import Segments
from sparsesense.model.estimates import FILLED, SUSPECT, Estimates, StatusCodes
from sparsesense.model.suspects.screening import Screening
from sparsesense.panel import Array, Indices
from sparsesense.record.record import Record


def restore_suspect_readings(
    cleaned: Estimates, record: Record, screening: Screening, limits: tuple[float, float]
) -> Estimates:
    """Return `cleaned` with each suspect reading as its value. Its interval is modified in place.

    A gap within a run of suspect readings is part of the event, if that is real. It is then the
    estimate plus the interpolated excess of the readings over their estimates, within `limits`.
    """
    is_suspect = cleaned.status == SUSPECT
    if not is_suspect.any():
        return cleaned
    readings, (values, lower, upper) = record.panel.values, cleaned.interval
    runs = Segments.from_faults(is_suspect.astype(np.int8), record.panel.observed)
    rows, stations, ids = _span_runs(runs, cleaned.status)
    cells = rows, stations
    is_reading = is_suspect[cells]

    def interpolate_cells(table: np.ndarray) -> Array:
        """Return the (T, S) `table` at `cells`, interpolated between the suspect readings."""
        positions = stations * len(table) + rows
        return np.interp(positions, positions[is_reading], table[cells][is_reading])

    excess = interpolate_cells(np.nan_to_num(readings - values))
    probabilities = interpolate_cells(screening.probabilities)

    def assume_event(estimates: Array) -> Array:
        return np.where(is_reading, readings[cells], (estimates + excess).clip(*limits))

    event_values = assume_event(values[cells])
    values[cells] = np.where(is_reading | (probabilities < 0.5), event_values, values[cells])
    if record.kind.is_ordered:
        lower[cells] = np.fmin(lower[cells], assume_event(lower[cells]))
        upper[cells] = np.fmax(upper[cells], assume_event(upper[cells]))
    else:  # no one arc covers both explanations
        lower[cells] = np.where(is_reading, event_values, lower[cells])
        upper[cells] = np.where(is_reading, event_values, upper[cells])
    sample_cleaned = cleaned.sample_path
    assert sample_cleaned

    def compute_quantiles(z_scores: Array) -> Array:
        # With F the estimate's distribution: Q(u) = clip(event, F⁻¹((u − 1 + p) / p), F⁻¹(u / p)).
        levels = np.interp(z_scores[cells], Z_SCORES, PROBABILITIES)
        bounds = []
        for cleaned_levels in ((levels - 1) / probabilities + 1, levels / probabilities):
            z_scores = z_scores.copy()
            z_scores[cells] = np.interp(cleaned_levels, PROBABILITIES, Z_SCORES)
            table = sample_cleaned(z_scores)
            bounds.append(
                np.where((cleaned_levels > 0) & (cleaned_levels < 1), table[cells], np.nan)
            )
        table[cells] = np.fmin(np.fmax(event_values, bounds[0]), bounds[1])
        return table

    def sample_path(rng: np.random.Generator | Array) -> Array:
        if isinstance(rng, np.ndarray):
            return compute_quantiles(rng)
        path = sample_cleaned(rng)
        is_fault = rng.random(len(runs.faults))[ids] < probabilities
        is_replaced = is_fault & ~np.isnan(path[cells])
        path[cells] = np.where(is_replaced, path[cells], assume_event(path[cells]))
        return path

    interval = PredictionInterval(values, lower, upper)
    return cleaned._replace(interval=interval, sample_path=sample_path)


def _span_runs(runs: Segments, status: StatusCodes) -> tuple[Indices, Indices, Indices]:
    """Return the row, station and run of each suspect reading, and of each filled step between.

    A gap that is longer than its run has readings does not count.
    """
    steps = np.roll(runs.compute_changes(runs.rows), -1)  # to the run's next reading, or 0
    counts = np.where((steps > 0) & (steps - 1 <= runs.lengths[runs.ids]), steps, 1)
    offsets = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    rows = np.repeat(runs.rows, counts) + offsets
    stations, ids = np.repeat(runs.stations, counts), np.repeat(runs.ids, counts)
    is_selected = np.isin(status[rows, stations], (SUSPECT, FILLED))
    return rows[is_selected], stations[is_selected], ids[is_selected]
