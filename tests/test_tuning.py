"""Coordinate search on a grid, and detection of a selection on the grid's edge."""

import pytest

from sparsesense import registry
from sparsesense.evaluation.tuning import (
    is_on_grid_edge,
    list_adjacent_candidates,
    run_coordinate_search,
)


def test_search_reaches_distant_optimum_in_few_trials():
    grid = {"a": [1, *range(2, 40)], "b": [5, 0, 1, 2, 3, 4, 6, 7]}
    best, trials = run_coordinate_search(
        {"a": 1, "b": 5}, grid, lambda s: 1 + (s["a"] - 6) ** 2 + s["b"], 0
    )
    assert best == {"a": 6, "b": 0}
    assert len(trials) < 25
    assert len({repr(settings) for settings, _ in trials}) == len(trials)


def test_search_stops_below_min_improvement():
    best, _ = run_coordinate_search(
        {"a": 0}, {"a": range(20)}, lambda s: 1 + 0.5 ** s["a"], min_improvement=0.01
    )
    assert best == {"a": 6}  # 1.0156 to 1.0078 is under 1%


@pytest.mark.parametrize(
    ("value", "candidates", "expected"),
    [
        (4, [4, 1, 16, 2, 8], [4, 2, 8]),
        ([1, 1], [[1, 1], [2, 2], [1, 2], [3, 1], [2, 1]], [[1, 1], [1, 2], [2, 1]]),
        ("a", ["a", "b", "c"], ["a", "b", "c"]),
    ],
)
def test_adjacent_candidates_differ_by_one_grid_index(value, candidates, expected):
    assert list_adjacent_candidates(value, candidates) == expected


@pytest.mark.parametrize(
    ("method", "setting", "value", "candidates", "expected"),
    [
        ("dsar", "order", 3, [1, 2, 3], True),
        ("dsar", "order", 2, [1, 2, 3], False),
        ("dsar", "order", 1, [1, 2, 3], False),
        ("dsar", "order", 2, [2, 3], True),
        ("dsar", "sharpness", 0, [0, 0.5], False),
        ("dsar", "weights", "topics", ["topics", "distance"], False),
        ("kkf", "field_share", 1, [0.5, 1], False),
        ("arima", "order", [1, 0, 1], [[1, 0, 1], [1, 0, 0], [1, 0, 2]], False),
        ("arima", "order", [1, 0, 2], [[1, 0, 1], [1, 0, 0], [1, 0, 2]], True),
    ],
)
def test_grid_edge_excludes_limits_of_method(method, setting, value, candidates, expected):
    actual = is_on_grid_edge(
        value, candidates, lambda x: registry.forecaster(method, **{setting: x})
    )
    assert actual == expected
