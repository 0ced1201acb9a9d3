"""The catalogue of claims, the claims table, and the report page."""

from pathlib import Path

import pandas as pd
import pytest
import yaml

from sparsesense.errors import InputError
from sparsesense.evaluation.verdicts import FINDING_COLUMNS
from sparsesense.report.studies.catalogue import Claim, Result, read_claims, read_results
from sparsesense.report.studies.claims_display import (
    ClaimTables,
    describe_disagreements,
    format_claims_page,
)
from sparsesense.report.studies.claims_table import (
    build_claims_table,
    build_comparisons_table,
    collect_findings,
)
from sparsesense.report.studies.overview import summarize_replication
from sparsesense.report.studies.results import write_report

CONFIG = Path(__file__).parents[1] / "config"
HOLDS, FAILS = "reproduced", "not reproduced"
CLAIM = {"id": "X1", "claim": "A < B", "published": "Table 1", "basis": "real data"}
CLAIM |= {"test": "B − A > 0", "study": "ran", "evidence": "results/tables/here.csv"}
CLAIMS = [
    Claim(**CLAIM),
    Claim(**CLAIM | {"id": "X2", "study": "blocked", "evidence": "results/figures/away.png"}),
    Claim(**CLAIM | {"id": "X3", "study": "blocked", "checkable": False, "reason": "No protocol."}),
]


def build_tables(verdicts=("reproduced",), claims=CLAIMS):
    """Return the tables of claims, interpretations and comparisons, given the `verdicts` of X1."""
    rows = []
    for index, verdict in enumerate(verdicts):
        comparisons = [
            {"subject": "B against A", "outcome": outcome, "effect": effect + index}
            for outcome, effect in [("as claimed", 2.5), ("as claimed", 40), ("unclear", 3)]
        ]
        rows.append(("X1", f"at {index}", verdict, "B wins.", "2 to 3", 2.5, 2, 3, comparisons))
    study_findings = {"ran": pd.DataFrame(rows, columns=FINDING_COLUMNS)}
    findings = collect_findings(claims, study_findings, missing_datasets={"blocked": "moon"})
    return ClaimTables(
        build_claims_table(claims, findings),
        findings.drop(columns="comparisons"),
        build_comparisons_table(findings),
    )


def test_claims_table_gives_finding_or_reason_for_none():
    assert build_tables().claims[["verdict", "measured", "reason"]].to_numpy().tolist() == [
        ["reproduced", "2 to 3", "B wins."],
        ["not run", "Needs the data set moon.", "Needs the data set moon."],
        ["not checkable", "No protocol.", "No protocol."],
    ]


@pytest.mark.parametrize(
    ("verdicts", "holds_in"),
    [([HOLDS, HOLDS, "not run"], "2 of 2"), ([FAILS, HOLDS, "inconclusive"], "1 of 3")],
)
def test_claims_table_uses_first_verdict(verdicts, holds_in):
    row = build_tables(verdicts).claims.iloc[0]
    assert (row["verdict"], row["holds_in"]) == (verdicts[0], holds_in)


@pytest.mark.parametrize(
    ("verdicts", "expected"),
    [
        ([HOLDS, "inconclusive"], []),
        ([HOLDS, FAILS, HOLDS, FAILS], ["X1 is not reproduced at 1 or at 3."]),
        ([FAILS, HOLDS], ["X1 is reproduced at 1."]),
    ],
)
def test_disagreements_name_interpretations_with_opposite_verdict(verdicts, expected):
    assert describe_disagreements(build_tables(verdicts).interpretations) == expected


def test_claims_page_has_effect_and_summary_of_deciding_comparisons():
    markdown = format_claims_page(build_tables([HOLDS, FAILS]), smallest_effect=1)
    assert "| reproduced | +2.5% (+2.0% to +3.0%) | B wins. |" in markdown
    assert "| B against A | +2.5% to +40% | 2 | 1 |" in markdown
    assert "| at 1 | not reproduced |" in markdown


@pytest.mark.parametrize(
    ("verdicts", "expected"),
    [
        ([HOLDS, HOLDS, "not run"], "holds on all 2 networks"),
        ([FAILS, FAILS, FAILS], "fails on all 3 networks"),
        (
            [FAILS, HOLDS, "inconclusive"],
            "holds on b; fails on a; is inconclusive on c",
        ),
    ],
)
def test_replication_summary_says_where_claim_holds(verdicts, expected):
    replication = pd.DataFrame({"claim": "X1", "network": list("abc"), "verdict": verdicts})
    assert summarize_replication(build_tables().claims, replication) == [
        f"X1, “A < B”, {expected}."
    ]


def test_claims_table_rejects_study_without_finding():
    with pytest.raises(ValueError, match="no finding on X9"):
        build_tables(claims=[Claim(**CLAIM | {"id": "X9"})])


@pytest.fixture
def html(tmp_path):
    """A report in which the target `here` is built, and `away` has only a stale table."""
    for name, table in zip(
        ("claims", "readings", "comparisons"), build_tables([HOLDS, FAILS]), strict=True
    ):
        table.replace("at 0", "<i>at 0").to_csv(tmp_path / f"{name}.csv", index=False)
    (tmp_path / "tables").mkdir()
    (tmp_path / "tables/here.csv").write_text("station,mae\n<b>north,1.25\n")
    (tmp_path / "tables/away.csv").write_text("station\nstale\n")
    fields = {"title": "Title", "caption": "Caption", "assumptions": ["We guessed."]}
    results = [
        Result(target="away", dataset="moon", figure=True, part="model", **fields),
        Result(target="here", dataset=None, figure=False, part="poster", **fields),
    ]
    headlines = pd.DataFrame({"Task": ["Fill craters"]}), ["We lose."]
    write_report(tmp_path, results, ["here"], ["Put moon.csv in DIRECTORY"], 1, headlines=headlines)
    return (tmp_path / "report.html").read_text(encoding="utf-8")


def test_report_shows_verdicts_before_results(html):
    header = ["1 reproduced", "What holds", "B wins.", "Fill craters", "We lose.", "Put moon.csv"]
    sections = [
        "&lt;b&gt;north",
        "B against A",
        "&lt;i&gt;at 0",
        "We guessed.",
        "snakemake here",
        "Not built: it needs the data set moon",
    ]
    offsets = [html.index(text) for text in header + sections]
    assert offsets == sorted(offsets)


def test_report_links_claim_to_evidence(html):
    assert 'href="#X1"' in html
    assert 'id="X1"' in html


def test_report_omits_stale_table(html):
    assert "stale" not in html


def test_report_escapes_markup(html):
    assert "<i>" not in html


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ([CLAIM | {"verdict": "reproduced"}], "verdict: unknown key"),
        ([CLAIM | {"test": None}], "X1 needs a test"),
        ([CLAIM | {"checkable": False}], "needs a reason"),
        ([CLAIM, CLAIM], "X1 more than once"),
    ],
)
def test_read_claims_rejects_invalid_entry(tmp_path, entries, message):
    (tmp_path / "claims_x.yaml").write_text(yaml.safe_dump(entries))
    with pytest.raises(InputError, match=message):
        read_claims(tmp_path)


def test_evidence_target_has_dataset_of_its_study():
    datasets = yaml.safe_load((CONFIG / "config.yaml").read_bytes())["report"]["study_datasets"]
    results = {result.target: result for result in read_results(CONFIG)}
    claims = [claim for claim in read_claims(CONFIG) if claim.checkable]
    assert claims
    for claim in claims:
        assert results[Path(claim.evidence).stem].dataset == datasets.get(claim.study), claim.id
