"""A value that holds until it changes, as of a switch or of a logger that records only changes."""

import numpy as np

from sparsesense.gaps import carry_forward, find_next_rows
from sparsesense.kinds.level import Interval, LastValueKind
from sparsesense.panel import Array, Indices, Mask


class State(LastValueKind):
    name = "state"
    imputer = "last"

    def decode(self, values: Array, scales: Array, readings: Array) -> tuple[Array, Array]:
        return _hold_values(readings), np.ones_like(scales)

    def decode_forecasts(
        self, values: Array, scales: Array, readings: Array, origins: Indices
    ) -> tuple[Array, Array]:
        latest = _hold_values(readings)[origins, None]
        return np.broadcast_to(latest, values.shape), np.ones_like(scales)

    def constrain_interval(self, interval: Interval, readings: Array) -> Interval:
        """Collapse the interval up to a station's last reading, since a gap means no change.

        After that reading, limit the interval to the range of the station's readings.
        """
        values, lower, upper = interval
        is_trailing = _find_trailing_gaps(readings)[-len(values) :]
        lower = np.fmin(np.fmax(lower, np.fmin.reduce(readings)), values)
        upper = np.fmax(np.fmin(upper, np.fmax.reduce(readings)), values)
        return values, np.where(is_trailing, lower, values), np.where(is_trailing, upper, values)

    def constrain_sample_path(self, path: Array, readings: Array) -> Array:
        """Hold each value up to a station's last reading, and then round to its observed states."""
        constrained = _hold_values(readings)[-len(path) :]
        is_trailing = _find_trailing_gaps(readings)[-len(path) :]
        for station in np.flatnonzero(is_trailing.any(axis=0) & ~np.isnan(constrained[0])):
            states = np.unique(readings[~np.isnan(readings[:, station]), station])
            midpoints = (states[1:] + states[:-1]) / 2
            rows = is_trailing[:, station]
            constrained[rows, station] = states[np.digitize(path[rows, station], midpoints)]
        return constrained


def _find_trailing_gaps(readings: Array) -> Mask:
    """Return the (T, S) cells after each station's last reading."""
    return find_next_rows(~np.isnan(readings)) == len(readings)


def _hold_values(readings: Array) -> Array:
    """Fill (T, S) `readings` forward, and backward before each station's first reading."""
    first_rows = find_next_rows(~np.isnan(readings))[:1].clip(max=len(readings) - 1)
    return carry_forward(readings, np.take_along_axis(readings, first_rows, axis=0)[0])
