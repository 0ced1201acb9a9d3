"""The tables `claims.csv`, `readings.csv` and `comparisons.csv`, from the studies' findings."""

from collections.abc import Iterable, Mapping

import pandas as pd

from sparsesense.evaluation.verdicts import COMPARISON_COLUMNS, FINDING_COLUMNS, Finding, Verdict
from sparsesense.report.studies.catalogue import Claim

CLAIM_COLUMNS = [
    *("id", "claim", "published", "measured", "verdict", "basis", "evidence", "test"),
    *("reason", "holds_in", "effect", "ci_low", "ci_high"),
]


def collect_findings(
    claims: Iterable[Claim],
    findings: Mapping[str, pd.DataFrame],
    missing_datasets: Mapping[str, str],
) -> pd.DataFrame:
    """Return a finding for each interpretation of each checkable claim.

    Both mappings are keyed by study: `findings` has those that ran, `missing_datasets` the others.
    """
    rows = []
    for claim in (claim for claim in claims if claim.checkable):
        study = str(claim.study)
        if study in missing_datasets:
            finding = build_missing_data_finding(missing_datasets[study])
            rows += [(claim.id, entry.label, *finding) for entry in claim.readings]
        else:
            claim_findings = findings[study][findings[study]["id"] == claim.id]
            if claim_findings.empty:
                raise ValueError(f"the study {study} has no finding on {claim.id}")
            rows += claim_findings.itertuples(index=False, name=None)
    return pd.DataFrame(rows, columns=FINDING_COLUMNS)


def build_missing_data_finding(dataset: str) -> Finding:
    reason = f"Needs the data set {dataset}."
    return Finding(Verdict.NOT_RUN, reason, reason)


def build_claims_table(claims: Iterable[Claim], findings: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each claim, with the finding of its first interpretation."""
    rows = []
    for claim in claims:
        if claim.checkable:
            claim_findings = findings[findings["id"] == claim.id]
            verdicts = claim_findings["verdict"]
            run_count = (verdicts != Verdict.NOT_RUN).sum()
            reproduced_count = (verdicts == Verdict.REPRODUCED).sum()
            holds_in = f"{reproduced_count} of {run_count}" if run_count else ""
            outcome = claim_findings.iloc[0].to_dict() | {"holds_in": holds_in}
        else:
            outcome = {"measured": claim.reason, "verdict": Verdict.NOT_CHECKABLE}
        rows.append(claim.model_dump() | outcome)
    return pd.DataFrame(rows, columns=CLAIM_COLUMNS)


def build_comparisons_table(findings: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each comparison of each of `findings`."""
    rows = [
        {"id": finding.id, "reading": finding.reading, **comparison}
        for finding in findings.itertuples()
        for comparison in finding.comparisons
    ]
    return pd.DataFrame(rows, columns=["id", "reading", *COMPARISON_COLUMNS])
