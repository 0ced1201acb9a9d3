"""An invalid config or data file is reported in at most two lines, before any job."""

import json
from pathlib import Path

import pytest
import yaml
from snakemake.utils import update_config

from sparsesense.config.root import Config, parse_config
from sparsesense.datasets import aqi36, download
from sparsesense.errors import InputError
from sparsesense.pipeline import checks

ROOT = Path(__file__).parents[2]


def load_config(*overrides):
    config = {}
    for name in (
        "config",
        "poster",
        "hybrid",
        "model",
        "verbs",
        "places",
        "replication",
        "own_data",
    ):
        config |= yaml.safe_load((ROOT / f"config/{name}.yaml").read_bytes())
    for text in overrides:
        update_config(config, yaml.safe_load(text))
    return parse_config(config)


def format_override(key, value):
    return "".join(f"{{{name}: " for name in key.split(".")) + value + "}" * len(key.split("."))


def test_committed_schema_matches_config_model():
    """To regenerate: python -m sparsesense.config.root > workflow/schemas/config.schema.json"""
    schema = json.loads((ROOT / "workflow/schemas/config.schema.json").read_bytes())
    assert schema == Config.model_json_schema()


@pytest.mark.parametrize("name", ["config", "quick", "tiny"])
def test_shipped_config_passes_checks(name):
    checks.check_settings(load_config((ROOT / f"config/{name}.yaml").read_text()))


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("bootstrap.level", "95", "bootstrap.level"),
        ("poster.forecasting.forecaster_settings.dsar.ordre", "1", "dsar: ordre: unknown key"),
        ("poster.forecasting.forecaster_settings.svr.seed", "1", "seed is set by the data set"),
        ("poster.forecasting.grids.dsar.order", "[1, 2, 0]", "grids: settings of dsar: order"),
        ("poster.forecasting.prepared.arima", "[topics]", "prepared: settings of arima"),
        ("poster.forecasting.imputer", "linear", "imputer: settings of linear: looks_ahead"),
        ("poster.forecasting.weights_figure.station", "Paris", "station: choose from"),
        ("poster.allocation.strategy_settings.ewiem.learning_rate", "-1", "learning_rate"),
        ("poster.allocation.experts_sensors", "[40]", "experts_sensors must be among"),
        ("hybrid.intel.imputer_settings.hybrid.alpha", "2", "intel: settings of hybrid: alpha"),
        (
            "poster.forecasting.ablation.variants",
            "[{label: mine, method: dsar, settings: {}, grid: {weights: [topics, topcs]}}]",
            "variant 'mine', grid: settings of dsar: weights",
        ),
        (
            "model.aqi36.variants",
            "[{label: mine, method: linear, settings: {depth: 1}}]",
            "model.aqi36, variant 'mine'.*depth: unknown key",
        ),
        (
            "own_datasets",
            "[{name: beijing, readings: a}]",
            "a built-in data set has this name",
        ),
        ("own_datasets", "[{name: a, readings: a, options: {vlaue: x}}]", "vlaue: unknown key"),
        ("own_datasets", "[{name: a, readings: a}, {name: a, readings: b}]", "a is listed twice"),
        ("verdicts.smallest_effect_percent", "-1", "smallest_effect_percent"),
        ("replication.grids.dsar.order", "[0]", "replication.grids: settings of dsar: order"),
        ("replication.imputers", "[linear]", "replication.imputers: settings of linear"),
        (
            "own_datasets",
            "[{name: a, readings: a, title: Intel Lab, replication: true}]",
            "needs its own title",
        ),
        ("own_datasets", "[{name: a, readings: nowhere.csv}]", "nowhere.csv does not exist"),
    ],
)
def test_checks_name_invalid_value(key, value, message):
    with pytest.raises(InputError, match=message):
        config = load_config(format_override(key, value))
        checks.check_paths(config, None)
        checks.check_settings(config)


@pytest.fixture
def mirror_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mirror/aqi36").mkdir(parents=True)
    return Path("mirror/aqi36")


def test_verify_local_copies_accepts_empty_mirror(mirror_directory):
    download.verify_local_copies("aqi36", "mirror")


def test_verify_local_copies_rejects_partial_mirror(mirror_directory):
    (mirror_directory / aqi36.FILES[1].name).touch()
    with pytest.raises(InputError, match=f"mirror/aqi36 lacks {aqi36.FILES[0].name}"):
        download.verify_local_copies("aqi36", "mirror")


def test_verify_local_copies_rejects_partial_download(mirror_directory):
    Path("data/raw/aqi36").mkdir(parents=True)
    with pytest.raises(InputError, match="delete data/raw/aqi36"):
        download.verify_local_copies("aqi36", None)


def run_until_error(project, directory, override):
    """Return the short error message of a run that must fail before its first job."""
    (directory / "more.yaml").write_text(override)
    configs = ("config/tiny.yaml", directory / "more.yaml")
    output = project.run_workflow(
        "hybrid_table1", "--directory", directory, configs=configs, should_fail=True
    )
    assert "Traceback" not in output and not (directory / "logs").exists()
    message = output[output.index("Error: ") :]
    assert len(message.splitlines()) <= 2
    return message


@pytest.mark.parametrize(
    ("key", "value"), [("bootstrap.levle", "0.9"), ("poster.forecasting.grids.dsar.order", "[0]")]
)
def test_invalid_config_fails_before_first_job(project, tmp_path, key, value):
    assert key.rpartition(".")[2] in run_until_error(project, tmp_path, format_override(key, value))


def test_missing_mirror_fails_before_first_job(project, tmp_path, monkeypatch):
    monkeypatch.setitem(project.environment, "SPARSESENSE_MIRROR", "mirorr")
    assert "mirorr is not a directory" in run_until_error(project, tmp_path, "{}")


@pytest.mark.parametrize("data_directory", ["mirror", "data/raw"])
def test_corrupt_file_fails_before_first_job(project, tmp_path, monkeypatch, data_directory):
    monkeypatch.setitem(project.environment, "SPARSESENSE_MIRROR", "mirror")
    for directory in ("mirror", f"{data_directory}/aqi36"):
        (tmp_path / directory).mkdir(parents=True)
    corrupt_path = f"{data_directory}/aqi36/{aqi36.FILES[0].name}"
    (tmp_path / corrupt_path).write_text("cut off")
    message = run_until_error(project, tmp_path, "skip: {datasets: [beijing, intel]}")
    assert f"{corrupt_path} has the wrong checksum" in message
