"""The seasonal profile's statistics, against pandas and a known profile."""

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose

from sparsesense.statespace.seasonality import DAY_SECONDS, SlotStatistics, fit_seasonal_profile


def test_slot_statistics_match_pandas():
    rng = np.random.default_rng(0)
    values = np.where(rng.random((200, 3)) < 0.3, np.nan, rng.normal(1e6, 1, (200, 3)))
    slots = rng.integers(6, size=200)
    actual = SlotStatistics.from_values(values, slots, 7)  # the last slot is empty
    groups = pd.DataFrame(values).groupby(slots)
    assert_allclose(actual.counts, groups.count().reindex(range(7), fill_value=0))
    assert_allclose(actual.means, groups.mean().reindex(range(7), fill_value=0))
    assert_allclose(actual.residual_squares, ((values - groups.transform("mean")) ** 2).sum())


def test_profile_recovers_each_station_amplitude():
    rng = np.random.default_rng(0)
    expected = np.outer(np.sin(2 * np.pi * np.arange(24) / 24), [0, 1, 3])
    values = np.tile(expected, (60, 1)) + rng.normal(0, 0.3, (1440, 3))
    values[rng.random(values.shape) < 0.3] = np.nan
    times = np.datetime64("2020-01-01T00") + np.arange(1440)
    assert_allclose(fit_seasonal_profile(values, times, DAY_SECONDS, 3600), expected, atol=0.2)
