"""Eqs. 2 to 5 of the hybrid paper, and the neighbour search."""

import numpy as np
import pytest
from numpy import nan

from sparsesense.papers.hybrid.estimator.equations import (
    compute_change_rates,
    compute_weighted_mean,
    estimate_missing_readings,
)
from sparsesense.papers.hybrid.estimator.neighbours import NO_NODE, Network, find_gaps
from sparsesense.papers.hybrid.estimator.regression import regress_on_neighbours


def build_line_network(positions, participatory=()):
    coordinates = np.array(positions, dtype=float)[None, :, None]
    return Network(coordinates, np.isin(np.arange(len(positions)), participatory))


def regress_two_nodes(readings, max_pair_count):
    gaps = find_gaps(~np.isnan(readings), build_line_network([0, 1]), 1)
    return regress_on_neighbours(readings, gaps, max_pair_count)


@pytest.mark.parametrize("alpha", [0, 0.25, 0.5, 1])
def test_estimate_matches_manual_calculation(alpha):
    # Node 0 is missing. Its neighbours are at distances 1, 1 and 2, and only the first is
    # participatory, so their costs are 1, 2 and 4. Each fits exactly: y = x − 1, x/2 and x + 5.
    readings = np.array([[10, 11, 20, 5], [11, 12, 22, 6], [12, 13, 24, 7], [nan, 14, 28, 13]])
    # Eq. 3: changes 1, 4, 6, whose mean is 11/3. Eq. 5: e ∝ 1/(1·64), 1/(2·1), 1/(4·49).
    temporal = 12 + np.average([1, 4, 6], weights=[1 / 64, 1 / 2, 1 / 196])
    # Eq. 4: estimates 13, 14, 18, whose mean is 15. Eq. 5: e = 1/(1·4), 1/(2·1), 1/(4·9).
    spatial = (9 * 13 + 18 * 14 + 18) / 28
    network = build_line_network([0, 1, -1, 2], participatory=[1])
    filled = estimate_missing_readings(
        readings, network, readings[0], alpha=alpha, neighbours=3, pairs=3
    )
    assert filled[3, 0] == pytest.approx((1 - alpha) * temporal + alpha * spatial)


@pytest.mark.parametrize(
    ("estimates", "costs", "expected"),
    [
        pytest.param([7, nan, nan], [3, np.inf, np.inf], 7, id="one neighbour"),
        pytest.param([1, 2, 3], [1, 9, 1], 2, id="estimate equal to mean"),
        pytest.param([4, 4, 4], [1, 2, 3], 4, id="all equal"),
        pytest.param([1, 2, 9], [1, 1, 0], 9, id="zero distance"),
        pytest.param([1, 2, 9], [0, 1, 0], 5, id="two zero distances"),
        pytest.param([0, 4, nan], [1, 3, np.inf], 1, id="two neighbours"),
        pytest.param([nan, nan, nan], [np.inf] * 3, nan, id="no neighbour"),
    ],
)
def test_weighted_mean_handles_degenerate_weights(estimates, costs, expected):
    actual = compute_weighted_mean(np.array([estimates], float), np.array([costs], float))
    np.testing.assert_allclose(actual, [expected])


def test_change_rate_divides_by_rounds_since_previous_reading():
    readings = np.array([[nan], [1], [2], [nan], [nan], [8]])
    np.testing.assert_equal(compute_change_rates(readings).ravel(), [nan, nan, 1, nan, nan, 2])


@pytest.fixture(scope="module")
def temporal_fill():
    readings = np.array([[nan, nan], [10, 0], [nan, 1], [nan, 3], [nan, nan]])
    initial_values = np.array([5.0, 6.0])
    return estimate_missing_readings(
        readings, build_line_network([0, 1]), initial_values, alpha=0, neighbours=2, pairs=3
    )


def test_estimate_continues_from_previous_estimate(temporal_fill):
    assert temporal_fill[1:4].tolist() == [[10, 0], [11, 1], [13, 3]]


def test_estimate_without_neighbour_repeats_previous_value(temporal_fill):
    assert temporal_fill[[0, 4]].tolist() == [[5, 6], [13, 3]]


@pytest.mark.parametrize(
    ("is_mobile", "candidate_count"),
    [(True, 0), (False, 15), (False, 6)],
    ids=["mobile", "stationary", "too few candidates"],
)
def test_neighbour_search_matches_full_sort(is_mobile, candidate_count, monkeypatch):
    monkeypatch.setattr(
        "sparsesense.papers.hybrid.estimator.neighbours.CANDIDATE_COUNT", candidate_count
    )
    rng = np.random.default_rng(0)
    network = Network(rng.random((6 if is_mobile else 1, 15, 2)), np.arange(15) < 3)
    observed = rng.random((6, 15)) >= np.linspace(0.1, 0.9, 6)[:, None]
    for round_index, node, neighbours, costs in zip(*find_gaps(observed, network, 4), strict=True):
        frame = round_index if is_mobile else 0
        coordinates = network.coordinates[frame]
        distances = np.linalg.norm(coordinates - coordinates[node], axis=1)
        node_costs = distances * np.where(network.participatory, 1, 2)
        head = distances[:3].argmin()
        observed_nodes = np.flatnonzero(observed[round_index])
        expected = sorted(observed_nodes, key=lambda other: (other != head, node_costs[other]))[:4]
        assert network.heads[frame, node] == head
        assert neighbours.tolist() == expected + [NO_NODE] * (4 - len(expected))
        np.testing.assert_allclose(costs[: len(expected)], node_costs[expected])


@pytest.mark.parametrize("pair_count", [8, 30])  # 30 pairs span two 64-bit words
def test_regression_matches_numpy_on_latest_common_rounds(pair_count):
    rng = np.random.default_rng(1)
    readings = 1000 + 5 * rng.standard_normal((80, 1)) + rng.standard_normal((80, 2))
    readings[rng.random((80, 2)) < 0.3] = nan
    readings[-1] = nan, 1003
    y, x = readings[~np.isnan(readings).any(axis=1)][-pair_count:].T
    actual = regress_two_nodes(readings, pair_count)
    expected = np.polyval(np.polyfit(x, y, 1), 1003)
    assert actual.estimates[-1, 0] == pytest.approx(expected, abs=1e-8)
    assert actual.r_squared[-1, 0] == pytest.approx(np.corrcoef(x, y)[0, 1] ** 2)


@pytest.mark.parametrize(
    ("history", "expected"),
    [
        pytest.param([[5, nan]], 10, id="no pair"),
        pytest.param([[5, 1], [9, 2]], 15.5, id="too few pairs for slope"),
        pytest.param([[1, 0.1], [2, 0.1], [3, 0.1]], 11.9, id="constant neighbour"),
        pytest.param([[0, 0], [100, 1], [200, 2]], 118, id="bounded slope"),
    ],
)
def test_regression_handles_degenerate_pairs(history, expected):
    readings = np.array([*history, [nan, 10]], dtype=float)
    assert regress_two_nodes(readings, 5).estimates[-1, 0] == pytest.approx(expected)
