"""Run the shipped network: quantiles of every station's next readings."""

import math
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from sparsesense.panel import Array, Indices, Panel
from sparsesense.pretrained.patches import PATCH_STEPS
from sparsesense.pretrained.profiles import LEAD_COUNT
from sparsesense.pretrained.tokens import (
    HISTORY_STEPS,
    MAX_GAP_STEPS,
    NETWORK_INPUTS,
    PROBABILITIES,
    STATION_COUNT,
    TOKEN_COUNT,
    Tokens,
    build_tokens,
)
from sparsesense.statespace.seasonality import DAY_SECONDS
from sparsesense.threads import get_thread_count, parallel_map

WEIGHTS_PATH = Path(__file__).with_name("network.onnx")
MEDIAN_INDEX = PROBABILITIES.index(0.5)
# ∫ Q(p) dp, where the quantile function Q is linear between PROBABILITIES and constant beyond.
MEAN_WEIGHTS = np.diff([0, *np.convolve(PROBABILITIES, [0.5, 0.5], "valid"), 1])
MONDAY = np.datetime64("2001-01-01")
GAP_TOKEN_COUNT = MAX_GAP_STEPS // PATCH_STEPS
TOKENS_PER_FORECAST = LEAD_COUNT // PATCH_STEPS


class StationLayout(NamedTuple):
    """How the stations are presented to the network."""

    mean: Array  # (S,)
    std: Array  # (S,) 0 for a constant station
    groups: list[Indices]  # of the stations with readings; those of a group attend to one another

    @classmethod
    def from_panel(cls, panel: Panel) -> Self:
        values = panel.values[-HISTORY_STEPS:]
        counts = (~np.isnan(values)).sum(axis=0)
        mean = np.nansum(values, axis=0) / np.maximum(counts, 1)
        deviations = np.where(np.isnan(values), 0, values - mean)
        std = np.sqrt((deviations**2).sum(axis=0) / np.maximum(counts, 1))
        series = (deviations / np.where(std > 0, std, 1)).T
        return cls(mean, std, _group_stations(series, np.flatnonzero(counts)))


def forecast_quantiles(panel: Panel, horizon: int, covariate: Array | None = None) -> Array:
    """Return the (PROBABILITIES, horizon, S) quantiles of the steps after `panel`.

    Args:
        panel: Readings with any gaps. Only the last `HISTORY_STEPS` rows are used.
        horizon: The number of steps. The quantiles of a step do not depend on it.
        covariate: (len(panel) + horizon, S) estimates of the readings that are known in advance,
            in their unit, such as a regression on a weather forecast. NaN where unknown. The
            network weighs it by its past errors. It reads `count_forecast_steps(horizon)` future
            rows, if there are that many.
    """
    layout = StationLayout.from_panel(panel)
    quantiles = [_run_network(panel, layout, covariate, 0, 1)[0]]
    # Later leads are the forecasts of tokens in a gap that follows the panel.
    for gap_steps in range(MAX_GAP_STEPS, count_forecast_steps(horizon), MAX_GAP_STEPS):
        gap_quantiles = _run_network(panel, layout, covariate, gap_steps, GAP_TOKEN_COUNT)
        quantiles.extend(gap_quantiles[TOKENS_PER_FORECAST - 1 :: TOKENS_PER_FORECAST])
    return np.concatenate(quantiles, axis=1)[:, :horizon]


def count_forecast_steps(horizon: int) -> int:
    """Return how many steps the network forecasts to reach `horizon`."""
    return LEAD_COUNT + MAX_GAP_STEPS * math.ceil((horizon - LEAD_COUNT) / MAX_GAP_STEPS)


def backtest_quantiles(
    panel: Panel, layout: StationLayout, covariate: Array | None = None
) -> tuple[Indices, Array]:
    """Forecast from every `PATCH_STEPS`-th of the last rows, at the cost of one forecast.

    Returns:
        The origin rows, which end with the last row; and (origins, PROBABILITIES, LEAD_COUNT, S)
        quantiles. An earlier origin attends to fewer tokens than a forecast from it would.
    """
    quantiles = _run_network(panel, layout, covariate, 0, TOKEN_COUNT)
    return len(panel) - 1 - PATCH_STEPS * np.arange(len(quantiles))[::-1], quantiles


@cache
def _load_session(thread_count: int) -> Any:
    import onnxruntime  # a slow import

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = thread_count
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(WEIGHTS_PATH, options, ["CPUExecutionProvider"])


