"""Tables and figures of the closed-loop allocation study."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from sparsesense.papers.dsar.labels import POSTER_PAIR
from sparsesense.report import paired, style
from sparsesense.report.captions import DatasetLabels, count_decimals
from sparsesense.report.tables import format_intervals, pivot_cells

SENSOR_COUNT_LABEL = "Stations sensed, k"


def format_pair(forecaster: str, strategy: str) -> str:
    return f"{style.format_method_label(forecaster)} + {style.format_method_label(strategy)}"


def format_allocation_table(table: pd.DataFrame) -> pd.DataFrame:
    """Pivot the RMSE to a row for each k and a column for each pair of forecaster and strategy."""
    pairs = list(map(format_pair, table["forecaster"], table["strategy"], strict=True))
    cells = format_intervals(table, "rmse", count_decimals(table))
    return pivot_cells(table.assign(pair=pairs, cell=cells), ["k"], "pair")


def plot_error_by_sensor_count(
    table: pd.DataFrame, changes: pd.DataFrame, dataset: DatasetLabels
) -> Figure:
    """Plot the RMSE against k, above each strategy's paired difference from EWIEM.

    The top row has a panel for each forecaster that was run with EWIEM, and one for all others.
    """
    _, ewiem = POSTER_PAIR
    series_labels = [
        style.format_method_label(forecaster)
        + (f", against {format_pair(*POSTER_PAIR)}" if forecaster != reference else "")
        for forecaster, reference in zip(changes["forecaster"], changes["reference"], strict=True)
    ]
    changes = changes.assign(
        panel=changes["strategy"].map(style.format_method_label), series=series_labels
    )
    heights = [3.1, 0.7 + paired.PANEL_INCHES * paired.count_panel_rows(changes, 3)]
    figure, top, bottom = style.create_stacked_figure(heights)
    has_ewiem = table["forecaster"].isin(table.loc[table["strategy"] == ewiem, "forecaster"])
    panels = table.groupby(table["forecaster"].where(has_ewiem, "Other forecasters"), sort=False)
    axes_row = top.subplots(1, len(panels), squeeze=False)[0]
    legend_lines = {}
    for axes, (title, panel) in zip(axes_row, panels, strict=True):
        for (forecaster, strategy), rows in panel.groupby(["forecaster", "strategy"], sort=False):
            options: dict[str, object] = {"lw": 2.6 if strategy == ewiem else 0.9, "ms": 3.5}
            if forecaster != title:
                colour, _ = style.get_method_style(forecaster)
                options |= {"color": colour, "ls": "--", "label": format_pair(forecaster, strategy)}
            style.draw_line(axes, rows, "k", "rmse", strategy, **options)
            legend_lines[axes.lines[-1].get_label()] = axes.lines[-1]
        axes.set(title=title, xlabel=SENSOR_COUNT_LABEL, ylabel="")
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes_row[0].set_ylabel(f"RMSE ({dataset['unit']})")
    top.suptitle(f"{dataset['title']}, 1 {dataset['step_unit']} ahead")
    top.legend(
        handles=list(legend_lines.values()), loc="outside lower center", ncols=3, frameon=False
    )
    if len(changes):
        title = "RMSE above EWIEM's, with paired intervals. Each panel has its own scale."
        paired.draw_panels(bottom, changes, "k", SENSOR_COUNT_LABEL, title, columns=3)
    return figure


def summarize_expert_weights(weights: pd.DataFrame) -> pd.DataFrame:
    """Tabulate the mean and the final weight of each EWIEM expert, by k."""
    grouped = weights.groupby(["k", "expert"], sort=False)["weight"]
    return grouped.agg(mean_weight="mean", last_weight="last").reset_index()


def plot_expert_weights(
    weights: pd.DataFrame, sensors: Sequence[int], dataset: DatasetLabels
) -> Figure:
    """Plot the rolling mean of EWIEM's expert weights, in a panel for each k in `sensors`."""
    figure = style.create_figure(style.PAGE_WIDTH, 2.7)
    # The weights of single cycles are too noisy to read. For a year of data, the window is a week.
    window = max(weights["time"].nunique() // 52, 1)
    axes_row = figure.subplots(1, len(sensors), sharey=True, squeeze=False)[0]
    for axes, k in zip(axes_row, sensors, strict=True):
        experts = weights[weights["k"] == k].groupby("expert", sort=False)
        for (expert, rows), colour in zip(experts, sns.color_palette("colorblind"), strict=False):
            rolling_mean = rows["weight"].rolling(window, center=True, min_periods=1).mean()
            sns.lineplot(
                rows.assign(weight=rolling_mean),
                x="time",
                y="weight",
                ax=axes,
                estimator=None,
                color=colour,
                lw=0.9,
                label=expert,
                legend=False,
            )
        axes.set(title=f"k = {k}", xlabel="", ylabel="Weight λ", ylim=(-0.02, 1.02))
        style.format_date_axis(axes, max_ticks=6)
    figure.suptitle(f"{dataset['title']}: EWIEM's expert weights, as means over {window} cycles")
    style.add_legend_below(figure, axes_row[0])
    return figure


def format_required_sensors_table(table: pd.DataFrame, max_sensor_count: int) -> pd.DataFrame:
    """Format the table of `count_required_sensors`, given the largest evaluated k."""

    def format_count(k: float) -> str:
        return f"{k:.0f}" if np.isfinite(k) else f"over {max_sensor_count}"

    cells = [
        f"{format_count(row.k_needed)} ({format_count(row.ci_low)} to {format_count(row.ci_high)})"
        for row in table.itertuples()
    ]
    return pd.DataFrame(
        {
            "pair": list(map(format_pair, table["forecaster"], table["strategy"], strict=True)),
            "k": table["k"],
            "RMSE": table["rmse"],
            f"k that {format_pair(*POSTER_PAIR)} needs": cells,
        }
    )
