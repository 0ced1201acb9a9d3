"""DSAR's spatial weights W over time."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from sparsesense.panel import Array
from sparsesense.report import style
from sparsesense.report.captions import DatasetLabels
from sparsesense.report.tables import pivot_cells


def summarize_weights(weights: Array, stations: Sequence[str]) -> pd.DataFrame:
    """Tabulate the mean and standard deviation over time of the (T, S, S) `weights`."""
    index = pd.MultiIndex.from_product([stations, stations], names=["station", "draws_on"])
    columns = {"mean": weights.mean(axis=0).ravel(), "sd": weights.std(axis=0).ravel()}
    return pd.DataFrame(columns, index).reset_index()


def format_weight_table(summary: pd.DataFrame) -> pd.DataFrame:
    """Pivot the mean weights of `summarize_weights` to a station-by-station matrix."""
    cells = summary["mean"].map("{:.3f}".format)
    return pivot_cells(summary.assign(cell=cells), ["station"], "draws_on")


def plot_weights(
    weights: Array, times: np.ndarray, stations: Sequence[str], station: str, dataset: DatasetLabels
) -> Figure:
    """Plot the row of `station` in the (T, S, S) `weights` over time, beside the mean matrix."""
    figure = style.create_figure(style.PAGE_WIDTH, 3.7)
    left, right = figure.subplots(1, 2, sharey=True, width_ratios=[1.6, 1])
    station_weights = weights[:, list(stations).index(station)]
    ticks = np.arange(len(stations))
    colour_options = {
        "cmap": sns.color_palette("mako_r", as_cmap=True),
        "vmin": 0,
        # Exclude each station's weight on itself, which would compress the rest of the scale.
        "vmax": np.sort(weights.mean(axis=0), axis=1)[:, -2].max(),
    }
    mesh = left.pcolormesh(times, ticks, station_weights.T, rasterized=True, **colour_options)
    right.pcolormesh(ticks, ticks, weights.mean(axis=0).T, **colour_options)
    left.set_yticks(ticks, stations)
    left.set(title=f"Weights of {station} at each refresh", ylabel="Station drawn on")
    left.invert_yaxis()
    style.format_date_axis(left)
    right.set_xticks(ticks, stations, rotation=90)
    right.set(title="Each station's mean")
    figure.colorbar(mesh, ax=right, label="Weight in the first lag's W", extend="max")
    figure.suptitle(dataset["title"])
    return figure
