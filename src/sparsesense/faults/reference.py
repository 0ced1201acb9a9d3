"""Predict a station's readings from its neighbours alone, and the scale of the residuals.

With z the standardized readings, L the neighbours' level and D their change, a valid station has

    z(t) = φ z(t−1) + a + b L(t) + c L(t−1) + d D(t) + seasonal(t) + σ(t) ε(t).

The same recursion without ε is the station's reference series. This model is fitted before all
others, with the faults still in the data, so it uses medians and robust regressions.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from sparsesense.faults.neighbours import NeighbourWeights, compute_robust_neighbour_mean
from sparsesense.gaps import carry_forward, compute_observed_mean
from sparsesense.jit import jit_compile
from sparsesense.numerics import fit_robust_regression
from sparsesense.panel import Array, Indices, Mask, Panel
from sparsesense.statespace.seasonality import (
    Times,
    compute_slot_indices,
    count_slots,
    find_repeated_periods,
)

MAX_AR_COEFFICIENT = 0.98  # a larger φ would let the reference diverge from the readings
MAX_SCALE_SLOPE = 0.5
LEVEL_TOLERANCE = 1.0
CHANGE_TOLERANCE = 0.1
CHANGE_MAD_DECAY = 0.6
MAX_SLOT_COUNT = 48
POOLING_COUNT = 90  # readings at which a station's estimate and the network's have equal weights
MAX_SAMPLE_CELLS = 30_000
MIN_PAIR_COUNT = 50  # of readings at consecutive steps
# Beyond this level or change of the neighbours, the regression extrapolates, and σ grows linearly.
MAX_FITTED_LEVEL = 4
MAX_FITTED_CHANGE = 3
EXTRAPOLATION_ERROR = 0.2


class ReferenceState(NamedTuple):
    """The (S,) values at one row, from which the recursions continue."""

    readings: Array
    level: Array
    change_mad: Array
    reference: Array


class NeighbourRegressors(NamedTuple):
    """(T, S) statistics of each station's neighbours."""

    level: Array  # L(t)
    previous_level: Array  # L(t−1)
    change: Array  # D(t)
    level_mad: Array  # median absolute deviation
    change_mad: Array  # an exponentially decaying sum over time
    change_count: Array  # neighbours observed at both t−1 and t
    min_scale: Array  # lower bound on σ, positive while neighbours are missing or extreme

    @property
    def mean_design(self) -> Array:
        """The (4, T, S) terms that a, b, c and d multiply."""
        return np.array([np.ones_like(self.level), self.level, self.previous_level, self.change])


class ReferencePrediction(NamedTuple):
    """The (T, S) reference series, and the expected absolute errors."""

    values: Array
    innovation_scales: Array  # of σ(t) ε(t)
    residual_scales: Array  # of the readings less `values`
    final_state: ReferenceState


