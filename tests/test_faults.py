"""Faulty readings are detected, classified and excluded from fitting; real extremes are not."""

import shutil
from contextlib import chdir, redirect_stdout
from io import StringIO

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import sparsesense
from sparsesense.cli import main
from sparsesense.datasets.simulated_city import simulate
from sparsesense.evaluation import faults
from sparsesense.faults.detector import FaultDetector
from sparsesense.report.studies.faults import plot_detection_scores

FAULT_ROWS = slice(400, 460)
FAULT_INJECTORS = {
    "spike": lambda values: values + np.r_[20, np.zeros(59)],
    "stuck": lambda values: np.where(np.isnan(values), np.nan, np.nanmean(values[:3])),
    "offset": lambda values: values + 14,
    "drift": lambda values: values + np.linspace(0, 20, 60),
    "noise": lambda values: values + np.random.default_rng(0).normal(0, 7, 60),
}
STEPS = np.arange(900)[:, None]


def simulate_temperatures(station_count=6):
    panel = simulate(len(STEPS), station_count, seed=3)
    logs = np.log(pd.DataFrame(panel.values).interpolate(limit_direction="both").to_numpy())
    values = 5 * logs.mean(axis=1, keepdims=True) + logs + 4 * np.sin(STEPS * np.pi / 12) - 12
    index = pd.Index(panel.times, name="time")
    return pd.DataFrame(values, index, list("abcdef")[:station_count]).round(2)


@pytest.mark.parametrize("station_count", [1, 2, 6])
@pytest.mark.parametrize("fault", FAULT_INJECTORS)
def test_check_lists_injected_fault(fault, station_count):
    truth = simulate_temperatures(station_count)
    readings = truth.copy()
    readings.iloc[FAULT_ROWS, 0] = FAULT_INJECTORS[fault](truth["a"].to_numpy()[FAULT_ROWS])
    faulty_times = readings.index[(readings["a"] - truth["a"]).abs() > 0]
    table = sparsesense.check(readings)
    assert list(table) == ["time", "station", "value", "expected", "fault", "fault_probability"]
    assert set(table["station"]) == {"a"}
    assert table["fault"].mode()[0] == fault
    f1 = 2 * table["time"].isin(faulty_times).sum() / (len(table) + len(faulty_times))
    assert f1 > 0.65
    assert_array_equal(table["value"], readings["a"][table["time"]])
    if station_count > 1:
        assert np.abs(table["expected"] - truth["a"][table["time"]].to_numpy()).mean() < 2.5


@pytest.fixture(scope="module")
def scores():
    return faults.score_detectors(simulate(2000, 10, seed=0), 0.03, [0]).set_index("method")


def test_check_outperforms_rule_baselines(scores):
    assert scores["f1"]["check"] > max(scores["f1"]["all three"], 0.75)


def test_combined_rules_outperform_repeat_rule(scores):
    assert scores["f1"]["all three"] > scores["f1"]["repeats"] > 0.2


def test_check_has_low_false_positive_rate(scores):
    assert scores["untouched_flagged"]["check"] < 0.003


def test_check_accepts_network_wide_extreme():
    readings = simulate_temperatures()
    readings.iloc[500:504] += 40 * np.linspace(0.8, 1.2, 6)
    assert sparsesense.check(readings).empty


def test_check_accepts_smooth_extreme_without_neighbours():
    readings = simulate_temperatures()
    readings.iloc[300:420, 1:] = np.nan
    readings.iloc[300:420, 0] += 25 * np.hanning(120)
    assert sparsesense.check(readings).empty


