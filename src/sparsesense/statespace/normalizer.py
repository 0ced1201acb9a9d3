"""Transform readings to anomalies of about unit variance, and back."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from sparsesense.gaps import compute_observed_mean
from sparsesense.numerics import fit_ridge
from sparsesense.panel import Array, Indices, Mask, Panel
from sparsesense.statespace.seasonality import (
    DAY_SECONDS,
    WEEK_SECONDS,
    YEAR_SECONDS,
    Times,
    compute_phase,
    compute_slot_indices,
    fit_seasonal_profile,
    to_epoch_seconds,
)
from sparsesense.statespace.transforms import PowerTransform

HARMONIC_COUNTS = {DAY_SECONDS: 3, WEEK_SECONDS: 2, YEAR_SECONDS: 2}
MIN_CYCLE_COUNTS = {DAY_SECONDS: 3, WEEK_SECONDS: 12, YEAR_SECONDS: 2}
# A station's scale within this log-ratio of the network's is set equal to it, because differences
# between similar stations are more informative in common units.
LOG_SCALE_TOLERANCE = 0.3
RIDGE_PENALTY = 10


@dataclass(frozen=True)
class Normalizer:
    """z = (g(x) − centre − fourier(t) − profile(t) − trend · (t − trend_origin)) / scale"""

    power_transform: PowerTransform  # g
    fourier_periods: tuple[float, ...]  # in seconds
    fourier_coefficients: Array  # (2 · periods, S) of the sines, then of the cosines
    centre: Array  # (S,)
    scale: Array  # (S,)
    profile_period: float  # in seconds; 0 for no profile
    seasonal_profile: Array  # (slots, S)
    trend: Array  # (S,) per second
    trend_origin: float  # in epoch seconds

    @classmethod
    def fit(
        cls,
        history: Panel,
        power: float,
        seasonal: bool,
        profile_period: float = 0,
        has_trend: bool = False,
    ) -> Self:
        """Fit each component in turn to the residuals of the previous ones.

        `seasonal` enables the Fourier terms.
        """
        station_count = len(history.stations)
        reading_count = max(int(history.observed.sum()), 1)
        power_transform = PowerTransform.fit(history.values, power)
        residuals = power_transform.transform(history.values)

        overall_mean = float(np.nansum(residuals) / reading_count)
        residuals -= overall_mean
        station_effects = estimate_station_effects(residuals)
        station_effects += np.nansum(residuals - station_effects) / reading_count
        residuals -= station_effects

        seconds = to_epoch_seconds(history.times)
        trend_origin = float(np.average(seconds, weights=history.observed.sum(axis=1) + 1e-9))
        trend = np.zeros(station_count)
        if has_trend:
            time_unit = seconds.std() / 10 + 1e-9  # makes RIDGE_PENALTY negligible
            scaled_times = (seconds[:, None] - trend_origin) / time_unit
            trend = _fit_pooled_ridge(scaled_times, residuals)[0] / time_unit
            residuals -= np.outer(seconds - trend_origin, trend)

        profile = np.zeros((1, station_count))
        if profile_period:
            profile = fit_seasonal_profile(
                residuals, history.times, profile_period, history.step_seconds
            )
            residuals -= profile[compute_slot_indices(history.times, profile_period, len(profile))]

        fourier_periods = find_fourier_periods(history.times) if seasonal else ()
        fourier_coefficients = np.zeros((0, station_count))
        if fourier_periods:
            fourier_terms = _build_fourier_terms(history.times, fourier_periods)
            fourier_coefficients = _fit_pooled_ridge(fourier_terms, residuals)
            residuals -= fourier_terms @ fourier_coefficients

        return cls(
            power_transform=power_transform,
            fourier_periods=fourier_periods,
            fourier_coefficients=fourier_coefficients,
            centre=overall_mean + station_effects,
            scale=_estimate_scale(residuals, overall_mean),
            profile_period=profile_period,
            seasonal_profile=profile,
            trend=trend,
            trend_origin=trend_origin,
        )

    def select_stations(self, station_indices: Indices) -> Self:
        names = ("fourier_coefficients", "centre", "scale", "seasonal_profile", "trend")
        return replace(self, **{name: getattr(self, name)[..., station_indices] for name in names})

    def transform(self, panel: Panel) -> Array:
        """Return the (T, S) anomalies of `panel`."""
        transformed = self.power_transform.transform(panel.values)
        return (transformed - self.compute_mean(panel.times)) / self.scale

    def inverse_transform(self, anomalies: Array, times: Times) -> Array:
        """Return the (T, S) readings that have these `anomalies` at `times`."""
        transformed = anomalies * self.scale + self.compute_mean(times)
        return self.power_transform.inverse_transform(transformed)

    def to_levels(self, readings: Array) -> Array:
        """Return (…, S) `readings` in the unit of anomalies, but with their seasonal mean."""
        return (self.power_transform.transform(readings) - self.centre) / self.scale

    def from_levels(self, levels: Array) -> Array:
        return self.power_transform.inverse_transform(levels * self.scale + self.centre)

    def compute_inverse_slope(self, values: Array) -> Array:
        """Return dx/dz at the readings `values`."""
        return self.scale * self.power_transform.compute_inverse_slope(values)

    def compute_mean(self, times: Times) -> Array:
        """Return the mean of g(x) at `times`, as an array that broadcasts to (T, S)."""
        mean = self.centre
        if self.fourier_periods:
            terms = _build_fourier_terms(times, self.fourier_periods)
            mean = mean + terms @ self.fourier_coefficients
        if self.profile_period:
            slots = compute_slot_indices(times, self.profile_period, len(self.seasonal_profile))
            mean = mean + self.seasonal_profile[slots]
        if self.trend.any():
            mean = mean + np.outer(to_epoch_seconds(times) - self.trend_origin, self.trend)
        return mean


def estimate_station_effects(values: Array) -> Array:
    """Return the (S,) station effects of (T, S) `values` whose overall mean is zero.

    Backfitting separates them from the time effects, so that a station that reported only while
    the whole network was high does not get a high mean.
    """
    station_effects = np.zeros(values.shape[1])
    for _ in range(3):
        time_effects = compute_observed_mean(values - station_effects, axis=1, prior_count=0.1)
        station_effects = compute_observed_mean(values - time_effects[:, None], axis=0)
    return station_effects


def find_fourier_periods(times: Times) -> tuple[float, ...]:
    """Return the harmonics of a day, week and year, in seconds, that `times` resolve and repeat."""
    span_seconds = float((times[-1] - times[0]) / np.timedelta64(1, "s"))
    step_seconds = span_seconds / max(len(times) - 1, 1)
    return tuple(
        period / harmonic
        for period, harmonic_count in HARMONIC_COUNTS.items()
        if span_seconds >= MIN_CYCLE_COUNTS[period] * period
        for harmonic in range(1, harmonic_count + 1)
        if period / harmonic >= 3 * step_seconds
    )


def _build_fourier_terms(times: Times, periods: tuple[float, ...]) -> Array:
    angles = 2 * np.pi * np.column_stack([compute_phase(times, period) for period in periods])
    return np.hstack([np.sin(angles), np.cos(angles)])


def _fit_pooled_ridge(features: Array, values: Array) -> Array:
    """Return (K, S) coefficients: the network mean's, plus each station's deviation from them."""

    def fit_series(series: Array, rows: Mask) -> Array:
        return fit_ridge(features[rows], series[rows], penalty=RIDGE_PENALTY)

    observed = ~np.isnan(values)
    pooled = fit_series(compute_observed_mean(values, axis=1), observed.sum(axis=1) > 0)
    deviations = map(fit_series, values.T - features @ pooled, observed.T, strict=True)
    return np.column_stack([pooled + deviation for deviation in deviations])


def _estimate_scale(residuals: Array, overall_mean: float) -> Array:
    """Return the (S,) standard deviations of `residuals`, shrunk toward the network's median."""
    counts = (~np.isnan(residuals)).sum(axis=0)
    squares = np.nansum(residuals**2, axis=0)
    has_variance = (counts > 1) & (squares > 1e-20 * counts * (1 + overall_mean**2))
    if has_variance.any():
        median_variance = np.median(squares[has_variance] / counts[has_variance])
    else:  # assume a standard deviation of a tenth of the mean
        median_variance = 0.01 * overall_mean**2 or 1e-18
    # The median is a prior with the weight of 5 readings.
    log_ratio = np.log((squares + 5 * median_variance) / (counts + 5) / median_variance) / 2
    log_ratio -= np.clip(log_ratio, -LOG_SCALE_TOLERANCE, LOG_SCALE_TOLERANCE)
    return np.sqrt(median_variance) * np.exp(log_ratio)
