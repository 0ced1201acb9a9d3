"""Prediction intervals, calibrated on a method's errors at held-out readings.

This is split conformal prediction, stratified by a prediction's conditions and by its distance.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from statistics import NormalDist
from typing import NamedTuple, Self

import numpy as np

from sparsesense.calibration.copula import GaussianCopula
from sparsesense.calibration.point_mass import PointMass
from sparsesense.calibration.shapes import QuantileShapes
from sparsesense.panel import Array, Indices, Mask
from sparsesense.statespace.transforms import PowerTransform

POWERS = (1.0, 0.5, 0.25)
SCALE_EXPONENTS = (1.0, 0.75, 0.5, 0.25)
MIN_CONSTANT_READINGS = 20
MIN_RESIDUAL_COUNT = 20
MAX_SEARCH_RESIDUALS = 20_000
# Quantiles are stored at the probabilities of these z-scores, and interpolated between them.
Z_SCORES = np.linspace(-4, 4, 65)
PROBABILITIES = np.array([NormalDist().cdf(z_score) for z_score in Z_SCORES])
# Prior weights, in independent residuals: of the magnitude at the next shorter distance, and of
# the stratum's pooled shape.
MAGNITUDE_PRIOR_COUNT = 6
SHAPE_PRIOR_COUNT = 1000

# A stratum is a sum of these flags.
NETWORK_OUTAGE = 1  # most other stations are missing too
AT_BOUND = 2  # the prediction is at a bound of its quantity
HAS_COVARIATES = 4  # the station's covariates are observed
STRATUM_COUNT = 8
# A stratum without residuals uses the calibrated one whose differing flags cost least.
MISMATCH_COSTS = {HAS_COVARIATES: 1, NETWORK_OUTAGE: 2, AT_BOUND: 4}


class PredictionInterval(NamedTuple):
    values: Array
    lower: Array
    upper: Array

    def contains(self, truth: Array) -> Mask:
        """Test each cell. An angle's interval runs clockwise, so `lower` may exceed `upper`."""
        is_above, is_below = self.lower <= truth, truth <= self.upper
        return np.where(self.lower <= self.upper, is_above & is_below, is_above | is_below)


def find_constant_stations(readings: Array) -> Array:
    """Return the (S,) value of each station with MIN_CONSTANT_READINGS, all equal; else NaN."""
    minimum, maximum = np.fmin.reduce(readings), np.fmax.reduce(readings)
    has_enough_readings = (~np.isnan(readings)).sum(axis=0) >= MIN_CONSTANT_READINGS
    return np.where((minimum == maximum) & has_enough_readings, minimum, np.nan)


class PointPredictions(NamedTuple):
    """(N,) predictions, with the variables that their errors depend on."""

    values: Array
    scales: Array  # the method's relative size of error
    distances: Array  # steps to the station's nearest reading, or the forecast's lead
    strata: Indices
    shapes: QuantileShapes | None = None  # if the method predicts the errors' distribution itself

    def select_cells(self, cells: Mask | slice) -> PointPredictions:
        shapes = self.shapes and self.shapes._replace(quantiles=self.shapes.quantiles[cells])
        return PointPredictions(
            self.values[cells],
            self.scales[cells],
            self.distances[cells],
            self.strata[cells],
            shapes,
        )

    @classmethod
    def concatenate(cls, parts: Sequence[PointPredictions]) -> Self:
        *fields, part_shapes = zip(*parts, strict=True)
        shapes = part_shapes[0] and part_shapes[0]._replace(
            quantiles=np.concatenate([part.quantiles for part in part_shapes])
        )
        return cls._make([*map(np.concatenate, fields), shapes])


class HoldoutResiduals(NamedTuple):
    """(N,) errors at held-out readings, with the groups in which they are correlated."""

    errors: Array  # truth less prediction
    rows: Indices  # errors at nearby rows are correlated
    sequence_ids: Indices  # one gap, or one station's forecast from one origin
    time_ids: Indices  # the stations at one time
    predictions: PointPredictions

    @classmethod
    def concatenate(cls, folds: Sequence[HoldoutResiduals]) -> Self:
        """Join `folds`, offsetting the ids so that no two folds share one."""
        errors, rows, sequence_ids, time_ids, predictions = zip(*folds, strict=True)
        offsets = np.repeat(np.arange(len(folds)) * 2**40, list(map(len, errors)))
        return cls(
            np.concatenate(errors),
            np.concatenate(rows),
            np.concatenate(sequence_ids) + offsets,
            np.concatenate(time_ids) + offsets,
            PointPredictions.concatenate(predictions),
        )


