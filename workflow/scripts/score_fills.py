from pathlib import Path

import numpy as np
import pandas as pd

from sparsesense.evaluation.bootstrap import Bootstrap
from sparsesense.evaluation.filling import score_fills
from sparsesense.panel import Panel
from sparsesense.pipeline import job
from sparsesense.report.studies.filling import label_variants, plot_incremental_mae, plot_mae
from sparsesense.report.style import save_figure
from sparsesense.report.tables import format_intervals, write_table

job.redirect_logs(snakemake)
params = snakemake.params
panel = Panel.load(snakemake.input.panel)
tables = []
for pattern in params.patterns:
    visible = Panel.load(Path(snakemake.input.cases, pattern, "visible.npz"))
    fills = {Path(path).stem: np.load(path)[pattern] for path in snakemake.input.fills}
    truth = panel.rows(-len(visible), None)
    scores = score_fills(fills, visible, truth, params.block_steps, Bootstrap(**params.bootstrap))
    tables.append(scores.assign(mask=pattern)[["mask", *scores.columns]])
table = pd.concat(tables, ignore_index=True)

title, unit = params.dataset["title"], params.dataset["unit"]
display = table.assign(
    method=label_variants(table["method"], params.methods), mae=format_intervals(table, "mae")
)
display = display.pivot_table("mae", "method", "mask", aggfunc="first", sort=False).reset_index()
if len(params.patterns) == 1:  # an ablation: show what each variant adds
    change = table.assign(ci_low=table["difference_low"], ci_high=table["difference_high"])
    cells = format_intervals(change, "difference", 3, " to ")
    display["paired difference from the row above"] = cells[1:]
caption = f"{title}: MAE ({unit}) on hidden readings by shape of gap, with bootstrap intervals."
write_table(table, snakemake.output.table, caption, display)
plot_scores = plot_incremental_mae if len(params.patterns) == 1 and len(table) else plot_mae
save_figure(plot_scores(table, params.methods, title, unit), snakemake.output.figure)
