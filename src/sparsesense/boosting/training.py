"""Gradient boosting of extremely randomised trees (Geurts, Ernst and Wehenkel, 2006).

A node compares one random threshold for each of 16 features, which overfits less than a search of
all thresholds. It also needs no histogram: one SIMD pass over the node's rows scores all 16.
"""

import heapq
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from sparsesense.boosting.trees import FeatureTable, TreeEnsemble
from sparsesense.gaps import compute_observed_mean
from sparsesense.jit import compile_kernel
from sparsesense.kalman.simd import COMPARISON_WIDTH, sum_rows_at_most
from sparsesense.panel import Array, Indices

EDGE_COUNT = 31
NAN_BIN = 255  # above every threshold
MAX_SAMPLE_ROWS = 4000  # from which the bin edges are estimated
BINNING_CHUNK_ROWS = 256  # so that the comparisons stay in the cache
ROUNDING_BITS = 10
MIN_COLUMN_STD = 1e-6  # so that a column of rounding errors is rounded to zero

type Bins = NDArray[np.uint8]
type Rows = NDArray[np.uint32]
type Sums = tuple[float, float]  # of the weighted gradients G, and of the weights H


class TreeSettings(NamedTuple):
    tree_count: int
    learning_rate: float
    max_leaf_count: int
    min_leaf_size: int  # in examples
    huber_threshold: float = np.inf  # gradients are clipped to it; infinity gives the squared loss
    seed: int = 0


