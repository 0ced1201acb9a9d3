"""`forecast`: estimates for the steps after a record's last time."""

import math
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from sparsesense import registry
from sparsesense.calibration.conformal import find_constant_stations
from sparsesense.calibration.predictions import CalibratedPredictions
from sparsesense.errors import InputError
from sparsesense.forecasting.ensemble import FORECAST_METHODS
from sparsesense.forecasting.other_methods import forecast_with_method
from sparsesense.forecasting.predictions import Forecast
from sparsesense.methods import Forecaster
from sparsesense.model.aggregation.periods import count_context_steps
from sparsesense.model.aggregation.results import aggregate_estimates
from sparsesense.model.covariates import estimate_for_forecast, warn_about_unused_covariates
from sparsesense.model.estimates import (
    FORECAST,
    MISSING,
    Duration,
    EstimateOptions,
    Estimates,
    assemble_estimates,
    concatenate_estimates,
    count_steps,
)
from sparsesense.model.fill import fill_gaps
from sparsesense.model.quantity_model import QuantityModel
from sparsesense.model.station_groups import StationGroup
from sparsesense.model.stations.provisional import predict_provisional_stations
from sparsesense.model.suspects.columns import PROBABILITY_COLUMN
from sparsesense.model.suspects.future import OngoingEvents, mix_forecasts
from sparsesense.model.suspects.screening import find_decided_cells
from sparsesense.panel import Panel
from sparsesense.record.record import MAX_GRID_CELLS

MAX_HORIZON = 10_000
MIN_HISTORY_STEPS = 3  # fewer give no forecast error to calibrate an interval with
REPORTED_LEADS = (1, 6, 24, 168)
COVARIATE_METHODS = ("auto", "boosted", "pretrained")


