from dataclasses import replace
from pathlib import Path

from sparsesense import registry
from sparsesense.evaluation.masked import get_mask_path, load_masked
from sparsesense.evaluation.split import count_history_steps
from sparsesense.pipeline import job

job.redirect_logs(snakemake)
params = snakemake.params
seed = int(snakemake.wildcards.seed)
Path(snakemake.output.fill).mkdir()
for mask in params.masks:
    panel = load_masked(snakemake.input.masked, mask)
    imputer = registry.imputer(params.imputer, looks_ahead=False, seed=seed)
    imputer.fit(panel.rows(None, count_history_steps(panel, params.test_start)))
    filled = replace(panel, values=imputer.fill(panel), covariates=None, covariate_names=())
    filled.save(get_mask_path(snakemake.output.fill, mask))
