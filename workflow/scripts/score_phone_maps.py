from sparsesense.evaluation.bootstrap import Bootstrap
from sparsesense.papers.hybrid.settings import Scenario
from sparsesense.papers.hybrid.studies.map_comparison import compare_map_with_estimator
from sparsesense.papers.hybrid.studies.phones import compute_grouped_error_rate
from sparsesense.pipeline import job
from sparsesense.report.tables import write_table

job.redirect_logs(snakemake)
params = snakemake.params
runs = compare_map_with_estimator(Scenario(**params.scenario), params.cell_metres, params.seeds)
scores = compute_grouped_error_rate(runs, ["deployment", "method"], Bootstrap(**params.bootstrap))
caption = "Simulated phones: error rate (%) at those without a reading, with intervals over seeds."
write_table(scores.to_table(), snakemake.output.table, caption)
