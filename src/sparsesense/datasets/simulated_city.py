"""A small SIMULATED city that needs no download: pollution that the wind disperses."""

from pathlib import Path

import numpy as np

from sparsesense import masks
from sparsesense.datasets.source import File
from sparsesense.panel import Array, Panel, compute_distances

FILES: tuple[File, ...] = ()
VARIABLES = ("concentration",)


def load(directory: Path, variable: str) -> Panel:
    return simulate(steps=24 * 90, stations=8, seed=0)


def simulate(steps: int, stations: int, seed: int) -> Panel:
    """Simulate hourly log-normal concentrations from 2020-01-01, with wind speed and outages."""
    rng = np.random.default_rng(seed)
    coordinates = rng.uniform(0, 12 * np.sqrt(stations), (stations, 2))  # km; density is constant
    distances = compute_distances(coordinates, coordinates)
    spatial_cholesky = np.linalg.cholesky(np.exp(-distances / 30))

    wind = np.exp(0.7 + _filter_ar1(0.15 * rng.standard_normal((steps, 1)), 0.95))
    # The previous hour's wind lowers the concentration, so the covariate improves a forecast.
    dispersion = 0.05 * (np.roll(wind, 1) - 2.2)
    regional = _filter_ar1(0.06 * rng.standard_normal((steps, 1)) - dispersion, 0.94)
    plumes = _filter_ar1(0.12 * rng.standard_normal((steps, stations)) @ spatial_cholesky.T, 0.93)
    hour = np.arange(steps)[:, None]
    traffic = 0.15 * np.sin(2 * np.pi * hour / 24 + rng.normal(0, 0.4, stations))
    noise = 0.04 * rng.standard_normal((steps, stations))
    values = np.exp(rng.normal(4, 0.2, stations) + regional + plumes + traffic + noise)

    panel = Panel(
        values=values,
        times=np.datetime64("2020-01-01T00:00:00") + np.arange(steps) * np.timedelta64(1, "h"),
        stations=tuple(f"simulated_{index + 1}" for index in range(stations)),
        coordinates=coordinates,
        covariates=np.repeat(wind, stations, axis=1)[..., None],
        covariate_names=("wind_speed",),
    )
    return panel.hide(masks.station_outages(panel.observed, 0.02, rng, mean_steps=5))


def _filter_ar1(inputs: Array, coefficient: float) -> Array:
    """Return the series x(t) = coefficient · x(t−1) + inputs(t)."""
    series = inputs.copy()
    for step in range(1, len(series)):
        series[step] += coefficient * series[step - 1]
    return series
