"""Results are deterministic, and are rebuilt exactly when their inputs change."""

import os
import signal
import time

import pytest

TARGETS = [f"simulated_city_{study}" for study in ("forecasting", "filling", "allocation")]
EXPERIMENT = "simulated_city/sparsity"
SCORING_JOBS = {f"score_forecasts/{EXPERIMENT}", "plot_sparsity/simulated_city_forecasting"}
DSAR_JOBS = {
    f"tune_forecaster/{EXPERIMENT}/dsar",
    f"fit_forecast/{EXPERIMENT}/seed0/dsar",
    *SCORING_JOBS,
}
DSAR_LOOP_JOBS = {
    "close_loop/simulated_city/dsar+ewiem",
    "plot_allocation/simulated_city_allocation",
}
FILLING_JOBS = {"fill_gaps/simulated_city_filling/linear", "score_fills/simulated_city_filling"}


def read_tables(directory):
    return {path.name: path.read_bytes() for path in directory.glob("results/tables/*")}


@pytest.fixture(scope="module")
def built_project(project):
    project.run_workflow(*TARGETS, "--cores", "1")
    assert len(read_tables(project.root)) == 3 * len(TARGETS)
    return project


def test_killed_run_on_two_cores_resumes_to_identical_tables(built_project, tmp_path):
    arguments = (*TARGETS, "--cores", "2", "--directory", tmp_path)
    # This directory is created as its job starts.
    topics_directory = tmp_path / f"data/forecasting/{EXPERIMENT}/seed0/topics"
    with built_project.start_workflow(*arguments, "--quiet", "all") as process:
        while not topics_directory.exists():
            assert process.poll() is None, process.stdout.read()
            time.sleep(0.005)
        os.killpg(process.pid, signal.SIGKILL)
    assert not list(tmp_path.glob("results/tables/simulated_city_forecasting.*"))
    built_project.run_workflow(*arguments, "--unlock")
    built_project.run_workflow(*arguments)
    assert read_tables(tmp_path) == read_tables(built_project.root)


def test_second_run_does_nothing(built_project):
    assert "Nothing to be done" in built_project.run_workflow(*TARGETS)


@pytest.mark.parametrize(
    ("file", "old", "new", "expected"),
    [
        ("src/sparsesense/papers/dsar/dsar.py", "\n", "\n# edited\n", DSAR_JOBS | DSAR_LOOP_JOBS),
        ("config/tiny.yaml", "sharpness: [1, 4]", "sharpness: [1, 2]", DSAR_JOBS),
        ("config/poster.yaml", "learning_rate: 0.3", "learning_rate: 0.1", DSAR_LOOP_JOBS),
        ("src/sparsesense/registry.py", "linear:Linear", "linear:Other", FILLING_JOBS),
        ("src/sparsesense/registry.py", "FORECASTERS = {", 'FORECASTERS = {"new": "a:B",', set()),
        ("src/sparsesense/config/poster.py", "\n", "\n# edited\n", set()),
    ],
    ids=["module", "grid", "setting", "registry target", "registry line", "config model"],
)
def test_edit_reruns_exactly_its_dependents(built_project, file, old, new, expected):
    with built_project.edit_file(file, old, new):
        assert built_project.list_planned_jobs(*TARGETS) == expected


def test_lock_file_edit_reruns_every_job(built_project):
    with built_project.edit_file("envs/requirements.txt", "numpy==", "numpy==1"):
        assert (
            built_project.list_planned_jobs(*TARGETS)
            == built_project.list_planned_jobs(*TARGETS, "--forceall")
            > DSAR_JOBS
        )


def test_changed_date_parameter_reruns_job(built_project, tmp_path):
    job = (f"data/forecasting/{EXPERIMENT}/seed0/fill", "--directory", tmp_path)
    with built_project.edit_file(
        "config/poster.yaml", "test_start: 0.75", "test_start: 2020-03-01"
    ):
        built_project.run_workflow(*job)
    with built_project.edit_file(
        "config/poster.yaml", "test_start: 0.75", "test_start: 2020-03-02"
    ):
        assert built_project.list_planned_jobs(*job) == {f"impute_panel/{EXPERIMENT}/seed0"}


def test_failed_job_logs_traceback(built_project, tmp_path):
    panel = "simulated_city/concentration"
    with built_project.edit_file(
        "src/sparsesense/datasets/simulated_city.py", "seed=0)", "seed=1 // 0)"
    ):
        built_project.run_workflow(
            f"data/panels/{panel}.npz", "--directory", tmp_path, should_fail=True
        )
    log = (tmp_path / f"logs/add_locations/{panel}.log").read_text()
    assert "Traceback" in log and "seed=1 // 0" in log and "ZeroDivisionError" in log
    assert not list(tmp_path.rglob("*.npz"))
