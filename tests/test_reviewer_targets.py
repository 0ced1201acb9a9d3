"""The targets `all` and `verify`, on a copy of the workflow with a reduced catalogue."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import yaml

ROOT = Path(__file__).parents[1]


def reduce_catalogue(project, claim_ids, targets):
    for path in [*project.glob("config/claims_*"), *project.glob("config/results_*")]:
        path.unlink()
    for prefix, key, values in (("claims", "id", claim_ids), ("results", "target", targets)):
        name = f"config/{prefix}_hybrid.yaml"
        entries = yaml.safe_load((ROOT / name).read_bytes())
        selected = [entry for entry in entries if entry[key] in values]
        (project / name).write_text(yaml.safe_dump(selected))


def run_module(project, module, *arguments):
    environment = os.environ | {"SPARSESENSE_MIRROR": "mirror"}  # empty, and disables downloads
    command = [sys.executable, "-m", module, *arguments]
    return subprocess.run(command, cwd=project, env=environment, capture_output=True, text=True)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """A workflow with the claim H1, which needs no data, and H4, whose data is unavailable."""
    directory = tmp_path_factory.mktemp("project")
    for name in ("workflow", "config", "profiles", "envs"):
        shutil.copytree(ROOT / name, directory / name)
    shutil.copy(ROOT / "Snakefile", directory)
    (directory / "mirror").mkdir()
    config = directory / "config/config.yaml"
    config.write_text(config.read_text().replace("datasets: []", "datasets: [simulated_city]"))
    reduce_catalogue(directory, ["H1", "H4"], ["hybrid_figure2", "hybrid_figure3"])
    return directory


@pytest.fixture(scope="module")
def runs(project):
    """The processes of two consecutive runs of the default target."""
    return [run_module(project, "snakemake") for _ in range(2)]


@pytest.mark.parametrize(("run_index", "expected"), [(0, "Finished"), (1, "Nothing to be done")])
def test_run_without_data_succeeds_and_lists_missing_files(runs, run_index, expected):
    process = runs[run_index]
    assert process.returncode == 0, process.stderr
    assert expected in process.stderr
    assert "data.txt.gz" in process.stderr
    assert process.stderr.endswith("SPARSESENSE_MIRROR=mirror\n")


def test_run_without_data_marks_claim_not_run(project, runs):
    verdicts = pd.read_csv(project / "results/claims.csv")["verdict"]
    assert verdicts.tolist() == ["reproduced", "not run"]


def test_verify_fails_on_claim_not_run(project, runs):
    process = run_module(project, "snakemake", "verify")
    assert process.returncode
    assert "H4: not run" in process.stderr


@pytest.fixture(scope="module")
def refreshed_project(project, runs, tmp_path_factory):
    """A copy with H1 alone, and with its reference refreshed from its results."""
    directory = shutil.copytree(project, tmp_path_factory.mktemp("refreshed") / "project")
    reduce_catalogue(directory, ["H1"], ["hybrid_figure2"])
    assert run_module(directory, "snakemake", "claims").returncode == 0
    (directory / "README.md").write_text("<!-- from results/reference: verdicts -->\n<!-- end -->")
    assert run_module(directory, "sparsesense.pipeline.reference").returncode == 0
    return directory


def test_refresh_writes_verdicts_to_readme(refreshed_project):
    readme = (refreshed_project / "README.md").read_text("utf-8")
    assert "opportunistic phones | reproduced | Even in the closest case" in readme


def test_verify_passes_until_reference_changes(refreshed_project):
    assert run_module(refreshed_project, "snakemake", "verify").returncode == 0
    path = refreshed_project / "results/reference/tables/hybrid_figure2.csv"
    path.write_text(path.read_text().replace("0.05184", "0.06"))
    os.utime(path, (0, 0))  # so that the modification time cannot trigger the rerun
    process = run_module(refreshed_project, "snakemake", "verify")
    assert process.returncode
    assert "hybrid_figure2: success differs" in process.stderr