@dataclass(frozen=True)
class ReferenceModel:
    neighbours: NeighbourWeights
    period_seconds: float  # 0 for no seasonality
    ar_coefficients: Array  # (S,) φ
    coefficients: Array  # (4, S) a, b, c and d
    seasonal_profile: Array  # (slots, S) median innovation
    seasonal_scale: Array  # (slots, S) mean absolute innovation
    lower_quantile: Array  # (S,) of z; errors may grow with the reference's height above it
    innovation_scale_weights: Array  # (7, S) of the scale design in `_predict`
    residual_scale_weights: Array  # (7, S)
    scale_slopes: Array  # (S,) the growth of σ with the previous positive residual, as in a flood

    @classmethod
    def fit(cls, standardized: Panel) -> Self:
        """Fit the model to readings of zero centre and unit scale."""
        z = standardized.values
        neighbours = NeighbourWeights.fit(standardized)
        period = min(find_repeated_periods(standardized), default=0.0)
        slot_count = (
            min(count_slots(period, standardized.step_seconds), MAX_SLOT_COUNT) if period else 1
        )
        slots = _compute_slots(standardized.times, period, slot_count)
        regressors = _compute_regressors(z, neighbours, None)
        design = np.concatenate([[np.roll(z, 1, axis=0)], regressors.mean_design])
        design[0, 0] = np.nan  # the first row has no z(t−1)
        # A station that is rarely read at consecutive steps is modelled with φ = 0.
        pair_counts = np.count_nonzero(~np.isnan(design[0] + z), axis=0)
        is_intermittent = pair_counts < np.minimum(
            standardized.observed.sum(axis=0) / 5, MIN_PAIR_COUNT
        )
        design[0][:, is_intermittent] = 0
        is_complete = ~np.isnan(design[0] + z)
        stride = is_complete.sum() // MAX_SAMPLE_CELLS + 1
        pooled = _fit_robust(design[:, is_complete][:, ::stride], z[is_complete][::stride])

        def fit_stations(targets: Array) -> tuple[Array, Array]:
            """Return the (5, S) coefficients, φ first, and the (T, S) innovations."""
            columns = zip(design.T, targets.T, is_complete.T, strict=True)
            fits = np.array([_fit_station(x[rows].T, y[rows], pooled) for x, y, rows in columns]).T
            fits[0, is_intermittent] = 0
            return fits, targets - np.einsum("kts,ks->ts", design, fits)

        def aggregate_slots(values: Array, statistic: str, prior: Array, prior_count: int) -> Array:
            """Return the (slots, S) `statistic` of `values`, shrunk toward the (S,) `prior`."""
            groups = pd.DataFrame(values).groupby(slots)
            estimates, counts = (
                table.reindex(range(slot_count)).fillna(0).to_numpy()
                for table in (groups.agg(statistic), groups.count())
            )
            return (counts * estimates + prior_count * prior) / (counts + prior_count)

        profile = np.zeros((slot_count, z.shape[1]))
        coefficients, innovations = fit_stations(z - profile[slots])
        if period:
            profile = aggregate_slots(innovations, "median", profile[0], prior_count=3)
            coefficients, innovations = fit_stations(z - profile[slots])
        errors = np.abs(innovations)
        winsorized = np.minimum(errors, compute_column_quantiles(errors, 0.98))
        mean_error = compute_observed_mean(winsorized, axis=0)
        model = cls(
            neighbours=neighbours,
            period_seconds=period,
            ar_coefficients=coefficients[0].copy(),
            coefficients=coefficients[1:],
            seasonal_profile=profile,
            seasonal_scale=aggregate_slots(winsorized, "mean", mean_error, prior_count=5),
            lower_quantile=compute_column_quantiles(z, 0.02),
            innovation_scale_weights=np.empty(0),
            residual_scale_weights=np.empty(0),
            scale_slopes=np.empty(0),
        )
        reference, scale_design = model._predict(regressors, slots, None)
        excess = np.maximum(np.nan_to_num(np.roll(z - reference, 1, axis=0)), 0)
        weights = _fit_scale_weights(np.concatenate([scale_design, [excess]]), errors)
        return replace(
            model,
            innovation_scale_weights=weights[:-1],
            scale_slopes=np.minimum(weights[-1], MAX_SCALE_SLOPE),
            residual_scale_weights=_fit_scale_weights(scale_design, np.abs(z - reference)),
        )

    @property
    def has_neighbours(self) -> Mask:
        return self.neighbours.weights.any(axis=1)

    def predict_readings(
        self, z: Array, times: Times, state: ReferenceState | None = None
    ) -> ReferencePrediction:
        """Return the reference of the (T, S) standardized readings that follow `state`."""
        regressors = _compute_regressors(z, self.neighbours, state)
        slots = _compute_slots(times, self.period_seconds, len(self.seasonal_profile))
        reference, scale_design = self._predict(regressors, slots, state)
        innovation_scales, residual_scales = (
            np.maximum(np.einsum("kts,ks->ts", scale_design, weights), regressors.min_scale)
            for weights in (self.innovation_scale_weights, self.residual_scale_weights)
        )
        state = ReferenceState(
            z[-1], regressors.level[-1], regressors.change_mad[-1], reference[-1]
        )
        return ReferencePrediction(reference, innovation_scales, residual_scales, state)

    def _predict(
        self, regressors: NeighbourRegressors, slots: Indices, state: ReferenceState | None
    ) -> tuple[Array, Array]:
        """Return the (T, S) reference, and the (7, T, S) terms in which the scales are linear."""
        profile = self.seasonal_profile
        inputs = np.einsum("kts,ks->ts", regressors.mean_design, self.coefficients) + profile[slots]
        # The fixed point of x = φ x + input, for the first input without its seasonal deviation.
        mean_input = inputs[0] - profile[slots[0]] + profile.mean(axis=0)
        steady_state = (mean_input / (1 - self.ar_coefficients)).clip(-3, 3)
        initial = state.reference if state else steady_state
        reference = _filter_ar1(inputs, self.ar_coefficients, initial)
        scale_design = [
            np.ones_like(reference),
            np.maximum(reference - self.lower_quantile, 0),
            self.seasonal_scale[slots],
            regressors.level_mad,
            regressors.change_mad,
            np.abs(regressors.change),
            1 / (1 + regressors.change_count) ** 2,
        ]
        return reference, np.array(scale_design)


def compute_column_quantiles(values: Array, probabilities: float | list[float]) -> Array:
    """Return the quantiles of each column, ignoring NaN; 0 for an empty column."""
    is_empty = np.isnan(values).all(axis=0)
    return np.nanquantile(np.where(is_empty, 0, values), probabilities, axis=0)


def _compute_slots(times: Times, period: float, count: int) -> Indices:
    return compute_slot_indices(times, period, count) if period else np.zeros(len(times), np.intp)


