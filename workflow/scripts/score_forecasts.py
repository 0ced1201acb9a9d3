import numpy as np
import pandas as pd

from sparsesense.evaluation.masked import get_mask_path
from sparsesense.evaluation.scores import compute_block_errors
from sparsesense.panel import Panel
from sparsesense.pipeline import job

job.redirect_logs(snakemake)
params = snakemake.params
truth = Panel.load(snakemake.input.panel).values
errors = []
for horizon in params.horizons:
    for (label, seed), directory in zip(params.runs, snakemake.input.forecasts, strict=True):
        for pattern, sparsity in params.masks[seed]:
            with np.load(get_mask_path(directory, (pattern, sparsity))) as archive:
                forecasts = archive[f"horizon_{horizon}"]
            labels = {"horizon": horizon, "pattern": pattern, "sparsity": sparsity, "method": label}
            test = truth[-len(forecasts) :]
            errors.append(
                compute_block_errors(forecasts, test, params.block_steps, **labels, seed=seed)
            )
pd.concat(errors, ignore_index=True).to_parquet(snakemake.output.errors)
