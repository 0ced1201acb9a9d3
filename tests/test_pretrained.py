"""The pretrained network: its inputs, its shipped weights, and `forecast` with it."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from sparsesense import registry
from sparsesense.api.functions import open_model
from sparsesense.calibration.shapes import QuantileShapes
from sparsesense.forecasting.members import MEMBERS
from sparsesense.forecasting.weights import fit_weights
from sparsesense.panel import Panel
from sparsesense.pretrained.inference import (
    MEDIAN_INDEX,
    WEIGHTS_PATH,
    StationLayout,
    backtest_quantiles,
    forecast_quantiles,
)
from sparsesense.pretrained.patches import PATCH_STEPS
from sparsesense.pretrained.profiles import LEAD_COUNT, PROFILE_HALF_LIVES
from sparsesense.pretrained.tokens import PROBABILITIES, build_tokens


def create_panel(values, step="1h"):
    times = pd.date_range("2024-01-01", periods=len(values), freq=step).to_numpy()
    return Panel(values, times, tuple(f"s{index}" for index in range(values.shape[1])))


def simulate_cycles(step_count, station_count, period=24, noise=0.1):
    """Return sinusoids of amplitude 1, each with its own phase and level, plus normal noise."""
    rng = np.random.default_rng(0)
    phases = np.arange(step_count)[:, None] / period + rng.random(station_count)
    errors = noise * rng.normal(size=phases.shape)
    return 10 * np.arange(1, station_count + 1) + np.sin(2 * np.pi * phases) + errors


def hide_randomly(values, fraction):
    return np.where(np.random.default_rng(1).random(values.shape) < fraction, np.nan, values)


def build_network_tokens(values, steps_per_day, token_count, covariate=None):
    """Return the tokens of one network, whose `values` have the shape (S, T)."""
    station_count, step_count = values.shape
    if covariate is None:
        covariate = np.full((station_count, step_count + LEAD_COUNT), np.nan)
    days = np.arange(step_count) / steps_per_day
    covariate = covariate[None, :, : step_count + LEAD_COUNT]
    return build_tokens(np, values[None], covariate, days, steps_per_day, token_count)


@pytest.mark.parametrize("steps_per_day", [1 / 7, 1, 4.8, 24, 288])
def test_token_depends_only_on_its_past(steps_per_day):
    rng = np.random.default_rng(0)
    values = hide_randomly(rng.normal(size=(3, 80 * PATCH_STEPS)), 0.3)
    covariate = rng.normal(size=(3, 80 * PATCH_STEPS + LEAD_COUNT))
    expected = build_network_tokens(values[:, : -4 * PATCH_STEPS], steps_per_day, 6, covariate)
    actual = build_network_tokens(values, steps_per_day, 10, covariate)
    for actual_field, expected_field in zip(actual, expected, strict=True):
        np.testing.assert_allclose(actual_field[:, :, :6], expected_field, atol=1e-9)


def test_relations_show_which_station_leads():
    walks = np.random.default_rng(0).normal(size=(2, 20 * PATCH_STEPS + 2)).cumsum(axis=1)
    values = np.array([walks[0, 2:], walks[0, :-2], walks[1, 2:]])  # the second follows the first
    lagged = build_network_tokens(values, 24, 1).relations[0, :, 0, :, -1]
    assert lagged[1, 0] == -lagged[0, 1] > 3 * np.abs(lagged[2]).max()


def test_detrended_profile_ignores_linear_trend():
    steps = np.arange(60 * PATCH_STEPS)
    cycle = np.sin(2 * np.pi * steps / 24)
    actual = build_network_tokens((cycle + 0.05 * steps)[None], 24, 1)
    shape = actual.shapes[0, 0, 0, 7] * actual.scale.item()
    np.testing.assert_allclose(shape, cycle[:LEAD_COUNT], atol=1e-6)


def test_profile_equals_weighted_mean_of_earlier_cycles():
    series = hide_randomly(np.random.default_rng(0).normal(size=15 * PATCH_STEPS), 0.3)
    days = series.reshape(-1, 24)
    weights = 0.5 ** (np.arange(len(days))[::-1, None] / PROFILE_HALF_LIVES[0][1])
    profile = np.nansum(days * weights, axis=0) / (~np.isnan(days) * weights).sum(axis=0)
    actual = build_network_tokens(series[None], 24, 1)
    expected = np.tile(profile - profile.mean(), LEAD_COUNT // 24)
    np.testing.assert_allclose(actual.shapes[0, 0, 0, 1] * actual.scale.item(), expected)


def test_weights_stay_within_size_limit():
    assert WEIGHTS_PATH.stat().st_size <= 8_000_000


def test_runtime_is_imported_lazily_and_without_pytorch():
    program = """
