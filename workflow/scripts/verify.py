import sys
from pathlib import Path

from sparsesense.config.report import Tolerance
from sparsesense.pipeline import job
from sparsesense.pipeline.verification import find_differences

job.redirect_logs(snakemake)
params = snakemake.params
reference, built_targets = Path(params.reference), params.built_targets
tolerance = Tolerance(**params.tolerance)
differences = list(
    find_differences(Path("results"), reference, built_targets, tolerance, params.own_networks)
)
if differences:
    sys.exit("\n".join([f"The results do not match {reference}:", *differences]))
print(f"{len(built_targets)} tables and all verdicts match {reference}")
