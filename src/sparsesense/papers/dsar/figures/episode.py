"""Forecasts during the pollution episode with the highest network mean."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from sparsesense.panel import Array, Panel
from sparsesense.report import style
from sparsesense.report.captions import DatasetLabels, format_horizon


def select_peak_episode(
    truth: Panel, masked: Panel, forecasts: Mapping[tuple[str, int], Array], step_count: int
) -> pd.DataFrame:
    """Tabulate one station's readings and forecasts around the highest network mean.

    The station is the one with the highest reading at that time. `forecasts` maps each method and
    horizon to (T, S) forecasts, aligned with `truth`.
    """
    peak_row = int(pd.DataFrame(truth.values).mean(axis=1).idxmax())
    station = int(np.nanargmax(truth.values[peak_row]))
    start = max(min(peak_row - step_count // 2, len(truth) - step_count), 0)
    rows = slice(start, start + step_count)
    readings = pd.DataFrame(
        {
            "time": truth.times[rows],
            "station": truth.stations[station],
            "reading": truth.values[rows, station],
            "sensed": masked.observed[rows, station],
        }
    )
    return pd.concat(
        readings.assign(method=method, horizon=horizon, forecast=values[rows, station])
        for (method, horizon), values in forecasts.items()
    )


def summarize_episode_errors(series: pd.DataFrame) -> pd.DataFrame:
    """Tabulate the RMSE and bias by station, horizon and method."""
    errors = series.assign(error=series["forecast"] - series["reading"])
    grouped = errors.groupby(["station", "horizon", "method"], sort=False)["error"]
    summary = grouped.agg(rmse=lambda error: np.sqrt((error**2).mean()), bias="mean", n="count")
    return summary.reset_index()


def plot_episode(series: pd.DataFrame, dataset: DatasetLabels) -> Figure:
    """Plot the table of `select_peak_episode`, in a panel for each horizon."""
    horizons = series.groupby("horizon")
    figure = style.create_figure(style.PAGE_WIDTH, 1 + 1.8 * len(horizons))
    axes_column = figure.subplots(len(horizons), sharex=True, squeeze=False)[:, 0]
    for axes, (horizon, rows) in zip(axes_column, horizons, strict=True):
        for method, method_rows in rows.groupby("method", sort=False):
            colour, _ = style.get_method_style(method)
            sns.lineplot(
                method_rows,
                x="time",
                y="forecast",
                ax=axes,
                color=colour,
                label=style.format_method_label(method),
                legend=False,
            )
        readings = rows.drop_duplicates("time")
        for is_sensed, name, face_colour in ((True, "sensed", "black"), (False, "hidden", "white")):
            points = readings[readings["sensed"] == is_sensed]
            axes.plot(
                points["time"],
                points["reading"],
                "o",
                ms=2.5,
                color="black",
                mfc=face_colour,
                mew=0.6,
                label=f"reading, {name}",
            )
        axes.set(
            xlabel="",
            ylabel=f"{dataset['variable']} ({dataset['unit']})",
            title=format_horizon(horizon, dataset),
        )
    style.format_date_axis(axes_column[-1])
    figure.suptitle(f"{dataset['title']} at {series['station'].iloc[0]}")
    style.add_legend_below(figure, axes_column[0])
    return figure
