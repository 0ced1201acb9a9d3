"""Fill a panel's gaps with calibrated intervals, selecting the imputer by validation."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from sparsesense import registry
from sparsesense.calibration.conformal import (
    AT_BOUND,
    HAS_COVARIATES,
    MIN_RESIDUAL_COUNT,
    NETWORK_OUTAGE,
    Calibration,
    HoldoutResiduals,
    PointPredictions,
    find_constant_stations,
)
from sparsesense.calibration.predictions import CalibratedPredictions
from sparsesense.errors import InputError
from sparsesense.gaps import find_previous_rows
from sparsesense.imputation.features import OUTAGE_FRACTION
from sparsesense.imputation.imputer import BoostedSettings, KalmanSettings, StateSpaceImputer
from sparsesense.kinds import Kind
from sparsesense.methods import Imputer
from sparsesense.panel import Array, Mask, Panel
from sparsesense.statespace.model import BlockStateSpaceModel
from sparsesense.statespace.selection import fit_without_search
from sparsesense.statespace.validation import (
    apply_holdout_mask,
    build_validation_masks,
    compute_covariate_gap_rates,
    compute_gap_distances,
    select_validation_rows,
)

logger = logging.getLogger(__name__)

CANDIDATE_IMPUTERS = ("linear", "usual", "kalman", "boosted")  # a tie selects the earlier, simpler

type FittedImputer = Imputer | StateSpaceImputer


class ImputationResult(NamedTuple):
    predictions: CalibratedPredictions
    method: str
    expected_mae: dict[str, float]  # on gaps like the panel's, for each validated imputer


@dataclass
class ImputerSelection:
    """The fitted imputers of a record, and their calibrations. Each is fitted on first use."""

    imputers: dict[str, StateSpaceImputer] = field(default_factory=dict)
    calibrations: dict[str, Calibration] = field(default_factory=dict)

    def fit(self, panel: Panel, kind: Kind, names: tuple[str, ...] = ()) -> None:
        """Fit and calibrate those of `names` that are new; by default, of all the candidates."""
        names = names or _get_candidates(kind)
        new_names = [name for name in names if name not in self.calibrations]
        if not new_names:
            return
        encoded = kind.encode(panel)
        if {"kalman", "boosted"} & set(new_names):
            self.fit_state_space(encoded)
        if "boosted" in new_names:
            kalman = self.imputers["kalman"]
            self.imputers["boosted"] = BoostedSettings().add_residual_model(kalman, encoded)
        fold_models: dict[int, BlockStateSpaceModel] = {}  # shared by `kalman` and `boosted`

        def fit_fold(name: str, fold: int, visible: Panel) -> FittedImputer:
            if name not in self.imputers:
                return _fit_imputer(name, visible)
            if fold not in fold_models:
                model = self.imputers["kalman"].model
                fold_models[fold] = model.refit_without_holdout(encoded, visible, use_smoother=True)
            imputer = self.imputers[name]
            model = replace(fold_models[fold], hyperparameters=imputer.model.hyperparameters)
            return replace(imputer, model=model)

        holdout_masks = build_validation_masks(panel)
        for name in new_names:
            self.calibrations[name] = _calibrate_imputer(
                name, partial(fit_fold, name), panel, kind, holdout_masks
            )

    def fit_state_space(self, encoded: Panel) -> None:
        """Fit `kalman` if it is new. It does not depend on the covariates of `encoded`."""
        if "kalman" not in self.imputers:
            self.imputers["kalman"] = KalmanSettings().fit_imputer(encoded)

    def is_complete(self, kind: Kind) -> bool:
        return set(_get_candidates(kind)) <= set(self.calibrations)

    def fill(
        self,
        panel: Panel,
        kind: Kind,
        method: str | Imputer = "auto",
        target_mask: Mask | None = None,
    ) -> ImputationResult:
        """Estimate the gaps of `panel`, or only those in the (T, S) `target_mask`."""
        calibrations = self._get_calibrations(panel, kind, method)
        gap_mask = ~panel.observed if target_mask is None else ~panel.observed & target_mask
        # The holdout MAE needs no estimates. With no gap, it is that of a gap of one step.
        unknown = np.full_like(panel.values, np.nan)
        gaps = _build_predictions(
            panel, kind, unknown, unknown, gap_mask if gap_mask.any() else ~gap_mask
        )
        maes = {
            name: calibration.estimate_holdout_mae(gaps)
            for name, calibration in calibrations.items()
            if calibration.residual_count
        }
        best_name = min(maes, key=maes.__getitem__, default=next(iter(calibrations)))
        logger.info("filling with %s", best_name)
        imputer: FittedImputer
        if not isinstance(method, str):
            imputer = _fit_imputer(method, kind.encode(panel))
        else:
            imputer = self.imputers.get(best_name) or _fit_imputer(best_name, kind.encode(panel))
        values, scales = _run_imputer(best_name, imputer, panel, kind)
        predictions = _build_predictions(panel, kind, values, scales, gap_mask)
        calibration = calibrations[best_name]
        if maes and gap_mask.any():  # the real gaps may be harder than their copies
            expected_mae = calibration.predict_absolute_errors(predictions).mean()
            error_ratio = expected_mae / (maes[best_name] + 1e-300)
            maes = {name: float(mae * error_ratio) for name, mae in maes.items()}
        calibrated = CalibratedPredictions.from_mask(
            gap_mask, predictions, calibration, find_constant_stations(panel.values)
        )
        return ImputationResult(calibrated, best_name, maes)

    def _get_calibrations(
        self, panel: Panel, kind: Kind, method: str | Imputer
    ) -> dict[str, Calibration]:
        """Return the calibration of each imputer that `method` allows, by name."""
        if method == "auto" or method in CANDIDATE_IMPUTERS:
            names = _get_candidates(kind) if method == "auto" else (str(method),)
            self.fit(panel, kind, names)
            return {name: self.calibrations[name] for name in names}
        registry.resolve_method(registry.IMPUTERS, method)  # reject an unknown name before any work
        name = registry.get_method_name(method)
        calibration = _calibrate_imputer(
            name,
            lambda _, visible: _fit_imputer(method, visible),
            panel,
            kind,
            build_validation_masks(panel),
        )
        return {name: calibration}


def fill_without_validation(panel: Panel, kind: Kind) -> Array:
    """Return (T, S) filled values at a small fraction of the cost of a selection."""
    encoded = kind.encode(panel)
    if kind.imputer:
        return _run_imputer(kind.imputer, _fit_imputer(kind.imputer, encoded), panel, kind)[0]
    imputer = StateSpaceImputer(fit_without_search(encoded), use_smoother=True, window_steps=None)
    return _run_imputer("kalman", imputer, panel, kind)[0]


def _get_candidates(kind: Kind) -> tuple[str, ...]:
    return (kind.imputer,) if kind.imputer else CANDIDATE_IMPUTERS


def _fit_imputer(method: str | Imputer, history: Panel) -> Imputer:
    imputer = registry.resolve_method(registry.IMPUTERS, method)
    imputer.fit(history)
    return imputer


def _run_imputer(
    name: str, imputer: FittedImputer, panel: Panel, kind: Kind
) -> tuple[Array, Array]:
    """Return the decoded (T, S) filled values, and their positive error scales."""
    encoded = kind.encode(panel)
    values, scales = imputer.fill_with_spread(encoded)
    if np.shape(values) != encoded.values.shape or not np.isfinite(values).all():
        raise InputError(
            f"method {name} did not return a finite value for every time and station: "
            f"`fill` must return an array of shape {encoded.values.shape} without NaN or infinity"
        )
    kind = kind.starting_at(panel.times)
    values, scales = kind.decode(np.asarray(values, float), scales, panel.values)
    return np.where(panel.observed, panel.values, values), np.maximum(scales, 1e-100)


def _build_predictions(
    panel: Panel, kind: Kind, values: Array, scales: Array, cell_mask: Mask
) -> PointPredictions:
    """Select `cell_mask` of the (T, S) `values` and `scales`, and add distances and strata."""
    observed_counts = panel.observed.sum(axis=1)
    mean_count = observed_counts.sum() / max(int(np.count_nonzero(observed_counts)), 1)
    is_outage = observed_counts[np.nonzero(cell_mask)[0]] < OUTAGE_FRACTION * mean_count
    strata = NETWORK_OUTAGE * is_outage + AT_BOUND * kind.is_at_bound(values[cell_mask])
    if panel.covariates is not None:
        strata += HAS_COVARIATES * (np.isnan(panel.covariates[cell_mask]).mean(axis=1) < 0.25)
    distances = compute_gap_distances(panel.observed)[cell_mask].clip(1)
    return PointPredictions(values[cell_mask], scales[cell_mask], distances, strata)


def _calibrate_imputer(
    name: str,
    fit_fold: Callable[[int, Panel], FittedImputer],
    panel: Panel,
    kind: Kind,
    holdout_masks: list[Mask],
) -> Calibration:
    """Calibrate on `holdout_masks`. `fit_fold` fits to a fold's index and its visible readings."""
    holdout_count = sum(holdout_mask.sum() for holdout_mask in holdout_masks)
    if holdout_count < MIN_RESIDUAL_COUNT or name == kind.imputer:
        return Calibration.create_default()
    logger.info("validating %s on %d held-out readings", name, holdout_count)
    rows = select_validation_rows(panel)
    covariate_gap_rates = compute_covariate_gap_rates(panel)
    folds = []
    for fold, holdout_mask in enumerate(holdout_masks):
        rng = np.random.default_rng(fold)
        visible = apply_holdout_mask(panel, holdout_mask, covariate_gap_rates, rng)
        window = visible.rows(rows.start, rows.stop)
        cell_mask = holdout_mask[rows]
        values, scales = _run_imputer(name, fit_fold(fold, kind.encode(visible)), window, kind)
        errors = kind.compute_error(panel.values[rows], values)[cell_mask]
        cell_rows, stations = np.nonzero(cell_mask)
        gap_starts = find_previous_rows(window.observed)[cell_mask] + 1
        gap_ids = np.ravel_multi_index((gap_starts, stations), cell_mask.shape)
        predictions = _build_predictions(window, kind, values, scales, cell_mask)
        folds.append(HoldoutResiduals(errors, cell_rows, gap_ids, cell_rows, predictions))
    return Calibration.fit(folds, kind.allows_skewed_errors)
