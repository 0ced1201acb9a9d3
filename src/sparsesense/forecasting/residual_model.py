"""Predict the residuals of the state-space forecasts: linearly from baselines, then by trees."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from sparsesense.boosting.linear import fit_grouped_regression
from sparsesense.boosting.training import TreeSettings, train_trees
from sparsesense.boosting.trees import FeatureTable, TreeEnsemble
from sparsesense.forecasting.features import (
    FeatureContext,
    build_covariate_features,
    build_forecast_features,
)
from sparsesense.forecasting.filter_history import ForecastOrigins
from sparsesense.panel import Array, Mask
from sparsesense.statespace.online_filter import OnlineFilter, PredictiveMoments

MIN_EXAMPLE_COUNT = 200
RELATIVE_PENALTY = 0.15
HUBER_THRESHOLD = 0.5
MIN_LEAF_SIZE = 200
MAX_LEAF_COUNT = 31
# The learning rate at a lead of 1, by objective. Huber's gradients are clipped, and so are smaller.
LEARNING_RATES = {"l2": 0.2, "huber": 0.4}
LEAD_EXPONENT = 0.2  # the rate falls as lead^−exponent, because longer leads have less signal
# The number of trees follows that of examples. Held-out errors are too correlated for early
# stopping, which ends after a few trees at long leads.
EXAMPLES_PER_TREE = 1000
TREE_COUNT_RANGE = (10, 50)


class ForecastExamples(NamedTuple):
    """N forecasts of the state-space model, in units of readings, with their features."""

    values: Array
    scales: Array
    linear_features: Array  # (N, K) each baseline less the forecast, in the forecast's stds
    features: FeatureTable

    @classmethod
    def from_origins(
        cls,
        online_filter: OnlineFilter,
        anomalies: PredictiveMoments,
        origins: ForecastOrigins,
        context: FeatureContext,
        predicts_mean: bool,
    ) -> Self:
        """Flatten the (origins, leads, S) forecasts `anomalies` at the filter's horizons."""
        model = online_filter.model
        normalizer = model.normalizer
        times = origins.panel.times[origins.rows]
        medians = online_filter.to_medians(anomalies, times)
        level = normalizer.to_levels(medians.mean)
        leads = np.array(online_filter.horizons)
        columns = list(
            build_forecast_features(
                origins, leads, level, anomalies.std, context, model.step_seconds
            )
        )
        if origins.covariate_estimates is not None:
            estimated_levels = normalizer.to_levels(origins.covariate_estimates)
            columns += build_covariate_features(origins, leads, level, estimated_levels)
        features = FeatureTable.from_features(columns)
        differences = features.values.take(features.linear_columns, axis=1)
        differences[np.isnan(differences)] = 0
        values, scales = online_filter.to_means(anomalies, times) if predicts_mean else medians
        linear_features = differences / anomalies.std.reshape(-1, 1)
        return cls(values.ravel(), scales.ravel() + 1e-100, linear_features, features)

    @classmethod
    def concatenate(cls, batches: Sequence[ForecastExamples]) -> Self:
        *arrays, tables = zip(*batches, strict=True)
        return cls._make([*map(np.concatenate, arrays), FeatureTable.concatenate(tables)])

    def select_rows(self, rows: Mask) -> ForecastExamples:
        return ForecastExamples(
            self.values[rows],
            self.scales[rows],
            self.linear_features[rows],
            self.features.select_rows(rows),
        )

    @property
    def log2_leads(self) -> Array:
        return np.log2(self.features.get_column("lead"), dtype=float)


@dataclass(frozen=True)
class ForecastResidualModel:
    """A correction for one range of leads. The linear coefficients are interpolated by lead."""

    log2_leads: Array  # (G,)
    coefficients: Array  # (G, K)
    trees: TreeEnsemble

    @classmethod
    def create_identity(cls) -> Self:
        return cls(np.empty(0), np.empty((0, 0)), TreeEnsemble.create_empty())

    @classmethod
    def fit(cls, examples: ForecastExamples, truth: Array, predicts_mean: bool, seed: int) -> Self:
        """Minimise the squared error if `predicts_mean`, and otherwise the absolute error."""
        if len(truth) < MIN_EXAMPLE_COUNT:
            return cls.create_identity()
        residuals = (truth - examples.values) / examples.scales
        weights = examples.scales**2 if predicts_mean else examples.scales
        log2_leads, groups = np.unique(examples.log2_leads.round(), return_inverse=True)
        coefficients = fit_grouped_regression(
            examples.linear_features,
            residuals,
            weights,
            groups,
            len(log2_leads),
            RELATIVE_PENALTY,
            is_squared_loss=predicts_mean,
        )
        residuals -= _predict_linear(examples, log2_leads, coefficients)
        objective = "l2" if predicts_mean else "huber"
        learning_rate = LEARNING_RATES[objective] / 2 ** (LEAD_EXPONENT * log2_leads[0])
        settings = TreeSettings(
            tree_count=int(np.clip(len(truth) // EXAMPLES_PER_TREE, *TREE_COUNT_RANGE)),
            learning_rate=learning_rate,
            max_leaf_count=MAX_LEAF_COUNT,
            min_leaf_size=MIN_LEAF_SIZE,
            huber_threshold=np.inf if predicts_mean else HUBER_THRESHOLD,
            seed=seed,
        )
        trees = train_trees(examples.features, residuals, weights, settings)
        return cls(log2_leads, coefficients, trees)

    def predict(self, examples: ForecastExamples) -> Array:
        """Return the (N,) corrected forecasts."""
        linear = _predict_linear(examples, self.log2_leads, self.coefficients)
        return examples.values + examples.scales * (linear + self.trees.predict(examples.features))


def _predict_linear(examples: ForecastExamples, log2_leads: Array, coefficients: Array) -> Array:
    if not len(log2_leads):
        return np.zeros(len(examples.values))
    distinct, indices = np.unique(examples.log2_leads, return_inverse=True)
    interpolated = np.array([np.interp(distinct, log2_leads, column) for column in coefficients.T])
    return np.einsum("nk,nk->n", examples.linear_features, interpolated.T[indices])
