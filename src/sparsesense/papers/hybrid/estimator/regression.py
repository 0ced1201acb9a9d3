"""Eq. 4: regress a node's readings on each neighbour's, over the latest rounds with both."""

import math
from typing import NamedTuple

import numpy as np
from numba import uint64
from numba.cpython.unsafe.numbers import leading_zeros
from numpy.typing import NDArray

from sparsesense.jit import jit_compile
from sparsesense.panel import Array, Indices
from sparsesense.papers.hybrid.estimator.neighbours import NO_NODE, Gaps

MIN_PAIR_COUNT = 3  # to fit a slope; any two points lie exactly on a line
# All nodes measure the same quantity, so a slope far from 1 results from a nearly constant
# neighbour. Unbounded, it would amplify that neighbour's next change.
MIN_SLOPE = 0.0
MAX_SLOPE = 2.0
# A word holds 64 rounds. This bounds the search when two nodes are rarely observed together.
MAX_WORDS_PER_PAIR = 64
ALL_BITS = np.uint64(2**64 - 1)


class Regressions(NamedTuple):
    estimates: Array  # (G, m) Ŝ^j = α̂ + β̂ V_j(n); NaN where there is no neighbour
    r_squared: Array  # (G, m) R²; 0 where no slope was fitted


def regress_on_neighbours(readings: Array, gaps: Gaps, max_pair_count: int) -> Regressions:
    """Estimate each gap in the (T, S) `readings` from each of its neighbours.

    Only observed readings are paired, never estimates. If no slope can be fitted, β̂ = 1. If there
    is no pair, α̂ = 0 too.
    """
    readings = np.ascontiguousarray(readings)
    # With a bit for each node and round, one AND finds the common rounds among 64.
    observed = np.zeros((readings.shape[1], 64 * math.ceil(len(readings) / 64)), bool)
    observed[:, : len(readings)] = ~np.isnan(readings.T)
    observed_bits = np.packbits(observed, axis=1, bitorder="little").view("<u8")
    return Regressions(
        *_fit_regressions(
            readings, observed_bits, gaps.rounds, gaps.nodes, gaps.neighbours, max_pair_count
        )
    )


@jit_compile
def _fit_regressions(
    readings: Array,
    observed_bits: NDArray[np.uint64],
    rounds: Indices,
    nodes: Indices,
    neighbours: Indices,
    max_pair_count: int,
) -> tuple[Array, Array]:
    estimates = np.full(neighbours.shape, np.nan)
    r_squared = np.zeros(neighbours.shape)
    for gap in range(len(rounds)):
        node = nodes[gap]
        for rank in range(neighbours.shape[1]):
            neighbour = neighbours[gap, rank]
            if neighbour == NO_NODE:
                break
            # x is the neighbour's reading and y the node's. The sums are taken about the latest
            # pair, so that a constant series has a variance of exactly zero.
            pair_count = 0
            origin_x = origin_y = sum_x = sum_y = sum_xx = sum_xy = sum_yy = 0.0
            word = rounds[gap] // 64
            first_word = max(word - MAX_WORDS_PER_PAIR * max_pair_count, 0)
            common_bits = observed_bits[node, word] & observed_bits[neighbour, word]
            common_bits &= ALL_BITS >> uint64(63 - rounds[gap] % 64)  # clear the later rounds
            while pair_count < max_pair_count and (common_bits or word > first_word):
                if not common_bits:
                    word -= 1
                    common_bits = observed_bits[node, word] & observed_bits[neighbour, word]
                    continue
                bit = uint64(63) - leading_zeros(common_bits)  # type: ignore[call-arg]
                common_bits ^= uint64(1) << bit
                row = 64 * word + np.intp(bit)
                if pair_count == 0:
                    origin_x, origin_y = readings[row, neighbour], readings[row, node]
                x, y = readings[row, neighbour] - origin_x, readings[row, node] - origin_y
                pair_count += 1
                sum_x += x
                sum_y += y
                sum_xx += x * x
                sum_xy += x * y
                sum_yy += y * y
            shift_x, shift_y = sum_x / max(pair_count, 1), sum_y / max(pair_count, 1)
            mean_x, mean_y = origin_x + shift_x, origin_y + shift_y
            # Sums of squares and products about the means.
            sxx = sum_xx - sum_x * shift_x
            sxy = sum_xy - sum_x * shift_y
            syy = sum_yy - sum_y * shift_y
            slope = 1.0
            if pair_count >= MIN_PAIR_COUNT and sxx > 0:
                slope = min(max(sxy / sxx, MIN_SLOPE), MAX_SLOPE)
                r_squared[gap, rank] = slope * (2 * sxy - slope * sxx) / syy if syy > 0 else 1.0
            estimates[gap, rank] = mean_y + slope * (readings[rounds[gap], neighbour] - mean_x)
    return estimates, r_squared
