"""Fitting, forecasting and tuning on a masked panel, without access to held-out readings."""

import json
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from sparsesense import registry
from sparsesense.errors import InputError
from sparsesense.evaluation import tuning
from sparsesense.evaluation.masked import MaskKey, get_mask_path
from sparsesense.methods import Forecaster, Settings
from sparsesense.panel import Array, Panel

logger = logging.getLogger(__name__)


def fit_and_forecast(forecaster: Forecaster, panel: Panel, history_steps: int) -> Array:
    """Return (T − history_steps, horizons, S) forecasts of the test rows, indexed by target row.

    The last rows of the history go through `update`, because they are the first forecasts' origins.
    """
    max_horizon = max(forecaster.horizons)
    training_steps = history_steps - max_horizon
    if training_steps <= 0:
        raise InputError(
            f"{history_steps} steps of history are too few for a horizon of {max_horizon}; "
            "set a later `test_start` or shorter `horizons`"
        )
    forecaster.fit(panel.rows(None, training_steps))
    by_origin = forecaster.update(panel.rows(training_steps, None))
    by_target = [
        by_origin[max_horizon - horizon : -horizon, index]
        for index, horizon in enumerate(forecaster.horizons)
    ]
    return np.stack(by_target, axis=1)


def tune_forecaster(
    method: str,
    settings: Settings,
    grid: Mapping[str, list[Any]],
    history: Panel,
    validation_fraction: float,
    min_improvement: float = 0.0,
    start: Settings | None = None,
) -> dict[str, Any]:
    """Search `grid` for the lowest RMSE on the last `validation_fraction` of `history`.

    The search begins at `start`, or at the first candidates, and leaves `settings` fixed.
    Returns the `chosen` settings, their `places` in the grid, and the RMSE of all `trials`.
    """
    training_steps = round((1 - validation_fraction) * len(history))

    def compute_rmse(candidate: Settings) -> float:
        forecaster = registry.forecaster(method, **settings, **candidate)
        forecasts = fit_and_forecast(forecaster, history, training_steps)
        errors = (forecasts - history.values[training_steps:, None]).swapaxes(1, 2)
        errors = errors[history.observed[training_steps:]]
        # Without validation readings every RMSE is 0, so the starting point is selected.
        rmse = float(np.sqrt((errors**2).sum() / max(errors.size, 1)))
        logger.info("%s: RMSE %.4g", candidate, rmse)
        return rmse

    grid = {name: candidates for name, candidates in grid.items() if name not in settings}
    start = start or {name: candidates[0] for name, candidates in grid.items()}
    selected, trials = tuning.run_coordinate_search(start, grid, compute_rmse, min_improvement)
    return {
        "chosen": selected,
        "places": tuning.describe_selection(
            selected, grid, lambda name, value: registry.forecaster(method, **{name: value})
        ),
        "trials": [{"settings": candidate, "rmse": rmse} for candidate, rmse in trials],
    }


def resolve_settings(mask: MaskKey, configured: Settings, inputs: Mapping[str, Any]) -> Settings:
    """Merge a method's prepared files, tuned values and `configured` settings, in that order.

    `inputs` are a job's input paths by name: the directories `fill` and `topics` and the file
    `tuning`, each optional.
    """
    settings: Settings = {
        name: get_mask_path(inputs[name], mask) for name in ("fill", "topics") if name in inputs
    }
    if "tuning" in inputs:
        searches = json.loads(Path(inputs["tuning"]).read_bytes())
        settings |= next(search["chosen"] for search in searches if search["sparsity"] == mask[1])
    return settings | configured
