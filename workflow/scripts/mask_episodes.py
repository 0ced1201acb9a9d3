import numpy as np

from sparsesense.evaluation.split import count_history_steps
from sparsesense.panel import Panel
from sparsesense.papers.hybrid.settings import Episodes
from sparsesense.papers.hybrid.studies.intel import draw_masks
from sparsesense.pipeline import job

job.redirect_logs(snakemake)
params = snakemake.params
panel = Panel.load(snakemake.input.panel)
history_steps = count_history_steps(panel, params.test_start)
episodes = Episodes(history_steps=history_steps, rounds=params.rounds)
masks = draw_masks(panel, episodes, params.rates, params.seeds)
np.savez_compressed(snakemake.output.masks, rates=params.rates, seeds=params.seeds, hidden=masks)
