from sparsesense.papers.hybrid.settings import STUDIES, Scenario
from sparsesense.papers.hybrid.studies.phones import simulate_study
from sparsesense.pipeline import job

job.redirect_logs(snakemake)
params = snakemake.params
study = STUDIES[snakemake.wildcards.study]
runs = simulate_study(study, Scenario(**params.scenario), params.sweep, **params.batch)
runs.to_parquet(snakemake.output.runs)
