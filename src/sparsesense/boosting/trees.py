"""Tables of named features, and the evaluation of a sum of trees on them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from sparsesense.jit import jit_compile
from sparsesense.panel import Array, Indices, Mask

BATCH_SIZE = 256


class Feature(NamedTuple):
    name: str
    values: NDArray[Any]
    is_linear: bool = False  # whether the linear stage uses it too


class FeatureTable(NamedTuple):
    names: list[str]
    values: NDArray[np.float32]  # (examples, names)
    linear_columns: Sequence[int] = ()

    @classmethod
    def from_features(cls, features: Iterable[Feature]) -> Self:
        """Broadcast `features` against each other, and flatten each to a column."""
        names, columns, is_linear = zip(*features, strict=True)
        values = np.empty((len(names), *np.broadcast_shapes(*map(np.shape, columns))), np.float32)
        for index, column in enumerate(columns):
            values[index] = column
        values = np.ascontiguousarray(values.reshape(len(names), -1).T)
        return cls(list(names), values, np.flatnonzero(is_linear).tolist())

    @classmethod
    def concatenate(cls, tables: Sequence[FeatureTable]) -> FeatureTable:
        return tables[0]._replace(values=np.concatenate([table.values for table in tables]))

    def select_rows(self, rows: slice | Mask) -> Self:
        return self._replace(values=self.values[rows])

    def get_column(self, name: str) -> NDArray[np.float32]:
        return self.values[:, self.names.index(name)]


@dataclass(frozen=True)
class TreeEnsemble:
    """Trees as arrays, which a model file can store. `training.py` grows them."""

    feature_names: list[str]
    roots: Indices
    # Each node's feature, and its children for a value at most the threshold, and for any other
    # value or NaN. A negative child or root is the bitwise complement of a leaf's index.
    nodes: Indices  # (nodes, 3)
    thresholds: Array
    leaf_values: Array

    @classmethod
    def create_empty(cls) -> Self:
        """Return an ensemble that predicts zero."""
        return cls([], np.empty(0, np.intp), np.empty((0, 3), np.intp), np.empty(0), np.empty(0))

    def predict(self, features: FeatureTable) -> Array:
        """Return the (N,) sums of the trees. Features are matched by name, in any order."""
        values = features.values
        columns = list(map(features.names.index, self.feature_names))
        if columns != list(range(len(columns))):
            values = np.ascontiguousarray(values[:, columns])
        return _evaluate_trees(values, self.roots, self.nodes, self.thresholds, self.leaf_values)


@jit_compile
def _evaluate_trees(
    values: NDArray[np.float32],
    roots: Indices,
    nodes: Indices,
    thresholds: Array,
    leaf_values: Array,
) -> Array:
    """Evaluate every node for a batch of examples. That vectorises, unlike a traversal.

    A tree's nodes are consecutive, and each comes after its parent. Every threshold is a float32.
    """
    predictions = np.zeros(len(values))
    # Offsets in 32 bits, and no conditional store, let eight examples share a vector.
    child_offsets = (nodes[:, 1:] - np.arange(len(nodes)).reshape(-1, 1)).astype(np.int32)
    columns = np.empty((values.shape[1], BATCH_SIZE), np.float32)
    current_nodes = np.empty(BATCH_SIZE, np.int32)
    for start in range(0, len(values), BATCH_SIZE):
        batch = values[start : start + BATCH_SIZE]
        for column_index in range(len(columns)):
            for n in range(len(batch)):
                columns[column_index, n] = batch[n, column_index]
        for root in roots:
            current_nodes[:] = root
            node = last_node = root
            while 0 <= node <= last_node:
                column, threshold = columns[nodes[node, 0]], np.float32(thresholds[node])
                left_offset, right_offset = child_offsets[node, 0], child_offsets[node, 1]
                for n in range(len(batch)):
                    offset = left_offset if column[n] <= threshold else right_offset
                    current_nodes[n] += offset * (current_nodes[n] == np.int32(node))
                last_node = max(last_node, nodes[node, 1], nodes[node, 2])
                node += 1
            for n in range(len(batch)):
                predictions[start + n] += leaf_values[np.uintp(~current_nodes[n])]
    return predictions
