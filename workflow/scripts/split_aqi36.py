from pathlib import Path

from sparsesense.evaluation.filling import split_by_month
from sparsesense.panel import Panel
from sparsesense.pipeline import job

job.redirect_logs(snakemake)
ground, missing = Panel.load(snakemake.input.ground), Panel.load(snakemake.input.missing)
history, visible = split_by_month(ground, missing, snakemake.params.test_months)
case_directory = Path(snakemake.output.cases, "published")
case_directory.mkdir(parents=True)
history.save(case_directory / "history.npz")
visible.save(case_directory / "visible.npz")
