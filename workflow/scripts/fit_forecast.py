from pathlib import Path

import numpy as np

from sparsesense import registry
from sparsesense.evaluation.forecasting import fit_and_forecast, resolve_settings
from sparsesense.evaluation.masked import get_mask_path, load_masked
from sparsesense.evaluation.split import count_history_steps
from sparsesense.pipeline import job

job.redirect_logs(snakemake)
params = snakemake.params
seed = int(snakemake.wildcards.seed)
Path(snakemake.output.forecasts).mkdir()
for mask in params.masks:
    panel = load_masked(snakemake.input.masked, mask)
    settings = resolve_settings(mask, params.settings, dict(snakemake.input.items()))
    forecaster = registry.forecaster(params.method, horizons=params.horizons, seed=seed, **settings)
    forecasts = fit_and_forecast(forecaster, panel, count_history_steps(panel, params.test_start))
    by_horizon = {f"horizon_{h}": forecasts[:, index] for index, h in enumerate(params.horizons)}
    np.savez(get_mask_path(snakemake.output.forecasts, mask), **by_horizon)
