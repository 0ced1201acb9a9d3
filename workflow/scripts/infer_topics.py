from pathlib import Path

from sparsesense.evaluation.masked import get_mask_path
from sparsesense.evaluation.split import count_history_steps
from sparsesense.panel import Panel
from sparsesense.papers.dsar.topics import TopicSettings, fit_topics
from sparsesense.pipeline import job

job.redirect_logs(snakemake)
params = snakemake.params
seed = int(snakemake.wildcards.seed)
Path(snakemake.output.topics).mkdir()
for mask in params.masks:
    filled = Panel.load(get_mask_path(snakemake.input.fill, mask))
    history = filled.values[: count_history_steps(filled, params.test_start)]
    model = fit_topics(history, TopicSettings(**params.topics), seed)
    model.save(get_mask_path(snakemake.output.topics, mask))
