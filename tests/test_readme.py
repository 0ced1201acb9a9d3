"""The README's generated blocks, the reference results, and the manual's links."""

import re
import shutil
from pathlib import Path

import pandas as pd
import pytest

from sparsesense.pipeline import headlines

ROOT = Path(__file__).parents[1]
REFERENCE = ROOT / "results/reference"
README = (ROOT / "README.md").read_text("utf-8")


def test_readme_blocks_match_reference():
    assert headlines.update_blocks(README, REFERENCE) == README


@pytest.fixture
def results_directory(tmp_path):
    return shutil.copytree(REFERENCE, tmp_path / "results", ignore=shutil.ignore_patterns("*.png"))


def replace_text(path, old, new):
    path.write_text(path.read_text("utf-8").replace(old, new), "utf-8")


def test_verdict_block_follows_claims(results_directory):
    replace_text(results_directory / "claims.csv", ",reproduced,", ",not run,")
    assert "| not run |" in headlines.update_blocks(README, results_directory)


def test_forecast_headline_marks_ties_and_counts_losses(tmp_path):
    (tmp_path / "tables").mkdir()
    (tmp_path / "tables/forecast_margins.csv").write_text(
        "method,horizon,sparsity,rmse,best_rival,rival_rmse,outcome\n"
        "boosted,1,0.5,1,dsar,9,wins\n"
        "boosted on equal terms,1,0.5,2,dsar,2.1,ties\n"
        "boosted on equal terms,6,0.5,5,svr on equal terms,4,loses\n"
        "boosted on equal terms,6,0.9,7,dsar,6.9,may lose\n"
    )
    table, (note,) = headlines.build_headlines(tmp_path, ["forecast_margins"])
    cells = table[["Ours", "Rival", "Rival method"]].to_numpy().tolist()
    assert cells == [["2.0 (tie)", "2.1", "DSAR"], ["5.0", "4.0", "SVR"]]
    assert "win 0, tie 1 and lose 2" in note


def test_headlines_omit_missing_tables_and_rows(results_directory):
    replace_text(results_directory / "tables/intel_margins.csv", "hybrid_tuned", "other")
    table, notes = headlines.build_headlines(results_directory, ["aqi36", "intel_margins"])
    assert set(table["Task"]) == {"Fill AQI-36"}
    assert len(notes) == 1


def test_relative_links_resolve_to_files():
    pages = [ROOT / "README.md", ROOT / "data/README.md", *ROOT.glob("docs/*.md")]
    links = [
        page.parent / link
        for page in pages
        for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8"))
    ]
    assert links
    assert [link for link in links if not link.exists()] == []


@pytest.mark.parametrize("target", ["dsar_tuning", "hybrid_tuning"])
def test_reference_has_no_setting_on_grid_edge(target):
    assert set(pd.read_csv(REFERENCE / f"tables/{target}.csv")["on_edge"]) == {False}


def test_reference_verdicts_replicate_with_fresh_seeds():
    deciding = pd.read_csv(REFERENCE / "tables/hybrid_replication.csv").groupby("id").first()
    assert deciding["verdict"].to_dict() == deciding["with_fresh_seeds"].to_dict() != {}
