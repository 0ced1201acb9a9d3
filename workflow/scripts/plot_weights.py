import numpy as np

from sparsesense import registry
from sparsesense.evaluation.forecasting import resolve_settings
from sparsesense.evaluation.masked import get_mask_path
from sparsesense.evaluation.split import count_history_steps
from sparsesense.panel import Panel
from sparsesense.papers.dsar.figures.topics import build_topic_table, plot_topics
from sparsesense.papers.dsar.figures.weights import (
    format_weight_table,
    plot_weights,
    summarize_weights,
)
from sparsesense.papers.dsar.spatial_weights import TopicDistances, compute_weights
from sparsesense.papers.dsar.topics import TopicModel
from sparsesense.pipeline import job
from sparsesense.report import style, tables

job.redirect_logs(snakemake)
params = snakemake.params
inputs = dict(snakemake.input.items())
mask = ("points", params.selection["sparsity"])
station = params.selection["station"]
dsar = registry.forecaster("dsar", **resolve_settings(mask, params.settings, inputs))
filled = Panel.load(get_mask_path(inputs["fill"], mask))
history_steps = count_history_steps(filled, params.test_start)
model = TopicModel.load(get_mask_path(inputs["topics"], mask))
# As in DSAR, the smoothing refresh_rows at the first training row.
first_row = max(history_steps - dsar.training_steps, 1)
refresh_rows = np.arange(first_row, len(filled), dsar.refresh_steps)
tracker = TopicDistances(model, filled.values[:first_row], 1, dsar.memory)
(distances,) = tracker.update(
    filled.values[first_row:], refresh_rows - first_row, [np.arange(len(filled.stations))]
)
is_test = refresh_rows >= history_steps
weights = compute_weights(distances[is_test, 0], dsar.sharpness)
refresh_rows = refresh_rows[is_test]

caption = (
    f"{params.dataset['title']}: mean first-lag W in the test period, at sparsity {mask[1]:g}."
)
table = summarize_weights(weights, filled.stations)
tables.write_table(table, snakemake.output.table, caption, format_weight_table(table))
figure = plot_weights(weights, filled.times[refresh_rows], filled.stations, station, params.dataset)
style.save_figure(figure, snakemake.output.figure)

mixtures = model.compute_mixtures(filled.values, refresh_rows - 1)
table = build_topic_table(mixtures, filled.stations)
caption = f"{params.dataset['title']}: each station's mean share of each topic in the test period."
display = tables.pivot_cells(table.assign(cell=table["share"].round(2)), ["station"], "topic")
tables.write_table(table, snakemake.output.topics_table, caption, display)
figure = plot_topics(model, mixtures, filled.stations, params.dataset)
style.save_figure(figure, snakemake.output.topics_figure)
