from pathlib import Path

from sparsesense import registry
from sparsesense.pipeline import job

job.redirect_logs(snakemake)
dataset = registry.dataset(snakemake.wildcards.dataset)
raw_directory = Path("data/raw", snakemake.wildcards.dataset)
dataset.load(raw_directory, snakemake.wildcards.variable).save(snakemake.output.panel)
