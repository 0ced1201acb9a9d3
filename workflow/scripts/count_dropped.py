from pathlib import Path

import pandas as pd

from sparsesense.datasets import intel
from sparsesense.pipeline import job
from sparsesense.report.tables import write_table

job.redirect_logs(snakemake)
lines = intel.read_lines(Path(snakemake.input.directory))
table = pd.DataFrame(intel.count_dropped(lines, variable) for variable in intel.VALID_RANGES)
write_table(table, snakemake.output, "Intel Lab values dropped before taking 5-minute means.")
