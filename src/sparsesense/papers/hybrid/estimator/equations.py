"""Eqs. 2, 3 and 5, which combine the neighbours' readings into an estimate for each gap.

Shapes: T rounds, S nodes, G gaps (missing readings), and m neighbours for each gap.
"""

import numpy as np

from sparsesense.jit import jit_compile
from sparsesense.panel import Array, Indices
from sparsesense.papers.hybrid.estimator.neighbours import Gaps, Network, find_gaps
from sparsesense.papers.hybrid.estimator.regression import regress_on_neighbours


def estimate_missing_readings(
    readings: Array,
    network: Network,
    initial_values: Array,
    *,
    alpha: float,
    neighbours: int,
    pairs: int,
) -> Array:
    """Return the (T, S) `readings` with every NaN replaced by the estimate of eq. 2.

    Args:
        initial_values: (S,) the values to assume for the round before the first.
        alpha: The weight of the spatial term.
        neighbours: m, the maximum number of neighbours of a gap.
        pairs: The maximum number of pairs of readings in each regression of eq. 4.
    """
    gaps = find_gaps(~np.isnan(readings), network, neighbours)
    # With α = 0 the spatial term has no weight, so its regressions are skipped.
    change, spatial = compute_terms(readings, gaps, pairs if alpha else 0)
    return blend(readings, gaps, initial_values, change, spatial, alpha)


def compute_terms(readings: Array, gaps: Gaps, max_pair_count: int) -> tuple[Array, Array]:
    """Return the (G,) change Σ ω_j T̂_j and the (G,) spatial term Σ ω_j Ŝ_j of eq. 2.

    For a gap without neighbours, the change is 0 and the spatial term is NaN.
    """
    rates = compute_change_rates(np.ascontiguousarray(readings))
    change = compute_weighted_mean(gaps.get_neighbour_values(rates), gaps.costs)
    regressions = regress_on_neighbours(readings, gaps, max_pair_count)
    spatial = compute_weighted_mean(regressions.estimates, gaps.costs)
    return np.where(np.isnan(change), 0, change), spatial


@jit_compile
def compute_change_rates(readings: Array) -> Array:
    """Return the (T, S) change per round since each node's previous reading.

    Eq. 3: (V_j(n) − V_j(n−1)) / (t_n − t_n−1) · I. It is NaN in a gap and at a first reading.
    """
    rates = np.empty(readings.shape)
    last_readings = np.full(readings.shape[1], np.nan)
    ages = np.ones(readings.shape[1])
    for round_index in range(len(readings)):
        for node in range(readings.shape[1]):
            value = readings[round_index, node]
            rates[round_index, node] = (value - last_readings[node]) / ages[node]
            last_readings[node] = last_readings[node] if np.isnan(value) else value
            ages[node] = ages[node] + 1 if np.isnan(value) else 1
    return rates


@jit_compile
def compute_weighted_mean(estimates: Array, costs: Array) -> Array:
    """Return the (G,) means Σ ω_j x_j of the (G, m) `estimates`, ignoring NaN.

    Eq. 5: ω_j ∝ 1 / (cost_j · (x_j − mean x)²). Neighbours whose divisor is zero split all the
    weight equally, which is the limit. The mean is NaN if all m estimates are.
    """
    means = np.full(len(estimates), np.nan)
    for gap in range(len(estimates)):
        row = estimates[gap]
        centre = np.nanmean(row)
        if np.isnan(centre):
            continue
        min_divisor = np.inf
        for rank in range(len(row)):
            if not np.isnan(row[rank]):
                min_divisor = min(min_divisor, costs[gap, rank] * (row[rank] - centre) ** 2)
        weighted_sum = total_weight = 0.0
        for rank in range(len(row)):
            if not np.isnan(row[rank]):
                divisor = costs[gap, rank] * (row[rank] - centre) ** 2
                # Scaling by `min_divisor` keeps weights at most 1, which prevents overflow.
                weight = 1.0 if divisor == min_divisor else min_divisor / divisor
                weighted_sum += weight * row[rank]
                total_weight += weight
        means[gap] = weighted_sum / total_weight
    return means


def blend(
    readings: Array, gaps: Gaps, initial_values: Array, change: Array, spatial: Array, alpha: float
) -> Array:
    """Return the (T, S) `readings` with gaps filled from the (G,) `change` and `spatial` terms.

    Eq. 2: Ê = (1 − α) (V_i(n−1) + change) + α Ŝ. Where Ŝ is NaN (no neighbour), Ê = V_i(n−1).
    If V_i(n−1) was missing too, its estimate is used.
    """
    filled = np.array(readings, dtype=float, order="C")
    _blend_in_place(filled, gaps.rounds, gaps.nodes, initial_values, change, spatial, float(alpha))
    return filled


def fill_with_weighted_mean(
    readings: Array, gaps: Gaps, initial_values: Array, estimates: Array, weights: Array
) -> Array:
    """Fill each gap with the mean of its (G, m) `estimates`, using `weights` instead of eq. 5."""
    weights = np.where(np.isnan(estimates), 0, weights)
    with np.errstate(invalid="ignore"):  # a gap without neighbours gives NaN
        spatial = np.nansum(weights * estimates, axis=1) / weights.sum(axis=1)
    return blend(readings, gaps, initial_values, np.zeros_like(spatial), spatial, alpha=1)


@jit_compile
def _blend_in_place(
    filled: Array,
    rounds: Indices,
    nodes: Indices,
    initial_values: Array,
    change: Array,
    spatial: Array,
    alpha: float,
) -> None:
    for gap in range(len(rounds)):
        round_index, node = rounds[gap], nodes[gap]
        value = filled[round_index - 1, node] if round_index > 0 else initial_values[node]
        if not np.isnan(spatial[gap]):
            value = (1 - alpha) * (value + change[gap]) + alpha * spatial[gap]
        filled[round_index, node] = value