def _run_network(
    panel: Panel, layout: StationLayout, covariate: Array | None, gap_steps: int, output_count: int
) -> Array:
    """Append `gap_steps` missing rows, and forecast from at most `output_count` last tokens.

    The result has the shape (tokens, PROBABILITIES, LEAD_COUNT, S).
    """
    values = panel.values[-HISTORY_STEPS:]
    known_values = values[:0] if covariate is None else covariate[len(panel) - len(values) :]
    padding = -len(values) % PATCH_STEPS
    step_count = padding + len(values) + gap_steps
    steps_per_day = DAY_SECONDS / (panel.step_seconds or DAY_SECONDS)
    last_day = (panel.times[-1] - MONDAY) / np.timedelta64(1, "D") % 7
    if steps_per_day <= 1:  # training has such steps at midnight
        last_day = np.floor(last_day)
    days = last_day + np.arange(1 - padding - len(values), 1 + gap_steps) / steps_per_day

    # Of a long gap, the network gets only the last tokens, directly after those with readings.
    gap_token_count = min(gap_steps // PATCH_STEPS, GAP_TOKEN_COUNT)
    context_count = min((padding + len(values)) // PATCH_STEPS, TOKEN_COUNT - gap_token_count)
    token_count = context_count + gap_steps // PATCH_STEPS
    token_indices = np.r_[:context_count, token_count - gap_token_count : token_count]
    output_count = min(output_count, len(token_indices))
    quantiles = np.zeros((output_count, len(PROBABILITIES), LEAD_COUNT, values.shape[1]))

    def forecast_group(group: Indices) -> None:
        mean, std = layout.mean[group], layout.std[group]

        def standardize_rows(rows: Array, row_count: int) -> NDArray[np.float32]:
            """Return (1, stations, row_count), with NaN before and after `rows`."""
            rows = (rows[: row_count - padding, group] - mean) / np.where(std > 0, std, 1)
            series = np.full((1, len(group), row_count), np.nan, np.float32)
            series[0, :, padding : padding + len(rows)] = rows.T
            return series

        series = standardize_rows(values, step_count)
        known_series = standardize_rows(known_values, step_count + LEAD_COUNT)
        tokens = build_tokens(np, series, known_series, days, steps_per_day, token_count)
        tokens = Tokens._make(field[:, :, token_indices] for field in tokens)
        standardized = _evaluate_tokens(tokens, output_count)
        quantiles[..., group] = mean + std * np.moveaxis(standardized, 0, -1)

    parallel_map(forecast_group, layout.groups, description="forecasting")
    has_readings = np.zeros(values.shape[1], bool)
    for group in layout.groups:
        has_readings[group] = True
    if has_readings.any() and not has_readings.all():
        quantiles[..., ~has_readings] = quantiles[..., has_readings].mean(axis=-1, keepdims=True)
    return quantiles


def _evaluate_tokens(tokens: Tokens, output_count: int) -> Array:
    """Return the (stations, `output_count`, PROBABILITIES, LEAD_COUNT) quantiles of one network."""
    inputs = {name: getattr(tokens, name).astype(np.float32, copy=False) for name in NETWORK_INPUTS}
    inputs["output_indices"] = np.arange(tokens.last.shape[-1])[-output_count:]
    (changes,) = _load_session(get_thread_count()).run(None, inputs)
    last, scale, changes = (
        array[0, :, -output_count:] for array in (tokens.last, tokens.scale, changes)
    )
    return last[..., None, None] + scale[..., None, None] * changes


def _group_stations(series: Array, indices: Indices) -> list[Indices]:
    """Bisect `indices` into groups of at most `STATION_COUNT` whose (S, T) `series` are similar."""
    if len(indices) <= STATION_COUNT:
        return [indices] if len(indices) else []
    recent = series[indices]
    # The two poles are a station that is far from the mean, and the station farthest from it.
    first_pole = recent[np.linalg.norm(recent - recent.mean(axis=0), axis=1).argmax()]
    second_pole = recent[np.linalg.norm(recent - first_pole, axis=1).argmax()]
    ordered = indices[np.argsort(recent @ (first_pole - second_pole), kind="stable")]
    group_count = -(-len(indices) // STATION_COUNT)
    halves = np.split(ordered, [len(indices) * (group_count // 2) // group_count])
    return [group for half in halves for group in _group_stations(series, half)]
