"""The table and figure of a forecaster's ablation study."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from sparsesense.report import paired, style
from sparsesense.report.captions import DatasetLabels, format_horizon
from sparsesense.report.studies.forecasting import pivot_by_horizon


def format_ablation_table(table: pd.DataFrame, dataset: DatasetLabels) -> pd.DataFrame:
    labels = table["variant"] + np.where(table["method"].isin(style.OUR_METHODS), " (ours)", "")
    return pivot_by_horizon(table.assign(variant=labels), "sparsity", dataset, "variant")


def plot_ablation(changes: pd.DataFrame, dataset: DatasetLabels) -> Figure:
    """Plot each `variant` against its `reference`, with a row of subplots for each reference.

    Variants with a very large change get a separate row, so that they do not set the scale of the
    others. A variant without any change is the same model as its reference, and is omitted.
    """
    changes = changes[changes["change"].groupby(changes["variant"]).transform("any")]
    changes = changes.assign(
        row=[row.variant.removeprefix(f"{row.method} ") for row in changes.itertuples()],
        series=changes["sparsity"].map("sparsity {:g}".format),
    )
    max_change = changes["change"].abs().groupby(changes["variant"]).transform("max")
    is_large = max_change > 3 * max_change.groupby(changes["reference"]).transform("median")
    groups = [
        group
        for _, reference_rows in changes.groupby("reference", sort=False)
        for _, group in reference_rows.groupby(is_large)
    ]
    row_inches = max(0.2, 0.11 * changes["series"].nunique())
    heights = [row_inches * group["row"].nunique() for group in groups]
    figure = style.create_figure(style.PAGE_WIDTH, 0.9 + sum(heights) + 0.58 * len(groups))
    figure.suptitle(f"{dataset['title']}: paired differences in RMSE")
    if not groups:
        figure.text(0.5, 0.3, "No variant differs from its reference.", ha="center")
        return figure
    horizon_count = changes["horizon"].nunique()
    grid = figure.subplots(
        len(groups), horizon_count, sharey="row", squeeze=False, height_ratios=heights
    )
    for axes_row, group in zip(grid, groups, strict=True):
        for axes, (horizon, points) in zip(axes_row, group.groupby("horizon"), strict=True):
            paired.draw_forest(axes, points, changes)
            axes.set_title(format_horizon(horizon, dataset) if group is groups[0] else "")
        reference = style.format_method_label(group["reference"].iloc[0])
        axes_row[horizon_count // 2].set_xlabel(f"Per cent above {reference}")
    paired.add_series_legend(figure, changes)
    return figure
