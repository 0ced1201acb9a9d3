"""The protocol of Figure 3: short episodes of point gaps, each after an unmasked round."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from sparsesense import masks, registry
from sparsesense.errors import InputError
from sparsesense.evaluation import tuning
from sparsesense.evaluation.bootstrap import Bootstrap, Statistic
from sparsesense.evaluation.scores import Scores, sum_by_seed_and_block
from sparsesense.methods import Imputer
from sparsesense.panel import Indices, Mask, Panel
from sparsesense.papers.hybrid.settings import Episodes


def find_scored_rows(step_count: int, episodes: Episodes) -> Indices:
    """Return the (episodes, rounds) row indices to score. An incomplete last episode is dropped."""
    starts = np.arange(episodes.history_steps, step_count - episodes.rounds, episodes.rounds + 1)
    if not len(starts):
        raise InputError(
            f"history_steps {episodes.history_steps} leaves no complete episode in the "
            f"{step_count} steps; it must be at most {step_count - episodes.rounds - 1}"
        )
    return starts[:, None] + np.arange(1, episodes.rounds + 1)


def draw_masks(
    panel: Panel, episodes: Episodes, rates: Sequence[float], seeds: Sequence[int]
) -> Mask:
    """Return (rates, seeds, T, S) holdout masks, which are True only within scored rows."""
    point_masks = [
        [masks.sample_mask("points", panel.observed, rate, seed) for seed in seeds]
        for rate in rates
    ]
    is_scored_row = np.isin(np.arange(len(panel)), find_scored_rows(len(panel), episodes))
    return np.array(point_masks) & is_scored_row[:, None]


def compute_episode_errors(
    imputer: Imputer, panel: Panel, episodes: Episodes, holdout_masks: Mapping[float, Mask]
) -> pd.DataFrame:
    """Fit `imputer` on the history, and tabulate its errors by missing rate, episode and round.

    `holdout_masks` maps each missing rate to a (T, S) mask. The column `error` is the sum of
    absolute errors over `n` held-out readings.
    """
    imputer.fit(panel.rows(None, episodes.history_steps))
    rows = find_scored_rows(len(panel), episodes)
    episode_indices, round_indices = np.indices(rows.shape).reshape(2, -1)
    tables = []
    for rate, holdout_mask in holdout_masks.items():
        filled = imputer.fill(panel.hide(holdout_mask))
        if not np.isfinite(filled).all():
            raise ValueError(
                f"{type(imputer).__name__}.fill returned a non-finite value at missing rate {rate}"
            )
        scored_mask = holdout_mask & panel.observed
        columns = {
            "missing_rate": rate,
            "episode": episode_indices,
            "round": round_indices + 1,
            "error": np.abs(filled - panel.values).sum(axis=1, where=scored_mask)[rows].ravel(),
            "n": scored_mask.sum(axis=1)[rows].ravel(),
        }
        tables.append(pd.DataFrame(columns))
    return pd.concat(tables, ignore_index=True)


def describe_tuned_settings(name: str, imputer: Imputer) -> list[dict[str, Any]]:
    """Describe the fitted imputer's `selected_settings`, which only the paper's imputers have."""
    return tuning.describe_selection(
        getattr(imputer, "selected_settings", {}),
        vars(imputer),
        lambda setting, value: registry.imputer(name, **{setting: [value]}),
    )


def compute_grouped_mae(
    errors: pd.DataFrame, columns: list[str], block_episodes: int, bootstrap: Bootstrap
) -> Scores:
    """Compute the MAE by `columns`, resampling seeds and blocks of `block_episodes` episodes.

    `errors` is the table of `compute_episode_errors` with an added `seed` column.
    """

    def estimate_mae(rows: pd.DataFrame) -> tuple[Statistic, float]:
        sums, counts = sum_by_seed_and_block(rows, "error")
        return bootstrap.estimate_two_way_mean(sums, counts), counts.sum()

    blocks = errors["episode"] // block_episodes
    return Scores(errors.assign(block=blocks), columns, "mae", estimate_mae)
