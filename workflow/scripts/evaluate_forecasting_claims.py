from functools import partial

import pandas as pd

from sparsesense.evaluation.bootstrap import Bootstrap
from sparsesense.evaluation.scores import compute_rmse_scores
from sparsesense.evaluation.verdicts import evaluate_claims, write_findings
from sparsesense.papers.dsar import claims
from sparsesense.papers.dsar.labels import FORECASTING_KEYS
from sparsesense.pipeline import job

job.redirect_logs(snakemake)
params, output = snakemake.params, snakemake.output
scores, ablation = (
    compute_rmse_scores(pd.read_parquet(path), FORECASTING_KEYS, Bootstrap(**params.bootstrap))
    for path in (snakemake.input.sparsity, snakemake.input.ablation)
)
evaluators = {
    "D1": partial(claims.evaluate_baseline_claim, scores),
    "D2": partial(claims.evaluate_sparsity_claim, scores),
    "D3": partial(claims.evaluate_ranking_claim, scores, params.published),
    "D6": partial(claims.evaluate_topic_claim, ablation),
}
findings = evaluate_claims(evaluators, params.readings, params.smallest_effect)
write_findings(findings, output.findings)
