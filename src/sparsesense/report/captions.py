"""Captions and labels that the forecasting and allocation studies share."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

type DatasetLabels = Mapping[str, Any]  # a data set's `title`, `variable`, `unit` and `step_unit`


def format_rmse_caption(dataset: DatasetLabels, subject: str, level: float) -> str:
    return (
        f"{dataset['title']}: RMSE ({dataset['unit']}) {subject}, with {level:.0%} intervals "
        "from resampling blocks of time, and any seeds."
    )


def format_horizon(horizon: int, dataset: DatasetLabels) -> str:
    return f"{horizon} {dataset['step_unit']} ahead"


def count_decimals(table: pd.DataFrame) -> int:
    """Return the decimals that give the smallest `rmse` three significant digits; at least 2."""
    return max(2, 2 - int(np.floor(np.log10(table["rmse"].min() or 1))))
