"""Closed-loop allocation: a strategy selects stations, and the forecaster gets only their data."""

from collections.abc import Iterable, Iterator, Sequence
from copy import deepcopy
from typing import NamedTuple

import numpy as np

from sparsesense.errors import InputError
from sparsesense.methods import Forecaster, Strategy
from sparsesense.panel import Array, Panel


class AllocationRun(NamedTuple):
    forecasts: Array  # (T, S) one-step forecasts, indexed by target row
    expert_weights: list[dict[str, float]]  # after each step; empty for a strategy without experts


def run_allocation(
    forecaster: Forecaster,
    strategies: Iterable[Strategy],
    panel: Panel,
    history_steps: int,
    sensor_counts: Sequence[int],
) -> Iterator[tuple[int, int, AllocationRun]]:
    """Fit on the unmasked history, then yield (strategy seed, k, run) for each strategy and k.

    Each run starts from a copy of the fitted methods. A k that selects every station is skipped,
    unless it is 1.
    """
    forecaster.fit(panel.rows(None, history_steps - 1))
    first_forecast = forecaster.update(panel.rows(history_steps - 1, history_steps))[0, 0]
    test = panel.rows(history_steps, None)
    valid_counts = [k for k in sensor_counts if k < max(len(panel.stations), 2)]
    if not valid_counts:
        raise InputError(
            f"sensors: list a value below the station count, {len(panel.stations)}; "
            f"got {list(sensor_counts)}"
        )
    for strategy in strategies:
        strategy.fit(panel.rows(None, history_steps))
        for k in valid_counts:
            run = run_closed_loop(deepcopy(forecaster), deepcopy(strategy), test, k, first_forecast)
            yield strategy.seed, k, run


def run_closed_loop(
    forecaster: Forecaster, strategy: Strategy, truth: Panel, k: int, first_forecast: Array
) -> AllocationRun:
    """Measure `k` stations at each row of `truth`. `first_forecast` (S,) predicts its first row."""
    measured = truth.with_values(np.full_like(truth.values, np.nan))
    forecasts = np.empty((len(truth) + 1, len(truth.stations)))
    forecasts[0] = first_forecast
    expert_weights = []
    for step, readings in enumerate(truth.values):
        selected = strategy.choose(k, forecasts[step].copy() if strategy.reads_forecast else None)
        if len(selected) != k:
            raise ValueError(f"the strategy chose {len(selected)} stations, not {k}")
        measured.values[step, selected] = readings[selected]
        strategy.observe(selected, readings[selected])
        expert_weights.append(getattr(strategy, "expert_weights", {}))
        if strategy.reads_forecast:
            forecasts[step + 1] = forecaster.update(measured.rows(step, step + 1))[0, 0]
    if not strategy.reads_forecast:
        forecasts[1:] = forecaster.update(measured)[:, 0]
    return AllocationRun(forecasts[:-1], expert_weights)
