import os
from pathlib import Path

from sparsesense import registry
from sparsesense.datasets.download import fetch_files
from sparsesense.pipeline import job

terminal = os.fdopen(os.dup(2), "w")  # the progress bar is for the user, not the log
job.redirect_logs(snakemake)
name = snakemake.wildcards.dataset
# These are not parameters of the rule, because the checksums alone determine its output.
mirror = os.environ.get("SPARSESENSE_MIRROR") or snakemake.config["mirror"]
limits = snakemake.config["download"]
fetch_files(
    registry.dataset(name).FILES,
    Path(snakemake.output.directory),
    Path(mirror, name) if mirror else None,
    timeout_seconds=float(limits["timeout_seconds"]),
    retries=int(limits["retries"]),
    progress=terminal,
)
