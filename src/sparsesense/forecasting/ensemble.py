"""Forecast every station from a panel's last row, with an ensemble that a backtest weights."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from sparsesense.calibration.conformal import Calibration
from sparsesense.checkpoints import CheckpointedRecursion
from sparsesense.forecasting.backtest import (
    BacktestHalf,
    get_later_readings,
    list_leads,
    run_backtest,
)
from sparsesense.forecasting.correction import ForecastCorrection
from sparsesense.forecasting.filter_history import (
    MEAN_ABSOLUTE_NORMAL,
    FilterHistory,
    ForecastOrigins,
    advance_filter,
)
from sparsesense.forecasting.members import (
    MEMBERS,
    NETWORK_INDEX,
    MemberForecasts,
    fill_network_input,
    select_member,
)
from sparsesense.forecasting.predictions import Forecast, compute_residuals
from sparsesense.forecasting.validation import ValidationBatch, validate_members
from sparsesense.forecasting.weights import fit_weights, interpolate_weights
from sparsesense.kinds import Kind
from sparsesense.panel import Array, Panel
from sparsesense.pretrained.inference import forecast_quantiles
from sparsesense.pretrained.profiles import LEAD_COUNT
from sparsesense.pretrained.tokens import HISTORY_STEPS
from sparsesense.statespace.model import BlockStateSpaceModel
from sparsesense.statespace.online_filter import WARM_UP_STRIDE, OnlineFilter, get_warm_up_start
from sparsesense.statespace.selection import StateSpaceSettings
from sparsesense.threads import parallel_map

FORECAST_METHODS = ("auto", *MEMBERS)
NETWORK_METHODS = ("auto", MEMBERS[NETWORK_INDEX])
# The network's quantiles count as this many independent errors of the backtest. They describe its
# own errors, so they count less in a combination, by the square of its weight.
NETWORK_PRIOR_COUNT = 200
RECENT_STEPS = 72
MIN_RECENT_COUNT = 24  # of steps and of readings, to show that a refit is due
REFIT_ERROR_FACTOR = 1.5  # on `max_backtest_error`


@dataclass(frozen=True)
class ForecastEnsemble:
    model: BlockStateSpaceModel
    correction: ForecastCorrection
    weights: Array  # (⌊log₂ lead⌋, MEMBERS)
    calibrations: dict[str, Calibration]  # for each of FORECAST_METHODS
    max_backtest_error: float  # the largest mean one-step error ratio over RECENT_STEPS

    @classmethod
    def fit(
        cls,
        panel: Panel,
        kind: Kind,
        covariate_estimates: Array | None = None,
        model: BlockStateSpaceModel | None = None,
    ) -> Self:
        """Fit to `panel`.

        Args:
            panel: The readings.
            kind: Their kind.
            covariate_estimates: Estimates of the encoded readings that are known in advance, out
                of sample. They start at the first row. `forecast` then needs them too.
            model: The state-space model of another ensemble of `panel`, which is then shared.
        """
        encoded = kind.encode(panel)
        model = model or StateSpaceSettings().fit_for_forecasting(encoded)
        # A running total adds up the forecasts of all leads, which must therefore be means.
        backtest = run_backtest(
            model, encoded, kind.is_cumulative, covariate_estimates=covariate_estimates
        )
        correction = ForecastCorrection.fit(backtest)
        batches = validate_members(backtest, correction, encoded, covariate_estimates)
        weights = fit_weights(_list_errors(batches, encoded), len(panel), kind.is_cumulative)

        def calibrate_method(method: str) -> Calibration:
            folds = []
            for holdout_rows, test_stop, origin_rows, members, is_tested in batches:
                predictions = members.combine_members(
                    _get_weights(weights, method, members.leads),
                    kind,
                    panel.rows(0, test_stop),
                    origin_rows,
                    method in NETWORK_METHODS,
                )
                folds.append(
                    compute_residuals(
                        predictions,
                        origin_rows,
                        members.leads,
                        panel,
                        holdout_rows,
                        kind,
                        is_tested,
                    )
                )
            lead_weights = _get_weights(weights, method, list_leads(LEAD_COUNT))
            prior_count = NETWORK_PRIOR_COUNT * lead_weights[:, NETWORK_INDEX].min() ** 2
            calibration = Calibration.fit(
                folds, kind.allows_skewed_errors, method_prior_count=prior_count
            )
            return calibration.add_point_mass(folds, kind.low)

        calibrations = parallel_map(calibrate_method, FORECAST_METHODS)
        calibrations_by_method = dict(zip(FORECAST_METHODS, calibrations, strict=True))
        max_error = max([1.0, *map(_find_max_error_ratio, backtest.halves)])
        return cls(model, correction, weights, calibrations_by_method, max_error)

    def forecast(
        self,
        recent: Panel,
        kind: Kind,
        horizon: int,
        method: str = "auto",
        covariate_estimates: Array | None = None,
    ) -> Forecast:
        """Forecast from the last row of `recent`, the rows since `get_recent_start`."""
        leads = list_leads(horizon)
        weights = _get_weights(self.weights, method, leads)
        members = self.forecast_members(kind.encode(recent), leads, weights, covariate_estimates)
        predictions = members.combine_members(
            weights, kind, recent, np.array([len(recent) - 1]), method in NETWORK_METHODS
        )
        mean_weights = zip(MEMBERS, weights.mean(axis=0).tolist(), strict=True)
        return Forecast(
            predictions,
            self.calibrations[method],
            {name: weight for name, weight in mean_weights if weight > 0},
        )

    def forecast_members(
        self, encoded: Panel, leads: tuple[int, ...], weights: Array, estimates: Array | None
    ) -> MemberForecasts:
        """Forecast from the last row. The network runs only as far as it has `weights`."""
        start = get_warm_up_start(len(encoded))
        last_row = encoded.rows(-1, None)
        online_filter, history_rows = self._advance_before_last_row(encoded)
        history_rows = np.concatenate([history_rows, advance_filter(online_filter, last_row)[1]])
        origins = ForecastOrigins(
            FilterHistory.from_rows(history_rows),
            encoded.rows(start, None),
            np.array([len(history_rows) - 1]),
            None if estimates is None else estimates[start:],
        )
        online_filter = online_filter.copy_with_horizons(leads)
        anomalies = online_filter.forecast_anomalies(last_row)
        members = MemberForecasts.from_filter(online_filter, anomalies, origins, self.correction)
        if lead_count := len(np.trim_zeros(weights[:, NETWORK_INDEX], "b")):
            values = np.vstack(
                [encoded.values[:start], fill_network_input(origins.history, self.model)]
            )
            quantiles = forecast_quantiles(encoded.with_values(values), lead_count, estimates)
            members.set_network_forecasts(quantiles[None], self.correction.predicts_mean)
        return members

    def create_online_filter(self, encoded: Panel) -> OnlineFilter:
        """Return a filter at the end of the `encoded` recent rows."""
        online_filter, _ = self._advance_before_last_row(encoded)
        return advance_filter(online_filter, encoded.rows(-1, None))[0]

    def compute_error_ratio(self, encoded: Panel, new_step_count: int) -> float:
        """Return the recent one-step error over the threshold for a refit; 0 with too few data."""
        step_count = min(new_step_count, RECENT_STEPS)
        if step_count < MIN_RECENT_COUNT:
            return 0.0
        _, history_rows = self._advance_before_last_row(encoded)
        totals, counts = _sum_error_ratios(FilterHistory.from_rows(history_rows), step_count)
        if counts.sum() < MIN_RECENT_COUNT:
            return 0.0
        return totals.sum() / counts.sum() / (REFIT_ERROR_FACTOR * self.max_backtest_error)

    def _advance_before_last_row(self, encoded: Panel) -> tuple[OnlineFilter, Array]:
        """Return the filter before the last row, and its history since the warm-up's start."""
        return self._recursion.advance_to(encoded.rows(get_warm_up_start(len(encoded)), -1))

    @cached_property
    def _recursion(self) -> CheckpointedRecursion[OnlineFilter]:
        initial = OnlineFilter(self.model, ())
        return CheckpointedRecursion(lambda state, rows: advance_filter(state or initial, rows))


