import json
from pathlib import Path

import pandas as pd

from sparsesense.pipeline import job
from sparsesense.report.tables import write_table

job.redirect_logs(snakemake)
rows = []
for path in map(Path, snakemake.input.tuning):
    for search in json.loads(path.read_bytes()):
        key = {column: search[column] for column in snakemake.params.key_columns}
        rows += [{"method": path.stem} | key | setting for setting in search["places"]]
columns = ["method", *snakemake.params.key_columns, "setting", "chosen", "candidates", "on_edge"]
table = pd.DataFrame(rows, columns=columns)
caption = (
    f"Every setting that was tuned on the history. {table['on_edge'].sum()} of {len(table)} ended "
    "on the edge of their grid, although the method accepts a value beyond it."
)
write_table(table, snakemake.output.table, caption)