def _compute_regressors(
    z: Array, neighbours: NeighbourWeights, state: ReferenceState | None
) -> NeighbourRegressors:
    zeros = np.zeros(z.shape[1])
    level, level_mad, count = compute_robust_neighbour_mean(z, neighbours, LEVEL_TOLERANCE)
    level = carry_forward(np.where(count > 0, level, np.nan), state.level if state else zeros)
    previous_level = np.vstack([state.level if state else level[0], level[:-1]])
    previous_z = np.vstack([state.readings if state else np.full_like(zeros, np.nan), z[:-1]])
    change, change_mad, change_count = compute_robust_neighbour_mean(
        z - previous_z, neighbours, CHANGE_TOLERANCE
    )
    change = np.where(change_count >= count.clip(1, 2), change, level - previous_level)
    change_mad = _filter_ar1(
        change_mad, np.full_like(zeros, CHANGE_MAD_DECAY), state.change_mad if state else zeros
    )
    required_count = np.minimum(np.count_nonzero(neighbours.weights, axis=1), 3)
    missing_fraction = (required_count - count).clip(0) / np.maximum(required_count, 1)
    magnitude = np.abs(np.where(np.isnan(previous_z), np.nan_to_num(z) / 4, previous_z))
    min_scale = missing_fraction**2 * (1 + magnitude) / 2
    extreme_level = np.maximum(np.abs(level), np.abs(previous_level))
    extrapolation = np.maximum(extreme_level - MAX_FITTED_LEVEL, np.abs(change) - MAX_FITTED_CHANGE)
    min_scale += EXTRAPOLATION_ERROR * extrapolation.clip(0)
    return NeighbourRegressors(
        level, previous_level, change, level_mad, change_mad, change_count, min_scale
    )


@jit_compile
def _filter_ar1(inputs: Array, coefficients: Array, initial: Array) -> Array:
    """Return the (T, S) series x(t) = inputs(t) + coefficients · x(t−1), with x(−1) = `initial`."""
    series = np.empty_like(inputs)
    for t in range(len(inputs)):
        for s in range(len(coefficients)):
            series[t, s] = inputs[t, s] + coefficients[s] * (series[t - 1, s] if t else initial[s])
    return series


def _fit_station(design: Array, targets: Array, pooled: Array) -> Array:
    """Return one station's coefficients, shrunk toward `pooled`, with φ (the first) in range."""
    weight = _compute_station_weight(len(targets))
    coefficients = pooled + (_fit_robust(design, targets) - pooled) * weight
    if 0 <= coefficients[0] <= MAX_AR_COEFFICIENT:
        return coefficients
    phi = np.clip(coefficients[0], 0, MAX_AR_COEFFICIENT)
    return np.r_[phi, _fit_robust(design[1:], targets - phi * design[0])]


def _compute_station_weight(reading_count: Array | int) -> Array | float:
    """Return the weight of a station's estimate; the rest goes to the network's."""
    return reading_count**2 / (reading_count**2 + POOLING_COUNT**2)


def _fit_robust(design: Array, targets: Array) -> Array:
    """Regress on a (K, N) design, down-weighting extreme values and large residuals."""
    if not len(targets):
        return np.zeros(len(design))
    prior_weights = np.maximum(np.abs(np.vstack([design, targets])).max(axis=0) / 4, 1) ** -4

    def compute_cauchy_weights(errors: Array) -> Array:
        scale = np.partition(errors, rank := int(0.7 * len(errors)))[rank]
        return prior_weights / (1 + (errors / (3 * scale + 1e-9)) ** 2)

    return fit_robust_regression(
        design.T, targets, prior_weights, compute_cauchy_weights, fit_count=5, penalty=1e-6
    )


def _fit_scale_weights(design: Array, errors: Array) -> Array:
    """Return non-negative (K, S) weights of the (K, T, S) `design` in the mean of `errors`.

    All stations have the same proportions between the terms. Multiplicative updates find those
    that maximize the Laplace likelihood, with each error capped at 4 times its prediction.
    """
    observed = ~np.isnan(errors)
    counts = observed.sum(axis=0)
    error_scales = compute_column_quantiles(errors, 0.7) + 1e-6
    term_means = np.einsum("kts,ts->ks", design, observed) / np.maximum(counts, 1) + 1e-9
    rows, stations = np.argwhere(observed)[:: counts.sum() // MAX_SAMPLE_CELLS + 1].T
    terms = design[:, rows, stations] / term_means[:, stations]
    targets = errors[rows, stations] / error_scales[stations]
    proportions = np.full(len(terms), 1 / len(terms))
    for _ in range(25):
        predicted = proportions @ terms + 1e-9
        numerator = terms @ (np.minimum(targets, 4 * predicted) / predicted**2) + 1e-9
        proportions *= (numerator / (terms @ (1 / predicted) + 1e-9)) ** 0.8
    weights = proportions[:, None] / term_means * error_scales
    weights[term_means < 1e-8] = 0  # the term was never present
    predicted = np.einsum("kts,ks->ts", design, weights) + 1e-100
    weights *= compute_observed_mean(np.minimum(errors / predicted, 4), axis=0)
    station_weight = _compute_station_weight(counts)
    network_weights = np.median(weights, axis=1, keepdims=True)
    return station_weight * weights + (1 - station_weight) * network_weights