class PredictiveDistribution(NamedTuple):
    """N distributions: the truth is g⁻¹(centre + scale · score)."""

    power_transform: PowerTransform  # g
    centre: Array  # (N,)
    scale: Array  # (N,)
    quantile_rows: Indices  # (N,) into `score_quantiles`
    score_quantiles: Array  # (rows, Z_SCORES)
    shapes: QuantileShapes | None  # which convert the scores first
    bound: float = -np.inf
    bound_z_scores: Array | None = None  # (N,) a quantile at a lower z-score equals `bound`

    def compute_quantiles(self, z_scores: Array | float) -> Array:
        """Return the (N,) quantiles at the normal probabilities of `z_scores`."""
        positions = np.interp(z_scores, Z_SCORES, np.arange(len(Z_SCORES)))
        columns = np.minimum(positions.astype(np.intp), len(Z_SCORES) - 2)
        left = self.score_quantiles[self.quantile_rows, columns]
        right = self.score_quantiles[self.quantile_rows, columns + 1]
        scores = left + (positions - columns) * (right - left)
        if self.shapes:
            scores = self.shapes.from_normal_scores(scores)
        quantiles = self.power_transform.inverse_transform(self.centre + self.scale * scores)
        return self.censor_quantiles(quantiles, z_scores)

    def censor_quantiles(self, quantiles: Array, z_scores: Array | float) -> Array:
        if self.bound_z_scores is None:
            return quantiles
        return np.where(z_scores < self.bound_z_scores, self.bound, quantiles)


class QuantileTable(NamedTuple):
    """The residuals of one stratum, in G bins of distance."""

    stratum: int
    log2_distances: Array  # (G,)
    quantiles: Array  # (G, Z_SCORES) of the scores
    # (G,) means that are pooled over AT_BOUND. Which predictions are at a bound depends on the
    # method, so only pooled errors can be compared between methods.
    mean_errors: Array  # absolute
    mean_scales: Array  # of scale^exponent


