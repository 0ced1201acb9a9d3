"""The forecasting study: splitting, masking, tuning, its config and its workflow jobs."""

import json
import subprocess
import sys
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from pydantic import ValidationError

from sparsesense import masks, registry
from sparsesense.config.poster import Poster
from sparsesense.datasets import beijing
from sparsesense.errors import InputError
from sparsesense.evaluation.forecasting import fit_and_forecast, resolve_settings, tune_forecaster
from sparsesense.evaluation.masked import load_masked, save_masked
from sparsesense.evaluation.split import count_history_steps
from sparsesense.panel import Panel
from sparsesense.papers.dsar.labels import FORECASTING_KEYS
from sparsesense.papers.dsar.topics import TopicSettings, fit_topics

ROOT = Path(__file__).parents[1]


def read_config():
    return yaml.safe_load((ROOT / "config/poster.yaml").read_bytes())["poster"]


@pytest.mark.parametrize(("test_start", "expected"), [(date(2020, 1, 3), 48), (0.75, 360)])
def test_history_steps_follow_date_or_fraction(city, test_start, expected):
    assert count_history_steps(city, test_start) == expected


def test_history_steps_reject_date_outside_record(city):
    with pytest.raises(InputError, match="no history or no test period"):
        count_history_steps(city, date(2021, 1, 1))


def test_fit_and_forecast_aligns_forecasts_with_targets(city):
    ramp = city.with_values(np.tile(np.arange(480.0)[:, None], 6))
    forecasts = fit_and_forecast(registry.forecaster("persistence", horizons=(24, 1)), ramp, 400)
    np.testing.assert_array_equal(forecasts[..., 0], np.arange(400, 480)[:, None] - [24, 1])


def test_fit_and_forecast_rejects_history_within_horizon(city):
    with pytest.raises(InputError, match="too few"):
        fit_and_forecast(registry.forecaster("persistence", horizons=(24, 1)), city, 24)


@pytest.fixture
def masked(city, tmp_path):
    save_masked(city, [("points", 0.5)], 0, tmp_path / "masked")
    return load_masked(tmp_path / "masked", ("points", 0.5))


def test_masked_panel_keeps_requested_fraction_unchanged(city, masked):
    assert masked.observed.mean() == pytest.approx(0.5, abs=0.04)
    np.testing.assert_array_equal(masked.values, city.hide(~masked.observed).values)


def test_masked_directory_omits_held_out_readings(city, masked, tmp_path):
    stored = b"".join(path.read_bytes() for path in (tmp_path / "masked").iterdir())
    assert city.values[masked.observed][0].tobytes() in stored
    held_out = city.values[city.observed & ~masked.observed]
    assert not any(value.tobytes() in stored for value in held_out)


@pytest.fixture(scope="module")
def search(city):
    grid = {"weights": ["uniform", "identity"], "order": [1, 2], "rounds": [1, 2]}
    return tune_forecaster("dsar_printed", {"rounds": 3}, grid, city, 0.3)


def test_tuning_selects_lowest_rmse(search):
    assert search["chosen"]["weights"] == "identity"
    assert search["chosen"] == min(search["trials"], key=lambda trial: trial["rmse"])["settings"]


def test_tuning_skips_fixed_settings(search):
    assert set(search["chosen"]) == {"weights", "order"}
    assert len(search["trials"]) == 3


def test_resolve_settings_merges_files_tuning_and_config(tmp_path):
    searches = [
        {"sparsity": s, "chosen": {"order": order, "rounds": 1}} for s, order in ((0, 1), (0.5, 3))
    ]
    (tmp_path / "tuning.json").write_text(json.dumps(searches))
    inputs = {"masked": "m", "fill": "f", "tuning": tmp_path / "tuning.json"}
    settings = resolve_settings(("shifted", 0.5), {"rounds": 9}, inputs)
    assert settings == {"fill": Path("f/shifted_0.5.npz"), "order": 3, "rounds": 9}


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("methods", ["dsar", "dsar"], "listed twice"),
        ("outages", {"patterns": ["storms"], "sparsity": 0.5}, "choose from"),
        ("outages", {"patterns": ["shifted"], "sparsity": 0.4}, "outages.sparsity"),
        ("topics", {"colour": 1}, "colour"),
    ],
)
def test_poster_config_error_names_invalid_key(key, value, message):
    config = read_config()
    config["forecasting"][key] = value
    with pytest.raises(ValidationError, match=message):
        Poster.model_validate(config)


def test_dsar_beats_persistence_on_dense_beijing(mirror):
    panel = beijing.load(mirror / "beijing", "PM2.5")
    history_steps = count_history_steps(panel, date(2016, 3, 1))

    def compute_rmse(method):
        forecasts = fit_and_forecast(registry.forecaster(method), panel, history_steps)[:, 0]
        return np.sqrt(np.nanmean((forecasts - panel.values[history_steps:]) ** 2))

    assert compute_rmse("persistence") == pytest.approx(19.78, abs=0.005)
    assert compute_rmse("dsar") < 19


