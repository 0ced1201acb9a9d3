import pandas as pd

from sparsesense.evaluation.bootstrap import Bootstrap
from sparsesense.evaluation.scores import compute_rmse_scores
from sparsesense.papers.dsar.labels import FORECASTING_KEYS
from sparsesense.pipeline import job
from sparsesense.report import captions, style, tables
from sparsesense.report.studies import forecasting

job.redirect_logs(snakemake)
params, dataset = snakemake.params, snakemake.params.dataset
scores = compute_rmse_scores(
    pd.read_parquet(snakemake.input.errors), FORECASTING_KEYS, Bootstrap(**params.bootstrap)
)
references = [(horizon, sparsity, "dsar") for horizon, sparsity, _ in scores]
table = scores.tabulate_differences(references)
display = forecasting.pivot_by_horizon(table, "sparsity", dataset)
caption = captions.format_rmse_caption(
    dataset, "by the share of readings hidden", params.bootstrap["level"]
)
if params.published:
    display = forecasting.append_published_rows(display, params.published)
    caption += f" The last rows are the poster's Table I. {params.published['caveat']}"
tables.write_table(table, snakemake.output.table, caption, display)
figure = forecasting.plot_error_by_sparsity(table, scores.tabulate_changes(references), dataset)
style.save_figure(figure, snakemake.output.figure)
