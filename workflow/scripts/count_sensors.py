import pandas as pd

from sparsesense.evaluation.bootstrap import Bootstrap
from sparsesense.evaluation.scores import compute_rmse_scores
from sparsesense.papers.dsar.comparisons import count_required_sensors
from sparsesense.papers.dsar.figures import allocation
from sparsesense.papers.dsar.labels import ALLOCATION_KEYS
from sparsesense.pipeline import job
from sparsesense.report import tables

job.redirect_logs(snakemake)
params, dataset = snakemake.params, snakemake.params.dataset
errors = pd.concat(map(pd.read_parquet, snakemake.input.errors))
table = count_required_sensors(
    compute_rmse_scores(errors, ALLOCATION_KEYS, Bootstrap(**params.bootstrap)),
    "variance",
    params.sensors,
)
caption = (
    f"{dataset['title']}: the fewest sensors with which the poster's pair has at most this RMSE "
    f"({dataset['unit']}), with {params.bootstrap['level']:.0%} intervals."
)
display = allocation.format_required_sensors_table(table, errors["k"].max())
tables.write_table(table, snakemake.output.table, caption, display)