import sys
import sparsesense.api.functions
from sparsesense.datasets.simulated_city import simulate
from sparsesense.pretrained.inference import forecast_quantiles
assert "onnxruntime" not in sys.modules
forecast_quantiles(simulate(30, 2, seed=0), 1)
assert "onnxruntime" in sys.modules and "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize(
    ("step", "period"), [("10min", 144), ("1h", 24), ("5h", 4.8), ("1D", 7), ("MS", 12)]
)
def test_median_continues_calendar_cycle(step, period):
    history_count = 900
    values = simulate_cycles(history_count + 150, 3, period)
    panel = create_panel(hide_randomly(values[:history_count], 0.3), step)
    medians = forecast_quantiles(panel, 150)[MEDIAN_INDEX]
    assert np.abs(medians - values[history_count:]).mean() < 0.25  # the level alone gives 0.64


def test_quantiles_match_autoregression():
    coefficient, leads = 0.8, np.arange(1, 13)[:, None]
    values = np.random.default_rng(0).normal(size=(1500, 16))
    for row in range(1, len(values)):
        values[row] += coefficient * values[row - 1]
    quantiles = forecast_quantiles(create_panel(values), len(leads))
    std = np.sqrt((1 - coefficient ** (2 * leads)) / (1 - coefficient**2))
    errors = (quantiles[MEDIAN_INDEX] - coefficient**leads * values[-1]) / std
    assert np.abs(errors).mean() < 0.2
    widths = quantiles[PROBABILITIES.index(0.95)] - quantiles[PROBABILITIES.index(0.05)]
    np.testing.assert_allclose((widths / std).mean(axis=1), 2 * 1.645, rtol=0.12)
    assert (np.diff(quantiles, axis=0) >= 0).all()


def test_covariate_is_used_only_if_it_predicted_the_past():
    rng = np.random.default_rng(0)
    smoothed = pd.DataFrame(rng.normal(size=(900, 8))).ewm(4).mean().to_numpy()
    values, unrelated = np.hsplit(smoothed, 2)
    panel = create_panel(values[:800])

    def compute_mae(covariate):
        medians = forecast_quantiles(panel, 48, covariate)[MEDIAN_INDEX]
        return np.abs(medians - values[800:848]).mean()

    assert compute_mae(values + 0.3 * unrelated) < 0.6 * compute_mae(None)
    assert compute_mae(unrelated) < 1.2 * compute_mae(None)


def test_quantiles_do_not_depend_on_horizon():
    panel = create_panel(simulate_cycles(200, 2))
    longest = forecast_quantiles(panel, 1500)
    for horizon in (1, 96, 97, 768, 769):
        np.testing.assert_array_equal(forecast_quantiles(panel, horizon), longest[:, :horizon])


def test_quantiles_follow_each_stations_unit():
    panel = create_panel(simulate_cycles(200, 3))
    gains, offsets = np.array([1e-9, 1, 1e12]), np.array([0, 1e6, -5])
    converted = forecast_quantiles(panel.with_values(panel.values * gains + offsets), 24)
    np.testing.assert_allclose((converted - offsets) / gains, forecast_quantiles(panel, 24), 1e-4)


def test_large_network_keeps_each_station_in_its_column():
    values = simulate_cycles(224, 37)
    medians = forecast_quantiles(create_panel(values[:200]), 24)[MEDIAN_INDEX]
    assert np.abs(medians - values[200:]).mean(axis=0).max() < 0.25


@pytest.mark.parametrize("step_count", [1, 3, 33])
def test_constant_and_empty_stations_take_known_values(step_count):
    panel = create_panel(np.tile([4.0, 8.0, np.nan], (step_count, 1)))
    quantiles = forecast_quantiles(panel, 100)
    np.testing.assert_allclose(quantiles, np.broadcast_to([4, 8, 6], quantiles.shape))


def test_backtest_equals_forecasts_from_its_origins():
    panel = create_panel(simulate_cycles(150, 2))
    origin_rows, quantiles = backtest_quantiles(panel, StationLayout.from_panel(panel))
    assert origin_rows.tolist() == [21, 53, 85, 117, 149]
    for row, actual in zip(origin_rows, quantiles, strict=True):
        expected = forecast_quantiles(panel.rows(0, row + 1), LEAD_COUNT)
        np.testing.assert_allclose(actual, expected, atol=0.02)


@pytest.mark.parametrize("horizons", [(2, 5), (2, 100)])
def test_forecaster_equals_separate_forecasts(horizons):
    panel = create_panel(simulate_cycles(112, 2))
    forecaster = registry.forecaster("pretrained", horizons=horizons)
    forecaster.fit(panel.rows(0, 50))
    actual = forecaster.update_quantiles(panel.rows(50, None))
    for row in (50, 83, 99, 100, 111):
        expected = forecast_quantiles(panel.rows(0, row + 1), max(horizons))
        np.testing.assert_allclose(
            actual[row - 50], expected[:, np.subtract(horizons, 1)], atol=0.02
        )


