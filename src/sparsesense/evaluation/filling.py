"""The gap-filling studies: AQI-36's split, and the scores of imputers."""

from collections.abc import Mapping, Sequence
from math import isqrt

import numpy as np
import pandas as pd

from sparsesense.evaluation.bootstrap import Bootstrap
from sparsesense.evaluation.scores import DIFFERENCE_COLUMNS
from sparsesense.panel import Array, Panel


def split_by_month(ground: Panel, masked: Panel, test_months: Sequence[int]) -> tuple[Panel, Panel]:
    """Return AQI-36's training panel and the panel to fill.

    Both equal `ground` outside `test_months`. Inside them, the first is empty and the second
    equals `masked`.
    """
    months = ground.times.astype("datetime64[M]").astype(int) % 12 + 1
    is_test = np.isin(months, test_months)[:, None]
    return ground.hide(is_test), ground.with_values(np.where(is_test, masked.values, ground.values))


def score_fills(
    fills: Mapping[str, Array],
    visible: Panel,
    truth: Panel,
    block_steps: int | None,
    bootstrap: Bootstrap,
) -> pd.DataFrame:
    """Tabulate the error of each (T, S) fill, and its paired difference from the previous one.

    The scored cells are those that `truth` has and `visible` lacks.
    """
    columns = ["method", "mae", "ci_low", "ci_high", "mse", "n", *DIFFERENCE_COLUMNS]
    holdout_mask = truth.observed & ~visible.observed
    if not holdout_mask.any():  # the pattern `shifted` holds out nothing from data without gaps
        return pd.DataFrame(columns=columns)
    rows = []
    previous = None
    for method, filled in fills.items():
        if not np.isfinite(filled[holdout_mask]).all():
            raise ValueError(f"{method} returned a non-finite value for a held-out reading")
        errors = np.where(holdout_mask, filled - truth.values, np.nan)
        mae = bootstrap.estimate_mae(errors, block_steps or isqrt(len(truth)))
        mse = np.mean(errors[holdout_mask] ** 2)
        difference = (np.nan,) * 3 if previous is None else mae.subtract(previous).to_estimate()
        rows.append((method, *mae.to_estimate(), mse, holdout_mask.sum(), *difference))
        previous = mae
    return pd.DataFrame(rows, columns=columns)