class BinnedFeatures(NamedTuple):
    """The features in G random groups, of which a node uses one."""

    bins: Bins  # (G, N, COMPARISON_WIDTH) how many of its feature's edges each value exceeds
    columns: Indices  # (G, COMPARISON_WIDTH) of the feature table
    edges: NDArray[np.float32]  # (features, EDGE_COUNT) ascending, and padded with infinity

    @classmethod
    def from_values(cls, values: NDArray[np.float32], rng: Generator) -> Self:
        edges = _find_bin_edges(values[:: len(values) // MAX_SAMPLE_ROWS + 1].astype(float))
        feature_count = len(edges)
        group_count = -(-feature_count // COMPARISON_WIDTH)
        columns = np.resize(rng.permutation(feature_count), (group_count, COMPARISON_WIDTH))
        bins = np.empty((group_count, len(values), COMPARISON_WIDTH), np.uint8)
        for start in range(0, len(values), BINNING_CHUNK_ROWS):
            rows = slice(start, start + BINNING_CHUNK_ROWS)
            chunk = np.ascontiguousarray(values[rows].T)
            counts = np.sum(chunk > edges.T[..., None], axis=0, dtype=np.uint8)
            counts[np.isnan(chunk)] = NAN_BIN
            bins[:, rows] = counts[columns].mT
        return cls(bins, columns, edges)


class Leaf(NamedTuple):
    """A leaf of a growing tree, with its best split. The leaf with the largest gain sorts first."""

    negative_gain: float
    node_id: int  # the order of creation within the tree
    lane: int  # the split's feature, within the node's group
    rows: Rows
    sums: Sums
    left_sums: Sums
    parent_link: tuple[list[int], int]  # the list, and the index in it, that refer to this leaf


@dataclass
class EnsembleBuilder:
    """Accumulates the fields of a `TreeEnsemble`, and its predictions for the training set."""

    features: BinnedFeatures
    settings: TreeSettings
    rng: Generator
    predictions: Array
    roots: list[int] = field(default_factory=list)
    nodes: list[list[int]] = field(default_factory=list)
    thresholds: list[float] = field(default_factory=list)
    leaf_values: list[float] = field(default_factory=list)

    def add_tree(self, terms: NDArray[np.float32]) -> None:
        """Grow a tree, best split first. The (N, 2) `terms` are weighted gradients and weights."""
        bins, columns, edges = self.features
        max_leaf_count, min_leaf_size = self.settings.max_leaf_count, self.settings.min_leaf_size
        groups = self.rng.integers(len(bins), size=2 * max_leaf_count)
        edge_counts = np.isfinite(edges).sum(axis=1).clip(1)
        threshold_bins = self.rng.integers(edge_counts[columns[groups]]).astype(np.uint8)
        node_ids = iter(range(len(groups)))
        workspace = np.empty((3, COMPARISON_WIDTH))
        right_rows = np.empty(len(terms), np.uint32)
        leaves: list[Leaf] = []

        def add_leaf(rows: Rows, sums: Sums, parent_link: tuple[list[int], int]) -> None:
            node_id = next(node_ids)
            candidates = bins[groups[node_id]], threshold_bins[node_id]
            gain, lane = _find_split(*candidates, rows, terms, *sums, min_leaf_size, workspace)
            left_sums = workspace[0, lane], workspace[1, lane]
            heapq.heappush(leaves, Leaf(-gain, node_id, lane, rows, sums, left_sums, parent_link))

        self.roots.append(0)
        total_sums = terms[:, 0].sum(dtype=float), terms[:, 1].sum(dtype=float)
        add_leaf(np.arange(len(terms), dtype=np.uint32), total_sums, (self.roots, -1))
        while len(leaves) < max_leaf_count and leaves[0].negative_gain < 0:
            _, node_id, lane, rows, sums, left_sums, (parent, index) = heapq.heappop(leaves)
            group, threshold_bin = groups[node_id], threshold_bins[node_id, lane]
            node = [columns[group, lane], 0, 0]
            parent[index] = len(self.nodes)
            self.nodes.append(node)
            self.thresholds.append(edges[columns[group, lane], threshold_bin])
            left_count = _partition_rows(bins[group], lane, threshold_bin, rows, right_rows)
            right_sums = sums[0] - left_sums[0], sums[1] - left_sums[1]
            add_leaf(rows[:left_count], left_sums, (node, 1))
            add_leaf(rows[left_count:], right_sums, (node, 2))
        for leaf in leaves:
            parent, index = leaf.parent_link
            parent[index] = ~len(self.leaf_values)
            value = self.settings.learning_rate * leaf.sums[0] / leaf.sums[1]  # Newton's step G / H
            self.leaf_values.append(value)
            _add_to_rows(self.predictions, leaf.rows, value)


def train_trees(
    features: FeatureTable, targets: Array, weights: Array, settings: TreeSettings
) -> TreeEnsemble:
    """Minimise the weighted Huber loss of the (N,) `targets`, starting from a prediction of 0."""
    rng = np.random.default_rng(settings.seed)
    binned = BinnedFeatures.from_values(features.values, rng)
    builder = EnsembleBuilder(binned, settings, rng, np.zeros(len(targets)))
    weights = weights / weights.mean()
    terms = np.empty((len(targets), 2), np.float32)
    terms[:, 1] = weights
    for _ in range(settings.tree_count):
        residuals = targets - builder.predictions
        terms[:, 0] = weights * residuals.clip(-settings.huber_threshold, settings.huber_threshold)
        builder.add_tree(terms)
    return TreeEnsemble(
        features.names,
        np.array(builder.roots, np.intp),
        np.array(builder.nodes, np.intp).reshape(-1, 3),
        np.array(builder.thresholds, float),
        np.array(builder.leaf_values, float),
    )


def _find_bin_edges(sample: Array) -> NDArray[np.float32]:
    """Return (K, EDGE_COUNT) distinct quantiles of the columns of the (N, K) `sample`.

    The edges lie between the multiples of a power of two, ROUNDING_BITS below the column's standard
    deviation. So rounding errors, which differ between processors, do not split tied values.
    """
    stds = np.sqrt(compute_observed_mean((sample - compute_observed_mean(sample, 0)) ** 2, 0))
    steps = np.exp2(np.floor(np.log2(np.fmax(stds, MIN_COLUMN_STD))) - ROUNDING_BITS)
    edges = np.full((len(steps), EDGE_COUNT), np.inf, np.float32)
    for index, column in enumerate(np.sort(sample.T)):
        count = np.count_nonzero(~np.isnan(column))
        # The maximum is an edge only to separate NaN from the numbers.
        bin_count = EDGE_COUNT + (count == len(column))
        quantiles = column[(count - 1) * np.arange(1, EDGE_COUNT + 1) // bin_count]
        multiples = np.unique(np.rint(quantiles[~np.isnan(quantiles)] / steps[index]))
        edges[index, : len(multiples)] = (multiples + 0.5) * steps[index]
    return edges


@compile_kernel
def _find_split(
    bins: Bins,
    threshold_bins: Bins,
    rows: Rows,
    terms: NDArray[np.float32],
    gradient_sum: float,
    weight_sum: float,
    min_leaf_size: int,
    left_sums: Array,
) -> tuple[float, int]:
    """Return the gain and the lane of the best split; a gain of 0 if there is none.

    `left_sums` gets each lane's G, H and row count on the left side.
    """
    best_gain, best_lane = 0.0, 0
    if len(rows) < 2 * min_leaf_size:
        return best_gain, best_lane
    sum_rows_at_most(left_sums, bins, threshold_bins, rows, terms)
    for lane in range(len(threshold_bins)):
        left_gradient, left_weight, left_count = left_sums[:, lane]
        right_gradient, right_weight = gradient_sum - left_gradient, weight_sum - left_weight
        is_large = min(left_count, len(rows) - left_count) >= min_leaf_size
        if is_large and min(left_weight, right_weight) > 1e-3:
            # The decrease of the loss is proportional to Gₗ² / Hₗ + Gᵣ² / Hᵣ − G² / H.
            difference = left_gradient / left_weight - right_gradient / right_weight
            gain = difference * difference * left_weight * right_weight / weight_sum
            if gain > best_gain * (1 + 1e-6):  # the first of equivalent splits, on any processor
                best_gain, best_lane = gain, lane
    return best_gain, best_lane


@compile_kernel
def _partition_rows(bins: Bins, lane: int, threshold_bin: int, rows: Rows, right_rows: Rows) -> int:
    """Move the left side's `rows` to the front, keeping their order, and return their count."""
    left_count = right_count = np.uintp(0)
    for index in range(np.uintp(len(rows))):
        row = rows[index]
        rows[left_count] = right_rows[right_count] = row  # both, to avoid a branch
        is_left = np.uintp(bins[row, np.uintp(lane)] <= threshold_bin)
        left_count += is_left
        right_count += np.uintp(1) - is_left
    for index in range(right_count):
        rows[left_count + index] = right_rows[index]
    return int(left_count)


@compile_kernel
def _add_to_rows(predictions: Array, rows: Rows, value: float) -> None:
    for row in rows:
        predictions[row] += value
