"""Coordinate search on a grid of settings. It tries only adjacent candidates, so few in all.

A candidate is a number, a list of numbers (such as ARIMA's order), or a categorical value.
Categorical values have no order, so all are adjacent.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from sparsesense.errors import InputError
from sparsesense.methods import Settings, search_settings


def run_coordinate_search(
    start: Settings,
    grid: Mapping[str, Sequence[Any]],
    compute_error: Callable[[Settings], float],
    min_improvement: float,
) -> tuple[Settings, list[tuple[Settings, float]]]:
    """Move to adjacent candidates while that lowers the error by the fraction `min_improvement`.

    Returns the final settings, and the settings and error of every trial.
    """
    trials: dict[str, tuple[Settings, float]] = {}

    def compute_cached_error(settings: Settings) -> float:
        if repr(settings) not in trials:
            trials[repr(settings)] = settings, compute_error(settings)
        return trials[repr(settings)][1]

    margins = dict.fromkeys(grid, min_improvement)
    current = start
    while True:
        adjacent = {name: list_adjacent_candidates(current[name], grid[name]) for name in grid}
        best = search_settings(current, adjacent, compute_cached_error, margins)
        if best == current:
            return best, list(trials.values())
        current = best


def list_adjacent_candidates(value: Any, candidates: Sequence[Any]) -> list[Any]:
    """Return `value` and the candidates that differ from it by one grid index in one component.

    If there is no such candidate, return all of them.
    """
    if not _is_numeric(candidates):
        return list(candidates)
    components = np.reshape(candidates, (len(candidates), -1)).T
    indices = np.column_stack([np.unique(values, return_inverse=True)[1] for values in components])
    distances = np.abs(indices - indices[list(candidates).index(value)]).sum(axis=1)
    adjacent = [candidates[index] for index in np.flatnonzero(distances <= 1).tolist()]
    return adjacent if len(adjacent) > 1 else list(candidates)


def is_on_grid_edge(
    value: Any, candidates: Sequence[Any], create_method: Callable[[Any], object]
) -> bool:
    """Return whether `value` is an extreme of `candidates`, and a value beyond it is valid.

    `create_method` raises InputError for an invalid value. Constant components are ignored.
    """
    if not _is_numeric(candidates):
        return False
    components = np.reshape(candidates, (len(candidates), -1)).T
    increment = 1 if np.issubdtype(components.dtype, np.integer) else 1e-9
    for index, values in enumerate(components):
        for extreme, step in ((values.min(), -increment), (values.max(), increment)):
            probe = np.array(value, components.dtype).ravel()
            if probe[index] == extreme and np.ptp(values):
                probe[index] += step
                try:
                    create_method(probe.reshape(np.shape(value)).tolist())
                except InputError:
                    continue
                return True
    return False


def describe_selection(
    selected: Settings, grid: Mapping[str, Sequence[Any]], create_method: Callable[..., object]
) -> list[dict[str, Any]]:
    """Return a table row for each setting with several candidates.

    `create_method` takes a setting's name and value.
    """
    return [
        {
            "setting": name,
            "chosen": str(value),
            "candidates": " ".join(
                map(str, sorted(grid[name]) if _is_numeric(grid[name]) else grid[name])
            ),
            "on_edge": is_on_grid_edge(value, grid[name], partial(create_method, name)),
        }
        for name, value in selected.items()
        if len(grid[name]) > 1
    ]


def _is_numeric(candidates: Sequence[Any]) -> bool:
    """Return whether all `candidates` are numbers, or lists of numbers of one length."""
    rows = [value if isinstance(value, list | tuple) else [value] for value in candidates]
    are_numbers = all(isinstance(x, Real) and not isinstance(x, bool) for row in rows for x in row)
    return are_numbers and len(set(map(len, rows))) == 1