@dataclass(frozen=True)
class Calibration:
    """A prediction v of the truth y has the score (g(y) − g(v)) / (scale^exponent · dg/dv).

    The power transform g makes the intervals of a skewed quantity asymmetric. Predictions with
    `shapes` need none: their scores are converted to normal scores, and calibration corrects those.
    """

    power_transform: PowerTransform
    exponent: float
    tables: list[QuantileTable]
    residual_count: int
    copula: GaussianCopula
    point_mass: PointMass | None = None

    @classmethod
    def create_default(cls) -> Self:
        """Return the calibration for too few residuals: normal, at twice the method's scale."""
        table = QuantileTable(0, np.zeros(1), 2 * Z_SCORES[None], np.ones(1), np.ones(1))
        return cls(PowerTransform(1, 1), 1, [table], 0, GaussianCopula())

    @classmethod
    def fit(
        cls,
        folds: Sequence[HoldoutResiduals],
        allows_skewed_errors: bool,
        exponents: Sequence[float] = SCALE_EXPONENTS,
        method_prior_count: float = 0,
    ) -> Self:
        """Calibrate on the residuals of `folds`, selecting the exponent from `exponents`.

        If the predictions have `shapes`, those count as `method_prior_count` independent residuals.
        """
        if sum(len(fold.errors) for fold in folds) < MIN_RESIDUAL_COUNT:
            return cls.create_default()
        errors, rows, sequence_ids, time_ids, predictions = HoldoutResiduals.concatenate(folds)
        log2_distances = np.log2(predictions.distances)
        distance_bins = log2_distances.astype(int)
        (group_strata, group_bins), groups = _group_pairs(predictions.strata, distance_bins)
        power_transform, exponent = PowerTransform(1, 1), 1.0
        if not predictions.shapes:
            power_transform, exponent = _select_score_function(
                errors, predictions, groups, allows_skewed_errors, exponents
            )
        scores = _compute_scores(errors, predictions, power_transform, exponent)
        magnitudes = _compute_group_means(np.abs(scores), groups)
        standard_scores = scores / (magnitudes[groups] + 1e-300)
        # Errors at a distance of d steps are correlated over about d rows.
        (block_groups, _), _ = _group_pairs(groups, rows // 2**distance_bins)
        independent_counts = np.bincount(block_groups)

        mean_distances = _compute_group_means(log2_distances, groups)
        _, pools = _group_pairs(group_strata & ~AT_BOUND, group_bins)
        mean_errors = _compute_group_means(np.abs(errors), pools[groups])[pools]
        mean_scales = _compute_group_means(predictions.scales**exponent, pools[groups])[pools]
        tables = []
        for stratum in np.unique(group_strata):
            indices = np.flatnonzero(group_strata == stratum)
            quantiles = _estimate_stratum_quantiles(
                standard_scores[predictions.strata == stratum],
                [standard_scores[groups == index] for index in indices],
                magnitudes[indices],
                independent_counts[indices],
            )
            if predictions.shapes:
                total_counts = method_prior_count + independent_counts[indices, None]
                quantiles += (Z_SCORES - quantiles) * method_prior_count / total_counts
            tables.append(
                QuantileTable(
                    int(stratum),
                    mean_distances[indices],
                    quantiles,
                    mean_errors[indices],
                    mean_scales[indices],
                )
            )
        copula = GaussianCopula.fit(
            standard_scores, rows, predictions.distances, sequence_ids, time_ids
        )
        return cls(power_transform, exponent, tables, len(errors), copula)

    def add_point_mass(self, folds: Sequence[HoldoutResiduals], lower_bound: float) -> Self:
        """Calibrate the probability of `lower_bound`, on the residuals of `folds`."""
        if not self.residual_count or not np.isfinite(lower_bound):
            return self
        errors, *_, predictions = HoldoutResiduals.concatenate(folds)
        values = predictions.values
        point_mass = PointMass.fit(lower_bound, values + errors, values, predictions.scales)
        return replace(self, point_mass=point_mass)

    def predict_distribution(self, predictions: PointPredictions) -> PredictiveDistribution:
        (distances, strata), quantile_rows = _group_pairs(
            predictions.distances.astype(np.intp), predictions.strata
        )
        quantiles = self._interpolate_tables(
            distances, strata, [table.quantiles for table in self.tables]
        )
        slopes = self.power_transform.compute_inverse_slope(predictions.values)
        distribution = PredictiveDistribution(
            self.power_transform,
            self.power_transform.transform(predictions.values),
            predictions.scales**self.exponent / slopes,
            quantile_rows,
            quantiles,
            predictions.shapes,
        )
        if self.point_mass is None:
            return distribution
        masses = self.point_mass.predict_probabilities(predictions.values, predictions.scales)
        z_scores = np.interp(masses, PROBABILITIES, Z_SCORES, left=-np.inf)
        return distribution._replace(bound=self.point_mass.bound, bound_z_scores=z_scores)

    def predict_interval(self, predictions: PointPredictions, level: float) -> PredictionInterval:
        """Return central intervals of probability `level`, widened to include the prediction."""
        distribution = self.predict_distribution(predictions)
        z_score = NormalDist().inv_cdf((1 + level) / 2)
        values = distribution.censor_quantiles(predictions.values, 0)
        lower = np.minimum(distribution.compute_quantiles(-z_score), values)
        upper = np.maximum(distribution.compute_quantiles(z_score), values)
        return PredictionInterval(values, lower, upper)

    def predict_absolute_errors(self, predictions: PointPredictions) -> Array:
        """Return the (N,) expected absolute errors."""
        ratios = [table.mean_errors / table.mean_scales for table in self.tables]
        ratio = self._interpolate_tables(predictions.distances, predictions.strata, ratios)
        return ratio * predictions.scales**self.exponent

    def estimate_holdout_mae(self, predictions: PointPredictions) -> float:
        """Return the MAE of held-out readings at the distances and strata of `predictions`."""
        errors = [table.mean_errors for table in self.tables]
        return float(
            self._interpolate_tables(predictions.distances, predictions.strata, errors).mean()
        )

    def _interpolate_tables(
        self, distances: np.ndarray, strata: Indices, arrays: list[Array]
    ) -> Array:
        """Interpolate in log₂ distance. `arrays` has one (G, …) array for each of `tables`."""
        table_strata = np.array([table.stratum for table in self.tables])
        differences = table_strata[:, None] ^ np.arange(STRATUM_COUNT)
        costs = [np.where(differences & flag, cost, 0) for flag, cost in MISMATCH_COSTS.items()]
        table_indices = np.sum(costs, axis=0).argmin(axis=0)[strata]
        interpolated = np.empty((len(distances), *arrays[0].shape[1:]))
        for index, (table, array) in enumerate(zip(self.tables, arrays, strict=True)):
            cells = table_indices == index
            log2_distances = np.log2(distances[cells])
            positions = np.interp(log2_distances, table.log2_distances, np.arange(len(array)))
            left, right = array[positions.astype(int)], array[np.ceil(positions).astype(int)]
            interpolated[cells] = left + ((right - left).T * (positions % 1)).T
        return interpolated


def _group_pairs(first: Indices, second: Indices) -> tuple[tuple[Indices, Indices], Indices]:
    """Return the sorted distinct pairs of two non-negative arrays, and each element's pair index.

    This is several times faster than `np.unique` with an axis.
    """
    base = second.max(initial=0) + 1
    keys, groups = np.unique(first * base + second, return_inverse=True)
    return np.divmod(keys, base), groups


def _compute_group_means(values: Array, groups: Indices) -> Array:
    return np.bincount(groups, values) / np.maximum(np.bincount(groups), 1)


def _compute_scores(
    errors: Array, predictions: PointPredictions, power_transform: PowerTransform, exponent: float
) -> Array:
    values = predictions.values
    differences = power_transform.transform(values + errors) - power_transform.transform(values)
    slopes = power_transform.compute_inverse_slope(values)
    scores = differences * slopes / predictions.scales**exponent
    return predictions.shapes.to_normal_scores(scores) if predictions.shapes else scores


def _select_score_function(
    errors: Array,
    predictions: PointPredictions,
    groups: Indices,
    allows_skewed_errors: bool,
    exponents: Sequence[float],
) -> tuple[PowerTransform, float]:
    """Return the power transform and exponent whose 90% intervals minimise the quantile loss."""
    subset = slice(None, None, len(errors) // MAX_SEARCH_RESIDUALS + 1)
    errors, predictions, groups = errors[subset], predictions.select_cells(subset), groups[subset]
    truth = predictions.values + errors

    def compute_quantile_loss(candidate: tuple[PowerTransform, float]) -> float:
        power_transform, exponent = candidate
        scores = _compute_scores(errors, predictions, power_transform, exponent)
        magnitudes = _compute_group_means(np.abs(scores), groups)[groups] + 1e-300
        slopes = power_transform.compute_inverse_slope(predictions.values)
        scales = magnitudes * predictions.scales**exponent / slopes
        centres = power_transform.transform(predictions.values)
        loss = 0.0
        for probability in (0.05, 0.95):
            bounds = centres + np.quantile(scores / magnitudes, probability) * scales
            residuals = truth - power_transform.inverse_transform(bounds)
            loss += np.sum(residuals * (probability - (residuals < 0)))
        return loss

    powers = POWERS if allows_skewed_errors and np.quantile(truth, 0.02) >= 0 else (1.0,)
    transforms = [PowerTransform.fit(predictions.values, power) for power in powers]
    return min(product(transforms, exponents), key=compute_quantile_loss)


def _estimate_stratum_quantiles(
    pooled_scores: Array, scores_by_bin: list[Array], magnitudes: Array, independent_counts: Indices
) -> Array:
    """Return the (G, Z_SCORES) quantiles of one stratum, from its standardised scores."""
    # A few correlated errors are skewed by chance, so the prior shape is symmetric.
    prior_shape = _compute_conformal_quantiles(np.r_[pooled_scores, -pooled_scores])
    magnitude = magnitudes[0]
    quantiles = []
    for scores, observed, count in zip(scores_by_bin, magnitudes, independent_counts, strict=True):
        # A few long gaps with small errors must not make the interval narrower than a short gap's.
        magnitude = observed + max(magnitude - observed, 0) / (1 + count / MAGNITUDE_PRIOR_COUNT)
        weight = count / (count + SHAPE_PRIOR_COUNT)
        shape = weight * _compute_conformal_quantiles(scores) + (1 - weight) * prior_shape
        quantiles.append(magnitude * shape * (1 + 1 / count))
    return np.array(quantiles)


def _compute_conformal_quantiles(scores: Array) -> Array:
    """Return quantiles at PROBABILITIES, with normal tails beyond the range that `scores` cover."""
    count = max(len(scores), 3)
    max_z_score = min(NormalDist().inv_cdf(count / (count + 1)), 4)
    tail_factors = np.maximum(np.abs(Z_SCORES) / max_z_score, 1)
    return np.quantile(scores, PROBABILITIES, method="weibull") * tail_factors
