"""The verdict and headline tables of the README and the report, built from the results."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from sparsesense.evaluation.verdicts import Verdict, join_words
from sparsesense.papers.dsar.labels import EQUAL_TERMS_SUFFIX
from sparsesense.report.studies.claims_display import describe_disagreements
from sparsesense.report.studies.overview import summarize_replication
from sparsesense.report.tables import read_table, to_markdown

BLOCK_PATTERN = re.compile(r"(?s)(<!-- from results/reference: (\w+) -->\n).*?(<!-- end -->)")
BASIS_NAMES = {
    "real data": "real data",
    "formula": "the paper's formula",
    "our simulator": "our simulator",
}
HEADLINE_COLUMNS = ["Task", "Metric", "Ours", "Our method", "Rival", "Rival method"]


class Headline(NamedTuple):
    rows: list[tuple[str, ...]]  # the cells under `HEADLINE_COLUMNS`
    note: str  # the protocol and caveats


def update_blocks(text: str, results_directory: Path) -> str:
    """Return `text` with each marked block regenerated from `results_directory`."""
    formatters = {
        "verdicts": _format_verdicts,
        "replication": _format_replication,
        "headlines": _format_headlines,
    }
    return BLOCK_PATTERN.sub(
        lambda match: match[1] + formatters[match[2]](results_directory) + match[3], text
    )


def build_headlines(
    results_directory: Path, built_targets: Collection[str] | None = None
) -> tuple[pd.DataFrame, list[str]]:
    """Return the table that compares our methods with their rivals, and its notes.

    If `built_targets` is given, a headline whose table or rows are missing is omitted.
    """
    builders = {
        "forecast_margins": _summarize_forecasting,
        "sensors_needed": _summarize_allocation,
        "intel_margins": _summarize_intel,
        "aqi36": _summarize_aqi36,
        "replication_model": _summarize_other_networks,
    }
    headlines = []
    for target, summarize in builders.items():
        try:
            if built_targets is None or target in built_targets:
                headlines.append(summarize(pd.read_csv(results_directory / f"tables/{target}.csv")))
        except KeyError:
            if built_targets is None:
                raise
    rows = [row for headline in headlines for row in headline.rows]
    return pd.DataFrame(rows, columns=HEADLINE_COLUMNS), [headline.note for headline in headlines]


def _format_verdicts(results_directory: Path) -> str:
    claims = read_table(results_directory / "claims.csv")
    labels = {"id": "Id", "claim": "Claim", "verdict": "Verdict", "reason": "Why"}
    tables = [
        to_markdown(rows[list(labels)].rename(columns=labels), f"Tested on {BASIS_NAMES[basis]}:")
        for basis, rows in claims.groupby("basis", sort=False)
    ]
    if disagreements := describe_disagreements(read_table(results_directory / "readings.csv")):
        tables.append(f"Other interpretations reverse some verdicts. {' '.join(disagreements)}\n")
    return "\n".join(tables)


def _format_replication(results_directory: Path) -> str:
    claims = read_table(results_directory / "claims.csv")
    replication = read_table(results_directory / "tables/replication.csv")
    return "".join(f"- {sentence}\n" for sentence in summarize_replication(claims, replication))


def _format_headlines(results_directory: Path) -> str:
    table, notes = build_headlines(results_directory)
    return to_markdown(table, "Lower is better.") + "\n" + "".join(f"- {note}\n" for note in notes)


def _summarize_forecasting(table: pd.DataFrame) -> Headline:
    cases = table.set_index("method").loc[[f"boosted{EQUAL_TERMS_SUFFIX}"]]
    rows: list[tuple[str, ...]] = [
        (
            f"Forecast Beijing PM2.5, {case.horizon} h",
            "RMSE",
            f"{case.rmse:.1f} (tie)" if case.outcome == "ties" else f"{case.rmse:.1f}",
            "boosted",
            f"{case.rival_rmse:.1f}",
            case.best_rival.removesuffix(EQUAL_TERMS_SUFFIX).upper(),
        )
        for case in cases.set_index("sparsity").loc[[0.5]].itertuples()
    ]
    win_count = (cases["outcome"] == "wins").sum()
    tie_count = (cases["outcome"] == "ties").sum()
    note = (
        "Beijing: half of the readings are missing, and every method gets one year of history and "
        "no weather. The rival is the best of the poster's five methods. A win must exceed the "
        "smallest effect of interest, as a paper's claim must. "
        f"Of all {len(cases)} combinations of horizon and sparsity, we "
        f"win {win_count}, tie {tie_count} and lose {len(cases) - win_count - tie_count}."
    )
    return Headline(rows, note)


def _summarize_allocation(table: pd.DataFrame) -> Headline:
    cases = table.set_index("forecaster").loc[["dsar"]]
    counts, rival_counts = (
        ", ".join(map("{:g}".format, cases[name])) for name in ("k", "k_needed")
    )
    row = ("Select Beijing stations", "Sensors", counts, "variance", rival_counts, "EWIEM")
    note = "Stations: EWIEM needs its numbers of sensors to match the RMSE that ours give. "
    note += "DSAR forecasts for both."
    return Headline([row], note)


def _summarize_intel(table: pd.DataFrame) -> Headline:
    case = table.set_index(["method", "rival", "variable"]).loc["kalman", "hybrid_tuned", "all"]
    ratio = f"{case['ratio']:.2f}"
    row = ("Fill Intel Lab motes", "Relative MAE", ratio, "kalman", "1.00", "hybrid, α tuned")
    note = (
        "Intel Lab: the ratio is the mean over variables and missing rates, with the confidence "
        f"interval {case['ci_low']:.2f} to {case['ci_high']:.2f}."
    )
    return Headline([row], note)


def _summarize_aqi36(table: pd.DataFrame) -> Headline:
    maes = table.set_index("method")["mae"].map("{:.2f}".format)
    rows: list[tuple[str, ...]] = [
        ("Fill AQI-36", "MAE", maes["boosted in 36-hour windows"], "boosted", maes[rival], rival)
        for rival in ("SPIN-H", "CSDI", "PriSTI")
    ]
    note = (
        "AQI-36: the rivals' figures are published ones, from 36-hour windows, so ours uses the "
        f"same windows ({maes['boosted']} with the whole record). SPIN-H is scored per window; the "
        "figures of CSDI and PriSTI are second-hand."
    )
    return Headline(rows, note)


def _summarize_other_networks(table: pd.DataFrame) -> Headline:
    tasks = {"D1": "forecasting", "D5": "selecting stations", "H4": "filling"}
    tested = table[table["verdict"] != Verdict.NOT_RUN]
    if tested.empty:
        raise KeyError("replication_model has no verdict")
    sentences = []
    for (claim_id, method), rows in tested.groupby(["claim", "method"], sort=False):
        win_count = (rows["verdict"] == Verdict.REPRODUCED).sum()
        sentence = f"In {tasks[claim_id]}, {method} passes on {win_count} of {len(rows)}"
        if len(losses := rows.loc[rows["ci_high"] < 0, "network"]):
            sentence += f", and loses to a rival on {join_words(losses)}"
        sentences.append(f"{sentence}.")
    note = (
        "Other networks: we give our methods the papers' test, to beat every rival in every case."
    )
    return Headline([], " ".join([note, *sentences]))