def forecast_readings(
    model: QuantityModel,
    options: EstimateOptions,
    horizon: Duration,
    method: str | Forecaster = "auto",
) -> Estimates:
    """Forecast to `horizon`. With `options.per`, cover each period that it reaches into whole."""
    record = model.record
    panel, grid = record.panel, record.grid
    max_step_count = min(MAX_HORIZON, MAX_GRID_CELLS // len(panel.stations))
    step_count = math.ceil(count_steps(horizon, grid, "--horizon"))
    elapsed_count = 0  # earlier steps that the first period, window or count includes
    if options.is_aggregated and 1 <= step_count <= max_step_count:
        times = grid.list_times_after(panel.times[-1], step_count)
        elapsed_count, remaining_count = count_context_steps(options, grid, times)
        step_count += remaining_count
    if not 1 <= step_count <= max_step_count:
        raise InputError(
            f"--horizon must be from 1 to {max_step_count:,} steps, not {step_count:,}"
        )
    if len(panel) < MIN_HISTORY_STEPS:
        raise InputError(f"a forecast needs at least {MIN_HISTORY_STEPS} steps, not {len(panel)}")

    estimates, events = forecast_steps(model, options, step_count, method)
    if model.get_covariate_regression(model.groups[0]):
        warn_about_unused_covariates(record, estimates.metadata, step_count)
    elapsed_rows = np.arange(max(len(panel) - elapsed_count, 0), len(panel))
    if len(elapsed_rows):
        past = fill_gaps(model, options.drop_aggregation(), is_limited_to_record=False)
        past = past.select_cells(elapsed_rows, np.arange(len(panel.stations)))
        estimates = concatenate_estimates(past, estimates)
    # An increase starts from an earlier reading.
    if options.is_aggregated and record.kind.is_cumulative:
        record = replace(record, panel=panel.hide(model.get_screening().is_removed))
    estimates = aggregate_estimates(estimates, record, options, len(elapsed_rows))
    probabilities = events.list_probabilities(len(panel.stations))
    return estimates.add_columns({PROBABILITY_COLUMN: probabilities})


def forecast_steps(
    model: QuantityModel, options: EstimateOptions, step_count: int, method: str | Forecaster
) -> tuple[Estimates, OngoingEvents]:
    """Forecast `step_count` steps, allowing for the events that suspect readings may be."""
    record = model.record
    estimates = _forecast_valid_readings(model, options, step_count, method)
    screening = model.get_screening(is_recent=True)
    events = OngoingEvents.from_screening(screening, record)
    if len(events.stations) and record.kind.is_ordered and not options.replace_suspect:
        accepting_model = model.with_record(events.accept_readings(record, screening))
        accepted = _forecast_valid_readings(accepting_model, options, step_count, method)
        estimates = mix_forecasts(estimates, accepted, events, record, options)
    return estimates, events


def warn_about_events(models: Iterable[QuantityModel], options: EstimateOptions) -> None:
    """Log a warning for each quantity of which a station's latest readings are suspect."""
    for model in models:
        events = OngoingEvents.from_screening(model.get_screening(is_recent=True), model.record)
        events.log_warning(
            model.record, options.replace_suspect or not model.record.kind.is_ordered
        )


def _forecast_valid_readings(
    model: QuantityModel, options: EstimateOptions, step_count: int, method: str | Forecaster
) -> Estimates:
    """Forecast `step_count` steps from the valid readings."""
    record = model.record
    panel, grid = record.panel, record.grid
    results = [_forecast_group(model, group, step_count, method) for group in model.groups]
    group_predictions, group_metadata = zip(*results, strict=True)
    predictions = list(chain(*group_predictions))
    times = grid.list_times_after(panel.times[-1], step_count)
    status = np.full((step_count, len(panel.stations)), FORECAST)
    status[model.find_unestimated_cells(times)] = MISSING
    if record.decisions:  # the model may have been fitted before a station was rejected whole
        _, is_rejected = find_decided_cells(panel, record)
        status[:, is_rejected.any(axis=0) & ~(panel.observed & ~is_rejected).any(axis=0)] = MISSING
    screening = model.get_screening(is_recent=True)
    if method == "auto":
        predictions = list(map(model.coverage_history.recalibrate_predictions, predictions))
    provisional = predict_provisional_stations(
        model, predictions, screening.values, status != MISSING, step_count
    )
    return assemble_estimates(
        Estimates.create_empty(
            grid.to_index(times), model.station_index, status, group_metadata[0]
        ),
        [*predictions, *provisional],
        np.vstack([screening.values, np.full(status.shape, np.nan)]),
        record,
        options,
    )


def _run_forecasters(
    model: QuantityModel,
    group: StationGroup,
    recent_panel: Panel,
    step_count: int,
    method: str | Forecaster,
) -> tuple[list[tuple[Forecast, slice]], dict[str, Any]]:
    """Return forecasts, each with the steps for which it is used; and their metadata.

    The steps for which the covariates are known have a forecast of their own.
    """
    kind = model.record.kind
    metadata: dict[str, Any] = {"method": registry.get_method_name(method)}
    results: list[tuple[Forecast, slice]] = []
    known_count = 0
    if method in COVARIATE_METHODS and (regression := model.get_covariate_regression(group)):
        estimates = estimate_for_forecast(regression, model.record, recent_panel, step_count)
        is_known = ~np.isnan(estimates[len(recent_panel) :][:step_count]).any(axis=1)
        known_count = int(np.logical_and.accumulate(is_known).sum())
        metadata |= {"covariates": regression.names, "covariate_steps": known_count}
        if known_count and (forecaster := model.get_covariate_forecaster(group)):
            result = forecaster.forecast(recent_panel, kind, step_count, str(method), estimates)
            results.append((result, slice(known_count)))
    if known_count < step_count:
        if isinstance(method, str) and method in FORECAST_METHODS:
            result = model.get_forecaster(group).forecast(recent_panel, kind, step_count, method)
        else:
            result = forecast_with_method(method, model.get_group_panel(group), kind, step_count)
        if results and kind.is_cumulative:
            result = _continue_total(results[0][0], result, known_count, step_count)
        results.append((result, slice(known_count, None)))
    return results, metadata


def _forecast_group(
    model: QuantityModel, group: StationGroup, step_count: int, method: str | Forecaster
) -> tuple[list[CalibratedPredictions], dict[str, Any]]:
    """Return the predictions for the target stations of `group`, and their metadata."""
    recent_panel = model.get_group_panel(group, is_recent=True)
    results, metadata = _run_forecasters(model, group, recent_panel, step_count, method)
    constant_values = find_constant_stations(recent_panel.values)
    predictions = []
    mae_by_lead = np.full(step_count, np.nan)
    for (point_predictions, calibration, _), rows in results:
        cell_mask = np.zeros((step_count, len(group.station_indices)), bool)
        cell_mask[rows] = True
        selected = point_predictions.select_cells(cell_mask.ravel())
        calibrated = CalibratedPredictions.from_mask(
            cell_mask, selected, calibration, constant_values
        )
        predictions.append(calibrated.reindex_stations(group.target_indices))
        if calibration.residual_count:
            errors = calibration.predict_absolute_errors(selected)
            mae_by_lead[rows] = errors.reshape(-1, cell_mask.shape[1]).mean(axis=1)
    leads = [lead for lead in REPORTED_LEADS if lead < step_count] + [step_count]
    metadata["blend"] = results[0][0].ensemble_weights
    metadata["expected_mae"] = {
        lead: float(mae_by_lead[lead - 1]) for lead in leads if not np.isnan(mae_by_lead[lead - 1])
    }
    return predictions, metadata


def _continue_total(
    first: Forecast, second: Forecast, first_count: int, step_count: int
) -> Forecast:
    """Return `second`, with its later increases added to the total that `first` reaches."""
    first_values, first_scales, values, scales = (
        array.reshape(step_count, -1).copy()
        for predictions in (first.predictions, second.predictions)
        for array in (predictions.values, predictions.scales)
    )
    last, later = first_count - 1, slice(first_count, None)
    # A forecast falls only at a scheduled reset, after which `first` has no effect.
    is_same_cycle = np.logical_and.accumulate(np.diff(values[last:], axis=0) >= 0)
    values[later] += is_same_cycle * (first_values[last] - values[last])
    variances = scales[later] ** 2 + is_same_cycle * (first_scales[last] ** 2 - scales[last] ** 2)
    scales[later] = np.sqrt(variances)
    predictions = second.predictions._replace(values=values.ravel(), scales=scales.ravel())
    return second._replace(predictions=predictions)
