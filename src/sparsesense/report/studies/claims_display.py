"""The verdicts as a reader sees them, in `claims.md`, the README and the report."""

from pathlib import Path
from typing import Any, NamedTuple, Self

import pandas as pd

from sparsesense.evaluation.verdicts import Outcome, Verdict, format_percent, join_words
from sparsesense.report.tables import escape_markdown, read_table, to_markdown

METHOD_SUMMARY = (
    "A claim's effect is the weakest of the differences that it asserts, in per cent of the error, "
    "and is positive if it favours the claim. A claim is reproduced if its effect is shown to "
    "exceed {threshold:g}%, and not reproduced if the effect is shown to be smaller or reversed. "
    "Otherwise it is inconclusive. Where a paper's words allow several interpretations, the "
    "closest one decides."
)


class ClaimTables(NamedTuple):
    claims: pd.DataFrame
    interpretations: pd.DataFrame
    comparisons: pd.DataFrame

    @classmethod
    def read(cls, directory: Path) -> Self:
        names = ("claims", "readings", "comparisons")
        return cls(*(read_table(directory / f"{name}.csv") for name in names))

    def list_details(self, claim: dict[str, Any]) -> list[str]:
        """Return the labelled sentences that explain a row of `claims`."""
        labels = {"published": "The paper", "test": "Our test", "reason": "Result"}
        return [f"{label}: {claim[key]}" for key, label in labels.items() if pd.notna(claim[key])]

    def list_detail_tables(self, claim_id: str) -> dict[str, pd.DataFrame]:
        """Return a claim's comparisons and its interpretations by caption, if it has several."""
        interpretations = self.interpretations[self.interpretations["id"] == claim_id]
        is_deciding = self.comparisons["reading"].isin(interpretations["reading"].head(1))
        comparisons = self.comparisons[is_deciding & (self.comparisons["id"] == claim_id)]
        tables = {}
        if len(comparisons) > 1:
            caption = "The number of cases with each outcome. A positive effect favours the claim."
            tables[caption] = summarize_comparisons(comparisons)
        if len(interpretations) > 1:
            caption = "The verdict under each interpretation. The first one decides."
            tables[caption] = format_findings(interpretations, {"reading": "Interpretation"})
        return tables


def describe_disagreements(interpretations: pd.DataFrame) -> list[str]:
    """Return a sentence for each claim that another interpretation decides the opposite way."""
    opposites = {
        Verdict.REPRODUCED: (Verdict.NOT_REPRODUCED, "is not reproduced"),
        Verdict.NOT_REPRODUCED: (Verdict.REPRODUCED, "is reproduced"),
    }
    sentences = []
    for claim_id, rows in interpretations.groupby("id", sort=False):
        opposite, phrase = opposites.get(rows["verdict"].iloc[0], (None, ""))
        if len(labels := rows.loc[rows["verdict"] == opposite, "reading"]):
            sentences.append(f"{claim_id} {phrase} {join_words(labels, 'or')}.")
    return sentences


def format_findings(findings: pd.DataFrame, labels: dict[str, str]) -> pd.DataFrame:
    """Return the columns `labels`, renamed, followed by the verdict, effect and reason."""
    effects = [format_effect(row.effect, row.ci_low, row.ci_high) for row in findings.itertuples()]
    table = findings[list(labels)].rename(columns=labels)
    return table.assign(Verdict=findings["verdict"], Effect=effects, Why=findings["reason"])


def format_effect(effect: float, low: float, high: float) -> str:
    """Return a cell such as `+2.5% (+1.0% to +4.1%)`. An exact effect has no interval."""
    if pd.isna(effect):
        return ""
    effect_text, low_text, high_text = (format_percent(value, "+") for value in (effect, low, high))
    return effect_text if low == high else f"{effect_text} ({low_text} to {high_text})"


def summarize_comparisons(comparisons: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each subject, with the range of its effects and its count of outcomes."""
    outcomes = [outcome for outcome in Outcome if outcome in set(comparisons["outcome"])]
    rows = []
    for subject, cases in comparisons.groupby("subject", sort=False):
        extremes = (format_percent(value, "+") for value in cases["effect"].agg(["min", "max"]))
        counts = [(cases["outcome"] == outcome).sum() for outcome in outcomes]
        label = subject[0].upper() + subject[1:]
        rows.append((label, " to ".join(dict.fromkeys(extremes)), *counts))
    return pd.DataFrame(rows, columns=["Comparison", "Effects", *map(str.capitalize, outcomes)])


def format_claims_page(tables: ClaimTables, smallest_effect: float) -> str:
    """Return `claims.md`: every verdict in one table, then a section for each claim."""
    overview = format_findings(tables.claims, {"id": "Id", "claim": "Claim", "basis": "Tested on"})
    parts = [
        "# The papers' claims\n",
        to_markdown(overview, METHOD_SUMMARY.format(threshold=smallest_effect)),
    ]
    for claim in tables.claims.to_dict("records"):
        parts.append(f"## {claim['id']}: {claim['verdict']}\n")
        parts.append(f"**{escape_markdown(claim['claim'])}.**\n")
        details = [*tables.list_details(claim), f"Evidence: {claim['evidence']}"]
        parts.append("".join(f"- {escape_markdown(detail)}\n" for detail in details))
        for caption, table in tables.list_detail_tables(claim["id"]).items():
            parts.append(to_markdown(table, caption))
    return "\n".join(parts)
