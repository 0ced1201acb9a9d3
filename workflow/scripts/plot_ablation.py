import pandas as pd

from sparsesense.evaluation.bootstrap import Bootstrap
from sparsesense.evaluation.scores import compute_rmse_scores
from sparsesense.papers.dsar.comparisons import compare_with_first_variant
from sparsesense.papers.dsar.labels import FORECASTING_KEYS
from sparsesense.pipeline import job
from sparsesense.report import captions, style, tables
from sparsesense.report.studies.ablation import format_ablation_table, plot_ablation

job.redirect_logs(snakemake)
params, dataset = snakemake.params, snakemake.params.dataset
scores = compute_rmse_scores(
    pd.read_parquet(snakemake.input.errors), FORECASTING_KEYS, Bootstrap(**params.bootstrap)
)
table, changes = compare_with_first_variant(scores, params.methods)
caption = captions.format_rmse_caption(dataset, "of each variant", params.bootstrap["level"])
display = format_ablation_table(table, dataset)
tables.write_table(table, snakemake.output.table, caption, display)
style.save_figure(plot_ablation(changes, dataset), snakemake.output.figure)
