"""Figures 1 and 4: maps of single simulated rounds."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from scipy.spatial import KDTree

from sparsesense.panel import Array
from sparsesense.papers.hybrid.estimator.neighbours import NO_NODE
from sparsesense.papers.hybrid.figures.phones import OPPORTUNISTIC_COLOUR
from sparsesense.papers.hybrid.phones.simulator import SimulationRun
from sparsesense.report.style import PAGE_WIDTH, add_legend_below, create_figure, get_method_style

PIXELS_PER_SIDE = 300
ROLE_STYLES: dict[str, dict[str, Any]] = {
    "opportunistic": {"marker": "o", "s": 9, "color": OPPORTUNISTIC_COLOUR, "linewidths": 0},
    "participatory": {
        "marker": "s",
        "s": 18,
        "color": get_method_style("hybrid")[0],
        "linewidths": 0,
    },
    "silent": {"marker": "x", "s": 14, "color": "black", "linewidths": 0.9},
}


def build_phone_table(run: SimulationRun, round_index: int) -> pd.DataFrame:
    """Tabulate every phone in one round. `head` is the participatory phone that it reports to."""
    is_missing = np.isnan(run.readings[round_index])
    head = pd.Series(run.network.heads[round_index], dtype="Int64")
    columns = {
        "round": round_index,
        "phone": np.arange(len(is_missing)),
        "role": np.select(
            [is_missing, run.network.participatory], ["silent", "participatory"], "opportunistic"
        ),
        "head": head.mask(head == NO_NODE),
        "x": run.network.coordinates[round_index, :, 0],
        "y": run.network.coordinates[round_index, :, 1],
        "truth": run.truth[round_index],
        "reading": run.readings[round_index],
        "estimate": np.where(is_missing, run.filled[round_index], np.nan),
    }
    return pd.DataFrame(columns)


def plot_missing_areas(phones: pd.DataFrame, field_size: float) -> Figure:
    """Plot Figure 1, shading the points whose nearest phone has no reading."""
    rounds = phones.groupby("round")
    figure = create_figure(PAGE_WIDTH, 3.0)
    axes_row = figure.subplots(1, len(rounds), sharey=True)
    for axes, (round_index, rows) in zip(axes_row, rounds, strict=True):
        _, nearest = KDTree(rows[["x", "y"]]).query(_build_pixel_coordinates(field_size))
        is_missing = rows["role"].eq("silent").to_numpy()[nearest]
        _draw_image(axes, is_missing, field_size, cmap="Greys", vmin=0, vmax=3.5)
        _draw_phones(axes, rows, f"Round {round_index}, simulated")
    axes_row[0].fill_between([], [], color="0.82", label="ground with no reading")
    add_legend_below(figure, axes_row[0], columns=4, markerscale=1.4)
    return figure


def plot_deployments(runs: Mapping[str, SimulationRun], round_index: int, minutes: float) -> Figure:
    """Plot Figure 4: the field, the phones and their cluster membership, in each deployment."""
    figure = create_figure(PAGE_WIDTH, 3.7)
    axes_row = figure.subplots(1, len(runs), sharey=True)
    for axes, (deployment, run) in zip(axes_row, runs.items(), strict=True):
        field_size = run.field.size
        values = run.field.compute_values(
            _build_pixel_coordinates(field_size), np.full(PIXELS_PER_SIDE, minutes)
        )
        _draw_image(axes, values, field_size, cmap="Greys", alpha=0.6)
        rows = build_phone_table(run, round_index)
        coordinates = rows[["x", "y"]].to_numpy()
        links = np.stack([coordinates, coordinates[rows["head"].to_numpy(int)]], axis=1)
        colour = ROLE_STYLES["participatory"]["color"]
        axes.add_collection(LineCollection(list(links), color=colour, lw=0.4, label="membership"))
        _draw_phones(axes, rows, f"{deployment.capitalize()}, round {round_index}, simulated")
    figure.colorbar(
        axes_row[0].images[0], ax=axes_row, label="Phenomenon (arbitrary unit)", shrink=0.8
    )
    add_legend_below(figure, axes_row[0], columns=4, markerscale=1.4)
    return figure


def _build_pixel_coordinates(field_size: float) -> Array:
    ticks = (np.arange(PIXELS_PER_SIDE) + 0.5) * field_size / PIXELS_PER_SIDE
    return np.stack(np.meshgrid(ticks, ticks), axis=-1)


def _draw_image(axes: Axes, values: Array, field_size: float, **colour_options: Any) -> None:
    axes.imshow(values, origin="lower", extent=(0, field_size, 0, field_size), **colour_options)
    axes.grid(False)


def _draw_phones(axes: Axes, rows: pd.DataFrame, title: str) -> None:
    for role, phones in rows.groupby("role"):
        axes.scatter(
            phones["x"], phones["y"], label=role, zorder=3, clip_on=False, **ROLE_STYLES[role]
        )
    axes.set(title=title, xlabel="East (m)", ylabel="North (m)")
    axes.label_outer()
