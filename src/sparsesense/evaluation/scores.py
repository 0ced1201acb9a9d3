"""A study's scores by key, with paired confidence intervals, and the RMSE of forecasts."""

from collections.abc import Callable, Sequence
from math import isqrt
from typing import Any

import numpy as np
import pandas as pd

from sparsesense.evaluation.bootstrap import Bootstrap, Estimate, Statistic, sum_blocks
from sparsesense.panel import Array

type ScoreKey = tuple[Any, ...]
DIFFERENCE_COLUMNS = ["difference", "difference_low", "difference_high"]


class MissingResultError(LookupError):
    """A comparison needs a result that was not run."""


class Scores(dict[ScoreKey, Statistic]):
    """The score called `name` for each value of the key `columns`, in order of appearance.

    `aggregate` reduces one key's rows of `errors` to its score and its number of scored cells.
    """

    def __init__(
        self,
        errors: pd.DataFrame,
        columns: Sequence[str],
        name: str,
        aggregate: Callable[[pd.DataFrame], tuple[Statistic, float]],
    ) -> None:
        self.columns = list(columns)
        self.name = name
        self.counts: dict[ScoreKey, int] = {}
        for key, rows in errors.groupby(self.columns, sort=False):
            self[key], count = aggregate(rows)
            self.counts[key] = int(count)

    def __missing__(self, key: ScoreKey) -> Statistic:
        fields = zip(self.columns, key, strict=True)
        raise MissingResultError(", ".join(f"{column} {value}" for column, value in fields))

    def list_distinct(self, column: str) -> list[Any]:
        return list(dict.fromkeys(key[self.columns.index(column)] for key in self))

    def estimate_difference(self, key: ScoreKey, reference: ScoreKey) -> Estimate:
        return self[key].subtract(self[reference]).to_estimate()

    def to_table(self) -> pd.DataFrame:
        rows = [(*key, *score.to_estimate(), self.counts[key]) for key, score in self.items()]
        return pd.DataFrame(rows, columns=[*self.columns, self.name, "ci_low", "ci_high", "n"])

    def tabulate_differences(self, references: Sequence[ScoreKey]) -> pd.DataFrame:
        """Extend `to_table` with each row's paired difference from its key in `references`.

        The difference is NaN where the reference was not run.
        """
        differences = [
            self.estimate_difference(key, reference) if reference in self else (np.nan,) * 3
            for key, reference in zip(self, references, strict=True)
        ]
        return self.to_table().join(pd.DataFrame(differences, columns=DIFFERENCE_COLUMNS))

    def tabulate_changes(self, references: Sequence[ScoreKey]) -> pd.DataFrame:
        """Tabulate each score's paired `change`, in percent, from its key in `references`.

        A row is omitted if it is its own reference, or if its reference is zero or was not run.
        """
        rows = [
            (*key, *self[key].compute_percent_change(self[reference]).to_estimate())
            for key, reference in zip(self, references, strict=True)
            if reference != key and reference in self and self[reference].value > 0
        ]
        return pd.DataFrame(rows, columns=[*self.columns, "change", "ci_low", "ci_high"])


def compute_block_errors(
    forecasts: Array, truth: Array, block_steps: int | None, **labels: object
) -> pd.DataFrame:
    """Tabulate each block's sum of squared errors over the `n` observed cells of (T, S) `truth`."""
    if not np.isfinite(forecasts).all():
        raise ValueError(f"forecasts are not finite: {labels}")
    block_steps = block_steps or isqrt(len(truth))
    squares = sum_blocks(np.nansum((forecasts - truth) ** 2, axis=1), block_steps)
    counts = sum_blocks((~np.isnan(truth)).sum(axis=1), block_steps)
    return pd.DataFrame(labels | {"block": range(len(counts)), "squares": squares, "n": counts})


def compute_rmse_scores(
    errors: pd.DataFrame, columns: Sequence[str], bootstrap: Bootstrap
) -> Scores:
    """Pool rows of `compute_block_errors` with a `seed` label. Counts are of one seed's cells."""

    def compute_rmse(rows: pd.DataFrame) -> tuple[Statistic, float]:
        squares, counts = sum_by_seed_and_block(rows, "squares")
        return bootstrap.estimate_two_way_mean(squares, counts).compute_sqrt(), counts[0].sum()

    return Scores(errors, columns, "rmse", compute_rmse)


def sum_by_seed_and_block(rows: pd.DataFrame, column: str) -> tuple[Array, Array]:
    """Return the (seeds, blocks) sums of `column` and of `n`."""
    indices = tuple(np.unique(rows[name], return_inverse=True)[1] for name in ("seed", "block"))
    sums = np.zeros([index.max() + 1 for index in indices])
    counts = np.zeros_like(sums)
    np.add.at(sums, indices, rows[column].to_numpy(float))
    np.add.at(counts, indices, rows["n"].to_numpy(float))
    return sums, counts
