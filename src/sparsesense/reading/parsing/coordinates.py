"""Parse coordinate columns, and find the sensors whose coordinates change."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from sparsesense.panel import Array, Indices, Mask
from sparsesense.reading import patterns
from sparsesense.reading.sources.table import Table
from sparsesense.record.locations import KM_PER_DEGREE

MAX_FIXED_POSITIONS = 4  # a fixed station may be relocated a few times
MAX_FIXED_EXTENT_KM = 0.25  # the scatter of the positions that a GPS receiver at rest reports


def parse_points(table: Table, names: Sequence[str], allow_null_island: bool = False) -> Array:
    """Parse two coordinate columns as (rows, 2) points, with NaN for an invalid position.

    Latitude and longitude 0, 0 are invalid by default: a receiver without a fix reports them.
    """
    axes = []
    for codes, labels in map(table.factorize_text, names):
        text = labels.to_pandas().str.replace(",", ".").str.replace("−", "-")
        axes.append(pd.to_numeric(text, errors="coerce").to_numpy(float)[codes])
    points = np.column_stack(axes)
    is_valid = np.isfinite(points).all(axis=1)
    if patterns.is_geographic(names):
        is_valid &= (abs(points) <= (90, 360)).all(axis=1)
        is_valid &= allow_null_island | points.any(axis=1)
    points[~is_valid] = np.nan
    return points


def find_mobile_sensors(
    points: Array, is_geographic: bool, sensor_indices: Indices, sensor_count: int
) -> Mask:
    """Return (sensor_count,) which sensors move, given each row's point and sensor."""
    positions = pd.DataFrame(points).assign(sensor=sensor_indices).dropna().drop_duplicates()
    if len(positions) <= MAX_FIXED_POSITIONS:
        return np.zeros(sensor_count, bool)
    by_sensor = positions.groupby("sensor")
    extents = by_sensor.quantile(0.9) - by_sensor.quantile(0.1)  # robust to a few wrong fixes
    if is_geographic:
        extents[1] *= np.cos(np.radians(by_sensor[0].median()))
        is_far = np.hypot(extents[0], extents[1]) * KM_PER_DEGREE > MAX_FIXED_EXTENT_KM
    else:  # the unit is unknown, so compare with the extent of the network
        network_extent = np.hypot(*np.ptp(positions[[0, 1]], axis=0))
        is_far = np.hypot(extents[0], extents[1]) > 0.05 * network_extent
    is_mobile = is_far & (by_sensor.size() > MAX_FIXED_POSITIONS)
    return np.isin(np.arange(sensor_count), extents.index[is_mobile])
