"""`results/report.html`: the verdicts, then each result with the claims that it decides."""

import shlex
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from sparsesense.report import page
from sparsesense.report.studies.catalogue import Result
from sparsesense.report.studies.claims_display import ClaimTables
from sparsesense.report.studies.overview import build_overview
from sparsesense.report.tables import read_table

TITLE = "Two papers on sparse sensing, claim by claim"
# By `Result.part`, in page order. Any other part follows, with its key as the title.
CHAPTER_TITLES = {
    "replication": "Other networks",
    "added": "Added data sets",
    "poster": "The DSAR poster",
    "hybrid": "The hybrid paper",
    "model": "Our model",
    "places": "Maps and plans",
    "simulated": "The simulated city",
}
MAX_EXPANDED_ROWS = 12
MAX_TABLE_ROWS = 500


def write_report(
    results_directory: Path,
    results: Sequence[Result],
    built_targets: Collection[str],
    download_instructions: Sequence[str],
    smallest_effect: float,
    config_paths: Sequence[str] = (),
    headlines: tuple[pd.DataFrame, Sequence[str]] | None = None,
) -> None:
    """Write `report.html` in `results_directory`, reading only the files of `built_targets`.

    `config_paths` are the run's `--configfile` arguments, which the rebuild commands repeat.
    `headlines` are the headline table and its notes.
    """
    options = ["--configfile", *config_paths] if config_paths else []
    tables = ClaimTables.read(results_directory)
    replication = None
    if "replication" in built_targets:
        replication = read_table(results_directory / "tables/replication.csv")
    blocks = build_overview(tables, replication, smallest_effect)
    if headlines and len(headlines[0]):
        table, notes = headlines
        blocks.append(page.Heading("How our model does"))
        blocks += [page.Table(table, "Lower is better."), page.Note("Protocols", notes)]
    if download_instructions:
        blocks.append(page.Note("Some results need unavailable data", download_instructions))
    blocks.append(_build_command(*options))

    chapter_order = [*CHAPTER_TITLES, *(result.part for result in results)]
    sections = [
        _build_section(results_directory, result, result.target in built_targets, tables, options)
        for result in sorted(results, key=lambda result: chapter_order.index(result.part))
    ]
    page.write_page(results_directory / "report.html", TITLE, blocks, sections)


def _build_section(
    directory: Path, result: Result, is_built: bool, tables: ClaimTables, options: Sequence[str]
) -> page.Section:
    blocks: list[page.Block] = [result.caption]
    if not is_built:
        blocks.append(f"Not built: it needs the data set {result.dataset}.")
    else:
        if result.figure:
            png = (directory / f"figures/{result.target}.png").read_bytes()
            blocks.append(page.Picture(png, alt_text=result.title))
        blocks.append(_build_result_table(directory, result))
    for claim in tables.claims.to_dict("records"):
        if Path(claim["evidence"]).stem == result.target:
            blocks += _build_claim_blocks(claim, tables)
    if result.assumptions:
        blocks.append(page.Note("Our assumptions", result.assumptions))
    blocks.append(_build_command(result.target, *options))
    chapter = CHAPTER_TITLES.get(result.part, result.part)
    return page.Section(result.title, blocks, result.target, chapter)


def _build_claim_blocks(claim: dict[str, Any], tables: ClaimTables) -> list[page.Block]:
    details = [f"Claim: {claim['claim']}.", *tables.list_details(claim)]
    blocks: list[page.Block] = [
        page.Note(f"{claim['id']}: {claim['verdict']}", details, claim["id"])
    ]
    for caption, table in tables.list_detail_tables(claim["id"]).items():
        badge_column = "Verdict" if "Verdict" in table else None
        blocks.append(page.Table(table, caption, badge_column=badge_column))
    return blocks


def _build_result_table(directory: Path, result: Result) -> page.Table:
    relative_path = f"tables/{result.target}.csv"
    rows = read_table(directory / relative_path)
    caption = f"results/{relative_path}"
    if len(rows) > MAX_TABLE_ROWS:
        caption += f", the first {MAX_TABLE_ROWS} of {len(rows)} rows"
    is_collapsed = result.figure or len(rows) > MAX_EXPANDED_ROWS
    return page.Table(rows.head(MAX_TABLE_ROWS), caption, is_collapsed)


def _build_command(*arguments: str) -> page.Command:
    return page.Command(shlex.join(["./run", "snakemake", *arguments]))
