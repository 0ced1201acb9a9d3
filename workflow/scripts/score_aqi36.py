from pathlib import Path

import numpy as np
import pandas as pd

from sparsesense.evaluation.bootstrap import Bootstrap
from sparsesense.evaluation.filling import score_fills
from sparsesense.panel import Panel
from sparsesense.pipeline import job
from sparsesense.report.studies.filling import label_variants, plot_mae
from sparsesense.report.style import save_figure
from sparsesense.report.tables import format_intervals, write_table

job.redirect_logs(snakemake)
params = snakemake.params
visible = Panel.load(Path(snakemake.input.cases, "published", "visible.npz"))
fills = {Path(path).stem: np.load(path)["published"] for path in snakemake.input.fills}
truth = Panel.load(snakemake.input.ground)
measured = score_fills(fills, visible, truth, params.block_steps, Bootstrap(**params.bootstrap))
published = pd.DataFrame(params.published).rename(columns={"label": "method"})
table = pd.concat([measured.assign(note="measured here"), published], ignore_index=True)
table["n"] = table["n"].astype("Int64")

display = table.assign(
    method=label_variants(table["method"], params.methods),
    mae=format_intervals(table, "mae").where(table["n"].notna(), table["mae"].map("{:.2f}".format)),
)
caption = "AQI-36: error (µg/m³) on the test months' hidden cells, with bootstrap intervals."
write_table(table, snakemake.output.table, caption, display[["method", "mae", "mse", "n", "note"]])
title = "AQI-36 (the published models see 36-hour windows)"
save_figure(plot_mae(table, params.methods, title, "µg/m³"), snakemake.output.figure)
