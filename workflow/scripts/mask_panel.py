from sparsesense.evaluation.masked import save_masked
from sparsesense.panel import Panel
from sparsesense.pipeline import job

job.redirect_logs(snakemake)
panel = Panel.load(snakemake.input.panel)
save_masked(panel, snakemake.params.masks, int(snakemake.wildcards.seed), snakemake.output.masked)
