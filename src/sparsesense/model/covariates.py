"""Use a record's covariates, through one estimate of each reading that is known in advance."""

import logging
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from sparsesense.boosting.covariate_regression import LOOK_AHEAD_STEPS, CovariateRegression
from sparsesense.errors import format_names
from sparsesense.panel import Array, Panel
from sparsesense.pretrained.inference import count_forecast_steps
from sparsesense.pretrained.patches import PATCH_STEPS
from sparsesense.pretrained.tokens import TOKEN_COUNT
from sparsesense.record.covariates.alignment import align_covariate
from sparsesense.record.record import Record
from sparsesense.record.time_grid import Times

logger = logging.getLogger(__name__)


def fit_regression(record: Record, panel: Panel) -> CovariateRegression:
    """Fit to `panel`, which has some stations of `record`."""
    encoded = record.kind.encode(panel)
    covariates = _align_covariates(record, record.covariates, panel.times, encoded.stations)
    regression = CovariateRegression.fit(encoded, covariates)
    if dropped_names := [name for name in covariates if name not in regression.names]:
        logger.warning(
            "the covariate(s) %s did not lower the error on held-out %s, and are not used",
            format_names(dropped_names),
            f"{record.quantity} readings" if record.quantity else "readings",
        )
    return regression


def estimate_readings(
    regression: CovariateRegression, record: Record, panel: Panel, future_step_count: int = 0
) -> Array:
    """Return estimates of the encoded `panel` and of the steps after it, with NaN where unknown."""
    times = np.r_[panel.times, record.grid.list_times_after(panel.times[-1], future_step_count)]
    stations = record.kind.encode(panel.rows(-2, None)).stations
    return regression.predict(_align_covariates(record, regression.names, times, stations), times)


def estimate_for_forecast(
    regression: CovariateRegression, record: Record, recent_panel: Panel, horizon: int
) -> Array:
    """Like `estimate_readings`, but only at the rows that a forecast reads, which is faster."""
    context = recent_panel.rows(-TOKEN_COUNT * PATCH_STEPS, None)
    future_step_count = count_forecast_steps(horizon) + LOOK_AHEAD_STEPS
    estimates = estimate_readings(regression, record, context, future_step_count)
    padding = len(recent_panel) - len(context), 0
    return np.pad(estimates, (padding, (0, 0)), constant_values=np.nan)


def append_estimates(regression: CovariateRegression, record: Record, panel: Panel) -> Panel:
    """Return `panel` with the standardised estimates among its `covariates`, for an imputer."""
    estimates = estimate_readings(regression, record, panel)
    anomalies = regression.normalizer.transform(panel.with_values(estimates))
    channels = anomalies.reshape(len(panel), -1, len(panel.stations)).swapaxes(1, 2)
    if panel.covariates is not None:
        channels = np.concatenate([panel.covariates, channels], axis=2)
    return replace(panel, covariates=channels)


def warn_about_unused_covariates(record: Record, metadata: dict[str, Any], step_count: int) -> None:
    """Say why a forecast with `metadata` does not use the covariates for all `step_count` steps."""
    if "covariates" not in metadata:
        logger.warning("the method %s does not use covariates", metadata["method"])
    elif (known_count := metadata["covariate_steps"]) < step_count:
        times = record.grid.list_times_after(record.panel.times[-1], known_count + 1)[-1:]
        values = _align_covariates(record, metadata["covariates"], times, record.panel.stations)
        logger.warning(
            "the covariate(s) %s have no value at %s, so no covariate is used from then on",
            format_names(name for name in values if np.isnan(values[name]).any()),
            record.grid.to_index(times)[0],
        )


def _align_covariates(
    record: Record, names: Iterable[str], times: Times, stations: tuple[str, ...]
) -> dict[str, Array]:
    return {
        name: align_covariate(record.covariates[name], record.grid, times, stations)
        for name in names
    }
