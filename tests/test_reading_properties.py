"""Any encoding of a table reads as that table or raises, and random text causes no crash."""

import csv
import gzip
import io
import random
import time

import numpy as np
import pandas as pd
import pytest

from sparsesense import InputError
from sparsesense.errors import AmbiguousInputError
from sparsesense.reading.sources import delimited

SEED_COUNT = 150
NAMES = (["north", "Köln", "St. Mary, east"], ["001", "002", "010"], ["A", "B", "C"])
STATION_COLUMNS = ["station", "Site ID", "entity_id", "wo", "sensor_name", "Punkt"]
VALUE_COLUMNS = ["value", "no2", "wieviel", "Level (m)"]
TIME_COLUMNS = [
    {"time": "%Y-%m-%d %H:%M:%S"},
    {"timestamp": "%Y-%m-%dT%H:%M:%S.000"},
    {"wann": "%d.%m.%Y %H:%M"},
    {"Date": "%m/%d/%Y %I:%M %p"},
    {"when": "%d %b %Y %H:%M"},
    {"datum": "%Y%m%d%H"},
    {"Date": "%d/%m/%Y", "Time": "%H:%M"},
    {"date": "%Y-%m-%d", "hour": "%H"},
    {"year": "%Y", "month": "%m", "day": "%d", "hour": "%H"},
    {"Year": "%Y", "DoY": "%j", "hhmm": "%H%M"},
]


def draw_table(generator):
    """Draw two days of three stations, with a fifth of the readings missing."""
    rng = np.random.default_rng(generator.getrandbits(32))
    times = pd.date_range(generator.choice(["2024-03-04", "2023-12-31"]), periods=48, freq="h")
    level = generator.choice([0, 20, 1000])
    values = level + 5 * np.sin(np.arange(48) / 4)[:, None] + rng.normal(size=(48, 3))
    values[1:-1][rng.random((46, 3)) < 0.2] = np.nan
    return pd.DataFrame(values.round(generator.choice([0, 1, 2])), times, generator.choice(NAMES))


def format_random_files(expected, generator):
    """Return the files of `expected`, in a random layout, dialect and order."""
    separator = generator.choice(",;\t|")
    decimal_mark = generator.choice(".," if separator != "," else ".")
    unit = generator.choice(["", "", " °C"])
    missing_text = generator.choice(["", "NA", "No data", "-9999"])
    time_formats = generator.choice(TIME_COLUMNS)
    station = generator.choice(STATION_COLUMNS)
    value = generator.choice(VALUE_COLUMNS)
    layout = generator.choice(["wide", "long", "long", "flagged", "hours", "files"])

    def format_cell(number):
        return (
            missing_text if np.isnan(number) else f"{number:.10g}".replace(".", decimal_mark) + unit
        )

    def format_time(time):
        return {name: time.strftime(pattern) for name, pattern in time_formats.items()}

    if layout == "wide":
        tables = {
            "a": [
                format_time(timestamp) | dict(row.map(format_cell))
                for timestamp, row in expected.iterrows()
            ]
        }
    elif layout == "hours":
        tables = {"a": []}
        for name in expected:
            for day, numbers in expected[name].groupby(expected.index.date):
                hours = {
                    f"{timestamp:%H}:00": format_cell(number)
                    for timestamp, number in numbers.items()
                }
                tables["a"].append({station: name, "date": day} | hours)
    else:
        tables = {}
        keeps_gaps = generator.random() < 0.5
        extras = generator.sample(
            [("operator", "City"), ("height", 2), ("notes", "")], generator.randrange(3)
        )
        for (timestamp, name), number in expected.stack().items():
            row = format_time(timestamp) | {station: name, value: format_cell(number)}
            if layout == "files":
                del row[station]
            else:
                row |= extras
            if layout == "flagged":  # each gap holds a reading that is flagged as invalid
                row |= {value: format_cell(7.5), "qc": 4} if np.isnan(number) else {"qc": 1}
            if keeps_gaps or layout == "flagged" or not np.isnan(number):
                tables.setdefault(name if layout == "files" else "a", []).append(row)

    files = {}
    title, footer = (
        generator.choice(["", "Report\n\n", "# logger 7\n"]),
        generator.choice(["", "\nEnd\n"]),
    )
    style = {
        "quoting": generator.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        "delimiter": separator,
    }
    encoding = generator.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"])
    for name, rows in tables.items():
        columns = list(rows[0])
        if layout != "hours" and generator.random() < 0.3:
            generator.shuffle(columns)
        generator.choice([generator.shuffle, list.reverse, len])(rows)
        text = io.StringIO()
        writer = csv.DictWriter(
            text, columns, lineterminator=generator.choice(["\n", "\r\n"]), **style
        )
        writer.writeheader()
        writer.writerows(rows)
        content = (title + text.getvalue() + footer).encode(encoding)
        is_compressed = generator.random() < 0.2
        files[f"{name}.csv.gz" if is_compressed else f"{name}.csv"] = (
            gzip.compress(content) if is_compressed else content
        )
    return files


