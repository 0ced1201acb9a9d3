from sparsesense.evaluation.bootstrap import Bootstrap
from sparsesense.papers.hybrid.settings import Scenario
from sparsesense.papers.hybrid.studies.phones import compute_grouped_error_rate, simulate_baselines
from sparsesense.pipeline import job
from sparsesense.report.tables import write_table

job.redirect_logs(snakemake)
params = snakemake.params
runs = simulate_baselines(Scenario(**params.scenario), params.seeds)
runs.to_parquet(snakemake.output.runs)
scores = compute_grouped_error_rate(runs, ["deployment", "estimate"], Bootstrap(**params.bootstrap))
references = [(deployment, "hybrid") for deployment, _ in scores]
table = scores.tabulate_differences(references).drop(columns="n")
caption = (
    "Simulated: error rate (%) of trivial estimates, and its paired difference from the hybrid's."
)
write_table(table, snakemake.output.table, caption)
