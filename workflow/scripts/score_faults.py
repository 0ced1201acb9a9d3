from pathlib import Path

import pandas as pd

from sparsesense.evaluation.faults import score_detectors
from sparsesense.panel import Panel
from sparsesense.pipeline import job
from sparsesense.report.studies.faults import plot_detection_scores
from sparsesense.report.style import save_figure
from sparsesense.report.tables import write_table

job.redirect_logs(snakemake)
study = snakemake.params.study
tables = {}
for path in map(Path, snakemake.input.panels):
    panel = Panel.load(path).rows(-study["steps"], None)
    tables[f"{path.parent.name.title()} {path.stem}"] = score_detectors(
        panel, study["share"], study["seeds"]
    )
table = pd.concat(tables, names=["network"]).reset_index("network")
caption = (
    f"Simulated faults in {study['share']:.0%} of real readings: F1 and precision by reading, the "
    "recall of each fault type, and the fraction of the unmodified readings that check flags."
)
write_table(table, snakemake.output.table, caption, table.round(3))
save_figure(plot_detection_scores(table), snakemake.output.figure)