def test_normal_scores_invert_quantile_shapes():
    rng = np.random.default_rng(0)
    shapes = QuantileShapes(np.array([-1.0, 0, 2]), rng.exponential(size=(200, 3)).cumsum(axis=1))
    errors = rng.uniform(-0.5, 4, 200)
    scores = shapes.to_normal_scores(errors)
    is_inside = (shapes.quantiles[:, 0] < errors) & (errors < shapes.quantiles[:, -1])
    expected = list(map(np.interp, errors, shapes.quantiles, [shapes.z_scores] * 200, strict=True))
    np.testing.assert_allclose(scores[is_inside], np.array(expected)[is_inside])
    is_moderate = np.abs(scores) < 5
    np.testing.assert_allclose(shapes.from_normal_scores(scores)[is_moderate], errors[is_moderate])


def test_weights_move_from_prior_to_best_member_with_record_length():
    errors = (
        np.random.default_rng(0).normal(size=500)
        * np.where(np.equal(MEMBERS, "boosted"), 1, 1.2)[:, None]
    )
    short, long = (fit_weights([(1, errors)], count, False)[0] for count in (3, 20_000))
    assert MEMBERS[short.argmax()] == "pretrained"
    assert long[MEMBERS.index("boosted")] > 0.9


def create_model(values, **options):
    """Return a model that fits only what its calls need, unlike `sparsesense.fit`."""
    return open_model(pd.DataFrame(values, create_panel(values).times), options)


def test_forecast_has_calibrated_intervals_at_any_horizon():
    values = simulate_cycles(520, 3)
    model = create_model(hide_randomly(values[:400], 0.2))
    table = model.forecast(120, method="pretrained")
    truth = values[400:].ravel()
    assert 0.8 < np.mean((table["lower"] <= truth) & (truth <= table["upper"])) < 0.99
    assert (table["upper"] - table["lower"]).mean() < 0.6  # the noise alone needs 0.33
    columns = ["value", "lower", "upper"]
    short_table = model.forecast(5, method="pretrained")
    np.testing.assert_array_equal(short_table[columns], table[columns][:15])


def test_paths_follow_forecast_distribution():
    model = create_model(simulate_cycles(200, 2))
    table = model.forecast(6, method="pretrained")
    paths = model.paths(400, 6, method="pretrained").to_numpy().reshape(400, -1)
    is_inside = (table["lower"].to_numpy() <= paths) & (paths <= table["upper"].to_numpy())
    np.testing.assert_allclose(is_inside.mean(axis=0), 0.9, atol=0.06)


def test_forecast_of_total_continues_at_mean_rate():
    increments = np.random.default_rng(0).exponential(size=(400, 3))  # the median is 0.69
    totals = increments.cumsum(axis=0)
    table = create_model(totals, kind="total").forecast(48, method="pretrained", wide=True)
    np.testing.assert_allclose((table.iloc[-1] - totals[-1]) / 48, 1, atol=0.2)


def test_forecast_of_angle_stays_near_north():
    angles = 10 * np.random.default_rng(0).normal(size=(200, 2)) % 360
    table = create_model(angles, kind="angle").forecast(6, method="pretrained")
    assert (np.abs((table["value"] + 180) % 360 - 180) < 8).all()


def test_forecast_accepts_shortest_record():
    table = create_model(simulate_cycles(3, 2)).forecast(4, method="pretrained")
    assert ((table["lower"] < table["value"]) & (table["value"] < table["upper"])).all()


def test_chance_of_any_rain_matches_its_frequency():
    rng = np.random.default_rng(0)
    rain = rng.exponential(size=(600, 4)) * (rng.random((600, 4)) < 0.2)
    table = create_model(rain, kind="amount", trust_all=True).forecast(24, above=0)
    assert table["chance"].mean() == pytest.approx(0.2, abs=0.07)
    assert (table["value"] == 0).mean() > 0.9


def test_zeros_at_night_do_not_lower_bounds_at_noon():
    daylight = np.sin(2 * np.pi * (np.arange(720)[:, None] / 24 - 0.25)).clip(0).round(9)
    tables = []
    for rng in map(np.random.default_rng, range(3)):  # one night's probability is noisy
        power = 100 * daylight * rng.uniform(0.3, 1, (30, 1)).repeat(24, axis=0)
        power = power * rng.uniform(0.9, 1.1, (720, 3))
        tables.append(create_model(power, kind="positive", trust_all=True).forecast(24, above=0))
    table = pd.concat(tables, ignore_index=True)
    hours = table["time"].dt.hour
    assert (table.loc[hours.between(11, 13), "lower"] > 10).all()
    assert table.loc[hours <= 4, "chance"].mean() < 0.1
