"""Forecast with every member from the same origins of a backtest, out of sample."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sparsesense.forecasting.backtest import (
    BATCH_SIZES,
    MAX_BACKTEST_STEPS,
    MIN_ORIGIN_COUNT,
    Backtest,
    BacktestHalf,
    find_coprime_stride,
    list_leads,
)
from sparsesense.forecasting.correction import ForecastCorrection
from sparsesense.forecasting.members import MemberForecasts, fill_network_input
from sparsesense.panel import Array, Indices, Mask, Panel
from sparsesense.pretrained.inference import StationLayout, backtest_quantiles
from sparsesense.pretrained.patches import PATCH_STEPS
from sparsesense.pretrained.profiles import LEAD_COUNT
from sparsesense.pretrained.tokens import TOKEN_COUNT
from sparsesense.threads import parallel_map

RUN_COUNT_RANGE = (2, 12)  # of the network; a run forecasts from up to TOKEN_COUNT rows
MAX_TOKEN_COUNT = 7000  # over all runs and stations
# Leads that are validated together, with the bound on origins · leads · stations in one half.
VALIDATION_SIZES = {range(1, LEAD_COUNT + 1): 120_000, range(LEAD_COUNT + 1, 512): 12_000}


class ValidationBatch(NamedTuple):
    holdout_rows: slice
    test_stop: int
    origin_rows: Indices
    members: MemberForecasts
    is_tested: Mask  # (origins, leads, 1)


def validate_members(
    backtest: Backtest,
    correction: ForecastCorrection,
    panel: Panel,
    covariate_estimates: Array | None,
) -> list[ValidationBatch]:
    """Return a batch for each half of `backtest` and each range of leads that it can test."""
    halves = backtest.halves
    inputs = panel.values.copy()
    for half in halves:
        filled = fill_network_input(half.history, half.warm_filter.model)
        inputs[half.test_rows] = filled[-half.test_step_count :]
    network_rows, quantiles = _backtest_network(panel.with_values(inputs), covariate_estimates)

    def validate_range(task: tuple[BacktestHalf, range]) -> ValidationBatch | None:
        half, lead_range = task
        leads = tuple(lead for lead in _sample_leads(half) if lead in lead_range)
        rows = half.test_rows
        indices = np.flatnonzero((rows.start <= network_rows) & (network_rows < rows.stop - 1))
        if not (leads and len(indices)):
            return None
        if backtest.predicts_mean:  # a running total adds up the forecasts of all leads
            leads = list_leads(leads[-1])
        max_count = VALIDATION_SIZES[lead_range] // (len(leads) * len(panel.stations))
        indices = indices[:: find_coprime_stride(len(indices), max(max_count, MIN_ORIGIN_COUNT))]
        origin_rows = network_rows[indices]
        target_rows = np.add.outer(origin_rows, leads)
        members = MemberForecasts.from_filter(
            half.warm_filter.copy_with_horizons(leads),
            half.forecast_anomalies(leads, origin_rows),
            half.select_origins(origin_rows),
            correction,
            backtest.assign_folds(target_rows),
        )
        lead_indices = [lead - 1 for lead in leads if lead <= LEAD_COUNT]
        members.set_network_forecasts(
            quantiles[indices][:, :, lead_indices], backtest.predicts_mean
        )
        is_tested = np.broadcast_to(np.array(leads) >= lead_range.start, target_rows.shape)
        if covariate_estimates is not None:
            is_known = ~np.isnan(covariate_estimates).any(axis=1)
            is_tested = is_tested & is_known[target_rows.clip(max=len(panel) - 1)]
        return ValidationBatch(
            half.holdout_rows, rows.stop, origin_rows, members, is_tested[..., None]
        )

    tasks = [(half, lead_range) for half in halves for lead_range in VALIDATION_SIZES]
    return [batch for batch in parallel_map(validate_range, tasks) if batch]


def _sample_leads(half: BacktestHalf) -> Iterator[int]:
    for lead_range in BATCH_SIZES:
        yield from half.select_leads(lead_range)


def _backtest_network(panel: Panel, covariate_estimates: Array | None) -> tuple[Indices, Array]:
    """Return sorted origin rows, and the network's (origins, PROBABILITIES, leads, S) quantiles.

    The runs end at evenly spaced rows. An odd spacing gives each of them other origins.
    """
    token_count = min(-(-len(panel) // PATCH_STEPS), TOKEN_COUNT) * len(panel.stations)
    run_count = int(np.clip(MAX_TOKEN_COUNT // token_count, *RUN_COUNT_RANGE))
    span = min(len(panel), MAX_BACKTEST_STEPS) - TOKEN_COUNT * PATCH_STEPS
    stride = find_coprime_stride(max(span, min(PATCH_STEPS, len(panel) // 2)), run_count)
    pasts = [panel.rows(0, stop) for stop in range(len(panel) - 1, 0, -stride)[:run_count]]

    def run_network(past: Panel) -> tuple[Indices, Array]:
        return backtest_quantiles(past, StationLayout.from_panel(past), covariate_estimates)

    rows, quantiles = map(np.concatenate, zip(*parallel_map(run_network, pasts), strict=True))
    order = np.argsort(rows)
    return rows[order], quantiles[order]
