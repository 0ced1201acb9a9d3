"""Find runs of one value that are improbably long for the station, the value and the time."""

from typing import NamedTuple, Self

import numpy as np

from sparsesense.faults.neighbours import NeighbourWeights
from sparsesense.jit import jit_compile
from sparsesense.panel import Array, Indices, Mask

# Fitting truncates longer runs, so that a stuck segment cannot raise its own probability.
MAX_COUNTED_LENGTH = 6
PRIOR_TRIAL_COUNT = 12
MIN_RUN_LENGTH = 5
MIN_REPEAT_PROBABILITY = 0.05
MAX_REPEAT_PROBABILITY = 0.6  # above it, repeats are normal, as for rain at zero
MIN_SURPRISAL = 22.0  # −log of a run's probability, if its repeats were independent


class RepeatProbabilities(NamedTuple):
    """The probability that a valid reading equals the previous one."""

    by_station: Array  # (S,)
    values: Array  # (V,) sorted; those that repeat more often than the average
    by_value: Array  # (V,)

    @classmethod
    def fit(cls, readings: Array) -> Self:
        """Estimate the probabilities from (T, S) readings, shrunk toward their overall mean."""
        stations, rows = np.nonzero(~np.isnan(readings.T))
        series = readings[rows, stations]
        run_starts = np.flatnonzero(
            (np.diff(series, prepend=np.nan) != 0) | (np.diff(stations, prepend=-1) > 0)
        )
        run_lengths = np.diff(run_starts, append=len(series))
        repeat_counts = np.minimum(run_lengths, MAX_COUNTED_LENGTH) - 1
        trial_counts = np.minimum(run_lengths, MAX_COUNTED_LENGTH - 1)
        overall = (repeat_counts.sum() + 1) / (trial_counts.sum() + 2)

        def estimate_probabilities(groups: Indices, group_count: int) -> Array:
            repeats = np.bincount(groups, repeat_counts, group_count) + PRIOR_TRIAL_COUNT * overall
            return repeats / (np.bincount(groups, trial_counts, group_count) + PRIOR_TRIAL_COUNT)

        by_station = estimate_probabilities(stations[run_starts], readings.shape[1])
        values, value_indices = np.unique(series[run_starts], return_inverse=True)
        by_value = estimate_probabilities(value_indices, len(values))
        return cls(by_station, values[by_value > overall], by_value[by_value > overall])


@jit_compile
def find_stuck_readings(
    readings: Array, probabilities: RepeatProbabilities, neighbours: NeighbourWeights
) -> Mask:
    """Return the (T, S) mask of improbable runs, without the first reading of each."""
    step_count, station_count = readings.shape
    is_stuck = np.zeros(readings.shape, np.bool_)
    for s in range(station_count):
        first = last = run_length = 0
        for t in range(step_count + 1):  # the extra step ends the last run
            if t < step_count and np.isnan(readings[t, s]):
                continue
            if t < step_count and run_length and readings[t, s] == readings[first, s]:
                last = t
                run_length += 1
                continue
            if run_length >= MIN_RUN_LENGTH:
                probability = _estimate_repeat_probability(
                    readings[first : last + 1], s, probabilities, neighbours
                )
                surprisal = -(run_length - 1) * np.log(probability)
                if probability < MAX_REPEAT_PROBABILITY and surprisal > MIN_SURPRISAL:
                    is_stuck[first + 1 : last + 1, s] = True
            first = last = t
            run_length = 1
    return is_stuck


@jit_compile
def _estimate_repeat_probability(
    run: Array, station: int, probabilities: RepeatProbabilities, neighbours: NeighbourWeights
) -> float:
    """Return the highest repeat rate of the station, its value, and its neighbours in `run`.

    `run` has all stations' readings during the run. The neighbours count because all readings can
    be constant at once, as on a windless night.
    """
    probability = max(probabilities.by_station[station], MIN_REPEAT_PROBABILITY)
    index = np.searchsorted(probabilities.values, run[0, station])
    if index < len(probabilities.values) and probabilities.values[index] == run[0, station]:
        probability = max(probability, probabilities.by_value[index])
    if probability >= MAX_REPEAT_PROBABILITY:
        return probability
    repeat_count = 0.0
    pair_count = 1e-9
    for neighbour in neighbours.indices[station][neighbours.weights[station] > 0]:
        for t in range(1, len(run)):
            repeat_count += run[t, neighbour] == run[t - 1, neighbour]
            pair_count += not np.isnan(run[t, neighbour] + run[t - 1, neighbour])
    return max(probability, repeat_count / pair_count)
