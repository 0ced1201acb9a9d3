import pandas as pd

from sparsesense.evaluation.bootstrap import Bootstrap
from sparsesense.evaluation.scores import compute_rmse_scores
from sparsesense.papers.dsar.comparisons import compare_with_poster_methods
from sparsesense.papers.dsar.labels import FORECASTING_KEYS
from sparsesense.pipeline import job
from sparsesense.report import captions
from sparsesense.report.style import OUR_METHODS
from sparsesense.report.tables import write_table

job.redirect_logs(snakemake)
params, dataset = snakemake.params, snakemake.params.dataset
errors = pd.read_parquet(snakemake.input.errors)
scores = compute_rmse_scores(errors, FORECASTING_KEYS, Bootstrap(**params.bootstrap))
our_labels = [
    label for label in scores.list_distinct("method") if label.partition(" ")[0] in OUR_METHODS
]
subject = "of our forecasters, and its paired difference from the poster's best on the same terms"
caption = captions.format_rmse_caption(dataset, subject, params.bootstrap["level"])
table = compare_with_poster_methods(scores, our_labels, params.smallest_effect)
write_table(table, snakemake.output.table, caption)
