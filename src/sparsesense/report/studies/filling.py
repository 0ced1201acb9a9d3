"""Figures of the gap-filling studies. `methods` maps each variant's label to its method."""

from collections.abc import Mapping

import pandas as pd
from matplotlib.figure import Figure

from sparsesense.report import paired
from sparsesense.report.style import OUR_METHODS, PAGE_WIDTH, create_figure, get_method_style

PUBLISHED_STYLE = ("#777777", "d")


def label_variants(labels: pd.Series, methods: Mapping[str, str]) -> pd.Series:
    """Append `(ours)` to the `labels` of variants of our methods."""
    return labels.map(
        lambda label: label + " (ours)" if methods.get(label) in OUR_METHODS else label
    )


def plot_mae(table: pd.DataFrame, methods: Mapping[str, str], title: str, unit: str) -> Figure:
    """Plot each variant's MAE, in a subplot for each mask. Rows not in `methods` are published."""
    groups = list(table.groupby("mask", sort=False)) if "mask" in table else [("", table)]
    figure = create_figure(PAGE_WIDTH, 1.2 + 0.27 * len(groups[0][1]))
    grid = figure.subplots(1, len(groups), sharey=True, squeeze=False)[0]
    for axes, (mask, rows) in zip(grid, groups, strict=True):
        for position, row in enumerate(rows.itertuples()):
            colour, marker = (
                get_method_style(methods[row.method]) if row.method in methods else PUBLISHED_STYLE
            )
            axes.hlines(position, row.ci_low, row.ci_high, color=colour)
            axes.plot(row.mae, position, color=colour, marker=marker, markersize=7)
            axes.annotate(
                f"{row.mae:.2f}",
                (row.mae, position),
                (0, 5),
                textcoords="offset points",
                ha="center",
                size=7,
            )
        labels = label_variants(rows["method"], methods)
        labels = labels.where(rows["method"].isin(methods), labels + " (published)")
        axes.set_yticks(range(len(rows)), labels)
        axes.margins(x=0.15)
        axes.set(
            title=str(mask).replace("_", " "), xlabel=f"MAE ({unit})", ylim=(len(rows) - 0.5, -0.8)
        )
    figure.suptitle(title)
    return figure


def plot_incremental_mae(
    table: pd.DataFrame, methods: Mapping[str, str], title: str, unit: str
) -> Figure:
    """Plot each variant's MAE under one mask, and its paired difference from the previous one."""
    changes = pd.DataFrame(
        {
            "row": label_variants(table["method"], methods),
            "series": "",
            "change": table["difference"],
            "ci_low": table["difference_low"],
            "ci_high": table["difference_high"],
        }
    )
    figure = create_figure(PAGE_WIDTH, 1.1 + 0.27 * len(table))
    left, right = figure.subplots(1, 2, sharey=True)
    paired.draw_forest(right, changes, changes)
    left.plot(table["mae"], range(len(table)), "o-", color="0.1", ms=3.5, lw=0.8)
    left.set_xlabel(f"MAE ({unit})")
    right.set_xlabel("Paired change from the row above")
    figure.suptitle(title)
    return figure
