"""`--resample` gives the statuses of `--per`, and an interval where readings are missing."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter

import sparsesense

QUICK_FILL = {"method": "linear", "trust_all": True}


def simulate_hours(day_count, station_count=3):
    """Return positive hourly values with a memory of a few hours."""
    times = pd.date_range("2024-01-01", periods=24 * day_count, freq="h", name="time")
    noise = np.random.default_rng(0).normal(size=(len(times), station_count))
    return pd.DataFrame(50 + lfilter([2], [1, -0.8], noise, axis=0), times).add_prefix("s")


@pytest.mark.parametrize("kind", ["level", "amount", "angle", "decibel", "total"])
@pytest.mark.parametrize("seed", range(2))
def test_resample_gives_statuses_of_per(kind, seed):
    rng = np.random.default_rng(seed)
    frame = simulate_hours(12).cumsum() if kind == "total" else simulate_hours(12)
    frame = frame[rng.integers(1, 20) : -rng.integers(1, 20)].copy()
    frame.iloc[: rng.integers(25, 60), 0] = np.nan
    frame.iloc[-rng.integers(25, 60) :, 1] = np.nan
    for start, length in rng.integers([30, 1], [200, 40], (3, 2)):
        frame.iloc[start : start + length, 2] = np.nan
    expected = sparsesense.fill(frame, per="1d", kind=kind, **QUICK_FILL)
    actual = sparsesense.fill(frame, resample="1d", kind=kind, **QUICK_FILL)
    assert set(expected["status"]) == {"observed", "filled", "extrapolated", "partial"}
    assert actual["status"].tolist() == expected["status"].tolist()
    is_exact = expected["lower"] == expected["upper"]
    is_exact &= expected["status"].isin(["observed", "partial"])
    assert_allclose(actual["value"][is_exact], expected["value"][is_exact], rtol=1e-4)


@pytest.mark.parametrize("kind", ["level", "amount"])
@pytest.mark.parametrize("period", ["1d", "1week"])
def test_resample_does_not_estimate_closed_hours(period, kind):
    frame = simulate_hours(70, 2).between_time("7:00", "19:00")
    frame = frame[frame.index.day_of_week < 5]
    expected = sparsesense.fill(frame, per=period, kind=kind, **QUICK_FILL)
    actual = sparsesense.fill(frame, resample=period, kind=kind, **QUICK_FILL)
    assert actual["status"].tolist() == expected["status"].tolist()
    assert_allclose(actual[["value", "upper"]], expected[["value", "upper"]], rtol=1e-4)


@pytest.mark.parametrize("missing_count", [2, 12, 23])
def test_incomplete_mean_has_interval_that_covers_truth(missing_count):
    truth = simulate_hours(60)
    is_missing = (truth.index.day % 2 == 0) & ((truth.index.hour - 1) % 24 < missing_count)
    table = sparsesense.fill(truth[~is_missing], resample="1d", kind="level", **QUICK_FILL)
    rows = table.assign(truth=truth.resample("D").mean().to_numpy().ravel())
    rows = rows[rows["time"].dt.day % 2 == 0]
    assert set(rows["status"]) == {"filled"}
    assert rows["truth"].between(rows["lower"], rows["upper"]).mean() > 0.85
    assert (rows["upper"] - rows["lower"]).mean() < 12 * (
        rows["truth"] - rows["value"]
    ).abs().mean()


def test_read_names_statistic_of_resampled_steps():
    days = sparsesense.read(simulate_hours(2), resample="1d", kind="amount")
    assert days.attrs["statistic"] == days.attrs["read"]["statistic"] == "sum"


def test_incomplete_mean_has_uncertain_chance():
    frame = simulate_hours(5, 1).drop(pd.date_range("2024-01-03 01:00", periods=23, freq="h"))
    threshold = frame.loc["2024-01-03 00:00", "s0"]
    table = sparsesense.fill(frame, resample="1d", kind="level", above=threshold, **QUICK_FILL)
    assert table["chance"][2] == pytest.approx(0.5, abs=0.02)


def test_meter_interval_starts_at_last_reading():
    truth = simulate_hours(8, 1).cumsum()
    table = sparsesense.fill(
        truth.drop(truth.index[66:72]), resample="1d", kind="total", **QUICK_FILL
    )
    assert table["lower"][2] == truth.iloc[65, 0]
    assert table["upper"][2] >= truth.iloc[71, 0]


def test_forecast_period_includes_rest_of_partial_sum():
    frame = simulate_hours(12, 1)[:-15]
    table = sparsesense.forecast(frame, 1, resample="6h", per="1d", kind="amount", trust_all=True)
    assert table["status"].tolist() == ["forecast"]
    assert table["value"][0] == pytest.approx(24 * 50, rel=0.06)
