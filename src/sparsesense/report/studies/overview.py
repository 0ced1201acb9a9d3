"""The opening of the report: which claims hold, which do not, and where."""

import pandas as pd

from sparsesense.evaluation.verdicts import Verdict, format_percent, join_words
from sparsesense.report import page
from sparsesense.report.studies.claims_display import (
    METHOD_SUMMARY,
    ClaimTables,
    describe_disagreements,
    format_findings,
)

PAPERS = (
    "The claims D1 to D6 are from “A Dynamic Data-Driven Prediction Model for Sparse Collaborative "
    "Sensing Applications”, a poster that proposes the forecaster DSAR and the station selection "
    "strategy EWIEM. H1 to H13 are from “A Hybrid Approach for Improving the Data Quality of "
    "Mobile Phone Sensing”, which combines phones whose users take readings (participatory) with "
    "phones that sense in the background (opportunistic), and estimates the missing readings."
)
VERDICT_HEADINGS = {
    Verdict.REPRODUCED: "What holds",
    Verdict.NOT_REPRODUCED: "What does not hold",
    Verdict.INCONCLUSIVE: "What the data cannot decide",
    Verdict.NOT_CHECKABLE: "What cannot be checked",
    Verdict.NOT_RUN: "What was not run",
}
VERDICT_VERBS = {
    Verdict.REPRODUCED: "holds",
    Verdict.NOT_REPRODUCED: "fails",
    Verdict.INCONCLUSIVE: "is inconclusive",
}
GRID_CAPTION = (
    "Each claim's effect on each network: ✓ reproduced, ✗ not reproduced, ? inconclusive, "
    "grey not run."
)


def build_overview(
    tables: ClaimTables, replication: pd.DataFrame | None, smallest_effect: float
) -> list[page.Block]:
    """Build the blocks. `replication` is `tables/replication.csv`, or None if it was not built."""
    claims = tables.claims
    groups = {verdict: claims[claims["verdict"] == verdict] for verdict in VERDICT_HEADINGS}
    groups = {verdict: rows for verdict, rows in groups.items() if len(rows)}
    totals = join_words(f"{len(rows)} {verdict}" for verdict, rows in groups.items())
    summary = [f"The verdicts on the papers' {len(claims)} claims: {totals}."]
    if replication is not None:
        summary += summarize_replication(claims, replication)
    blocks: list[page.Block] = [page.Note("In short", summary), PAPERS]
    blocks.append(METHOD_SUMMARY.format(threshold=smallest_effect))
    for verdict, rows in groups.items():
        table = format_findings(rows, {"id": "Id", "claim": "Claim", "basis": "Tested on"})
        table = table.drop(columns=[] if rows["effect"].notna().any() else ["Effect"])
        blocks.append(page.Heading(VERDICT_HEADINGS[verdict]))
        blocks.append(page.Table(table, badge_column="Verdict", link_column="Id"))
    if disagreements := describe_disagreements(tables.interpretations):
        blocks.append(page.Note("Under other interpretations", disagreements))
    if replication is not None:
        blocks += [page.Heading("Where the claims hold"), _build_grid(claims, replication)]
    return blocks


def summarize_replication(claims: pd.DataFrame, replication: pd.DataFrame) -> list[str]:
    """Return a sentence for each replicated claim, with the networks that give each verdict."""
    statements = claims.set_index("id")["claim"]
    sentences = []
    tested = replication[replication["verdict"] != Verdict.NOT_RUN]
    for claim_id, rows in tested.groupby("claim", sort=False):
        clauses = []
        for verdict, verb in VERDICT_VERBS.items():
            networks = rows.loc[rows["verdict"] == verdict, "network"]
            if len(networks) == len(rows) > 1:
                clauses.append(f"{verb} on all {len(rows)} networks")
            elif len(networks):
                clauses.append(f"{verb} on {join_words(networks)}")
        sentences.append(f"{claim_id}, “{statements[claim_id]}”, {'; '.join(clauses)}.")
    return sentences


def _build_grid(claims: pd.DataFrame, replication: pd.DataFrame) -> page.Grid:
    statements = claims.set_index("id")["claim"]
    rows = {
        f"{claim_id}: {statements[claim_id]}": [
            (
                row.network,
                row.verdict,
                "" if pd.isna(row.effect) else format_percent(row.effect, "+"),
            )
            for row in networks.itertuples()
        ]
        for claim_id, networks in replication.groupby("claim", sort=False)
    }
    return page.Grid(GRID_CAPTION, rows)
