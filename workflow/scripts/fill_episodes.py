import json
from pathlib import Path

import numpy as np
import pandas as pd

from sparsesense import registry
from sparsesense.evaluation.split import count_history_steps
from sparsesense.panel import Panel
from sparsesense.papers.hybrid.settings import Episodes
from sparsesense.papers.hybrid.studies.intel import compute_episode_errors, describe_tuned_settings
from sparsesense.pipeline import job

job.redirect_logs(snakemake)
params = snakemake.params
method = snakemake.wildcards.method
masks = np.load(snakemake.input.masks)
tables = []
searches = []
for path in map(Path, snakemake.input.panels):
    panel = Panel.load(path)
    history_steps = count_history_steps(panel, params.test_start)
    episodes = Episodes(history_steps=history_steps, rounds=params.rounds)
    for seed, seed_masks in zip(
        masks["seeds"].tolist(), masks["hidden"].swapaxes(0, 1), strict=True
    ):
        settings = params.settings | {"seed": params.settings["seed"] + seed, "looks_ahead": False}
        imputer = registry.imputer(method, **settings)
        masks_by_rate = dict(zip(masks["rates"], seed_masks, strict=True))
        labels = {"method": method, "variable": path.stem, "seed": seed}
        errors = compute_episode_errors(imputer, panel, episodes, masks_by_rate)
        tables.append(errors.assign(**labels))
        searches.append(labels | {"places": describe_tuned_settings(method, imputer)})
pd.concat(tables, ignore_index=True).to_parquet(snakemake.output.errors)
Path(snakemake.output.tuning).write_text(json.dumps(searches, indent=2))
