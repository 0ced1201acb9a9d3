"""The detector accepts what working sensors do, and finds blocked gauges and shifted clocks."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter
from scipy.stats import betabinom
from simulations import simulate_weather, to_frame

import sparsesense
from sparsesense.faults import point_masses
from sparsesense.faults.segments import Segments


def simulate_solar(station_count=4, day_count=40):
    hours = np.arange(24 * day_count)[:, None]
    daylight = np.sin((hours % 24 - 6) * np.pi / 12).clip(0).round(6)
    clearness = (0.7 + 0.2 * simulate_weather(len(hours), station_count, 0.15)).clip(0.1, 1)
    return to_frame((4000 * daylight * clearness).round())


def simulate_rain(seed=0):
    wetness = simulate_weather(1500, 6, persistence=0.85, seed=seed)
    return to_frame((3 * (wetness - 1).clip(0)).round(1))


def simulate_clipped_solar():
    readings = simulate_solar()
    readings["b"] = readings["b"].clip(upper=2500)
    return readings


def simulate_duplicate_solar():
    readings = simulate_solar()
    return readings.assign(c=readings["a"], d=(readings["a"] * 1.001).round())


def simulate_snow():
    depths = np.zeros(400)
    depths[20:80] = np.r_[
        np.repeat(np.arange(1, 7) * 90, 5) - np.tile(np.arange(5), 6) * 9, 480 - np.arange(30) * 16
    ]
    return to_frame(depths[:, None], "D")


def simulate_wells():
    """Return three wells, each of which is read every 9 to 30 days."""
    rng = np.random.default_rng(0)
    heads = 7 + np.sin(np.arange(1500)[:, None] / 58) + 0.05 * rng.normal(size=(1500, 3))
    is_read = np.zeros(heads.shape, bool)
    is_read[rng.integers(9, 30, (50, 3)).cumsum(axis=0), np.arange(3)] = True
    return to_frame(np.where(is_read, heads, np.nan), "D").dropna(how="all")


def simulate_rivers():
    storms = np.exp(1.6 * simulate_weather(2000, 6, 0.5, persistence=0.3))
    return to_frame(lfilter([0.1], [1, -0.9], storms, axis=0).round(3), "D")


def simulate_saturated_smog():
    values = 20 * np.exp(0.4 * simulate_weather(700, 6))
    values[400:408] += np.array([150, 500, 900, 1400, 1400, 1400, 500, 120])[:, None]
    return to_frame(values.clip(max=1000).round(1))


@pytest.mark.parametrize(
    "simulate",
    [
        lambda: simulate_solar(1),
        simulate_clipped_solar,
        simulate_duplicate_solar,
        simulate_snow,
        simulate_wells,
        simulate_rain,
        simulate_saturated_smog,
    ],
    ids=["night", "clipping", "duplicates", "snow", "wells", "rain", "saturation"],
)
def test_check_accepts_working_sensors(simulate):
    readings = simulate()
    table = sparsesense.check(readings, kind="positive")
    assert len(table) <= 0.001 * readings.count().sum()
    assert table.attrs["unchecked"] == []


def test_check_gives_floods_low_fault_probability():
    table = sparsesense.check(simulate_rivers(), kind="positive")
    assert len(table) < 0.005 * simulate_rivers().size
    assert (table["fault_probability"] < 0.1).all()


def test_check_accepts_local_storm():
    readings = simulate_rain()
    readings.iloc[700, 0] = 40
    assert sparsesense.check(readings, kind="amount").empty


@pytest.mark.parametrize("seed", range(3))
def test_check_finds_blocked_gauge(seed):
    truth = simulate_rain(seed)
    readings = truth.copy()
    readings.iloc[500:1000, 2] = 0
    table = sparsesense.check(readings, kind="amount").query("fault_probability > 0.5")
    assert set(zip(table["station"], table["fault"], strict=True)) == {("c", "stuck")}
    assert truth["c"][table["time"]].sum() > 0.8 * truth["c"].iloc[500:1000].sum()


@pytest.mark.parametrize("missed_count", range(1, 8))
def test_blocked_run_follows_beta_binomial_probability(missed_count):
    hit_count = 12
    levels = np.tile([0.0, 1, 2, 2], hit_count + missed_count)[:, None]
    readings = levels.copy()
    readings[4 * hit_count :] = 0
    readings[0] = 0.1  # puts the median of the levels off the floor at 1, below the episodes' 2
    readings[: 4 * hit_count : 4] = 0.1
    prior = point_masses.PRIOR_MISSES, hit_count + point_masses.PRIOR_HITS
    surprisal = -betabinom.logpmf(missed_count, missed_count, *prior)
    is_blocked = point_masses.find_blocked_readings(readings, np.zeros(1), levels)
    assert is_blocked.any() == (surprisal > point_masses.MIN_SURPRISAL)


@pytest.mark.parametrize("lag", [1, -2, 8])
def test_check_finds_shifted_clock(lag):
    readings = simulate_solar(5)
    readings.iloc[400:650, 1] = readings["b"].shift(lag).iloc[400:650]
    table = sparsesense.check(readings, kind="positive")
    assert set(table["station"]) == {"b"}
    shifted_times = table["time"][table["fault"] == "clock"]
    assert shifted_times.isin(readings.index[400:650]).sum() > 220
    assert len(table) < 290


def test_check_lists_only_readings_of_stuck_run_with_gaps():
    readings = to_frame(10 + 3 * simulate_weather(1200, 4)).round(2)
    readings.iloc[300:420, 1] = 11.11
    readings = readings.mask(np.random.default_rng(1).random(readings.shape) < 0.6)
    table = sparsesense.check(readings, kind="level")
    assert table["value"].tolist() == [11.11] * (readings["b"].iloc[300:420].count() - 1)


def test_check_names_station_with_too_few_readings(caplog):
    readings = to_frame(simulate_weather(300, 3))
    readings.iloc[15:, 2] = np.nan
    assert sparsesense.check(readings, kind="level").attrs["unchecked"] == ["c"]
    assert "'c' could not be checked" in caplog.text


def test_check_names_station_that_reference_does_not_fit():
    readings = to_frame(simulate_weather(1500, 5, 0.1))
    readings["e"] += 6 * (np.arange(1500) // 30 % 4 == 1)  # a heater beside the sensor
    table = sparsesense.check(readings, kind="level")
    assert table.attrs["unchecked"] == ["e"]
    assert table.empty


@pytest.mark.parametrize("seed", range(5))
def test_segments_match_pandas_groups(seed):
    rng = np.random.default_rng(seed)
    observed = rng.random((60, 3)) < 0.7
    faults = (rng.integers(0, 3, (20, 3)).repeat(3, axis=0) * observed).astype(np.int8)
    values = rng.normal(size=faults.shape)
    cells = pd.DataFrame({"fault": faults.T.ravel(), "value": values.T.ravel()})
    cells = cells.assign(station=cells.index // 60)[observed.T.ravel()]
    run_ids = cells[["station", "fault"]].diff().ne(0).any(axis=1).cumsum()
    expected = cells[cells["fault"] > 0].groupby(run_ids)["value"].agg(["size", "mean"])
    segments = Segments.from_faults(faults, observed)
    assert_array_equal(segments.lengths, expected["size"])
    assert_allclose(segments.compute_means(values[segments.cells]), expected["mean"])
