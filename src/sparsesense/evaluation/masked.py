"""A directory of masked copies of one panel: the only readings that forecasting jobs get."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from sparsesense import masks
from sparsesense.panel import Panel

type MaskKey = tuple[str, float]  # pattern, sparsity
# Times, stations and covariates are the same under every mask, and far larger than the readings.
EMPTY_PANEL_FILENAME = "frame.npz"


def get_mask_path(directory: str | Path, mask: MaskKey, suffix: str = ".npz") -> Path:
    """Return the path of the file for `mask` in any stage's `directory`."""
    pattern, sparsity = mask
    return Path(directory, f"{pattern}_{sparsity:g}{suffix}")


def save_masked(panel: Panel, keys: Iterable[MaskKey], seed: int, directory: str | Path) -> None:
    Path(directory).mkdir()
    panel.hide(panel.observed).save(Path(directory, EMPTY_PANEL_FILENAME))
    for pattern, sparsity in keys:
        masked = panel.hide(masks.sample_mask(pattern, panel.observed, sparsity, seed))
        np.save(get_mask_path(directory, (pattern, sparsity), ".npy"), masked.values)


def load_masked(directory: str | Path, mask: MaskKey) -> Panel:
    values = np.load(get_mask_path(directory, mask, ".npy"))
    return Panel.load(Path(directory, EMPTY_PANEL_FILENAME)).with_values(values)