def test_check_accepts_recurring_steps():
    readings = simulate_temperatures(1) / 10 + np.where(STEPS // 17 % 5 == 0, 50, 0)
    assert sparsesense.check(readings).empty


def test_check_accepts_ongoing_shift_of_single_station():
    assert sparsesense.check(simulate_temperatures(1) + np.where(STEPS > 860, 8, 0)).empty


def simulate_two_readings(value):
    """Return temperatures in which two readings of station a are replaced by `value`."""
    readings = simulate_temperatures()
    readings.iloc[FAULT_ROWS, 1] = np.nan
    readings.iloc[[420, -1], 0] = value
    return readings


@pytest.fixture(scope="module")
def gap_model():
    return sparsesense.fit(simulate_two_readings(np.nan))


@pytest.fixture(scope="module")
def spike_model():
    return sparsesense.fit(simulate_two_readings(850))


@pytest.mark.parametrize(
    "query",
    [
        lambda model: model.forecast(12, replace_suspect=True).drop(columns="fault_probability"),
        lambda model: model.recommend(2),
        lambda model: model.fill(replace_suspect=True)[["value", "lower", "upper"]],
    ],
    ids=["forecast", "recommend", "fill"],
)
def test_suspect_reading_acts_as_gap(query, gap_model, spike_model):
    pd.testing.assert_frame_equal(query(gap_model), query(spike_model))


def test_fill_keeps_suspect_value(spike_model):
    suspect = spike_model.fill().query("status == 'suspect'")
    assert suspect[["value", "upper"]].to_numpy().tolist() == [[850] * 2] * 2
    assert (suspect["lower"] < 20).all()


def test_trust_all_disables_detection():
    filled = sparsesense.fill(simulate_two_readings(850), method="linear", trust_all=True)
    assert "suspect" not in set(filled["status"])


def test_incremental_detection_matches_batch_detection():
    panel, _ = faults.inject_faults(simulate(600, 5, seed=0), 0.1, seed=0)
    detector = FaultDetector.fit(panel)
    assert detector.detect_faults(panel).faults.any()
    for stop in (200, 201, 350, 340, 600):
        prefix = panel.rows(0, stop)
        actual = detector.detect_faults(prefix, is_incremental=True)
        assert_array_equal(actual, detector.detect_faults(prefix))


@pytest.fixture
def sentinel_readings():
    """Temperatures with the sentinel −999, one outlier, and a freezer near −80 as station f."""
    readings = simulate_temperatures().assign(f=-80 + (np.arange(900) % 5 == 0))
    readings.iloc[10:800:20, :3] = -999
    readings.iloc[305, 1] = -512.3
    return readings


def test_read_removes_only_sentinels(sentinel_readings):
    actual = sparsesense.read(sentinel_readings, value="*")
    assert actual["f"].count() == 900
    assert actual.min(axis=None) == -512.3


def test_check_lists_sentinels_and_outlier(sentinel_readings):
    actual = sparsesense.check(sentinel_readings, value="*")["value"]
    assert sorted(actual) == [-999] * 120 + [-512.3]


def test_trust_all_keeps_sentinels(sentinel_readings):
    assert sparsesense.read(sentinel_readings, value="*", trust_all=True).min(axis=None) == -999


def test_read_removes_majority_sentinel():
    heights = np.where(np.arange(60) % 4, 99, 1 + np.arange(60) / 99)
    readings = pd.DataFrame({"height": heights}, simulate_temperatures().index[:60])
    assert sparsesense.read(readings).count().item() == 15


@pytest.fixture(scope="module")
def output_directory(tmp_path_factory):
    """The outputs of commands on a model file, before and after an update that has an offset."""
    # The name needs escaping in both spreadsheets and Matplotlib.
    readings = simulate_temperatures().rename(columns={"a": "=a $x^$"})
    readings.iloc[850:880, 0] += 12
    directory = tmp_path_factory.mktemp("check")
    with chdir(directory), redirect_stdout(StringIO()) as stdout:
        readings[:800].to_csv("old.csv")
        readings[800:].to_csv("new.csv")
        for command in (
            "fit old.csv -o model",
            "check model -o before.csv --plot before.png",
            "update model new.csv",
            "check model -o after.csv --plot after.png",
            "fill model -o fill.csv --plot fill.pdf",
            "forecast model -o forecast.csv --horizon 1d --plot forecast.svg",
        ):
            assert main(command.split()) == 0
    (directory / "stdout.txt").write_text(stdout.getvalue())
    return directory


def test_check_command_lists_nothing_before_fault(output_directory):
    assert pd.read_csv(output_directory / "before.csv").empty


def test_check_command_lists_fault_from_update(output_directory):
    table = pd.read_csv(output_directory / "after.csv")
    assert set(table["station"]) == {"'=a $x^$"}
    assert_allclose(table["value"], simulate_temperatures().iloc[850:880, 0].dropna() + 12)


def test_check_command_summarizes_segments(output_directory):
    assert "spells (1 of 1)" in (output_directory / "stdout.txt").read_text()


@pytest.mark.parametrize("name", ["after.png", "fill.pdf", "forecast.svg"])
def test_commands_plot_saved_model(output_directory, name):
    assert (output_directory / name).stat().st_size > 5000


def test_check_command_rejects_plot_over_model_file(output_directory, tmp_path, capsys):
    # With a valid plot suffix, only the overwrite guard can reject this path.
    model_path = shutil.copy(output_directory / "model", tmp_path / "model.png")
    command = ["check", model_path, "-o", tmp_path / "out.csv", "--plot", model_path]
    assert main(list(map(str, command))) == 1
    assert "model.png is an input" in capsys.readouterr().err
    assert model_path.read_bytes() == (output_directory / "model").read_bytes()


def test_detection_plot_has_each_simulated_fault(scores):
    figure = plot_detection_scores(scores.reset_index().assign(network="city"))
    labels = [label.get_text() for label in figure.axes[0].get_xticklabels()]
    assert labels[2:] == [f"{fault} recall" for fault in FAULT_INJECTORS]
