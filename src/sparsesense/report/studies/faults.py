"""Figures of the fault detection studies."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from sparsesense.faults.viterbi import FAULT_NAMES, FaultCodes
from sparsesense.panel import Panel
from sparsesense.report import style

# The legend label and colour of each plotted detector.
DETECTORS = {
    "check": ("check (ours)", style.VERMILION),
    "all three": ("Hampel, buddy and repeat tests, tuned on the true faults", style.BLUE),
}


def plot_detection_scores(table: pd.DataFrame) -> Figure:
    networks = table.groupby("network", sort=False)
    labels = {"f1": "F1", "precision": "precision"}
    labels |= {name: f"{name} recall" for name in FAULT_NAMES if name in table}
    positions = np.arange(len(labels))
    offsets = style.compute_dodge_offsets(len(DETECTORS))
    figure = style.create_figure(7.5, 0.9 + 1.25 * len(networks))
    grid = figure.subplots(len(networks), sharex=True, squeeze=False)[:, 0]
    for axes, (network, rows) in zip(grid, networks, strict=True):
        for offset, (method, (label, colour)) in zip(offsets, DETECTORS.items(), strict=True):
            scores = rows.set_index("method").loc[method, list(labels)]
            axes.bar(positions + offset, scores, 0.35, color=colour, label=label)
        axes.set(ylim=(0, 1), yticks=[0, 0.5, 1])
        axes.set_title(str(network), loc="left")
        axes.grid(False, axis="x")
    axes.set_xticks(positions, list(labels.values()))
    figure.suptitle("Simulated faults in real readings")
    style.add_legend_below(figure, axes)
    return figure


def plot_worst_station(panels: dict[str, Panel], faults: dict[str, FaultCodes]) -> Figure:
    """Plot, for each quantity, the station whose suspect reading is furthest from the median."""
    figure = style.create_figure(7.5, 0.7 + 1.8 * len(panels))
    grid = figure.subplots(len(panels), squeeze=False)[:, 0]
    for axes, (name, panel) in zip(grid, panels.items(), strict=True):
        median = np.nanmedian(panel.values, axis=1)
        deviations = np.where(faults[name] > 0, np.abs(panel.values - median[:, None]), 0)
        station = int(deviations.max(axis=0).argmax())
        values = panel.values[:, station]
        is_suspect = faults[name][:, station] > 0
        axes.plot(panel.times, median, color="0.7", label="network median")
        axes.plot(panel.times, values, color="0.2", lw=0.8, label="mote")
        suspect_style = {"ms": 4, "color": style.VERMILION, "label": "suspect"}
        axes.plot(panel.times[is_suspect], values[is_suspect], "x", **suspect_style)
        axes.set_title(f"Mote {panel.stations[station]}", loc="left")
        axes.set_ylabel(name)
        style.format_date_axis(axes)
    style.add_legend_below(figure, axes)
    return figure
