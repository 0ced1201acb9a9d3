"""Tables and figures of forecast error by horizon, against sparsity or gap pattern."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from sparsesense.report import paired, style
from sparsesense.report.captions import DatasetLabels, count_decimals, format_horizon
from sparsesense.report.tables import format_intervals, pivot_cells

SPARSITY_LABEL = "Sparsity"


def pivot_by_horizon(
    table: pd.DataFrame, column: str, dataset: DatasetLabels, label_column: str = "method"
) -> pd.DataFrame:
    """Return RMSE cells with a row for each horizon and label, and `column` as the headings."""
    headings = table[column].map("sparsity {:g}".format if column == "sparsity" else str)
    cells = table.assign(
        horizon=[f"{horizon} {dataset['step_unit']}" for horizon in table["horizon"]],
        method=table["method"].map(style.format_method_label),
        heading=headings,
        cell=format_intervals(table, "rmse", count_decimals(table)),
    )
    return pivot_cells(cells, ["horizon", label_column], "heading")


def append_published_rows(display: pd.DataFrame, published: Mapping[str, Any]) -> pd.DataFrame:
    headings = [f"sparsity {sparsity:g}" for sparsity in published["sparsities"]]
    rows = [
        {"horizon": "published, horizon unknown", "method": method}
        | {heading: f"{rmse:.2f}" for heading, rmse in zip(headings, values, strict=True)}
        for method, values in published["rmse"].items()
    ]
    return pd.concat([display, pd.DataFrame(rows)])


def plot_error_by_sparsity(
    table: pd.DataFrame, changes: pd.DataFrame, dataset: DatasetLabels
) -> Figure:
    """Plot the RMSE of each method, and below it the paired `changes` from dsar, with variants."""
    changes = changes.assign(
        panel=changes["method"].map(style.format_method_label).str.replace(" on ", "\non "),
        series=[format_horizon(horizon, dataset) for horizon in changes["horizon"]],
    )
    heights = [3.0, 0.5 + paired.PANEL_INCHES * paired.count_panel_rows(changes)]
    figure, top, bottom = style.create_stacked_figure(heights)
    is_variant = table["method"].str.contains(" ")
    horizons = table[~is_variant].groupby("horizon")
    grid = top.subplots(1, len(horizons), squeeze=False)[0]
    for axes, (horizon, rows) in zip(grid, horizons, strict=True):
        for method, curve in rows.groupby("method", sort=False):
            line_style = {"lw": 2.6, "ms": 5} if method == "dsar" else {"lw": 0.9, "ms": 3.5}
            style.draw_line(axes, curve, "sparsity", "rmse", method, **line_style)
        axes.set(title=format_horizon(horizon, dataset), xlabel=SPARSITY_LABEL, ylabel="")
    grid[0].set_ylabel(f"RMSE ({dataset['unit']})")
    top.suptitle(dataset["title"])
    style.add_legend_below(top, grid[0])
    if len(changes):
        title = "RMSE relative to dsar, with paired intervals. Each panel has its own scale."
        paired.draw_panels(bottom, changes, "sparsity", SPARSITY_LABEL, title)
    return figure


def plot_error_by_pattern(changes: pd.DataFrame, dataset: DatasetLabels) -> Figure:
    changes = changes.assign(
        row=changes["method"].map(style.format_method_label),
        series=changes["pattern"].str.replace("_", " "),
    )
    figure = style.create_figure(style.PAGE_WIDTH, 1.4 + 0.36 * changes["row"].nunique())
    figure.suptitle(f"{dataset['title']}: paired differences in RMSE under outages")
    if len(changes):
        horizons = changes.groupby("horizon")
        grid = figure.subplots(1, len(horizons), sharey=True, squeeze=False)[0]
        for axes, (horizon, rows) in zip(grid, horizons, strict=True):
            paired.draw_forest(axes, rows, changes)
            axes.set(title=format_horizon(horizon, dataset), xlabel="Per cent above dsar")
        paired.add_series_legend(figure, changes)
    return figure
