from pathlib import Path

from sparsesense import masks
from sparsesense.panel import Panel
from sparsesense.pipeline import job

job.redirect_logs(snakemake)
study = snakemake.params.study
panel = Panel.load(snakemake.input.panel).rows(-study["steps"], None)
for pattern in study["patterns"]:
    case_directory = Path(snakemake.output.cases, pattern)
    case_directory.mkdir(parents=True)
    visible = panel.hide(masks.sample_mask(pattern, panel.observed, study["rate"], study["seed"]))
    visible.save(case_directory / "history.npz")
    visible.save(case_directory / "visible.npz")
