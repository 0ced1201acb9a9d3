"""The boosted trees against direct computation and against scikit-learn's."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import HistGradientBoostingRegressor

from sparsesense.boosting.training import TreeSettings, train_trees
from sparsesense.boosting.trees import FeatureTable, TreeEnsemble

SETTINGS = TreeSettings(tree_count=60, learning_rate=0.2, max_leaf_count=15, min_leaf_size=20)


def build_table(values):
    return FeatureTable([f"x{index}" for index in range(values.shape[1])], values.astype("f4"))


@pytest.mark.parametrize("feature_count", [1, 16, 37])
def test_leaves_hold_weighted_mean_of_enough_examples(feature_count):
    rng = np.random.default_rng(feature_count)
    values = rng.normal(size=(2000, feature_count))
    targets = values.sum(axis=1) + rng.normal(size=2000)
    values[rng.random(values.shape) < 0.1] = np.nan
    weights = rng.exponential(size=2000)
    settings = TreeSettings(tree_count=1, learning_rate=1, max_leaf_count=8, min_leaf_size=50)
    table = build_table(values)
    predictions = train_trees(table, targets, weights, settings).predict(table)
    leaf_values, leaves, sizes = np.unique(predictions, return_inverse=True, return_counts=True)
    assert len(leaf_values) == 8
    assert sizes.min() >= 50
    expected = np.bincount(leaves, weights * targets) / np.bincount(leaves, weights)
    assert_allclose(leaf_values, expected, atol=1e-5)


def test_error_is_close_to_that_of_scikit_learn():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(8000, 20))
    targets = values[:, 0] * values[:, 1] + np.abs(values[:, 2]) + 0.5 * rng.normal(size=8000)
    train, test = slice(5000), slice(5000, None)
    settings = SETTINGS._replace(tree_count=100)
    trees = train_trees(build_table(values[train]), targets[train], np.ones(5000), settings)
    oracle = HistGradientBoostingRegressor(max_iter=60, max_leaf_nodes=15, learning_rate=0.2)
    expected = oracle.fit(values[train], targets[train]).predict(values[test])
    actual = trees.predict(build_table(values[test]))
    assert np.std(actual - targets[test]) < 1.1 * np.std(expected - targets[test])


def test_huber_loss_resists_outliers():
    values = np.random.default_rng(0).normal(size=(2000, 2))
    targets = np.where(np.arange(2000) % 20, np.sign(values[:, 0]), 1000)
    table = build_table(values)
    trees = train_trees(table, targets, np.ones(2000), SETTINGS._replace(huber_threshold=0.3))
    assert np.median(np.abs(trees.predict(table) - np.sign(values[:, 0]))) < 0.1


def test_nan_is_separated_from_numbers():
    values = np.where(np.arange(1000) % 3, 1.0, np.nan)[:, None]
    targets = np.isnan(values[:, 0]).astype(float)
    table = build_table(values)
    trees = train_trees(table, targets, np.ones(1000), SETTINGS)
    assert_allclose(trees.predict(table), targets, atol=1e-4)


def test_uninformative_features_give_weighted_mean():
    table = build_table(np.column_stack([np.ones(100), np.full(100, np.nan)]))
    trees = train_trees(table, np.arange(100.0), np.arange(100.0), SETTINGS)
    assert_allclose(trees.predict(table), np.average(range(100), weights=range(100)), rtol=1e-4)
    assert not TreeEnsemble.create_empty().predict(table).any()


def test_features_are_matched_by_name():
    values = np.random.default_rng(0).normal(size=(500, 3))
    table = build_table(values)
    trees = train_trees(table, values @ [1, 2, 3], np.ones(500), SETTINGS)
    reordered = FeatureTable(table.names[::-1], table.values[:, ::-1])
    assert_array_equal(trees.predict(reordered), trees.predict(table))


def test_trees_ignore_rounding_errors_in_features():
    rng = np.random.default_rng(0)
    # Most values are tied at zero, where float32 resolves even the smallest error.
    values = rng.normal(size=(3000, 4)) * (rng.random((3000, 4)) < 0.3)
    targets = values[:, 0] * values[:, 1] + values[:, 2] + 0.1 * rng.normal(size=3000)
    expected, actual = (
        train_trees(build_table(values + errors), targets, np.ones(3000), SETTINGS)
        for errors in (0, 1e-11 * rng.normal(size=values.shape))
    )
    assert len(expected.nodes) > 20
    assert_array_equal(actual.thresholds, expected.thresholds)
    assert_array_equal(actual.leaf_values, expected.leaf_values)


def test_predictions_equal_tree_traversal():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(700, 5))
    targets = np.sin(values).sum(axis=1)
    values[rng.random(values.shape) < 0.1] = np.nan
    table = build_table(values)
    trees = train_trees(table, targets, np.ones(700), SETTINGS._replace(tree_count=5))

    def traverse_tree(node, example):
        while node >= 0:
            column, left, right = trees.nodes[node]
            node = left if example[column] <= trees.thresholds[node] else right
        return trees.leaf_values[~node]

    expected = [sum(traverse_tree(root, row) for root in trees.roots) for row in table.values]
    assert_allclose(trees.predict(table), expected)
