"""A schema is inferred once, survives the model file, and decides how an update is read."""

import ast
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sparsesense.reading
from sparsesense import InputError
from sparsesense.reading.inputs import read_input, read_update_input
from sparsesense.storage.records import deserialize_record, serialize_data, serialize_schema

HOURS = pd.date_range("2024-05-01", periods=48, freq="h", name="time")
WAVE = (15 + 4 * np.sin(np.arange(48) / 4)).round(1)
WIDE = pd.DataFrame({"a": WAVE, "b": WAVE + 1}, HOURS)
LONG = WIDE.rename_axis(columns="site").stack().rename("no2").reset_index()
EUROPEAN_ROWS = "".join(f"{day}/03/2024;{day},5\n" for day in range(10, 14))
EUROPEAN_FILES = {f"{name}.csv": f"time;no2\n09/03/2024;-999\n{EUROPEAN_ROWS}" for name in "AB"}
# A module imports only from its own stage and earlier ones.
IMPORT_ORDER = ["patterns", "sources", "parsing", "location_tables", "schema", "assembly"]


def save_and_load(record):
    """Pass `record` through the JSON of a model file."""
    arrays = {}
    sections = serialize_data(record, arrays), serialize_schema(record, arrays)
    return deserialize_record(*json.loads(json.dumps(sections)), arrays)


@pytest.fixture
def read_update(tmp_path):
    """A function that reads a DataFrame or a file's text as an update of a saved record."""

    def read_saved_update(record, content, file_name="new.csv", **options):
        if isinstance(content, str):
            (tmp_path / file_name).write_text(content)
            content = tmp_path / file_name
        return read_update_input(content, options, save_and_load(record), allows_other_layout=True)

    return read_saved_update


def get_stations_and_count(batch):
    return batch.stations, len(batch.readings.value)


def test_schema_holds_inferred_formats_apart_from_options(read_content):
    schema = read_content(EUROPEAN_FILES).schema
    assert (schema.date_format, schema.decimal_mark, schema.sentinel_values) == (
        "dmy",
        ",",
        (-999,),
    )
    assert (schema.options.date_format, schema.options.decimal, schema.options.na) == (
        None,
        None,
        (),
    )


def test_schema_survives_model_file(read_content):
    record = read_content(EUROPEAN_FILES)
    assert save_and_load(record).schema == record.schema


def test_update_applies_stored_formats(read_content, read_update):
    content = "time;no2\n01/04/2024;1.013\n02/04/2024;-999\n"
    batch = read_update(read_content(EUROPEAN_FILES), content, "B_2024-04.csv")
    assert batch.stations == ("B",)
    assert list(batch.readings.time) == [np.datetime64("2024-04-01")]
    assert list(batch.readings.value) == [1013]
    assert list(batch.retractions.value) == [-999]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("time,a,a_sd\n2024-06-01,1,2\n", (("a",), 1)),
        ("time,b,c\n2024-06-01,,2\n", (("b", "c"), 1)),
        ("time,a,b\n2024-06-01,,\n", (("a", "b"), 0)),
    ],
)
def test_wide_update_may_gain_and_lose_stations(read_content, read_update, content, expected):
    record = read_content(WIDE.assign(a_sd=0.1).to_csv())
    assert get_stations_and_count(read_update(record, content)) == expected


@pytest.mark.parametrize(("stored_suffix", "new_suffix"), [("T00:00Z", ""), ("", "Z")])
def test_update_with_different_zone_awareness_raises(
    read_content, read_update, stored_suffix, new_suffix
):
    record = read_content(f"time,a\n2024-05-01{stored_suffix},1\n2024-05-02{stored_suffix},2\n")
    with pytest.raises(InputError, match="zone"):
        read_update(record, f"time,a\n2024-05-03T00:00{new_suffix},1\n")


@pytest.mark.parametrize(
    ("history", "update"),
    [
        (LONG, WIDE[-1:]),
        (LONG, WIDE[-1:].rename_axis(None)),
        (LONG, LONG[-2:].rename(columns={"time": "timestamp", "site": "station"})),
        (WIDE, LONG[-2:]),
    ],
    ids=["wide", "unnamed index", "renamed columns", "long"],
)
def test_update_accepts_other_layout(read_update, history, update):
    batch = read_update(read_input(history, {}), update)
    assert batch.stations == ("a", "b")
    assert batch.readings.value.tolist() == WIDE.iloc[-1].tolist()


@pytest.mark.parametrize("names", [("Temp", "RH"), ("status", "total"), ("lat", "North Site")])
def test_wide_update_reads_known_stations_whatever_their_names(read_update, names):
    labels = dict(zip("ab", names, strict=True))
    record = read_input(LONG.replace({"site": labels}), {"station": "site"})
    batch = read_update(record, WIDE[-1:].round().rename(columns=labels))
    assert get_stations_and_count(batch) == (names, 2)


@pytest.mark.parametrize("columns", [{"o3": 1.5}, {"o3": 1.5, "pm10": 2.5}])
def test_update_with_other_quantity_raises(read_update, columns):
    with pytest.raises(InputError, match=r"the model reads the column.*'no2'"):
        read_update(read_input(LONG, {}), LONG[-2:].drop(columns="no2").assign(**columns))


def test_update_unpivots_stored_period_columns(read_content, read_update):
    header = "site,date," + ",".join(f"H{hour:02}" for hour in range(1, 25))
    first_day, second_day = (",".join(map(str, values)) for values in WAVE.reshape(2, 24))
    record = read_content(f"{header}\nA,2024-05-01,{first_day}\n")
    batch = read_update(record, f"{header}\nA,2024-05-02,{second_day}\n")
    assert list(batch.readings.time) == list(HOURS[24:] + pd.Timedelta("1h"))
    assert batch.readings.value.tolist() == WAVE[24:].tolist()


def test_mobile_update_drops_stored_sentinel(read_update):
    rows = LONG.assign(x=np.arange(len(LONG)) % 12 * 10, y=0)
    rows.loc[[4, 20, 40, 80], "no2"] = -200
    batch = read_update(read_input(rows[:60], {"cell": 10}), rows[80:82])
    assert batch.retractions.value.tolist() == [-200]


def test_stages_import_only_earlier_stages():
    root = Path(sparsesense.reading.__file__).parent
    violations = []
    for path in root.rglob("*.py"):
        stage = path.relative_to(root).with_suffix("").parts[0]
        if stage not in IMPORT_ORDER:
            continue
        allowed_stages = IMPORT_ORDER[: IMPORT_ORDER.index(stage) + 1]
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("sparsesense.reading"):
                imported = (f"{node.module}.{alias.name}".split(".")[2] for alias in node.names)
                violations += [(path.name, name) for name in imported if name not in allowed_stages]
    assert violations == []
