from functools import partial

import pandas as pd

from sparsesense.evaluation.bootstrap import Bootstrap
from sparsesense.evaluation.scores import compute_rmse_scores
from sparsesense.evaluation.verdicts import evaluate_claims, write_findings
from sparsesense.papers.dsar.claims import evaluate_allocation_claim
from sparsesense.papers.dsar.labels import ALLOCATION_KEYS
from sparsesense.pipeline import job

job.redirect_logs(snakemake)
params = snakemake.params
errors = pd.concat(map(pd.read_parquet, snakemake.input.errors))
scores = compute_rmse_scores(errors, ALLOCATION_KEYS, Bootstrap(**params.bootstrap))
evaluators = {"D5": partial(evaluate_allocation_claim, scores)}
findings = evaluate_claims(evaluators, params.readings, params.smallest_effect)
write_findings(findings, snakemake.output.findings)
