"""A model that is fitted once, saved, and kept up to date."""

import errno
import json
import os
import signal
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir
from copy import deepcopy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import sparsesense
from sparsesense import InputError, masks, registry
from sparsesense.cli import main
from sparsesense.datasets.simulated_city import simulate
from sparsesense.storage import container

HISTORY_LENGTH = 1200
PANEL = simulate(steps=1500, stations=4, seed=5)
PANEL = PANEL.hide(masks.sample_mask("mixed", PANEL.observed, 0.1, seed=0))
TIMES = pd.DatetimeIndex(PANEL.times, name="time", tz="UTC").tz_convert("Europe/Berlin")
FRAME = pd.DataFrame(PANEL.values, TIMES, [11, 12, 13, 14]).round(2)
HISTORY, LATER_READINGS = FRAME[:HISTORY_LENGTH], FRAME[HISTORY_LENGTH:]


@pytest.fixture(scope="module")
def fitted_model():
    """Shared between tests: do not update it."""
    return sparsesense.fit(HISTORY)


@pytest.fixture(scope="module")
def history_panel(fitted_model):
    return fitted_model._network.records[""].panel


@pytest.fixture
def model(fitted_model):
    return deepcopy(fitted_model)


@pytest.fixture
def model_path(fitted_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fitted_model.save("model")
    return Path("model")


def assert_same_results(actual_source, expected_source):
    for command, arguments in {"fill": (), "forecast": (30,), "recommend": (2,)}.items():
        actual = getattr(sparsesense, command)(actual_source, *arguments)
        expected = getattr(sparsesense, command)(expected_source, *arguments)
        assert_frame_equal(actual, expected)
        assert actual.attrs.items() >= expected.attrs.items()  # a file may name its quantity


def test_model_file_gives_readings_results(model_path):
    assert_same_results(model_path, HISTORY)
    assert_frame_equal(sparsesense.read(model_path), sparsesense.read(HISTORY))


def test_model_file_holds_only_json_and_numeric_arrays(model_path):
    with zipfile.ZipFile(model_path) as archive:
        document_name, *array_names = archive.namelist()
        assert json.loads(archive.read(document_name))["format"] == 2
        assert all(np.load(archive.open(name)).dtype != object for name in array_names)


@pytest.mark.parametrize("name", ["kalman", "boosted"])
def test_fill_equals_registered_imputer(fitted_model, history_panel, name):
    imputer = registry.imputer(name)
    imputer.fit(history_panel)
    actual = sparsesense.fill(HISTORY, method=name, wide=True)
    np.testing.assert_allclose(actual, imputer.fill(history_panel), atol=1e-3)
    assert_frame_equal(actual, fitted_model.fill(method=name, wide=True))


def test_recommend_equals_registered_strategy(fitted_model, history_panel):
    strategy = registry.strategy("variance")
    strategy.fit(history_panel)
    expected = list(FRAME.columns[strategy.choose(3, None)])
    assert fitted_model.recommend(3)["station"].tolist() == expected


def test_kalman_forecast_equals_registered_forecaster(model, history_panel):
    forecaster = registry.forecaster("kalman", horizons=(1, 6), point="median")
    forecaster.fit(history_panel)
    next_row = PANEL.with_values(FRAME.to_numpy()).rows(HISTORY_LENGTH, HISTORY_LENGTH + 1)
    actual = model.update(LATER_READINGS[:1]).forecast(6, method="kalman", wide=True)
    np.testing.assert_allclose(actual.iloc[[0, 5]], forecaster.update(next_row)[0], atol=1e-3)


def test_results_do_not_depend_on_batch_split(model):
    expected_model = deepcopy(model).update(LATER_READINGS)
    is_late = np.random.default_rng(0).random(FRAME.shape) < 0.1
    model.update(FRAME[HISTORY_LENGTH - 50 : HISTORY_LENGTH + 5] + 1)  # corrected below
    for start in range(HISTORY_LENGTH - 50, len(FRAME), 37):
        model.update(FRAME.mask(is_late)[start : start + 50]).forecast(2)
    model.update(FRAME.where(is_late).rename_axis(columns="station").stack().rename("value"))
    assert_same_results(model, expected_model)
    assert_frame_equal(model.read(), sparsesense.read(FRAME))
    assert model.inspect()["mean"] == pytest.approx(np.nanmean(FRAME))


def test_saved_model_accepts_batches_split_within_resampled_step(tmp_path):
    frame = FRAME[:600].set_axis(
        pd.date_range("2024-01-01", periods=600, freq="10min", name="time")
    )
    sparsesense.fit(frame[:400], resample="1h", kind="level").save(tmp_path / "model")
    for batch in (frame[500:], frame[395:433] - 5, frame[390:503]):
        model = sparsesense.update(tmp_path / "model", batch)
    assert_frame_equal(model.read(), sparsesense.read(frame, resample="1h", kind="level"))


def test_update_after_outage_widens_forecast_of_missing_station(model):
    complete = deepcopy(model).update(FRAME[-1:]).forecast(1)
    outage = model.update(FRAME[-1:].drop(columns=11)).forecast(1)
    assert outage["time"][0] == TIMES[-1] + pd.Timedelta("1h")
    widths = [
        ((table["upper"] - table["lower"]) / table["value"])[0] for table in (complete, outage)
    ]
    assert widths[0] < widths[1] < np.inf


def test_fill_covers_outage_between_updates(model):
    assert model.update(FRAME[-1:].drop(columns=11)).fill(wide=True).notna().all(axis=None)


@pytest.mark.parametrize(
    ("batch", "message"),
    [
        (FRAME[-5:].rename(columns=lambda label: label + 50), "has none of the stations"),
        (FRAME[-5:].resample("30min").ffill(), "not on the model's step of 1 hour; fit a new"),
        (FRAME[HISTORY_LENGTH::24], "24 steps apart.*fit a new"),
        (FRAME[-1:].shift(9000, freq="h"), "correct their dates"),
        (FRAME[-1:].tz_localize(None), "zone"),
    ],
)
def test_rejected_update_changes_nothing(model, batch, message):
    with pytest.raises(InputError, match=message):
        model.update(batch)
    assert_frame_equal(model.read(), sparsesense.read(HISTORY))


def test_update_warns_when_refit_due(model, caplog):
    assert model.update(FRAME[HISTORY_LENGTH:1400]).refit_due() is None
    model.update(FRAME[1400:] * np.random.default_rng(0).lognormal(0, 0.7, (100, 4)))
    assert "a refit is due" in caplog.text


@pytest.fixture(scope="module")
def export_directory(tmp_path_factory):
    """Holds two day-first, decimal-comma exports, and a model that has taken both."""
    times = pd.date_range("2024-01-25", periods=201, freq="h")
    rows = [
        f"{time:%d/%m/%Y %H:%M};{site};{parameter};{str(value).replace('.', ',')}"
        for time, values in zip(times, FRAME.fillna(-5).to_numpy(), strict=False)
        for site, value in zip("AB", values, strict=False)
        for parameter in ("no2", "o3")
    ]
    directory = tmp_path_factory.mktemp("exports")
    with chdir(directory):
        for name, file_rows in {"old.csv": rows[:-4], "new.csv": rows[-4:]}.items():
            Path(name).write_text("\n".join(["time;site;parameter;value", *file_rows, ""]))
        assert main(["fit", "old.csv", "-o", "model", "--where", "parameter=no2", "--na=-5"]) == 0
        assert main(["update", "model", "new.csv"]) == 0
    return directory


@pytest.fixture
def exported_readings(export_directory, monkeypatch):
    monkeypatch.chdir(export_directory)
    return sparsesense.read(["old.csv", "new.csv"], where="parameter=no2", na=-5)


def test_update_command_applies_stored_options(exported_readings, capsys):
    assert_frame_equal(sparsesense.read("model"), exported_readings)
    assert main(["update", "model", "new.csv"]) == 0
    assert "to 2024-02-02 08:00:00" in capsys.readouterr().out


def test_fit_command_refits_model_onto_itself(exported_readings):
    assert main(["fit", "model", "-o", "model"]) == 0
    assert_same_results("model", exported_readings)


@pytest.mark.parametrize(
    ("command_line", "cause"),
    [
        ("fit old.csv -o new.csv", "exists and is not a model file"),
        ("update old.csv new.csv", "not a model"),
        ("fill model new.csv -o out.csv", "must be the only input"),
        ("fill model -o out.csv --resample 1d", "stores its reading options"),
    ],
)
def test_command_rejects_misused_model(export_directory, monkeypatch, capsys, command_line, cause):
    monkeypatch.chdir(export_directory)
    assert main(command_line.split()) == 1
    assert cause in capsys.readouterr().err


def test_damaged_model_file_gives_one_line_error(model_path, capsys):
    content = model_path.read_bytes()
    damaged_contents = [content[:size] for size in (0, 60, len(content) // 2, len(content) - 1)]
    for index in [10, 80, *np.random.default_rng(0).integers(60, len(content), 20), -70, -1]:
        damaged_contents.append(bytearray(content))
        damaged_contents[-1][index] ^= 1
    for damaged_content in damaged_contents:
        model_path.write_bytes(damaged_content)
        assert main(["forecast", "model", "-o", "out.csv", "--horizon", "1"]) == 1
        stderr = capsys.readouterr().err
        assert stderr.count("\n") == 1
        assert "truncated or altered" in stderr or not damaged_content


def test_load_rejects_newer_format(model_path, fitted_model, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(container, "FORMAT_VERSION", 3)
        fitted_model.save(model_path)
    with pytest.raises(InputError, match=r"format 3.*upgrade"):
        sparsesense.load(model_path)


def test_full_disk_keeps_existing_file(model_path, monkeypatch):
    def raise_disk_full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    expected = model_path.read_bytes()
    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(OSError, match="No space"):
        sparsesense.update(model_path, LATER_READINGS)
    assert [path.read_bytes() for path in Path().iterdir()] == [expected]


def test_killed_update_keeps_file_and_next_update_cleans_up(model_path):
    expected = model_path.read_bytes()
    LATER_READINGS.to_parquet("new.parquet")
    program = (
        "import os, sparsesense; os.fsync = lambda _: os.kill(os.getpid(), 9); "
        "sparsesense.update('model', 'new.parquet')"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == -signal.SIGKILL
    assert model_path.read_bytes() == expected
    assert len(sparsesense.update(model_path, "new.parquet").read()) == len(FRAME)
    assert sorted(map(str, Path().iterdir())) == ["model", "new.parquet"]


def test_concurrent_updates_lose_no_reading(model_path):
    batches = [FRAME[start : start + 50] for start in range(HISTORY_LENGTH, len(FRAME), 50)]
    with ThreadPoolExecutor(len(batches)) as pool:
        list(pool.map(lambda batch: sparsesense.update(model_path, batch), batches))
    assert_frame_equal(sparsesense.read(model_path), sparsesense.read(FRAME))
