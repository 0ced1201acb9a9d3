"""Draw the fill of the longest simulated gap, to the file named (such as docs/fill.png)."""

import sys

import numpy as np
from make_readings import PANEL, TRUTH, build_readings

import sparsesense
from sparsesense.calibration.conformal import PredictionInterval
from sparsesense.gaps import compute_gap_lengths
from sparsesense.report.commands.benchmark_figures import draw_fill
from sparsesense.report.style import create_figure, save_figure

filled = sparsesense.fill(build_readings())

lengths = compute_gap_lengths(PANEL.observed)
start, station = np.unravel_index(lengths.argmax(), lengths.shape)
rows = slice(max(start - 48, 0), start + lengths.max() + 48)
name = PANEL.stations[station]
visible = PANEL.values[rows, station]
bounds = filled.loc[filled["station"] == name, ["value", "lower", "upper"]].to_numpy()[rows]

figure = create_figure(7.5, 2.6)
axes = figure.subplots()
hidden = np.where(np.isnan(visible), TRUTH.values[rows, station], np.nan)
draw_fill(axes, PANEL.times[rows], visible, hidden, PredictionInterval(*bounds.T))
axes.set_ylabel("simulated PM2.5 (µg/m³)")
axes.set_title(
    f"The longest gap, filled by {filled.attrs['method']} with a 90% interval", loc="left"
)
figure.legend(loc="outside right center")
save_figure(figure, sys.argv[1:] or ["fill.png"])
