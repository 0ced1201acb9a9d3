"""The Intel Lab MAE by missing rate (Figure 3) and by round."""

import pandas as pd
from matplotlib.figure import Figure, FigureBase
from matplotlib.ticker import MaxNLocator

from sparsesense.datasets.intel import UNITS
from sparsesense.report import paired, style
from sparsesense.report.style import format_method_label

X_LABELS = {"missing_rate": "Missing rate", "round": "Round (5 minutes each)"}


def plot_error_by_missing_rate(
    table: pd.DataFrame, changes: pd.DataFrame, reference: str
) -> Figure:
    """Plot the MAE by missing rate, above each method's paired difference from `reference`."""
    changes = changes.assign(
        panel=changes["method"].map(format_method_label), series=changes["variable"]
    )
    heights = [3.1, 0.5 + paired.PANEL_INCHES * paired.count_panel_rows(changes, 3)]
    figure, top, bottom = style.create_stacked_figure(heights)
    _draw_errors(top, table, "missing_rate", reference)
    if len(changes):
        title = (
            f"MAE above that of {reference}, with paired intervals. Each panel has its own scale."
        )
        paired.draw_panels(bottom, changes, "missing_rate", "Missing rate", title, columns=3)
    return figure


def plot_error_by_round(table: pd.DataFrame) -> Figure:
    """Plot the MAE by round within an episode, highlighting the temporal model."""
    figure = style.create_figure(style.PAGE_WIDTH, 3.8)
    _draw_errors(figure, table, "round", "temporal")
    for axes in figure.axes:
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    return figure


def _draw_errors(figure: FigureBase, table: pd.DataFrame, x: str, highlighted_method: str) -> None:
    variables = table.groupby("variable", sort=False)
    axes_row = figure.subplots(1, len(variables), squeeze=False)[0]
    for axes, (variable, rows) in zip(axes_row, variables, strict=True):
        for method, curve in rows.groupby("method", sort=False):
            if method == highlighted_method:
                style.draw_curve(axes, curve, x, "mae", method, lw=3, ms=4.5, zorder=1.9)
            else:
                style.draw_line(axes, curve, x, "mae", method, lw=0.9, ms=3)
        axes.set(title=variable.capitalize(), xlabel=X_LABELS[x])
        axes.set_ylabel(f"MAE ({UNITS[variable]}, log scale)")
        style.format_log_axis(axes)
    style.add_legend_below(figure, axes_row[0])


def format_mae_table(table: pd.DataFrame, x: str) -> pd.DataFrame:
    """Pivot the MAE to a column for each method, with cells such as `0.0612 (0.0533–0.0704)`."""
    cells = table.assign(
        method=table["method"].map(format_method_label),
        cell=[f"{row.mae:.3g} ({row.ci_low:.3g}–{row.ci_high:.3g})" for row in table.itertuples()],
    )
    wide = cells.pivot_table("cell", ["variable", x], "method", aggfunc="first", sort=False)
    return wide.reset_index()
