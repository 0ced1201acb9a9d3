import pandas as pd

from sparsesense.evaluation.bootstrap import Bootstrap
from sparsesense.evaluation.scores import compute_rmse_scores
from sparsesense.papers.dsar.comparisons import compare_with_ewiem
from sparsesense.papers.dsar.figures import allocation
from sparsesense.papers.dsar.labels import ALLOCATION_KEYS, POSTER_PAIR
from sparsesense.pipeline import job
from sparsesense.report import captions, style, tables

job.redirect_logs(snakemake)
params, dataset = snakemake.params, snakemake.params.dataset
errors = pd.concat(map(pd.read_parquet, snakemake.input.errors))
scores = compute_rmse_scores(errors, ALLOCATION_KEYS, Bootstrap(**params.bootstrap))
table = scores.tabulate_differences([(*POSTER_PAIR, k) for _, _, k in scores])
subject = f"1 {dataset['step_unit']} ahead when k stations are sensed in each cycle"
caption = captions.format_rmse_caption(dataset, subject, params.bootstrap["level"])
tables.write_table(
    table, snakemake.output.table, caption, allocation.format_allocation_table(table)
)
figure = allocation.plot_error_by_sensor_count(table, compare_with_ewiem(scores), dataset)
style.save_figure(figure, snakemake.output.figure)
