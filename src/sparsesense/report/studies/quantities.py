"""The figure of the study of joint filling of several quantities."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from sparsesense.report import style


def plot_error_ratios(table: pd.DataFrame) -> Figure:
    cases = table.groupby("down", sort=False)
    labels = (table["network"] + " " + table["quantity"]).unique().tolist()
    figure = style.create_figure(6, 1.3 + 0.35 * len(labels))
    axes = figure.subplots()
    offsets = style.compute_dodge_offsets(len(cases))
    styles = map(style.get_method_style, ("boosted", "dsar"))
    for (case, rows), offset, (colour, marker) in zip(cases, offsets, styles, strict=True):
        positions = np.arange(len(rows)) + offset
        axes.hlines(positions, rows["ci_low"], rows["ci_high"], color=colour)
        axes.plot(rows["ratio"], positions, marker, color=colour, label=f"{case} down")
    axes.axvline(1, color="0.3", lw=0.8)
    axes.set_yticks(range(len(labels)), labels)
    axes.set(xlabel="MAE with the other quantities / MAE without", ylim=(len(labels) - 0.5, -0.5))
    style.add_legend_below(figure, axes)
    return figure