def equals_table(record, expected):
    actual = pd.DataFrame(record.panel.values, record.index, record.panel.stations)
    has_same_axes = set(actual) == set(expected) and list(actual.index) == list(expected.index)
    return has_same_axes and np.array_equal(actual[list(expected)], expected, equal_nan=True)


def test_random_files_round_trip_directly_or_through_suggestions(
    read_content, follow_suggestion, tmp_path, monkeypatch
):
    error_count = 0
    for seed in range(SEED_COUNT):
        generator = random.Random(seed)
        monkeypatch.setattr(delimited, "LARGE_FILE_BYTES", seed % 2 * 10**9)
        expected = draw_table(generator)
        files = format_random_files(expected, generator)
        for old_file in tmp_path.iterdir():
            old_file.unlink()
        try:
            assert equals_table(read_content(files), expected), seed
        except AmbiguousInputError as error:
            error_count += 1
            assert any(
                equals_table(record, expected)
                for record in follow_all_suggestions(follow_suggestion, files, error)
            ), seed
    assert error_count < SEED_COUNT / 2


def follow_all_suggestions(follow_suggestion, files, error, previous_options=()):
    """Yield the record at the end of every sequence of suggestions."""
    assert len(previous_options) < 6, "the suggestions form a cycle"
    for suggestion in error.suggestions:
        combined = suggestion._replace(options=[*previous_options, *suggestion.options])
        try:
            yield follow_suggestion(files, combined, max_retries=0)
        except AmbiguousInputError as next_error:
            yield from follow_all_suggestions(
                follow_suggestion, files, next_error, combined.options
            )
        except InputError:
            continue


TEXT_FRAGMENTS = [
    *"0123456789" * 3,
    *" -+.,:;/'\"\t\n\r#*?[]()<%=TZeEh_|\0−°٣²",
    *["2024-", "2024-05-01", "01/02/03", "24:00", " PM", "+25:99", "1e999", "May", "NNW", "inf"],
    *["time", "hour", "doy", "lat", "qc", "id", "9" * 30, "1" * 2000, " " * 2000, "1 " * 1000],
]


def draw_random_text(generator):
    return "".join(generator.choices(TEXT_FRAGMENTS, k=generator.randrange(7)))


@pytest.mark.parametrize("target", ["header", "numbers", "times", "anywhere"])
def test_corrupted_file_reads_or_raises_quickly(read_content, target):
    for seed in range(SEED_COUNT):
        generator = random.Random(seed)
        time_formats = generator.choice(TIME_COLUMNS)
        other_columns = generator.sample(
            ["site", "value", "b", "qc", "lat", "lon", "unit"], generator.randrange(1, 5)
        )
        rows = [[*time_formats, *other_columns]] + [
            [
                *map(timestamp.strftime, time_formats.values()),
                *(str(generator.randrange(4)) for _ in other_columns),
            ]
            for timestamp in pd.date_range(
                "2024-03-13", periods=generator.choice([1, 2, 5, 30]), freq="h"
            )
        ]
        columns = {
            "numbers": range(len(time_formats), len(rows[0])),
            "times": range(len(time_formats)),
        }
        column = generator.choice(columns.get(target, range(len(rows[0]))))
        affix = draw_random_text(generator)
        target_rows = {"header": rows[:1], "anywhere": rows}.get(target, rows[1:])
        for row in target_rows if generator.random() < 0.4 else generator.choices(target_rows, k=2):
            row[column] = generator.choice(
                [draw_random_text(generator), row[column] + affix, affix + row[column]]
            )
        text = io.StringIO()
        quoting = {"quoting": csv.QUOTE_NONE, "escapechar": "\\"} if target == "anywhere" else {}
        csv.writer(text, **quoting).writerows(rows)
        start = time.process_time()
        try:
            read_content(text.getvalue())
        except InputError as error:
            assert "\n" not in str(error), seed
        assert time.process_time() - start < 2, seed
