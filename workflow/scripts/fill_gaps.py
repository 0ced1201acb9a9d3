from pathlib import Path

import numpy as np

from sparsesense import registry
from sparsesense.panel import Panel
from sparsesense.pipeline import job

job.redirect_logs(snakemake)
fills = {}
for history_path in sorted(Path(snakemake.input.cases).glob("*/history.npz")):
    imputer = registry.imputer(snakemake.params.method, **snakemake.params.settings)
    imputer.fit(Panel.load(history_path))
    fills[history_path.parent.name] = imputer.fill(
        Panel.load(history_path.with_name("visible.npz"))
    )
np.savez(snakemake.output.fills, **fills)
