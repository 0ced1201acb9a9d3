import json
from pathlib import Path

from sparsesense.evaluation.forecasting import resolve_settings, tune_forecaster
from sparsesense.evaluation.masked import load_masked
from sparsesense.evaluation.split import count_history_steps
from sparsesense.pipeline import job

job.redirect_logs(snakemake)
params = snakemake.params
searches = []
for mask in params.masks:
    panel = load_masked(snakemake.input.masked, mask)
    history = panel.rows(None, count_history_steps(panel, params.test_start))
    settings = resolve_settings(mask, params.settings, dict(snakemake.input.items()))
    settings |= {"horizons": (params.horizon,), "seed": params.seed}
    start = searches[-1]["chosen"] if searches else None
    search = tune_forecaster(
        params.method,
        settings,
        params.grid,
        history,
        params.validation_fraction,
        params.min_improvement,
        start,
    )
    searches.append({"sparsity": mask[1]} | search)
Path(snakemake.output.tuning).write_text(json.dumps(searches, indent=2))
