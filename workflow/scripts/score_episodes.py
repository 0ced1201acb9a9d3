from functools import partial

import pandas as pd

from sparsesense.evaluation.bootstrap import Bootstrap
from sparsesense.evaluation.verdicts import evaluate_claims, write_findings
from sparsesense.papers.hybrid.claims.intel import (
    evaluate_accuracy_claim,
    evaluate_error_growth_claim,
)
from sparsesense.papers.hybrid.figures.intel import (
    format_mae_table,
    plot_error_by_missing_rate,
    plot_error_by_round,
)
from sparsesense.papers.hybrid.studies.error_ratios import compute_mae_ratios
from sparsesense.papers.hybrid.studies.intel import compute_grouped_mae
from sparsesense.pipeline import job
from sparsesense.report.style import OUR_METHODS, save_figure
from sparsesense.report.tables import write_table

job.redirect_logs(snakemake)
params, output = snakemake.params, snakemake.output
errors = pd.concat(map(pd.read_parquet, snakemake.input.errors))
scores = {
    x: compute_grouped_mae(
        errors, ["variable", x, "method"], params.block_episodes, Bootstrap(**params.bootstrap)
    )
    for x in ("missing_rate", "round")
}
by_rate, by_round = scores.values()
for x in scores:
    table = scores[x].to_table()
    caption = f"Intel Lab: MAE by {x.replace('_', ' ')}, with block-bootstrap intervals."
    write_table(table, output[f"{x}_table"], caption, format_mae_table(table, x))

reference = "hybrid_tuned" if "hybrid_tuned" in by_rate.list_distinct("method") else "hybrid"
changes = by_rate.tabulate_changes([(*key[:-1], reference) for key in by_rate])
save_figure(
    plot_error_by_missing_rate(by_rate.to_table(), changes, reference), output.missing_rate_figure
)
save_figure(plot_error_by_round(by_round.to_table()), output.round_figure)
caption = "Intel Lab: our MAE over the hybrid estimator's, averaged over the missing rates."
write_table(compute_mae_ratios(by_rate, OUR_METHODS), output.margins, caption)

evaluators = {
    "H4": partial(evaluate_accuracy_claim, by_rate, params.baselines),
    "H5": partial(evaluate_error_growth_claim, by_round),
}
findings = evaluate_claims(evaluators, params.readings, params.smallest_effect)
write_findings(findings, output.findings)
