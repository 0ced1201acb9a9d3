import pandas as pd

from sparsesense.papers.dsar.figures import allocation
from sparsesense.pipeline import job
from sparsesense.report import style, tables

job.redirect_logs(snakemake)
params, dataset = snakemake.params, snakemake.params.dataset
weights = pd.read_parquet(snakemake.input.experts)
weights = weights[weights["seed"] == weights["seed"].iloc[0]]
caption = f"{dataset['title']}: the weights of EWIEM's experts over the test period."
tables.write_table(allocation.summarize_expert_weights(weights), snakemake.output.table, caption)
style.save_figure(
    allocation.plot_expert_weights(weights, params.sensors, dataset), snakemake.output.figure
)
