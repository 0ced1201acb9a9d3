"""Predict the state-space model's residuals in gaps, by training on held-out readings."""

import logging
from dataclasses import dataclass, replace
from itertools import pairwise, product
from math import prod
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.random import Generator

from sparsesense import masks
from sparsesense.boosting.linear import fit_grouped_regression
from sparsesense.boosting.training import TreeSettings, train_trees
from sparsesense.boosting.trees import Feature, FeatureTable, TreeEnsemble
from sparsesense.gaps import compute_observed_mean
from sparsesense.imputation.features import (
    OUTAGE_FRACTION,
    build_gap_features,
    find_similar_stations,
)
from sparsesense.numerics import sample_segments
from sparsesense.panel import Array, Indices, Mask, Panel
from sparsesense.statespace.model import BlockStateSpaceModel, Posterior
from sparsesense.statespace.validation import apply_holdout_mask, compute_covariate_gap_rates
from sparsesense.threads import parallel_map

logger = logging.getLogger(__name__)

# Training segments are added until one of these limits, times `effort`, is reached.
MAX_PASS_COUNT = 8
MAX_EXAMPLE_COUNT = 200_000
MAX_COST = 54_000_000  # steps · stations²
MIN_EXAMPLE_COUNT = 2000
HOLDOUT_FRACTION = 0.33
MAX_COPY_COUNT = 4  # of the record's gaps in one pass, so that rare gaps still give examples
MAX_SEGMENT_STEPS = 2000
MAX_COVARIATE_COUNT = 6
COVARIATE_CHANGE_STEPS = 3  # the lag of the changes by which covariates are selected
# The number of trees follows that of examples. Held-out gaps are too noisy for early stopping.
EXAMPLES_PER_TREE = 1250
TREE_COUNT_RANGE = (40, 600)
MAX_TREE_EXAMPLES = 400_000  # more bring a negligible gain
HUBER_THRESHOLD = 0.15  # close to the absolute error, and faster to fit
LEARNING_RATE = 0.35
MAX_LEAF_COUNT = 63
RELATIVE_PENALTY = 0.02
# The linear stage has a group for each bin of distance to a reading, in and out of an outage.
DISTANCE_BIN_EDGES = (1.5, 4.5, 16.5)
GROUP_SHAPE = (len(DISTANCE_BIN_EDGES) + 1, 2)
# In a network outage all stations share one error, which the trees would otherwise memorise.
OUTAGE_WEIGHT = 0.3
MAX_CORRECTION = 4  # in error scales


class TrainingSegment(NamedTuple):
    pass_index: int
    block_index: int
    rows: slice


class GapExamples(NamedTuple):
    features: FeatureTable
    residuals: Array  # in error scales
    weights: Array  # which make the loss the MAE of the readings


@dataclass(frozen=True)
class GapFeatureContext:
    """The fitted inputs of the features."""

    neighbours: list[Indices]  # for each block
    use_smoother: bool
    covariate_indices: Indices  # (C,) the selected covariates
    covariate_means: Array  # (C,)
    covariate_stds: Array  # (C,)

    @classmethod
    def fit(cls, model: BlockStateSpaceModel, history: Panel, use_smoother: bool) -> Self:
        neighbours = list(map(find_similar_stations, model.dynamics))
        if history.covariates is None:
            return cls(neighbours, use_smoother, np.empty(0, np.intp), np.empty(0), np.empty(0))
        covariates = history.covariates.reshape(-1, history.covariates.shape[2])
        means = compute_observed_mean(covariates, axis=0)
        stds = np.sqrt(compute_observed_mean((covariates - means) ** 2, axis=0)) + 1e-12
        indices = _select_covariates(model, history, neighbours[0])
        return cls(neighbours, use_smoother, indices, means[indices], stds[indices])

    def build_features(
        self,
        model: BlockStateSpaceModel,
        block_index: int,
        panel: Panel,
        posterior: Posterior,
        cell_mask: Mask,
    ) -> FeatureTable:
        """Return the features of the gaps `cell_mask` in one block's `panel`."""
        covariate_features = []
        if panel.covariates is not None:
            covariates = panel.covariates[..., self.covariate_indices]
            covariates = (covariates - self.covariate_means) / self.covariate_stds
            panel = replace(panel, covariates=covariates)
            # The model's residual for a covariate with the same gaps predicts its own residual.
            for index, covariate in enumerate(np.moveaxis(covariates, 2, 0)):
                visible = np.where(panel.observed, covariate, np.nan)
                residuals = covariate - model.estimate_signal(
                    block_index, visible, self.use_smoother
                )
                covariate_features.append(
                    Feature(f"covariate_{index}_residual", residuals[cell_mask], is_linear=True)
                )
        rows, columns = np.nonzero(cell_mask)
        gap_features = build_gap_features(
            panel, posterior, self.neighbours[block_index], (rows, columns), self.use_smoother
        )
        station = Feature("station", model.blocks[block_index].station_indices[columns])
        return FeatureTable.from_features([*gap_features, *covariate_features, station])


