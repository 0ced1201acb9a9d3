import pandas as pd

from sparsesense.pipeline import job
from sparsesense.report.studies.quantities import plot_error_ratios
from sparsesense.report.style import save_figure
from sparsesense.report.tables import format_intervals, pivot_cells, write_table

job.redirect_logs(snakemake)
table = pd.concat(map(pd.read_parquet, snakemake.input.scores), ignore_index=True)
means = table.groupby(["network", "down"], sort=False, as_index=False)["ratio"].mean()
cells = [
    table.assign(cell=format_intervals(table, "ratio")),
    means.assign(quantity="mean", cell=means["ratio"].map("{:.2f}".format)),
]
caption = (
    "The MAE of fill with the other quantities, divided by its MAE without, by type of outage."
)
display = pivot_cells(pd.concat(cells, ignore_index=True), ["network", "quantity"], "down")
write_table(table, snakemake.output.table, caption, display)
save_figure(plot_error_ratios(table), snakemake.output.figure)
