"""Simulated readings that several test modules share."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter


def simulate_weather(step_count, station_count, local_weight=0.3, persistence=0.95, seed=0):
    """Return a shared AR(1) series plus a local one for each station, with about unit variance."""
    noise = np.random.default_rng(seed).normal(size=(step_count, station_count + 1))
    shared = lfilter([np.sqrt(1 - persistence**2)], [1, -persistence], noise[:, :1], axis=0)
    return shared + local_weight * lfilter([0.8], [1, -0.6], noise[:, 1:], axis=0)


def to_frame(values, step="h"):
    times = pd.date_range("2023-03-01", periods=len(values), freq=step, name="time")
    return pd.DataFrame(
        values, times, pd.Index(list("abcdefgh")[: values.shape[1]], name="station")
    )


def simulate_levels(last_excess=()):
    """Return river levels near 2. Station a ends with `last_excess` added."""
    readings = to_frame(2 + 0.15 * simulate_weather(400, 5, 0.2)).round(3)
    readings.iloc[len(readings) - len(last_excess) :, 0] += np.array(last_excess)
    return readings
