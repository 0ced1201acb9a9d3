from sparsesense.evaluation.verdicts import evaluate_claims, write_findings
from sparsesense.papers.hybrid.claims.success import build_claim_evaluators
from sparsesense.papers.hybrid.figures.success import build_parameter_table, plot_success_curves
from sparsesense.papers.hybrid.phones import success
from sparsesense.papers.hybrid.settings import Success
from sparsesense.pipeline import job
from sparsesense.report.style import save_figure
from sparsesense.report.tables import write_table

job.redirect_logs(snakemake)
params, output = snakemake.params, snakemake.output
settings = Success(**params.success)
curves = success.compute_success_curves(settings)
write_table(
    build_parameter_table(settings, curves), output.parameters, "The probabilities of eq. 1."
)
write_table(curves, output.table, "The probability that a query succeeds (eq. 1).")
save_figure(plot_success_curves(curves), output.figure)
evaluators = build_claim_evaluators(curves, settings)
findings = evaluate_claims(evaluators, params.readings, params.smallest_effect)
write_findings(findings, output.findings)
