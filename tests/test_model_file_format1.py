"""Model files that commit 23f151d wrote. `fixtures/format1/generate.py` describes each case."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import sparsesense

FIXTURE_DIRECTORY = Path(__file__).parent / "fixtures/format1"
CASES = [
    "cells",
    "coordinates",
    "quantities",
    "resampled_amounts",
    "sparse_stations",
    "timezone",
    "where",
]


@pytest.fixture(scope="module", params=CASES)
def case_directory(request):
    return FIXTURE_DIRECTORY / request.param


@pytest.fixture(scope="module")
def model(case_directory):
    return sparsesense.load(case_directory / "fitted.model")


def load_case(name):
    return sparsesense.load(FIXTURE_DIRECTORY / name / "fitted.model")


def test_load_keeps_every_reading(model, case_directory):
    assert model.read().to_csv() == (case_directory / "readings.csv").read_text()


def test_load_keeps_read_report(model, case_directory):
    expected = json.loads((case_directory / "inspect.json").read_text())
    assert json.loads(json.dumps(model.inspect())) == expected


def test_loaded_model_forecasts_within_released_interval(model, case_directory):
    expected = pd.read_csv(case_directory / "forecast.csv")
    actual = model.forecast(3)
    assert actual["status"].tolist() == expected["status"].tolist()
    is_inside = actual["value"].between(expected["lower"] - 1e-6, expected["upper"] + 1e-6)
    if case_directory.name == "cells":  # the release took its sparse readings for faults
        is_inside = actual["value"].between(*np.nanquantile(model.read(), [0, 1]))
    assert is_inside[expected["status"] == "forecast"].all()


def test_update_applies_stored_options(case_directory, tmp_path):
    model_path = Path(shutil.copy(case_directory / "fitted.model", tmp_path))
    (update_path,) = case_directory.glob("update.*")
    sparsesense.update(model_path, update_path)
    expected = (case_directory / "updated_readings.csv").read_text()
    assert sparsesense.read(model_path).to_csv() == expected


def test_load_keeps_timezone_and_integer_labels():
    forecast = load_case("timezone").forecast(1, wide=True)
    assert str(forecast.index.tz) == "Europe/Berlin"
    assert forecast.columns.tolist() == [11, 12, 13, 14, 15]


def test_load_keeps_coordinates():
    directory = FIXTURE_DIRECTORY / "coordinates"
    expected = sparsesense.read(directory / "history.csv", stations=directory / "stations.csv")
    actual = load_case("coordinates").read().attrs["coordinates"]
    assert list(actual) == list(expected.attrs["coordinates"])
    np.testing.assert_allclose([*actual.values()], [*expected.attrs["coordinates"].values()])


def test_load_keeps_station_attributes():
    model = load_case("coordinates")
    expected = pd.read_csv(FIXTURE_DIRECTORY / "coordinates/stations.csv", index_col="station")
    actual = model._network.records[""].attributes["elevation"]
    assert actual.tolist() == expected.loc[model.read().columns, "elevation"].tolist()


def test_load_keeps_sentinel_readings():
    assert load_case("where").check()["value"].tolist().count(-999) == 3


def test_load_keeps_readings_of_incomplete_sums():
    history_path = FIXTURE_DIRECTORY / "resampled_amounts/history.csv"
    expected = sparsesense.fill(history_path, resample="1h", kind="amount", method="linear")
    assert_frame_equal(load_case("resampled_amounts").fill(method="linear"), expected)


def test_load_keeps_inequality_constraints():
    assert load_case("quantities")._network.inequality_constraints == [["pm25", "pm10"]]


def test_repeated_mobile_readings_count_once():
    model = load_case("cells")
    expected = model.read()
    history = pd.read_csv(FIXTURE_DIRECTORY / "cells/history.csv")
    assert_frame_equal(model.update(history[history["sensor"] == "bus2"]).read(), expected)
