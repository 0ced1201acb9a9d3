"""External methods in the workflow, and their isolation from held-out readings."""

import numpy as np
import pandas as pd
import pytest
import yaml

from sparsesense.panel import Panel

MODULE = """
from sparsesense.forecasters.persistence import Persistence
from sparsesense.imputers.linear import Linear
from sparsesense.strategies.random import Random
from .parts import SCALE

class Line(Linear): pass
class Same(Persistence): pass
class Any(Random): pass
"""
CONFIG = {
    "own_datasets": [{"name": "own", "readings": "own.csv", "sparsities": [0.5], "sensors": [2]}],
    "poster": {
        "forecasting": {"methods": ["dsar", "lab.methods:Same"]},
        "allocation": {
            "pairs": [
                {"forecaster": "dsar", "strategy": "ewiem", "every_seed": False},
                {"forecaster": "persistence", "strategy": "lab.methods:Any", "every_seed": False},
            ]
        },
    },
    "model": {
        "filling": {
            "patterns": ["points"],
            "variants": [{"label": "theirs", "method": "lab.methods:Line", "settings": {}}],
        }
    },
}
CONFIGS = ("config/tiny.yaml", "lab.yaml")
TARGETS = ("own_forecasting", "own_filling", "own_allocation")


def write_readings(project, panel):
    pd.DataFrame(panel.values, panel.times, panel.stations).to_csv(project.root / "own.csv")


@pytest.fixture(scope="module")
def built_project(project, city):
    (project.root / "lab").mkdir()
    (project.root / "lab/methods.py").write_text(MODULE)
    (project.root / "lab/parts.py").write_text("SCALE = 1\n")
    (project.root / "lab.yaml").write_text(yaml.safe_dump(CONFIG))
    write_readings(project, city.rows(0, 300))
    project.run_workflow(*TARGETS, configs=CONFIGS)
    return project


def test_external_methods_appear_in_tables(built_project):
    names = ("lab.methods:Same", "theirs", "lab.methods:Any")
    for target, name in zip(TARGETS, names, strict=True):
        assert name in (built_project.root / f"results/tables/{target}.csv").read_text()


def test_external_code_edit_reruns_only_its_jobs(built_project):
    with built_project.edit_file("lab/parts.py", "1", "2"):
        jobs = built_project.list_planned_jobs(*TARGETS, configs=CONFIGS)
    assert "fill_gaps/own_filling/theirs" in jobs
    assert not any(job.endswith("/dsar") for job in jobs)


def test_held_out_readings_affect_only_scores(built_project, city):
    def read_files(*patterns):
        files = [file for pattern in patterns for file in built_project.root.glob(pattern)]
        assert len(files) >= len(patterns)
        return {file: file.read_bytes() for file in files}

    intermediate_patterns = (
        "data/f*/own*/**/*.np?",
        "results/f*/own*/**/*.npz",
        "results/f*/own/**/*.json",
    )
    score_patterns = [f"results/tables/{target}.csv" for target in TARGETS[:2]]
    intermediate_files = read_files(*intermediate_patterns)
    score_files = read_files(*score_patterns)
    masked = np.load(
        built_project.root / "data/forecasting/own/sparsity/seed0/masked/points_0.5.npy"
    )
    visible = Panel.load(built_project.root / "data/filling/own_filling/points/visible.npz")
    panel = city.rows(0, 300)
    holdout_mask = np.isnan(masked) & ~visible.observed
    write_readings(built_project, panel.with_values(panel.values + 30 * holdout_mask))
    built_project.run_workflow(*TARGETS[:2], configs=CONFIGS)
    assert read_files(*intermediate_patterns) == intermediate_files
    assert all(new != score_files[file] for file, new in read_files(*score_patterns).items())
