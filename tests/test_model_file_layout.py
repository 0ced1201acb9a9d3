"""The keys of the model file equal the committed snapshot, and other parameters are refitted.

After an intended change, run this file as a script to rewrite the snapshot. If the previous layout
was released, also increase `PARAMETER_VERSION` for a change under `parameters`, or increase
`FORMAT_VERSION` and add a migration for a change under `data` or `schema`.
"""

import json
import tempfile
from pathlib import Path
from typing import TypeAliasType, get_args

import pytest
from pandas.testing import assert_frame_equal

import sparsesense
from sparsesense.storage import model_file
from sparsesense.storage.container import read_container
from sparsesense.storage.parameters import get_field_types

FIXTURE_DIRECTORY = Path(__file__).parent / "fixtures"
SNAPSHOT_PATH = FIXTURE_DIRECTORY / "model_file_layout.json"
# The keys within these depend on the user's columns.
USER_KEYED = ("station_attributes", "decisions", "roles", "dropped_counts", "sensor_offsets")


def list_key_paths(entry, prefix=""):
    for key, value in entry.items():
        if isinstance(value, dict) and key not in USER_KEYED:
            yield from list_key_paths(value, f"{prefix}{key}.")
        else:
            yield prefix + key


def list_field_paths(annotation, path):
    if isinstance(annotation, TypeAliasType):
        return list_field_paths(annotation.__value__, path)
    children = [(child, f"{path}.{name}") for name, child in get_field_types(annotation).items()]
    children += [(child, path) for child in get_args(annotation) if not isinstance(child, list)]
    paths = {descendant for child in children for descendant in list_field_paths(*child)}
    return paths - {path} or {path}


def describe_layout(path):
    document, _ = read_container(path)
    field_paths = [
        field_path
        for name, annotation in model_file.FITTED_FIELD_TYPES.items()
        for field_path in list_field_paths(annotation, name)
    ]
    return {
        "format": document["format"],
        "data": sorted(list_key_paths(document["data"][""])),
        "schema": sorted(list_key_paths(document["schema"][""])),
        "parameter_version": document["parameters"]["parameter_version"],
        "parameters": sorted(field_paths),
    }


def write_example_model(directory):
    path = Path(directory) / "example.model"
    sparsesense.load(FIXTURE_DIRECTORY / "format1/coordinates/fitted.model").save(path)
    return path


@pytest.fixture(scope="module")
def model_path(tmp_path_factory):
    return write_example_model(tmp_path_factory.mktemp("model"))


def test_layout_equals_snapshot(model_path):
    assert describe_layout(model_path) == json.loads(SNAPSHOT_PATH.read_text()), __doc__


def test_load_refits_parameters_of_another_version(model_path, monkeypatch, caplog):
    expected = sparsesense.forecast(model_path, 3)
    assert "refitted" not in caplog.text
    monkeypatch.setattr(model_file, "PARAMETER_VERSION", -1)
    monkeypatch.delattr(model_file, "deserialize_parameters")
    assert_frame_equal(sparsesense.forecast(model_path, 3), expected)
    assert "refitted from its readings" in caplog.text


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        layout = describe_layout(write_example_model(temporary_directory))
    SNAPSHOT_PATH.write_text(json.dumps(layout, indent=1) + "\n")
