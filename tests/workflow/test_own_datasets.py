"""The command `reproduce` on a user's data set, configured as the docs show."""

import os
import re
from pathlib import Path

import pandas as pd
import pytest
import yaml

from sparsesense import registry
from sparsesense.panel import Panel

ROOT = Path(__file__).parents[2]
REPRODUCE = {"module": ("sparsesense", "reproduce"), "configs": ("config/tiny.yaml", "own.yaml")}
STUDIES = ("forecasting", "filling", "allocation")


@pytest.fixture(scope="module")
def built_project(project, city):
    guide = (ROOT / "docs/running.md").read_text()
    config = yaml.safe_load(re.search(r"```yaml\n(own_datasets:.*?)```", guide, re.DOTALL)[1])
    config["own_datasets"][0]["replication"] = True
    other_targets = [
        "hybrid_table1",
        "hybrid_figure2",
        "hybrid_table3",
        "hybrid_table4",
        "hybrid_figure5",
    ]
    skipped_targets = yaml.safe_load((ROOT / "config/tiny.yaml").read_bytes())["skip"]["results"]
    config["skip"] = {
        "results": skipped_targets + other_targets,
        "datasets": list(registry.DATASETS),
    }
    (project.root / "own.yaml").write_text(yaml.safe_dump(config))
    (project.root / "config/claims_hybrid.yaml").unlink()  # their simulations take long
    directory = project.root / "exports/harbour"
    directory.mkdir(parents=True)
    for station, values in zip(city.stations, city.values.T, strict=True):
        table = pd.DataFrame({"time": city.times, "NO2": values.round(1), "O3": 1}).fillna(-999)
        table.to_csv(directory / f"{station}.csv", index=False)

    project.run_workflow(**REPRODUCE)
    return project


def test_panel_applies_reading_options(built_project, city):
    panel = Panel.load(built_project.root / "data/panels/harbour/readings.npz")
    assert (panel.observed == city.observed).all()


@pytest.mark.parametrize("study", STUDIES)
def test_report_includes_study(built_project, study):
    html = (built_project.root / "results/report.html").read_text()
    assert f"results/tables/harbour_{study}.csv" in html
    assert f"./run snakemake harbour_{study} --configfile " in html


def test_replication_judges_own_dataset_beside_skipped_one(built_project):
    table = pd.read_csv(built_project.root / "results/tables/replication.csv").set_index("network")
    assert table.loc["Simulated city", "verdict"] == "not run"
    assert table.loc["harbour", "claim"] == "D6"
    assert table.loc["harbour", "ci_low"] < table.loc["harbour", "ci_high"]


def test_forecasting_scores_last_quarter(built_project, city):
    table = pd.read_csv(built_project.root / "results/tables/harbour_forecasting.csv")
    assert set(table["n"]) == {city.observed[len(city) * 3 // 4 :].sum()}


def test_second_run_plans_no_job(built_project):
    assert not built_project.list_planned_jobs(**REPRODUCE)


def test_snakemake_report_includes_results(built_project):
    built_project.run_workflow("--report", "provenance.html", **REPRODUCE)
    html = (built_project.root / "provenance.html").read_text()
    assert "harbour_filling.png" in html
    assert "harbour_filling.csv" in html


def test_template_edit_reruns_only_report(built_project):
    with built_project.edit_file("src/sparsesense/report/page.html.jinja", "\n", "\n\n"):
        assert built_project.list_planned_jobs(**REPRODUCE) == {"write_report/report"}


def test_older_replacement_file_reruns_studies(built_project):
    path = next((built_project.root / "exports/harbour").iterdir())
    with built_project.edit_file(path, ".1,", ".2,"):
        os.utime(path, (1e9, 1e9))  # as when an older export replaces the file
        jobs = built_project.list_planned_jobs(**REPRODUCE)
    assert {"read_own_data/harbour/readings", "write_report/report"} < jobs
