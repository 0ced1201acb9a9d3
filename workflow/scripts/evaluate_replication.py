from sparsesense.config.replication import Replication
from sparsesense.evaluation.bootstrap import Bootstrap
from sparsesense.pipeline import job
from sparsesense.pipeline.replication import NetworkStudy, evaluate_replication
from sparsesense.report.studies.catalogue import Claim
from sparsesense.report.studies.claims_display import format_findings
from sparsesense.report.studies.replication import plot_effects
from sparsesense.report.style import save_figure
from sparsesense.report.tables import write_table

job.redirect_logs(snakemake)
params, output = snakemake.params, snakemake.output
claims = [Claim(**claim) for claim in params.claims]
findings, our_findings, errors = evaluate_replication(
    [NetworkStudy(**study) for study in params.studies],
    claims,
    Replication(**params.replication),
    params.baselines,
    Bootstrap(**params.bootstrap),
    params.smallest_effect,
)

labels = {"claim": "Claim", "network": "Network"}
result_columns = ["verdict", "effect", "ci_low", "ci_high"]
caption = "Each claim on each network. A positive effect favours the claim."
display = format_findings(findings, labels)
write_table(findings[[*labels, *result_columns]], output.table, caption, display)

labels |= {"method": "Our method"}
caption = (
    "Each claim that a method is the best, tested for our method. The paper's method joins the "
    "rivals, and a negative effect is our loss to one of them."
)
display = format_findings(our_findings, labels)
write_table(our_findings[[*labels, *result_columns]], output.our_table, caption, display)

caption = "The error of each method on each network, in the network's unit."
write_table(errors, output.error_table, caption)

statements = {claim.id: claim.claim for claim in claims}
figure = plot_effects(findings, our_findings, statements, params.smallest_effect)
save_figure(figure, output.figure)
