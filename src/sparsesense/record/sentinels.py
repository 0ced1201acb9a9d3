"""Recognise sentinel values: numbers such as −999 that stand for a missing reading."""

import numpy as np

from sparsesense.panel import Array, Indices, Mask

ALL_NINES = [
    float("9" * integer_digits + "." + "9" * decimal_digits)
    for integer_digits in range(2, 9)
    for decimal_digits in range(4)
]
COMMON_SENTINELS = [*ALL_NINES, 127, 6999, 7999, 8888, 32767, 32768, 65535]  # of either sign
# For these, a single occurrence in an update is enough evidence.
UPDATE_SENTINELS = [number for number in COMMON_SENTINELS if number >= 999]


def find_update_sentinels(values: Array, station_indices: Indices, stored_values: Array) -> Mask:
    """Return which (N,) new `values` are common sentinels, far from the (T, S) `stored_values`."""
    is_sentinel = np.isin(np.abs(values), UPDATE_SENTINELS)
    for index in np.flatnonzero(is_sentinel):
        readings = stored_values[:, station_indices[index]]
        readings = readings[~np.isnan(readings)]
        is_sentinel[index] = len(readings) > 0 and is_isolated_value(
            values[index], 1, readings, is_common=True
        )
    return is_sentinel


def is_isolated_value(number: float, count: int, readings: Array, is_common: bool) -> bool:
    """Return whether `number` lies far from a station's other `readings`, less a few outliers.

    The station has `number` in `count` cells. `is_common` says whether it is a common sentinel.
    """
    outlier_count = min(max(len(readings) // 500, 1), len(readings) // 5, 3 * count)
    low, high = np.sort(readings)[[outlier_count, -1 - outlier_count]]
    if number in (-1, -9):
        distinct = np.unique(readings)
        return len(distinct) > 9 and low >= 0 and low - number > 5 * np.median(np.diff(distinct))
    if number < 0:
        # A freezer mostly reads its set point, and otherwise other negative values.
        is_set_point = not is_common and count > len(readings) and low < 0
        return bool(number < 2 * min(low, 0) and not is_set_point)
    is_plausible = number >= 990 or (count >= max(3, 0.02 * len(readings)) and high > low)
    # Readings that end abruptly, as directions do at 360, need less distance than a long tail.
    is_bounded = number >= 990 and number - high > 5 * (high - np.quantile(readings, 0.9))
    return bool(is_plausible and number > (2 if is_bounded and count >= 3 else 3) * max(high, -low))