@pytest.fixture(scope="module")
def daily_panel(city):
    return Panel(city.values, np.datetime64("2020-01-01") + np.arange(len(city)), city.stations)


@pytest.fixture(scope="module")
def daily_results(daily_panel, tmp_path_factory):
    """The results directory of a workflow run on a daily network, set up by config alone."""
    directory = tmp_path_factory.mktemp("daily")
    config = read_config()
    daily_dataset = config["datasets"][0] | {
        "name": "simulated_city",
        "variable": "concentration",
        "title": "Simulated wells",
        "step_unit": "d",
        "test_start": 0.8,
        "block_steps": None,
        "horizons": [1, 7],
        "sparsities": [0, 0.5],
        "seeds": [3],
    }
    poster = {
        "datasets": [config["datasets"][0], daily_dataset],
        "forecasting": {
            "methods": ["persistence", "dsar"],
            "episode": config["forecasting"]["episode"] | {"methods": ["dsar"]},
        },
        "allocation": {"pairs": [{"forecaster": "dsar", "strategy": "ewiem", "every_seed": False}]},
    }
    (directory / "daily.yaml").write_text(yaml.safe_dump({"poster": poster}))
    (directory / "data/panels/simulated_city").mkdir(parents=True)
    daily_panel.save(directory / "data/panels/simulated_city/concentration.npz")
    targets = ["simulated_city_forecasting", "simulated_city_allocation"]
    options = ["-s", ROOT / "Snakefile", "--cores", "1", "--configfile", "daily.yaml"]
    subprocess.run(
        [sys.executable, "-m", "snakemake", *targets, *options], cwd=directory, check=True
    )
    return directory / "results"


@pytest.fixture
def daily_scores(daily_results):
    path = daily_results / "tables/simulated_city_forecasting.csv"
    return pd.read_csv(path, index_col=list(FORECASTING_KEYS))


def test_workflow_persistence_rmse_matches_shifted_readings(city, daily_scores):
    forecasts = pd.DataFrame(city.values).ffill().shift(7).to_numpy()
    expected = np.sqrt(np.nanmean((forecasts - city.values)[384:] ** 2))
    assert daily_scores["rmse"][7, 0, "persistence"] == pytest.approx(expected, rel=1e-5)


def test_workflow_dsar_rmse_matches_library_call(
    daily_panel, daily_results, daily_scores, tmp_path
):
    tuning_path = daily_results / "forecasting/simulated_city/sparsity/tuning/dsar.json"
    tuned_settings = json.loads(tuning_path.read_bytes())[1]["chosen"]
    masked = daily_panel.hide(masks.sample_mask("points", daily_panel.observed, 0.5, seed=3))
    frame = pd.DataFrame(masked.values)
    filled = frame.ffill().fillna(frame[:384].mean()).to_numpy()
    paths = {name: tmp_path / f"{name}.npz" for name in ("fill", "topics")}
    masked.with_values(filled).save(paths["fill"])
    fit_topics(filled[:384], TopicSettings(), seed=3).save(paths["topics"])
    forecaster = registry.forecaster("dsar", horizons=(1, 7), **paths, **tuned_settings)
    forecasts = fit_and_forecast(forecaster, masked, 384)
    expected = np.sqrt(np.nanmean((forecasts[:, 0] - daily_panel.values[384:]) ** 2))
    assert daily_scores["rmse"][1, 0.5, "dsar"] == pytest.approx(expected, rel=1e-5)


def test_workflow_scores_every_test_reading(city, daily_scores):
    assert (daily_scores["n"] == city.observed[384:].sum()).all()


def test_workflow_labels_horizons_in_step_unit(daily_results):
    assert "| 7 d |" in (daily_results / "tables/simulated_city_forecasting.md").read_text("utf-8")


def test_workflow_allocates_only_below_station_count(daily_results):
    table = pd.read_csv(daily_results / "tables/simulated_city_allocation.csv")
    assert table["k"].tolist() == [1, 2, 3, 4, 5]


def test_equal_terms_variants_apply_only_to_poster_dataset():
    config = read_config()
    config["forecasting"]["methods"].remove("arima")
    poster = Poster.model_validate(config)
    beijing_variants, city_variants = (
        poster.build_experiment("sparsity", dataset).variants for dataset in poster.datasets
    )
    expected = {f"{method} on equal terms" for method in ("starmax", "svr", "boosted")}
    assert set(beijing_variants) - set(city_variants) == expected
    settings = beijing_variants["starmax on equal terms"].settings
    assert settings == {"training_steps": 8760, "covariates": False}
