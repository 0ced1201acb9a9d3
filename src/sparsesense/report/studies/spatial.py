"""Figures of the studies of maps and closure plans."""

import pandas as pd
from matplotlib.figure import Figure

from sparsesense.report.style import PAGE_WIDTH, add_legend_below, create_figure, get_method_style


def plot_map_errors(table: pd.DataFrame) -> Figure:
    maes = table.pivot_table("mae", "network", "method", sort=False)
    baseline_maes = maes.drop(columns="map")
    maes = baseline_maes.join(maes["map"].rename("map (ours)"))
    ratios = maes.div(baseline_maes.min(axis=1), axis=0)
    xlabel = "MAE at held-out stations, relative to the better baseline"
    return _plot_ratios(ratios, ["persistence", "dsar", "kalman"], xlabel)


def plot_closure_errors(table: pd.DataFrame) -> Figure:
    labels = {"announced": "plan (ours), expected", "mae": "plan (ours), measured"}
    maes = table.set_index("network")
    ratios = maes[list(labels)].div(maes["random_mae"], axis=0).rename(columns=labels)
    xlabel = "MAE at the closed stations, relative to random closures"
    return _plot_ratios(ratios, ["dsar", "kalman"], xlabel)


def _plot_ratios(ratios: pd.DataFrame, style_names: list[str], xlabel: str) -> Figure:
    """Draw a dot plot of each column of `ratios`, styled like the method in `style_names`."""
    figure = create_figure(PAGE_WIDTH, 1.2 + 0.3 * len(ratios))
    axes = figure.subplots()
    axes.axvline(1, color="0.4", lw=0.8)
    for name, (colour, marker) in zip(ratios, map(get_method_style, style_names), strict=True):
        axes.plot(ratios[name], ratios.index, marker, color=colour, label=name, ms=6)
    axes.set_xlabel(xlabel)
    axes.invert_yaxis()
    add_legend_below(figure, axes)
    return figure
