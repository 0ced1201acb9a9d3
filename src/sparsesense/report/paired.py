"""Plots of paired differences, which separate methods whose individual intervals overlap.

The input tables have the columns `change`, `ci_low`, `ci_high` and `series`, and `panel` or `row`.
"""

from itertools import cycle
from math import ceil

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import FigureBase
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from sparsesense.report import style

SERIES_STYLES = (("#111111", "o"), ("#44AA99", "s"), ("#DDAA33", "^"), ("#AA4499", "D"))
PANEL_INCHES = 1.4


def count_panel_rows(changes: pd.DataFrame, columns: int = 4) -> int:
    return ceil(changes["panel"].nunique() / columns)


def draw_panels(
    figure: FigureBase, changes: pd.DataFrame, x: str, xlabel: str, title: str, columns: int = 4
) -> None:
    """Draw a subplot with an independent scale for each `panel`, and a line for each `series`."""
    styles = _assign_styles(changes)
    panels = changes.groupby("panel", sort=False)
    row_count = count_panel_rows(changes, columns)
    grid = figure.subplots(row_count, min(columns, len(panels)), squeeze=False)
    dodge_offsets = style.compute_dodge_offsets(len(styles)) * np.ptp(changes[x]) / 14
    offsets = dict(zip(styles, dodge_offsets, strict=True))
    for index, (axes, (name, rows)) in enumerate(zip(grid.flat, panels, strict=False)):
        axes.axhline(0, color=style.BLUE, lw=1)
        for series, line in rows.groupby("series", sort=False):
            colour, marker = styles[series]
            positions = line[x] + offsets[series]
            axes.vlines(positions, line["ci_low"], line["ci_high"], colour, lw=0.8)
            axes.plot(positions, line["change"], color=colour, marker=marker, ms=2.5, lw=0.8)
        axes.set_title(name, fontsize=8)
        axes.tick_params(labelsize=7.5, pad=0)
        axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 3, 5, 10]))
        axes.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        if index >= len(panels) - columns:
            axes.set_xlabel(xlabel, fontsize=8)
        if index % columns == 0:
            axes.set_ylabel("Difference (%)", fontsize=8)
    for axes in grid.flat[len(panels) :]:
        axes.remove()
    figure.suptitle(title, fontsize=9)
    add_series_legend(figure, changes)


def draw_forest(axes: Axes, changes: pd.DataFrame, all_changes: pd.DataFrame) -> None:
    """Draw a forest plot, with a point for each `row` and `series`.

    `all_changes` has the rows of the whole figure, so that a series has one style in all subplots.
    """
    styles = _assign_styles(all_changes)
    labels = list(changes["row"].unique())
    axes.axvline(0, color=style.BLUE, lw=1)
    offsets = style.compute_dodge_offsets(len(styles))
    for (series, (colour, marker)), offset in zip(styles.items(), offsets, strict=True):
        points = changes[changes["series"] == series]
        positions = points["row"].map(labels.index) + offset
        axes.hlines(positions, points["ci_low"], points["ci_high"], colour, lw=1)
        axes.plot(points["change"], positions, marker, color=colour, ms=3.5)
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.5, -0.5)
    axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    axes.grid(False, axis="y")
    for index in range(0, len(labels), 2):
        axes.axhspan(index - 0.5, index + 0.5, color="0.96", lw=0, zorder=0)


def add_series_legend(figure: FigureBase, changes: pd.DataFrame) -> None:
    styles = _assign_styles(changes)
    handles = [
        Line2D([], [], color=colour, marker=marker, ms=4, lw=1, label=name)
        for name, (colour, marker) in styles.items()
    ]
    column_count = 2 if max(len(str(name)) for name in styles) > 24 else 4
    figure.legend(handles=handles, loc="outside lower center", ncols=column_count, frameon=False)


def _assign_styles(changes: pd.DataFrame) -> dict[str, tuple[str, str]]:
    return dict(zip(changes["series"].unique(), cycle(SERIES_STYLES)))
