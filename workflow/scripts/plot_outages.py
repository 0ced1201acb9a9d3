import pandas as pd

from sparsesense.evaluation.bootstrap import Bootstrap
from sparsesense.evaluation.scores import compute_rmse_scores
from sparsesense.pipeline import job
from sparsesense.report import captions, style, tables
from sparsesense.report.studies import forecasting

job.redirect_logs(snakemake)
params, dataset = snakemake.params, snakemake.params.dataset
errors = pd.read_parquet(snakemake.input.errors)
scores = compute_rmse_scores(
    errors, ["horizon", "pattern", "sparsity", "method"], Bootstrap(**params.bootstrap)
)
references = [(*key[:-1], "dsar") for key in scores]
table = scores.tabulate_differences(references)
subject = f"with {table['sparsity'].iloc[0]:.0%} of the readings lost in outages"
caption = captions.format_rmse_caption(dataset, subject, params.bootstrap["level"])
display = forecasting.pivot_by_horizon(table, "pattern", dataset)
tables.write_table(table, snakemake.output.table, caption, display)
style.save_figure(
    forecasting.plot_error_by_pattern(scores.tabulate_changes(references), dataset),
    snakemake.output.figure,
)
