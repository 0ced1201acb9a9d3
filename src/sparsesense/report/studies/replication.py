"""The forest plot of the claims' effects on each network."""

import textwrap
from collections.abc import Mapping
from math import ceil
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from sparsesense.evaluation.verdicts import Verdict
from sparsesense.report.style import BLUE, PAGE_WIDTH, VERMILION, create_figure

VERDICT_STYLES: dict[str, dict[str, Any]] = {
    Verdict.REPRODUCED: {"color": BLUE, "marker": "o"},
    Verdict.INCONCLUSIVE: {"color": "#777777", "marker": "s"},
    Verdict.NOT_REPRODUCED: {"color": VERMILION, "marker": "X"},
}
OUR_STYLE = {"color": "#882255", "marker": "D", "markerfacecolor": "white", "markersize": 4}
THRESHOLD_STYLE = {"color": "black", "linestyle": "--", "linewidth": 0.8}
OUR_ROW_OFFSET = 0.3  # in rows, below the paper's method
LINEAR_RANGE_PERCENT = 3  # the axis is logarithmic beyond this
TICKS_PERCENT = (-100, -10, -3, 0, 3, 10, 100, 1000)
COLUMN_COUNT = 2


def plot_effects(
    findings: pd.DataFrame,
    our_findings: pd.DataFrame,
    statements: Mapping[str, str],
    smallest_effect: float,
) -> Figure:
    """Draw a panel for each claim of `statements`, which maps its id to its words."""
    networks = list(findings["network"].unique())
    row_count = max(ceil(len(statements) / COLUMN_COUNT), 1)
    figure = create_figure(PAGE_WIDTH, 0.9 + row_count * (0.7 + 0.28 * len(networks)))
    grid = figure.subplots(row_count, COLUMN_COUNT, sharex=True, sharey=True, squeeze=False)
    for axes, (claim_id, statement) in zip(grid.flat, statements.items(), strict=False):
        axes.set_title(textwrap.fill(f"{claim_id}: {statement}", 46), loc="left", fontsize=8)
        axes.set_xscale("symlog", linthresh=LINEAR_RANGE_PERCENT)
        axes.axvline(0, color="0.6", linewidth=0.8)
        axes.axvline(smallest_effect, **THRESHOLD_STYLE)
        for row in findings[findings["claim"] == claim_id].itertuples():
            y = networks.index(row.network)
            if row.verdict in VERDICT_STYLES:
                _draw_interval(axes, row, y, VERDICT_STYLES[row.verdict])
            else:
                axes.text(0.02, y, row.verdict, transform=axes.get_yaxis_transform(), va="center")
        for row in our_findings[our_findings["claim"] == claim_id].itertuples():
            _draw_interval(axes, row, networks.index(row.network) + OUR_ROW_OFFSET, OUR_STYLE)
        axes.tick_params(labelbottom=True)
    for axes in grid.flat[len(statements) :]:
        axes.set_visible(False)

    axes = grid[0, 0]
    low, high = axes.get_xlim()
    axes.set_xticks(TICKS_PERCENT, [f"{tick}".replace("-", "−") for tick in TICKS_PERCENT])
    axes.set_xlim(min(low, -10), max(high, 10))
    axes.set_yticks(range(len(networks)), networks)
    axes.set_ylim(len(networks) - 0.3, -0.5)
    for axes in grid[-1]:
        axes.set_xlabel("Effect in favour of the claim (%)")
    styles: dict[str, Mapping[str, Any]] = {
        **VERDICT_STYLES,
        f"smallest effect of interest, {smallest_effect:g}%": THRESHOLD_STYLE,
        "our method, against the same rivals and the paper's": OUR_STYLE,
    }
    handles = [Line2D([], [], label=label, **style) for label, style in styles.items()]
    figure.legend(handles=handles, loc="outside lower center", ncols=2, frameon=False)
    return figure


def _draw_interval(axes: Axes, row: pd.Series, y: float, style: Mapping[str, Any]) -> None:
    axes.hlines(y, row.ci_low, row.ci_high, color=style["color"], linewidth=1.2)
    axes.plot(row.effect, y, **style)
