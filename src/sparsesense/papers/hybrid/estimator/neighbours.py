"""The lists of Algorithm 1: cluster membership, missing readings, and their neighbours.

Shapes: T rounds, S nodes, D dimensions, G gaps, and m neighbours for each gap.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from sparsesense.jit import jit_compile
from sparsesense.panel import Array, Indices, Mask

NO_NODE = -1
OPPORTUNISTIC_PENALTY = 2.0  # the factor on the distance in eq. 5
CANDIDATE_COUNT = 192  # enough to find 16 neighbours when a tenth of the nodes report


@dataclass(frozen=True)
class Network:
    coordinates: Array  # (T, S, D) for mobile nodes, or (1, S, D) for stationary ones
    participatory: Mask  # (S,)

    @cached_property
    def heads(self) -> Indices:
        """(T or 1, S) each node's cluster head, or NO_NODE if no node is participatory.

        The head is the nearest participatory node, which has the node in its List_m.
        """
        return _find_heads(np.ascontiguousarray(self.coordinates.mT), self.participatory)

    @cached_property
    def candidates(self) -> tuple[Indices, Array]:
        """The (S, L) indices and costs of each stationary node's L lowest-cost nodes.

        The head comes first, and L is at most CANDIDATE_COUNT. Searching only these lists makes
        the time for each gap independent of S.
        """
        coordinates = self.coordinates[0]
        nearest_by_role = []
        for role_mask in (self.participatory, ~self.participatory):
            if len(role_nodes := np.flatnonzero(role_mask)):
                ranks = np.arange(min(CANDIDATE_COUNT, len(role_nodes))) + 1
                _, indices = KDTree(coordinates[role_nodes]).query(coordinates, ranks)
                nearest_by_role.append(role_nodes[indices])
        nearest = np.hstack(nearest_by_role)
        squared_costs = sum((axis[nearest] - axis[:, None]) ** 2 for axis in coordinates.T)
        squared_costs *= np.where(self.participatory[nearest], 1, OPPORTUNISTIC_PENALTY**2)
        order = np.lexsort((nearest, squared_costs, nearest != self.heads.T))[:, :CANDIDATE_COUNT]
        costs = np.sqrt(np.take_along_axis(squared_costs, order, 1))
        return np.take_along_axis(nearest, order, 1), costs


class Gaps(NamedTuple):
    """The G missing readings in time order, each with up to m neighbours that reported."""

    rounds: Indices  # (G,)
    nodes: Indices  # (G,)
    neighbours: Indices  # (G, m), padded with NO_NODE
    costs: Array  # (G, m) d_ij for a participatory neighbour, 2 d_ij for an opportunistic one

    def get_neighbour_values(self, values: Array) -> Array:
        """Return the (G, m) entries of the (T, S) `values` at each gap's round and neighbours.

        Padding gives NaN.
        """
        neighbour_values = values[self.rounds[:, None], self.neighbours]
        return np.where(self.neighbours == NO_NODE, np.nan, neighbour_values)


def find_gaps(observed: Mask, network: Network, neighbour_count: int) -> Gaps:
    """Find each cell that is False in the (T, S) `observed`, and its neighbour list (List_n).

    The list has only nodes observed in that round: first the head, then the others by cost.
    """
    observed = np.ascontiguousarray(observed)
    rounds, nodes = map(np.ascontiguousarray, np.nonzero(~observed))
    shape = len(rounds), neighbour_count
    gaps = Gaps(rounds, nodes, np.full(shape, NO_NODE), np.full(shape, np.inf))
    needs_full_search = np.ones(len(rounds), bool)
    if len(network.coordinates) == 1:
        _search_candidates(observed, *network.candidates, *gaps, needs_full_search)
    if needs_full_search.any():
        coordinates = np.ascontiguousarray(network.coordinates.mT)
        _search_all_nodes(
            observed, coordinates, network.participatory, network.heads, *gaps, needs_full_search
        )
    return gaps


@jit_compile
def _search_candidates(
    observed: Mask,
    candidates: Indices,
    candidate_costs: Array,
    rounds: Indices,
    nodes: Indices,
    neighbours: Indices,
    costs: Array,
    needs_full_search: Mask,
) -> None:
    """Write `neighbours` and `costs`, and flag in `needs_full_search` the lists left incomplete."""
    node_count, candidate_count = candidates.shape
    neighbour_count = neighbours.shape[1]
    for gap in range(len(rounds)):
        node = nodes[gap]
        rank = 0
        for candidate_rank in range(candidate_count):
            if rank == neighbour_count:
                break
            # Always write, and advance only past an observed node. This avoids a branch.
            neighbours[gap, rank] = candidates[node, candidate_rank]
            costs[gap, rank] = candidate_costs[node, candidate_rank]
            rank += observed[rounds[gap], candidates[node, candidate_rank]]
        if rank < neighbour_count:
            neighbours[gap, rank] = NO_NODE
            costs[gap, rank] = np.inf
        needs_full_search[gap] = rank < neighbour_count and candidate_count < node_count


@jit_compile
def _search_all_nodes(
    observed: Mask,
    coordinates: Array,
    participatory: Mask,
    heads: Indices,
    rounds: Indices,
    nodes: Indices,
    neighbours: Indices,
    costs: Array,
    needs_full_search: Mask,
) -> None:
    """Write `neighbours` and `costs` for the gaps in `needs_full_search`, by brute force.

    `coordinates` is (T or 1, D, S), so that the loops over nodes vectorise.
    """
    frame_count, dimension_count, node_count = coordinates.shape
    # The first `observed_count` entries of these arrays describe the nodes that were observed in
    # `current_round`. `packed_indices` maps such a node to its entry.
    observed_nodes, packed_indices = np.empty((2, node_count), np.intp)
    penalties, squared_costs = np.empty((2, node_count))
    packed_coordinates = np.empty((dimension_count, node_count))
    observed_count = 0
    current_round = -1
    for gap in np.flatnonzero(needs_full_search):
        frame = min(rounds[gap], frame_count - 1)
        if rounds[gap] != current_round:
            current_round = rounds[gap]
            observed_count = 0
            for node in range(node_count):
                observed_nodes[observed_count] = node
                packed_indices[node] = observed_count
                penalties[observed_count] = 1.0 if participatory[node] else OPPORTUNISTIC_PENALTY**2
                for axis in range(dimension_count):
                    packed_coordinates[axis, observed_count] = coordinates[frame, axis, node]
                observed_count += observed[current_round, node]
        squared_costs[:observed_count] = 0
        for axis in range(dimension_count):
            origin = coordinates[frame, axis, nodes[gap]]
            for index in range(observed_count):
                offset = packed_coordinates[axis, index] - origin
                squared_costs[index] += penalties[index] * offset**2
        # Non-negative floats sort like their bit patterns, and an integer minimum vectorises.
        cost_bits = squared_costs.view(np.int64)
        head = heads[frame, nodes[gap]]
        for rank in range(min(neighbours.shape[1], observed_count)):
            if rank == 0 and head != NO_NODE and observed[current_round, head]:
                best = packed_indices[head]
            else:
                min_bits = cost_bits[0]
                for index in range(observed_count):
                    min_bits = min(min_bits, cost_bits[index])
                best = observed_count
                for index in range(observed_count):
                    best = min(best, index if cost_bits[index] == min_bits else observed_count)
            neighbours[gap, rank] = observed_nodes[best]
            costs[gap, rank] = np.sqrt(squared_costs[best])
            squared_costs[best] = np.inf


@jit_compile
def _find_heads(coordinates: Array, participatory: Mask) -> Indices:
    """Return the (T or 1, S) nearest participatory nodes, from (T or 1, D, S) `coordinates`."""
    frame_count, dimension_count, node_count = coordinates.shape
    heads = np.full((frame_count, node_count), NO_NODE)
    min_squared_distances, squared_distances = np.empty((2, node_count))
    for frame in range(frame_count):
        min_squared_distances[:] = np.inf
        for head in np.flatnonzero(participatory):
            squared_distances[:] = 0
            for axis in range(dimension_count):
                origin = coordinates[frame, axis, head]
                for node in range(node_count):
                    squared_distances[node] += (coordinates[frame, axis, node] - origin) ** 2
            for node in range(node_count):
                is_nearer = squared_distances[node] < min_squared_distances[node]
                heads[frame, node] = head if is_nearer else heads[frame, node]
                min_squared_distances[node] = min(
                    min_squared_distances[node], squared_distances[node]
                )
    return heads
