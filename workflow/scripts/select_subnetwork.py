from sparsesense.evaluation.subnetwork import select_subnetwork
from sparsesense.panel import Panel
from sparsesense.pipeline import job

job.redirect_logs(snakemake)
params = snakemake.params
panel = select_subnetwork(Panel.load(snakemake.input.panel), params.steps, params.max_stations)
panel.save(snakemake.output.panel)
