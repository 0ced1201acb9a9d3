from pathlib import Path

import pandas as pd

from sparsesense.evaluation.bootstrap import Bootstrap
from sparsesense.evaluation.verdicts import evaluate_claims, write_findings
from sparsesense.papers.hybrid.claims.phones import PhoneClaims
from sparsesense.papers.hybrid.studies.phones import compute_grouped_error_rate
from sparsesense.pipeline import job

job.redirect_logs(snakemake)
params = snakemake.params
bootstrap = Bootstrap(**params.bootstrap)
runs = {Path(path).stem: pd.read_parquet(path) for path in snakemake.input.runs}
baseline_runs = pd.read_parquet(snakemake.input.baselines)
claims = PhoneClaims(
    runs,
    compute_grouped_error_rate(baseline_runs, ["deployment", "estimate"], bootstrap),
    params.participatory_fraction,
    bootstrap,
)
findings = evaluate_claims(claims.evaluators, params.readings, params.smallest_effect)
write_findings(findings, snakemake.output.findings)
