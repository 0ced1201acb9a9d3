"""Synthetic signals unlike the benchmarks, through the public API with default settings."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter

import sparsesense
from sparsesense.cli import main


def simulate_weather(step_count, station_count, ar_coefficient=0.96):
    """Return AR(1) series of about unit variance, most of which the stations share."""
    noise = np.random.default_rng(0).normal(size=(step_count + 100, station_count + 1))
    series = lfilter([np.sqrt(1 - ar_coefficient**2)], [1, -ar_coefficient], noise, axis=0)[100:]
    return series[:, :1] + 0.25 * series[:, 1:]


def to_frame(values, step="h", name="s"):
    values = np.reshape(values, (len(values), -1))
    times = pd.date_range("2025-03-03", periods=len(values), freq=step, name="time")
    return pd.DataFrame(values, times, [f"{name}_{index}" for index in range(values.shape[1])])


def get_interval(table):
    """Return the (T, S) values, lower bounds and upper bounds of a long table."""
    shape = -1, table["station"].nunique()
    return [table[name].to_numpy().reshape(shape) for name in ("value", "lower", "upper")]


def list_hours(step_count):
    return np.arange(step_count)[:, None] % 24


SHOWERS = (np.exp(simulate_weather(600, 3, ar_coefficient=0.8)) - 3).clip(0).round(1)


@pytest.fixture(scope="module")
def solar_outage():
    """The metadata and MAE of a 100-step network outage's fill, and the hourly means' MAE."""
    hours = list_hours(1000)
    sunlight = np.sin((hours - 5) * np.pi / 14).clip(0) * (hours < 19)
    truth = to_frame(600 * sunlight * (0.8 + 0.12 * simulate_weather(1000, 4)).clip(0.1, 1)).round()
    visible = truth.copy()
    visible.iloc[500:600] = np.nan
    filled = sparsesense.fill(visible)
    hourly_means = visible.groupby(visible.index.hour).transform("mean")
    mae = np.abs(get_interval(filled)[0] - truth.to_numpy())[500:600].mean()
    return filled.attrs, mae, (hourly_means - truth).abs()[500:600].mean(axis=None)


def test_fill_keeps_daily_profile_in_long_outage(solar_outage):
    _, mae, hourly_mean_mae = solar_outage
    assert mae <= 1.05 * hourly_mean_mae


def test_fill_reports_expected_mae_of_long_outage(solar_outage):
    attrs, mae, _ = solar_outage
    assert 0.5 < attrs["expected_mae"][attrs["method"]] / mae < 2


@pytest.mark.parametrize("week_count", [3, 12])
def test_forecast_fits_weekly_profile_from_few_weeks(week_count):
    day_count = 7 * (week_count + 1)
    profile = np.resize([900, 950, 950, 940, 700, 200, 150], day_count)[:, None]
    truth = to_frame(profile + 20 * simulate_weather(day_count, 5, ar_coefficient=0.4), "D")
    forecasts = sparsesense.forecast(truth[:-7], "1w", wide=True)
    assert (forecasts - truth[-7:]).abs().mean(axis=None) < 40


def test_forecast_tracks_changing_profile():
    profile = np.linspace(-5, 10, 3000)[:, None] * np.sin(list_hours(3000) * np.pi / 12)
    truth = to_frame(profile + simulate_weather(3000, 3))
    forecasts = sparsesense.forecast(truth[:-24], 24, method="kalman", wide=True)
    assert np.ptp(forecasts, axis=0).min() > 14


def test_forecast_extrapolates_trend():
    trend = np.linspace(30, 10, 600)[:, None]
    truth = to_frame(trend + 0.3 * simulate_weather(600, 3, ar_coefficient=0.7))
    forecasts = sparsesense.forecast(truth[:500], 100, wide=True)
    assert_allclose(forecasts[-1:], truth[-1:], atol=1.2)


@pytest.fixture(scope="module")
def weather_model():
    return sparsesense.fit(to_frame(30 + 3 * simulate_weather(400, 3)))


def test_forecast_does_not_depend_on_horizon(weather_model):
    expected = weather_model.forecast(700)[:72]
    pd.testing.assert_frame_equal(weather_model.forecast("24h"), expected, atol=1e-4)


def test_forecast_reports_expected_mae_by_lead(weather_model):
    assert list(weather_model.forecast(700).attrs["expected_mae"]) == [1, 6, 24, 168, 700]


def test_forecast_ensemble_weights_sum_to_one(weather_model):
    assert sum(weather_model.forecast(700).attrs["blend"].values()) == pytest.approx(1)


def test_forecast_intervals_widen_with_volatility():
    values = 30 + 3 * simulate_weather(900, 4)
    noise = np.random.default_rng(0).normal(size=(900, 1))
    noise[:871] = 0
    model = sparsesense.fit(to_frame(values)[:800], trust_all=True)

    def compute_mean_width(values):
        _, lower, upper = get_interval(model.update(to_frame(values)[800:]).forecast(1))
        return (upper - lower).mean()

    baseline_width = compute_mean_width(values)
    assert compute_mean_width(values + 3 * noise) > 1.25 * baseline_width


WEATHER = simulate_weather(600, 3)


@pytest.mark.parametrize(
    ("values", "name", "kind"),
    [
        (8 + 2 * WEATHER, "s", "level"),
        (np.exp(WEATHER), "s", "positive"),
        (np.exp(WEATHER), "temperature", "level"),
        (20 + 3 * WEATHER, "pm25", "positive"),
        ((90 + 9 * WEATHER).clip(0, 100).round(), "s", "percent"),
        (50 + 9 * WEATHER, "humidity", "percent"),
        (SHOWERS, "s", "amount"),
        (SHOWERS, "power", "positive"),
        (SHOWERS.cumsum(axis=0), "rain", "total"),
        (np.random.default_rng(0).exponential(size=(600, 2)).cumsum(axis=0) % 100, "s", "total"),
        (25 * WEATHER % 360, "s", "angle"),
        (170 + 45 * WEATHER, "s", "level"),
        (1.0 * (simulate_weather(600, 3, ar_coefficient=0.99) > 0), "s", "state"),
    ],
)
def test_read_infers_kind(values, name, kind):
    assert sparsesense.read(to_frame(values, name=name)).attrs["read"]["kind"] == kind


@pytest.fixture(scope="module")
def meters():
    """Two meters' true totals, and a model of their first 650 rows.

    The first has three gaps and a spurious zero. The second is reset at row 400.
    """
    rates = np.random.default_rng(0).gamma(4, 0.25, (700, 2)) * (1 + 3 * (list_hours(700) > 17))
    truth = to_frame(500 + rates.cumsum(axis=0))
    truth.iloc[400:, 1] -= truth.iloc[400, 1]
    visible = truth[:650].copy()
    visible.iloc[np.r_[:30, 100:160, 620:650], 0] = np.nan
    visible.iloc[300, 0] = 0
    return truth, sparsesense.fit(visible)


@pytest.fixture(scope="module")
def meter_estimates(meters):
    """The (3, 700, 2) values and bounds of the fill, followed by the forecast."""
    _, model = meters
    filled = get_interval(model.fill(replace_suspect=True))
    return np.hstack([filled, get_interval(model.forecast(50))])


def test_check_total_flags_spurious_zero_but_not_reset(meters):
    _, model = meters
    assert model.check()[["station", "value"]].to_numpy().tolist() == [["s_0", 0]]


def test_total_estimates_never_decrease(meter_estimates):
    assert (np.diff(meter_estimates[:, :650, 0]) >= 0).all()
    assert (np.diff(meter_estimates[:, 650:], axis=1) >= 0).all()


def test_total_estimates_match_truth(meters, meter_estimates):
    truth, _ = meters
    assert_allclose(meter_estimates[0], truth, atol=25)
    gap_truth = truth.iloc[100:160, 0]
    interpolated = np.linspace(truth.iloc[99, 0], truth.iloc[160, 0], 62)[1:-1]
    interpolation_mae = np.abs(interpolated - gap_truth).mean()
    assert np.abs(meter_estimates[0, 100:160, 0] - gap_truth).mean() < interpolation_mae


@pytest.fixture(scope="module")
def wind():
    """Directions that vary about north, and a model of 80% of them."""
    truth = to_frame((20 * simulate_weather(400, 3)) % 360, name="wind_direction")
    return truth, sparsesense.fit(truth.mask(np.random.default_rng(0).random(truth.shape) < 0.2))


def test_fill_angle_wraps_through_north(wind):
    truth, model = wind
    values, *bounds = get_interval(model.fill())
    assert np.abs((values - truth + 180) % 360 - 180).max(axis=None) < 25
    assert np.min(bounds) >= 0
    assert np.max([*bounds, values]) <= 360


def test_forecast_angle_stays_in_range(wind):
    assert wind[1].forecast(3)["value"].between(0, 360).all()


def test_recommend_angle_returns_distinct_stations(wind):
    assert wind[1].recommend(2)["station"].nunique() == 2


def test_resample_angle_takes_circular_mean():
    directions = to_frame([350, 20], name="wind_direction")
    assert sparsesense.read(directions, resample="1d").iloc[0, 0] == 5


@pytest.fixture
def rain():
    """Hourly rain that ends with 30 zeros, with one gap on the third day."""
    frame = to_frame(SHOWERS.copy(), name="rain")
    frame.iloc[-30:] = 0
    frame.iloc[50:53, 0] = np.nan
    return frame


def test_forecast_amount_returns_zero_after_zero_readings(rain):
    assert (sparsesense.forecast(rain, 6)["value"] == 0).all()


def test_fill_resampled_amount_marks_incomplete_sum_as_filled(rain):
    daily = sparsesense.fill(rain, resample="1d")
    sums = rain.resample("D").sum().to_numpy().ravel()
    is_complete = daily["status"] == "observed"
    assert np.flatnonzero(~is_complete).tolist() == [6]
    assert_allclose(daily["value"][is_complete], sums[is_complete])
    assert daily["lower"][6] == pytest.approx(sums[6], abs=1e-3)
    assert daily["upper"][6] > sums[6]


@pytest.fixture
def showers_path(tmp_path):
    path = tmp_path / "a.csv"
    to_frame(SHOWERS).to_csv(path)
    return path


def test_resample_rejects_ambiguous_kind(showers_path, capsys):
    assert main(["inspect", str(showers_path), "--resample", "1d"]) == 1
    assert "--kind amount" in capsys.readouterr().err


def test_resample_sums_amount_and_averages_positive(showers_path):
    sums = sparsesense.read(showers_path, resample="1d", kind="amount")
    assert_allclose(sums, 24 * sparsesense.read(showers_path, resample="1d", kind="positive"))


def test_forecast_level_extends_below_zero():
    cooling = np.linspace(9, 2, 500)[:, None] + simulate_weather(500, 3)
    assert sparsesense.forecast(to_frame(cooling - cooling.min()), 100)["lower"].min() < 0


def test_forecast_percent_stops_at_100():
    humidity = to_frame((93 + 8 * simulate_weather(500, 3)).clip(0, 100).round())
    assert sparsesense.forecast(humidity, 24)["upper"].max() == 100


def test_fill_change_log_carries_last_value_forward():
    minutes = np.concatenate([np.arange(21) + 300 * cycle for cycle in range(5)])
    watts = np.where(minutes % 300 == 20, 0, 1500 + minutes % 7 * 3.0)
    filled = sparsesense.fill(pd.Series(watts, pd.to_datetime(minutes, unit="m"), name="plug"))
    assert (filled.query("status == 'filled'")[["value", "upper"]] == 0).all(axis=None)


def test_never_observed_hours_stay_missing():
    frame = to_frame(100 + 10 * simulate_weather(480, 2))
    model = sparsesense.fit(frame[(frame.index.hour > 6) & (frame.index.hour < 19)])
    for table in (model.fill(), model.forecast(24)):
        assert ((table["status"] == "missing") == ~table["time"].dt.hour.between(7, 18)).all()


def test_recommend_gain_stays_continuous_at_block_threshold():
    single_block_gain, multiple_block_gain = (
        sparsesense.recommend(to_frame(30 + simulate_weather(300, station_count)), 1)["gain"][0]
        for station_count in (56, 57)
    )
    assert multiple_block_gain == pytest.approx(single_block_gain, rel=0.15)
