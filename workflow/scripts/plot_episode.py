import numpy as np

from sparsesense.evaluation.masked import get_mask_path, load_masked
from sparsesense.evaluation.split import count_history_steps
from sparsesense.panel import Panel
from sparsesense.papers.dsar.figures.episode import (
    plot_episode,
    select_peak_episode,
    summarize_episode_errors,
)
from sparsesense.pipeline import job
from sparsesense.report import style, tables

job.redirect_logs(snakemake)
episode, dataset = snakemake.params.episode, snakemake.params.dataset
mask = ("points", episode["sparsity"])
truth = Panel.load(snakemake.input.panel)
masked = load_masked(snakemake.input.masked, mask)
history_steps = count_history_steps(truth, snakemake.params.test_start)
forecasts = {
    (method, horizon): np.load(get_mask_path(directory, mask))[f"horizon_{horizon}"]
    for horizon in episode["horizons"]
    for method, directory in zip(episode["methods"], snakemake.input.forecasts, strict=True)
}
test_panels = truth.rows(history_steps, None), masked.rows(history_steps, None)
series = select_peak_episode(*test_panels, forecasts, episode["steps"])
caption = (
    f"{dataset['title']}: errors ({dataset['unit']}) from {series['time'].min()} to "
    f"{series['time'].max()}, at sparsity {episode['sparsity']:g}."
)
tables.write_table(summarize_episode_errors(series), snakemake.output.table, caption)
style.save_figure(plot_episode(series, dataset), snakemake.output.figure)