@dataclass(frozen=True)
class ImputationResidualModel:
    context: GapFeatureContext
    coefficients: Array  # (groups, linear features)
    trees: TreeEnsemble

    @classmethod
    def fit(
        cls,
        model: BlockStateSpaceModel,
        history: Panel,
        use_smoother: bool,
        template_mask: Mask,
        validation_mask: Mask,
        window_steps: int | None,
        effort: int,
        seed: int,
    ) -> Self | None:
        """Train on gaps that are added to `history`. Return None if there are too few examples.

        Args:
            model: The fitted state-space model.
            history: The (T, S) readings that `model` was fitted on.
            use_smoother: Whether estimates may use later readings.
            template_mask: (T, S), False in the gaps whose patterns are copied.
            validation_mask: (T, S), True for readings that must not be training targets.
            window_steps: The length of the windows that are filled independently, if any.
            effort: A multiplier of the limits on the training data.
            seed: The seed of the gaps and the trees.
        """
        context = GapFeatureContext.fit(model, history, use_smoother)
        covariate_gap_rates = compute_covariate_gap_rates(history)

        def build_examples(segment: TrainingSegment) -> list[GapExamples]:
            pass_index, block_index, rows = segment
            indices = model.blocks[block_index].station_indices
            truth = history.rows(rows.start, rows.stop).columns(indices)
            rng = np.random.default_rng([seed, pass_index, block_index, rows.start])
            # A filter also trains on random points, because later readings may have any sparsity.
            copies_gaps = use_smoother or pass_index % 4 == 0
            holdout_mask = _sample_holdout_mask(template_mask[:, indices], copies_gaps, rng)[rows]
            holdout_mask &= truth.observed
            is_sampled = rng.random(holdout_mask.shape) * holdout_mask.mean() < HOLDOUT_FRACTION
            target_mask = holdout_mask & is_sampled & ~validation_mask[rows, indices]
            visible = apply_holdout_mask(truth, holdout_mask, covariate_gap_rates, rng)
            step_count = window_steps or len(truth)
            return [
                _build_window_examples(
                    context,
                    model,
                    block_index,
                    truth.rows(start, stop),
                    visible.rows(start, stop),
                    target_mask[start:stop],
                )
                for start, stop in pairwise(range(0, len(truth) + step_count, step_count))
            ]

        segments = _plan_segments(model, history.observed, effort, np.random.default_rng(seed))
        logger.info("holding out gaps in %d segments, to train the residual model", len(segments))
        windows = [window for batch in parallel_map(build_examples, segments) for window in batch]
        count = sum(len(window.residuals) for window in windows)
        if count < MIN_EXAMPLE_COUNT:
            return None
        logger.info("training on %d examples", count)
        subset = slice(None, None, count // MAX_TREE_EXAMPLES + 1)
        features = FeatureTable.concatenate([window.features for window in windows])
        features = features.select_rows(subset)
        residuals = np.concatenate([window.residuals for window in windows])[subset]
        weights = np.concatenate([window.weights for window in windows])[subset]

        linear_features, groups = _build_linear_features(features)
        coefficients = fit_grouped_regression(
            linear_features, residuals, weights, groups, prod(GROUP_SHAPE), RELATIVE_PENALTY
        )
        is_outage = features.get_column("observed_fraction") < OUTAGE_FRACTION
        settings = TreeSettings(
            tree_count=int(np.clip(count // EXAMPLES_PER_TREE, *TREE_COUNT_RANGE)),
            learning_rate=LEARNING_RATE,
            max_leaf_count=MAX_LEAF_COUNT,
            min_leaf_size=int(np.clip(count // 700, 100, 300)),
            huber_threshold=HUBER_THRESHOLD,
            seed=seed,
        )
        trees = train_trees(
            features,
            residuals - np.einsum("nk,nk->n", linear_features, coefficients[groups]),
            weights * np.where(is_outage, OUTAGE_WEIGHT, 1),
            settings,
        )
        return cls(context, coefficients, trees)

    def predict(
        self,
        model: BlockStateSpaceModel,
        block_index: int,
        panel: Panel,
        posterior: Posterior,
        cell_mask: Mask,
    ) -> Array:
        """Return the (N,) corrections to `posterior.mean` at the gaps `cell_mask` of one block."""
        features = self.context.build_features(model, block_index, panel, posterior, cell_mask)
        linear_features, groups = _build_linear_features(features)
        residuals = np.einsum("nk,nk->n", linear_features, self.coefficients[groups])
        residuals += self.trees.predict(features)
        return residuals.clip(-MAX_CORRECTION, MAX_CORRECTION) * posterior.error_scale[cell_mask]


def _select_covariates(model: BlockStateSpaceModel, history: Panel, neighbours: Indices) -> Indices:
    """Return the covariates whose changes correlate most with the quantity's, in the first block.

    The score adds two squared correlations: of the changes, and of the changes relative to the
    mean of each station's `neighbours`.
    """
    indices = model.blocks[0].station_indices
    panel = history.columns(indices).rows(-20_000, None)
    anomalies = model.normalizer.select_stations(indices).transform(panel)
    series = np.dstack([anomalies, np.asarray(panel.covariates)])
    scores = np.zeros(series.shape[2] - 1)
    for values in (series, series - compute_observed_mean(series[:, neighbours[:, :3]], axis=2)):
        changes = values[COVARIATE_CHANGE_STEPS:] - values[:-COVARIATE_CHANGE_STEPS]
        correlations = pd.DataFrame(changes.reshape(-1, series.shape[2])).corr().to_numpy()
        scores += np.nan_to_num(correlations[1:, 0]) ** 2
    return np.sort(np.argsort(-scores, kind="stable")[:MAX_COVARIATE_COUNT])


def _sample_holdout_mask(observed: Mask, copies_gaps: bool, rng: Generator) -> Mask:
    if copies_gaps:
        return masks.sample_from_gap_pattern(observed, HOLDOUT_FRACTION, rng, MAX_COPY_COUNT)
    return masks.points(observed, rng.uniform(0.05, 0.9), rng) & observed


def _build_window_examples(
    context: GapFeatureContext,
    model: BlockStateSpaceModel,
    block_index: int,
    truth: Panel,
    visible: Panel,
    target_mask: Mask,
) -> GapExamples:
    normalizer = model.normalizer.select_stations(model.blocks[block_index].station_indices)
    posterior = model.compute_posterior(block_index, visible, context.use_smoother)
    residuals = (normalizer.transform(truth) - posterior.mean) / posterior.error_scale
    estimates = normalizer.inverse_transform(posterior.mean, visible.times)
    weights = posterior.error_scale * normalizer.compute_inverse_slope(estimates)
    features = context.build_features(model, block_index, visible, posterior, target_mask)
    return GapExamples(features, residuals[target_mask], weights[target_mask])


def _build_linear_features(features: FeatureTable) -> tuple[Array, Indices]:
    """Return the (N, K) linear features in error scales, and each example's group."""
    columns = dict(zip(features.names, features.values.T, strict=True))
    error_scales = np.exp(columns["log_std"] + columns["log_volatility"] / 2)
    scaled = (features.values.T[features.linear_columns] / error_scales).T
    log_distances = np.minimum(
        columns["log_distance_before"], columns.get("log_distance_after", np.inf)
    )
    distance_bins = np.digitize(np.exp(log_distances), DISTANCE_BIN_EDGES)
    is_outage = columns["observed_fraction"] < OUTAGE_FRACTION
    groups = np.ravel_multi_index((distance_bins, is_outage), GROUP_SHAPE)
    return np.nan_to_num(scaled.clip(-10, 10)).astype(float), groups


def _plan_segments(
    model: BlockStateSpaceModel, observed: Mask, effort: int, rng: Generator
) -> list[TrainingSegment]:
    """List shuffled passes over all blocks and row segments, until a limit is reached."""
    row_segments = sample_segments(observed, len(observed) + MAX_SEGMENT_STEPS, MAX_SEGMENT_STEPS)
    candidates = list(product(range(len(model.blocks)), row_segments))
    segments: list[TrainingSegment] = []
    example_count = cost = 0.0
    for pass_index in range(MAX_PASS_COUNT * effort):
        for index in rng.permutation(len(candidates)):
            if example_count > MAX_EXAMPLE_COUNT * effort or cost > MAX_COST * effort:
                return segments
            block_index, rows = candidates[index]
            segment_observed = observed[rows, model.blocks[block_index].station_indices]
            segments.append(TrainingSegment(pass_index, block_index, rows))
            example_count += HOLDOUT_FRACTION * segment_observed.sum()
            cost += segment_observed.size * segment_observed.shape[1]
    return segments