def get_recent_start(step_count: int) -> int:
    """Return the first of the rows that a forecast reads. It moves as rarely as the warm-up's."""
    return max(step_count - HISTORY_STEPS, 0) // WARM_UP_STRIDE * WARM_UP_STRIDE


def _list_errors(batches: Sequence[ValidationBatch], encoded: Panel) -> Iterator[tuple[int, Array]]:
    """Yield each lead of each batch, with the (MEMBERS, N) errors at its readings."""
    for batch in batches:
        truth = get_later_readings(encoded, batch.origin_rows, batch.members.leads)
        is_scored = batch.is_tested & ~np.isnan(truth)
        errors = batch.members.values - truth
        for index, lead in enumerate(batch.members.leads):
            yield lead, errors[:, :, index][:, is_scored[:, index]]


def _get_weights(weights: Array, method: str, leads: tuple[int, ...]) -> Array:
    """Return the (leads, MEMBERS) weights of `method`."""
    return interpolate_weights(weights, leads) if method == "auto" else select_member(method, leads)


def _find_max_error_ratio(half: BacktestHalf) -> float:
    """Return the largest mean of the error ratios over RECENT_STEPS, in the test rows."""
    totals, counts = (
        np.convolve(sums, np.ones(RECENT_STEPS))
        for sums in _sum_error_ratios(half.history, half.test_step_count)
    )
    return float(np.max(totals / np.maximum(counts, max(counts.max() / 2, 1))))


def _sum_error_ratios(history: FilterHistory, step_count: int) -> tuple[Array, Array]:
    """Sum and count the absolute innovations over their expectation, in each of the last rows."""
    rows = np.arange(len(history.readings))[-step_count:]
    ratios = np.abs(history.compute_innovations(rows)) / MEAN_ABSOLUTE_NORMAL
    return np.nansum(ratios, axis=1), (~np.isnan(ratios)).sum(axis=1)
