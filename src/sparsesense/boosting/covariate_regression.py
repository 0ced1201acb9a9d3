"""Estimate the readings from covariates that are known in advance, and from the calendar.

The estimate is one series for each station. The forecasters and the imputer weigh it by its past
errors, so it is out of sample at every time: each fold of the record has trees of its own, which
were trained on the other folds.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Self

import numpy as np
import pandas as pd

from sparsesense.boosting.training import TreeSettings, train_trees
from sparsesense.boosting.trees import Feature, FeatureTable, TreeEnsemble
from sparsesense.panel import Array, Indices, Mask, Panel
from sparsesense.statespace.normalizer import Normalizer
from sparsesense.statespace.seasonality import DAY_SECONDS, WEEK_SECONDS, compute_phase
from sparsesense.statespace.selection import is_skewed
from sparsesense.threads import parallel_map

FOLD_COUNT = 4
EXAMPLE_COUNT_RANGE = (100, 40_000)
MAX_CHUNK_CELLS = 200_000  # whose features are in memory at once
MEAN_STEPS = (3, 12, 48)  # the mean ages of a covariate's exponential means
BASELINE_STEPS = 200  # of the seasonal baseline
LOOK_AHEAD_STEPS = 2  # an estimate reads this many later values of a covariate
# A covariate is kept if it lowers the held-out error by this fraction, and by this many standard
# errors, which are estimated from blocks of consecutive examples.
MIN_GAIN = 0.005
MIN_GAIN_Z_SCORE = 3
MIN_BLOCK_COUNT = 20
MIN_BLOCK_STEPS = 72
MIN_BLOCK_SECONDS = 3 * DAY_SECONDS  # so that a block has several values of a daily covariate
SHIFT_FRACTIONS = (0.236, 0.382, 0.854)  # of the record; no period divides all of them
TREE_SETTINGS = TreeSettings(
    tree_count=300, learning_rate=0.07, max_leaf_count=47, min_leaf_size=10, huber_threshold=0.7
)


@dataclass(frozen=True)
class CovariateRegression:
    names: list[str]  # of the covariates that validation kept
    normalizer: Normalizer
    fold_ends: Indices  # the last time of each fold, in microseconds
    trees: list[TreeEnsemble]  # for each fold, trained on the others

    @classmethod
    def fit(cls, panel: Panel, covariates: Mapping[str, Array]) -> Self:
        """Fit to the (T, S) `panel` and `covariates`, and drop the covariates that do not help."""
        normalizer = Normalizer.fit(panel, power=0.5 if is_skewed(panel) else 1, seasonal=False)
        is_known = {name: ~np.isnan(values) & panel.observed for name, values in covariates.items()}
        # A covariate that is rarely known would leave the others few examples.
        counts = {name: mask.sum() for name, mask in is_known.items()}
        names = [name for name, count in counts.items() if 2 * count > max(counts.values())]
        cells = np.flatnonzero(
            np.all([panel.observed, *(is_known[name] for name in names)], axis=0)
        )
        if not names or len(cells) < EXAMPLE_COUNT_RANGE[0]:
            return cls([], normalizer, np.empty(0, np.intp), [])
        if len(cells) > EXAMPLE_COUNT_RANGE[1]:
            cells = np.sort(np.random.default_rng(0).choice(cells, EXAMPLE_COUNT_RANGE[1], False))
        rows, stations = np.divmod(cells, len(panel.stations))
        fold_rows = rows[(np.arange(1, FOLD_COUNT + 1) * len(rows)) // FOLD_COUNT - 1]
        step_seconds = panel.step_seconds or DAY_SECONDS
        block_steps = max(MIN_BLOCK_STEPS, int(MIN_BLOCK_SECONDS / step_seconds))
        examples = _Examples(
            {
                name: _select_cells(_describe_covariate(name, covariates[name]), cells)
                for name in names
            },
            _select_cells(_describe_calendar(panel.times, len(panel.stations)), cells),
            normalizer.transform(panel).ravel()[cells],
            np.searchsorted(fold_rows, rows),
            rows // block_steps,
            stations,
        )
        names, trees = examples.select_covariates()
        return cls(names, normalizer, _to_microseconds(panel.times[fold_rows]), trees)

    def predict(self, covariates: Mapping[str, Array], times: np.ndarray) -> Array:
        """Return (T, S) estimates, with NaN wherever one of the kept covariates is unknown."""
        is_known = ~np.isnan([covariates[name] for name in self.names]).any(axis=0)
        folds = np.searchsorted(self.fold_ends, _to_microseconds(times))
        features = list(_describe_calendar(times, is_known.shape[1]))
        for name in self.names:
            features += _describe_covariate(name, covariates[name])
        anomalies = np.full(is_known.shape, np.nan)
        for fold in np.unique(folds):
            # No tree has seen the times after the last fold, so they take the mean of all.
            trees = self.trees[fold : fold + 1] or self.trees
            cells = np.flatnonzero(is_known & (folds == fold)[:, None])
            for start in range(0, len(cells), MAX_CHUNK_CELLS):
                chunk = cells[start : start + MAX_CHUNK_CELLS]
                table = FeatureTable.from_features(_select_cells(features, chunk))
                anomalies.flat[chunk] = np.mean([tree.predict(table) for tree in trees], axis=0)
        return self.normalizer.inverse_transform(anomalies, times)


@dataclass(frozen=True)
class _Examples:
    features: dict[str, list[Feature]]  # by covariate
    calendar_features: list[Feature]
    targets: Array
    folds: Indices
    blocks: Indices
    stations: Indices

    def select_covariates(self) -> tuple[list[str], list[TreeEnsemble]]:
        """Return the covariates that help, and each fold's trees on them.

        A covariate helps if the held-out error rises when it is taken from other times. Unlike a
        refit without it, that test has no noise from training, and keeps correlated covariates.
        """
        trees = self._train_folds(self.features)
        errors = self._compute_block_errors(trees, self.features)
        selected = {}
        for name, features in self.features.items():
            trials = [
                self.features | {name: _shift_features(features, fraction)}
                for fraction in SHIFT_FRACTIONS
            ]
            shifted_errors = [self._compute_block_errors(trees, trial) for trial in trials]
            gains = np.mean(shifted_errors, axis=0) - errors
            standard_error = gains.std(ddof=1) / np.sqrt(len(gains))
            if gains.mean() > max(MIN_GAIN * errors.mean(), MIN_GAIN_Z_SCORE * standard_error):
                selected[name] = features
        if len(selected) < len(self.features):
            trees = self._train_folds(selected) if selected else []
        return list(selected), trees

    def _train_folds(self, features: dict[str, list[Feature]]) -> list[TreeEnsemble]:
        table = FeatureTable.from_features(chain(self.calendar_features, *features.values()))

        def train_fold(fold: int) -> TreeEnsemble:
            rows: Mask = self.folds != fold
            weights = np.ones(rows.sum())
            return train_trees(table.select_rows(rows), self.targets[rows], weights, TREE_SETTINGS)

        return parallel_map(train_fold, range(FOLD_COUNT))

    def _compute_block_errors(
        self, trees: list[TreeEnsemble], features: dict[str, list[Feature]]
    ) -> Array:
        """Return the held-out MAE in each block."""
        table = FeatureTable.from_features(chain(self.calendar_features, *features.values()))
        errors = self.targets.copy()
        for fold, fold_trees in enumerate(trees):
            rows = self.folds == fold
            errors[rows] -= fold_trees.predict(table.select_rows(rows))
        # A lasting bias does not count, since a forecast sees it in the latest readings.
        biases = pd.Series(errors).groupby([self.blocks, self.stations]).transform("mean")
        block_count = max(len(np.unique(self.blocks)), MIN_BLOCK_COUNT)
        blocks = np.array_split(np.abs(errors - biases.to_numpy()), block_count)
        return np.array([block.mean() for block in blocks])


def _shift_features(features: list[Feature], fraction: float) -> list[Feature]:
    shift = int(fraction * len(features[0].values))
    return [feature._replace(values=np.roll(feature.values, shift)) for feature in features]


def _describe_calendar(times: np.ndarray, station_count: int) -> Iterator[Feature]:
    shape = len(times), station_count
    time_of_day = compute_phase(times, DAY_SECONDS)[:, None]
    day_of_week = np.floor(7 * compute_phase(times, WEEK_SECONDS))[:, None]
    yield Feature("time_of_day", np.broadcast_to(time_of_day, shape))
    yield Feature("day_of_week", np.broadcast_to(day_of_week, shape))
    yield Feature("station", np.broadcast_to(np.arange(station_count), shape))


def _describe_covariate(name: str, values: Array) -> Iterator[Feature]:
    """Yield (T, S) features: the value, its network mean, and its later and earlier means."""
    frame = pd.DataFrame(values)
    later = [frame.shift(-lead).fillna(frame) for lead in range(1, LOOK_AHEAD_STEPS + 1)]
    means = {span: frame.ewm(span).mean().to_numpy() for span in MEAN_STEPS}
    baseline = frame.ewm(BASELINE_STEPS).mean().to_numpy()
    columns = {
        "value": values,
        "network": np.broadcast_to(frame.mean(axis=1).to_numpy()[:, None], values.shape),
        "later": np.mean(later, axis=0),
        "change": values - means[MEAN_STEPS[1]],
        **{f"mean_{span}": mean for span, mean in means.items()},
        # An anomaly keeps its meaning in a season that the record does not have yet.
        **{f"anomaly_{span}": means[span] - baseline for span in MEAN_STEPS[:2]},
    }
    return (Feature(f"{name}: {suffix}", column) for suffix, column in columns.items())


def _select_cells(features: Iterator[Feature] | list[Feature], cells: Indices) -> list[Feature]:
    """Return the features at the flat indices `cells`."""
    return [feature._replace(values=feature.values.flat[cells]) for feature in features]


def _to_microseconds(times: np.ndarray) -> Indices:
    return times.astype("datetime64[us]").astype(np.intp)
