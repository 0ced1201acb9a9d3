"""A direction in degrees, encoded as two columns for each station: its cosine and its sine."""

from dataclasses import replace

import numpy as np

from sparsesense.kinds.level import Interval, Kind
from sparsesense.panel import Array, Indices, Mask, Panel

UNIFORM_STD_DEGREES = 104.0  # the standard deviation of a uniformly distributed direction


class Angle(Kind):
    name = "angle"
    statistic = "circular mean"
    is_ordered = False
    allows_skewed_errors = False
    fault_types = ("stuck",)

    def aggregate_readings(
        self, cells: Indices, values: Array, times: np.ndarray, cell_count: int
    ) -> Array:
        """Return each cell's circular mean; a single reading is returned exactly."""
        sine, cosine, mean = (
            Kind().aggregate_readings(cells, array, times, cell_count)
            for array in (np.sin(np.radians(values)), np.cos(np.radians(values)), values)
        )
        circular_mean = _wrap_degrees(np.degrees(np.arctan2(sine, cosine)).round(9), values)
        return np.where(np.bincount(cells, minlength=cell_count) > 1, circular_mean, mean)

    def find_invalid_readings(self, readings: Array) -> Mask:
        return np.abs(readings) > 360

    def encode(self, panel: Panel) -> Panel:
        station_count = len(panel.stations)
        encoded = panel.columns(np.tile(np.arange(station_count), 2))
        coordinates = encoded.coordinates
        if coordinates is not None:
            # An extra axis separates cosines from sines, so that neighbours are of one component.
            diameter = np.ptp(coordinates, axis=0).max()
            coordinates = np.c_[coordinates, np.repeat([0, diameter], station_count)]
        radians = np.radians(panel.values)
        values = np.hstack([np.cos(radians), np.sin(radians)])
        return replace(encoded, values=values, coordinates=coordinates)

    def decode(self, values: Array, scales: Array, readings: Array) -> tuple[Array, Array]:
        cosine, sine = np.split(values, 2, axis=-1)
        tangential_scale = np.hypot(*np.split(scales, 2, axis=-1)) / np.sqrt(2)
        angular_scale = np.degrees(tangential_scale / (np.hypot(cosine, sine) + 1e-9))
        degrees = _wrap_degrees(np.degrees(np.arctan2(sine, cosine)), readings)
        return degrees, np.minimum(angular_scale, UNIFORM_STD_DEGREES)

    def compute_error(self, truth: Array, values: Array) -> Array:
        return (truth - values + 180) % 360 - 180

    def constrain_interval(self, interval: Interval, readings: Array) -> Interval:
        """Wrap the interval. It runs clockwise, so `lower` exceeds `upper` where it wraps."""
        values, lower, upper = interval
        values, lower, upper = (
            _wrap_degrees(array, readings).round(6)
            for array in (
                values,
                np.maximum(lower, values - 179.5),
                np.minimum(upper, values + 179.5),
            )
        )
        return values, lower, upper


def _wrap_degrees(degrees: Array, readings: Array) -> Array:
    """Wrap `degrees` to [0, 360), or to [−180, 180) if `readings` use that range."""
    start = -180 if (readings < 0).any() and not (readings > 180).any() else 0
    return (degrees - start) % 360 + start
