"""The figures on the page that `benchmark` writes."""

from math import ceil

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import date2num
from matplotlib.figure import Figure

from sparsesense.calibration.conformal import PredictionInterval
from sparsesense.panel import Array, Indices, Mask, Panel
from sparsesense.record.record import Record
from sparsesense.report.commands.plots import WIDTH, format_quantity_label, truncate_name
from sparsesense.report.style import BLUE, VERMILION, create_figure, draw_curve, format_date_axis

MAX_IMAGE_COLUMNS = 1000
MAX_STATION_LABELS = 50
MAX_EXAMPLE_STATIONS = 3


def plot_gaps(panel: Panel) -> Figure:
    """Plot the percentage of missing readings by station and time."""
    station_count = len(panel.stations)
    label_count = min(station_count, MAX_STATION_LABELS)
    figure = create_figure(WIDTH, 1.2 + 0.13 * label_count)
    axes = figure.subplots()
    bin_starts = np.arange(0, len(panel), ceil(len(panel) / MAX_IMAGE_COLUMNS))
    missing_counts = np.add.reduceat(~panel.observed, bin_starts, dtype=int)
    missing = 100 * missing_counts / np.diff([*bin_starts, len(panel)])[:, None]
    first, last = date2num(panel.times[[0, -1]])
    extent = (first, last if last > first else first + 1, station_count - 0.5, -0.5)
    image = axes.imshow(
        missing.T, "Blues", aspect="auto", interpolation="nearest", extent=extent, vmin=0, vmax=100
    )
    ticks = range(0, station_count, ceil(station_count / MAX_STATION_LABELS))
    axes.set_yticks(ticks, [truncate_name(panel.stations[index]) for index in ticks], fontsize=7)
    axes.grid(False)
    format_date_axis(axes)
    figure.colorbar(image, label="missing (%)", pad=0.015, aspect=8 + label_count)
    return figure


def draw_fill(
    axes: Axes, times: np.ndarray, visible: Array, truth: Array, interval: PredictionInterval
) -> None:
    """Draw one station's `visible` readings, fill and held-out `truth`, each of shape (T,)."""
    is_gap = np.isnan(visible)
    # Include the reading on each side of a gap, so that the fill joins the readings.
    is_drawn = is_gap | np.append(is_gap[1:], False) | np.append(False, is_gap[:-1])
    lower, upper = (np.where(is_gap, bound, visible) for bound in (interval.lower, interval.upper))
    axes.fill_between(
        times, lower, upper, is_drawn, color=VERMILION, alpha=0.2, lw=0, label="interval"
    )
    axes.plot(times, np.where(is_drawn, interval.values, np.nan), color=VERMILION, label="fill")
    axes.plot(times, visible, ".-", color="0.25", ms=2, lw=1, label="readings")
    axes.plot(times, truth, "o", color=BLUE, ms=2.5, label="held-out readings")
    format_date_axis(axes)


def plot_fills(record: Record, holdout_mask: Mask, interval: PredictionInterval) -> Figure:
    """Plot the stations with the most held-out readings, each where they are densest."""
    panel = record.panel
    counts = holdout_mask.sum(axis=0)
    stations = np.argsort(-counts)[: min(MAX_EXAMPLE_STATIONS, int(np.count_nonzero(counts)))]
    step_count = min(len(panel), 120)
    figure = _create_station_figure(record, stations)
    for axes, station in zip(figure.axes, stations, strict=True):
        start = int(np.convolve(holdout_mask[:, station], np.hanning(step_count), "valid").argmax())
        rows = slice(start, start + step_count)
        values = panel.values[rows, station]
        draw_fill(
            axes,
            panel.times[rows],
            visible=np.where(holdout_mask[rows, station], np.nan, values),
            truth=np.where(holdout_mask[rows, station], values, np.nan),
            interval=PredictionInterval(*(array[rows, station] for array in interval)),
        )
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper right", ncols=4)
    return figure


def plot_forecast(record: Record, origin: int, interval: PredictionInterval) -> Figure:
    """Plot the (leads, S) forecast from row `origin`, at the best-observed stations."""
    times, readings = record.panel.times, record.panel.values
    counts = record.panel.observed[origin:].sum(axis=0)
    stations = np.argsort(-counts, kind="stable")[:MAX_EXAMPLE_STATIONS]
    lead_count = len(interval.values)
    past = slice(max(origin - 3 * lead_count, 0), origin + 1)
    future = slice(origin + 1, origin + 1 + lead_count)
    figure = _create_station_figure(record, stations)
    for axes, station in zip(figure.axes, stations, strict=True):
        values, lower, upper = (array[:, station] for array in interval)
        past_values, truth = readings[past, station], readings[future, station]
        axes.plot(times[past], past_values, ".-", color="0.25", ms=2, lw=1, label="readings")
        axes.fill_between(
            times[future], lower, upper, color=VERMILION, alpha=0.2, lw=0, label="interval"
        )
        axes.plot(times[future], values, color=VERMILION, label="forecast")
        axes.plot(times[future], truth, "o", color=BLUE, ms=2.5, label="later readings")
        format_date_axis(axes)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper right", ncols=4)
    return figure


def plot_mae_curves(table: pd.DataFrame, x: str, xlabel: str) -> Figure:
    """Plot each method's MAE against the column `x`, which is numeric or categorical."""
    figure = create_figure(WIDTH, 3)
    axes = figure.subplots()
    positions, labels = pd.factorize(table[x])
    if pd.api.types.is_numeric_dtype(labels):
        positions = table[x].to_numpy()
    for method, rows in table.assign(position=positions).groupby("method", sort=False):
        draw_curve(axes, rows, "position", "mae", method, label=method)
    axes.set_xticks(pd.unique(positions), list(map(str, labels)))
    axes.set(xlabel=xlabel, ylabel="mean absolute error", ylim=(0, None))
    figure.legend(loc="outside right upper")
    return figure


def _create_station_figure(record: Record, stations: Indices) -> Figure:
    """Create a figure with a labelled subplot for each of `stations`."""
    figure = create_figure(WIDTH, 0.4 + 1.7 * len(stations))
    figure.subplots(len(stations))
    for axes, station in zip(figure.axes, stations, strict=True):
        axes.set_title(truncate_name(record.panel.stations[station]), loc="left")
        axes.set_ylabel(format_quantity_label(record))
    return figure
