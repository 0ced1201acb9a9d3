"""The hybrid paper's registered imputers."""

from dataclasses import replace

import numpy as np
import pytest

from sparsesense import masks, registry
from sparsesense.errors import InputError
from sparsesense.panel import Panel

IMPUTERS = ["average", "physical", "temporal", "spatial", "ake", "hybrid", "hybrid_tuned"]


def build_hourly_panel(values, positions=None):
    values = np.array(values, dtype=float)
    step_count, station_count = values.shape
    times = np.datetime64("2020-01-01T00:00") + np.arange(step_count) * np.timedelta64(1, "h")
    coordinates = (
        None if positions is None else np.column_stack([positions, np.zeros(station_count)])
    )
    return Panel(values, times, tuple(map(str, range(station_count))), coordinates)


def fit_imputer(name, history, **settings):
    imputer = registry.imputer(name, **settings)
    imputer.fit(history)
    return imputer


@pytest.mark.parametrize("name", IMPUTERS)
def test_imputer_fills_degenerate_panels(name, city):
    masked = city.rows(0, 60).hide(masks.sample_mask("points", city.observed[:60], 0.4, 0))
    values = masked.values - 100
    values[:, 0] = np.nan
    values[:, 1] = 0
    values[:3] = np.nan
    daily_times = masked.times[0] + np.arange(60) * np.timedelta64(1, "D")
    for panel in (
        replace(masked, values=values, coordinates=None, times=daily_times),
        replace(masked, coordinates=np.zeros((6, 2))),
        masked.columns(np.array([2])),
        masked.rows(0, 1),
    ):
        filled = fit_imputer(name, panel).fill(panel)
        assert np.isfinite(filled).all()
        np.testing.assert_equal(filled[panel.observed], panel.values[panel.observed])


@pytest.mark.parametrize("name", IMPUTERS)
def test_imputer_ignores_later_rows(name, city):
    masked = city.hide(masks.sample_mask("points", city.observed, 0.5, 1))
    imputer = fit_imputer(name, city.rows(0, 100))
    np.testing.assert_allclose(imputer.fill(masked.rows(0, 150)), imputer.fill(masked)[:150])


def test_average_uses_nearest_observed_stations():
    panel = build_hourly_panel([[np.nan, np.nan, 2, 4, 100]], positions=[0, 1, 2, 3, 9])
    assert fit_imputer("average", panel, neighbours=[2]).fill(panel)[0, 0] == 3


def test_ake_weights_neighbours_by_r_squared():
    # Station 1 has R² = 1 and predicts 10. Station 2 has slope 1/2 and R² = 1/4, and predicts 3.
    panel = build_hourly_panel(
        [[1, 1, 1], [2, 2, 3], [3, 3, 2], [np.nan, 10, 4]], positions=[0, 5, 1]
    )
    filled = fit_imputer("ake", panel, neighbours=[2], pairs=[3]).fill(panel)
    assert filled[3, 0] == pytest.approx((10 + 3 / 4) / (1 + 1 / 4))


@pytest.fixture(scope="module")
def physical_case():
    """A fitted imputer, a panel of two sinusoids with a gap in the first, and the true series."""
    cycle = 20 + 5 * np.sin(2 * np.pi * np.arange(480) / 24)
    values = np.column_stack([cycle, cycle])
    values[420:440, 0] = np.nan
    panel = build_hourly_panel(values)
    return fit_imputer("physical", panel.rows(0, 400)), panel, cycle


def test_physical_follows_daily_cycle(physical_case):
    imputer, panel, cycle = physical_case
    np.testing.assert_allclose(imputer.fill(panel)[:, 0], cycle, atol=0.1)


def test_physical_ignores_other_stations(physical_case):
    imputer, panel, _ = physical_case
    altered = panel.with_values(panel.values * [1, -7])
    np.testing.assert_equal(imputer.fill(altered)[:, 0], imputer.fill(panel)[:, 0])


@pytest.fixture(scope="module")
def noise():
    """(300, 1) noise that is common to all stations, and (300, 8) independent noise."""
    rng = np.random.default_rng(0)
    return rng.standard_normal((300, 1)), rng.standard_normal((300, 8))


@pytest.fixture(scope="module")
def correlated_panel(noise):
    common, independent = noise
    return build_hourly_panel(10 * common + 0.1 * independent, range(8))


def test_hybrid_tuned_selects_low_alpha_for_independent_walks(noise):
    _, independent = noise
    panel = build_hourly_panel(independent.cumsum(axis=0), range(8))
    assert fit_imputer("hybrid_tuned", panel, pairs=[48]).selected_settings["alphas"] <= 0.1


def test_hybrid_tuned_selects_high_alpha_for_correlated_stations(correlated_panel):
    assert fit_imputer("hybrid_tuned", correlated_panel).selected_settings["alphas"] >= 0.8


def test_hybrid_keeps_published_alpha(correlated_panel):
    assert fit_imputer("hybrid", correlated_panel).selected_settings["alphas"] == 0.5


def test_average_without_coordinates_uses_correlated_stations():
    a, b = np.random.default_rng(0).standard_normal((2, 50))
    panel = build_hourly_panel(np.column_stack([a, b, b, a]))
    masked = panel.hide(np.outer(np.arange(50) == 40, [True, False, False, False]))
    assert fit_imputer("average", panel, neighbours=[1]).fill(masked)[40, 0] == a[40]


def test_seed_selects_random_fifth_of_stations_as_participatory():
    panel = build_hourly_panel(np.ones((5, 50)), range(50))
    first, second = (
        fit_imputer("hybrid", panel, seed=seed).network.participatory for seed in (0, 1)
    )
    assert first.sum() == second.sum() == 10
    assert (first != second).any()


@pytest.mark.parametrize("settings", [{"alphas": [1.5]}, {"neighbours": []}, {"pairs": [0]}])
def test_invalid_setting_raises_error_with_name(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        registry.imputer("hybrid", **settings)
