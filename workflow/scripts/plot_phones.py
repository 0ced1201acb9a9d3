import pandas as pd

from sparsesense.evaluation.bootstrap import Bootstrap
from sparsesense.papers.hybrid.figures.phones import format_error_table, plot_error_rates
from sparsesense.papers.hybrid.studies.phones import compute_grouped_error_rate
from sparsesense.pipeline import job
from sparsesense.report.style import save_figure
from sparsesense.report.tables import write_table

job.redirect_logs(snakemake)
x = snakemake.params.x_column
runs = pd.read_parquet(snakemake.input.runs)
bootstrap = Bootstrap(**snakemake.params.bootstrap)
scores = compute_grouped_error_rate(runs, ["deployment", "participatory_share", x], bootstrap)
table = scores.to_table().drop(columns="n")
caption = f"Simulated: error rate (%) by {x.replace('_', ' ')}, with intervals over seeds."
write_table(table, snakemake.output.table, caption, format_error_table(table, x))
save_figure(plot_error_rates(table, x), snakemake.output.figure)
