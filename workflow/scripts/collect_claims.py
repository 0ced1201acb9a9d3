from pathlib import Path

from sparsesense.evaluation.verdicts import read_findings
from sparsesense.pipeline import job
from sparsesense.report.studies import claims_table
from sparsesense.report.studies.catalogue import Claim
from sparsesense.report.studies.claims_display import (
    ClaimTables,
    format_claims_page,
    format_findings,
)
from sparsesense.report.tables import to_markdown

job.redirect_logs(snakemake)
params, output = snakemake.params, snakemake.output
claims = [Claim(**claim) for claim in params.claims]
study_findings = {Path(path).stem: read_findings(path) for path in snakemake.input.findings}
findings = claims_table.collect_findings(claims, study_findings, params.missing_datasets)
tables = ClaimTables(
    claims=claims_table.build_claims_table(claims, findings),
    interpretations=findings.drop(columns="comparisons"),
    comparisons=claims_table.build_comparisons_table(findings),
)
for table, path in zip(tables, [output.csv, output.readings_csv, output.comparisons], strict=True):
    table.to_csv(path, index=False, float_format="%.6g")

markdown = format_claims_page(tables, params.smallest_effect)
Path(output.markdown).write_text(markdown, encoding="utf-8")
display = format_findings(findings, {"id": "Id", "reading": "Interpretation"})
markdown = to_markdown(display, "Each claim under each interpretation. The first one decides.")
Path(output.readings_markdown).write_text(markdown, encoding="utf-8")
