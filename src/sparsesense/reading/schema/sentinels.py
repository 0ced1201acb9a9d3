"""Infer the numbers that stand for a missing reading."""

import numpy as np

from sparsesense.panel import Array, Indices
from sparsesense.reading.parsing.sentinels import MIN_FILL_VALUE
from sparsesense.record.sentinels import COMMON_SENTINELS, is_isolated_value

SURVEY_SENTINELS = [990, 997, 998, 9997, 9998]  # only if positive
MAX_CUSTOM_CANDIDATES = 3  # the lowest repeated integers, tested as a publisher's own, such as −200
MAX_VOTING_STATIONS = 5


def infer_sentinel_values(values: Array, station_indices: Indices) -> tuple[float, ...]:
    """Return the candidate sentinels that lie far outside the other readings of their stations.

    `station_indices` broadcasts to the shape of `values`.
    """
    station_indices = np.broadcast_to(station_indices, values.shape)
    lowest, highest = np.fmin.reduce(values, None), np.fmax.reduce(values, None)
    negatives = values[values <= -1] if lowest <= -1 else np.empty(0)
    integers, counts = np.unique(negatives[negatives % 1 == 0], return_counts=True)
    is_plausible = (integers <= -50) | np.isin(integers, (-1, -9))
    custom_candidates = integers[is_plausible & (counts >= 3) & (integers > -MIN_FILL_VALUE)]
    sample = values.ravel()[:: values.size // 10_000 + 1]
    common_candidates = [
        number
        for number in (*COMMON_SENTINELS, *SURVEY_SENTINELS, *np.negative(COMMON_SENTINELS))
        if lowest <= number <= highest
        # Where many readings lie just below it, 99 is a reading too.
        and not (number < 990 and np.mean((number / 3 < sample) & (sample < number - 1)) > 0.02)
        and (values == number).any()
    ]
    candidates = [*common_candidates, *custom_candidates[:MAX_CUSTOM_CANDIDATES]]

    sentinels = []
    for number in sorted(set(candidates), key=abs, reverse=True):
        is_common = number in common_candidates
        stations, counts = np.unique(station_indices[values == number], return_counts=True)
        votes = []
        for index in np.argsort(-counts)[:MAX_VOTING_STATIONS]:
            series = values[station_indices == stations[index]]
            readings = series[(np.abs(series) < MIN_FILL_VALUE) & ~np.isin(series, candidates)]
            if len(readings):
                votes.append(is_isolated_value(number, int(counts[index]), readings, is_common))
        if 2 * sum(votes) > len(votes) or (not votes and number <= -999 and is_common):
            sentinels.append(float(number))
    return tuple(sentinels)
