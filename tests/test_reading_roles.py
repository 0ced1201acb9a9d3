"""Every column has a role, and no column that could change the result is ignored silently."""

import calendar
import io
import json
import shlex
import subprocess
import sys
import zipfile
from unittest.mock import ANY

import numpy as np
import openpyxl
import pandas as pd
import pytest

from sparsesense import InputError
from sparsesense.cli import main
from sparsesense.errors import AmbiguousInputError
from sparsesense.reading.schema import time_grid
from sparsesense.reading.sources import delimited, files
from sparsesense.record import inspection, long_readings

HOURS = pd.date_range("2024-05-01", periods=48, freq="h", name="time")
WAVE = (15 + 4 * np.sin(np.arange(48) / 4)).round(1)
NOISE = np.random.default_rng(0).integers(0, 3, 48)


def format_table(**columns):
    return pd.DataFrame(columns, HOURS).to_csv()


def format_blocks(*blocks):
    """Each block is a dictionary of columns, with hourly times unless it has its own."""
    return pd.concat(pd.DataFrame({"time": HOURS} | block) for block in blocks).to_csv(index=False)


def draw_irregular_times(seed):
    return HOURS[0] + pd.to_timedelta(
        np.sort(np.random.default_rng(seed).integers(0, 9**5, 48)), "s"
    )


def format_separate_clocks(column, labels):
    return format_blocks(
        *(
            {
                "time": draw_irregular_times(index),
                column: label,
                "reading": WAVE / 9 + 6 * index + 12,
            }
            for index, label in enumerate(labels)
        )
    )


def format_hour_columns(names, flags=None, **leading_columns):
    """Two days of WAVE, with a flag after each hour if `flags` names them."""
    rows = []
    for day, values in zip(HOURS[::24].date, WAVE.reshape(2, 24), strict=True):
        cells = [
            [value, "N" if hour == 5 else "V"] if flags else [value]
            for hour, value in enumerate(values)
        ]
        rows.append([*leading_columns.values(), day, *(cell for pair in cells for cell in pair)])
    header = [name for pair in zip(names, flags, strict=True) for name in pair] if flags else names
    return "".join(
        ",".join(map(str, row)) + "\n" for row in [[*leading_columns, "date", *header], *rows]
    )


def get_stations_and_count(record):
    return record.panel.stations, record.report.reading_count


QUALITY_FLAGS = np.where(np.arange(48) % 24 == 5, 4, 1)
UNAMBIGUOUS_INPUTS = {
    "ids on their own clocks": (format_separate_clocks("entity_id", "abc"), ("a", "b", "c"), 144),
    "an id finer than the town": (
        format_blocks(
            *(
                {"Net ID": index, "City": city, "no2": WAVE + index}
                for index, city in enumerate("AABC")
            )
        ),
        ("0", "1", "2", "3"),
        192,
    ),
    "one id": (format_table(STATIONS_ID=901, R1=WAVE), ("901",), 48),
    "places alone": (
        format_blocks(*({"lat": 10.5, "long": longitude, "pm": WAVE} for longitude in (1.25, 2))),
        ("10.5 1.25", "10.5 2"),
        96,
    ),
    "a receiver's jitter": (
        format_table(lat=50 + WAVE / 1e5, lon=4 + NOISE / 1e4, pm=WAVE),
        ("pm",),
        48,
    ),
    "a station set up elsewhere": (
        format_table(site="A", lat=[50] * 24 + [51] * 24, lon=4, pm=WAVE),
        ("A",),
        48,
    ),
    "verified, then provisional": (format_table(a=WAVE, status=["V"] * 40 + ["P"] * 8), ("a",), 48),
    "a flag only where no reading is": (
        format_table(a=np.where(QUALITY_FLAGS == 4, np.nan, WAVE), qc=QUALITY_FLAGS),
        ("a",),
        46,
    ),
    "the weather in words": (
        format_table(site="A", temp=WAVE, sky=np.array(["Rain", "Snow", "Clear"])[NOISE]),
        ("A",),
        48,
    ),
    "wind beside it": (
        format_table(temp=WAVE, wd=np.array(["N", "NNE", "NE"])[NOISE]),
        ("temp",),
        48,
    ),
    "notes": (format_table(a=WAVE, notes=["wiped"] + [""] * 47), ("a",), 48),
    "stations named like keys": (
        format_table(Index=WAVE, Source=WAVE + 1),
        ("Index", "Source"),
        96,
    ),
    "classes of the value": (
        format_table(a=WAVE, band=np.where(WAVE > 15, "high", "low")),
        ("a",),
        48,
    ),
    "a logger's spare column": (format_table(temp=WAVE, stopped=""), ("temp",), 48),
    "hours of daylight": (
        format_hour_columns([f"{h}:00" for h in range(24)]).replace(",0:00", ",note"),
        ("value",),
        46,
    ),
    "hours from 00": (
        format_hour_columns([f"{h:02}" for h in range(24)], place="Ash"),
        ("Ash",),
        48,
    ),
    "hours by the clock": (format_hour_columns([f"{h}:00" for h in range(24)]), ("value",), 48),
    "hours of a station": (format_hour_columns(list(range(1, 25)), site="A"), ("A",), 48),
}


@pytest.mark.parametrize(
    ("content", "stations", "reading_count"), UNAMBIGUOUS_INPUTS.values(), ids=UNAMBIGUOUS_INPUTS
)
def test_unambiguous_file_needs_no_options(read_content, content, stations, reading_count):
    assert get_stations_and_count(read_content(content)) == (stations, reading_count)


HOUR_NAMES = [f"H{h:02}" for h in range(1, 25)]
ROUTE = {
    "lat": np.where(QUALITY_FLAGS == 4, 0, 50 + np.arange(48) / 500),
    "lon": 4 * (QUALITY_FLAGS == 1),
}
# By a part of the message: the input, and the stations and reading count of each suggestion.
AMBIGUOUS_INPUTS = {
    "'temp_qc' marks readings as '1' (46), '4' (2)": (
        format_table(station="A", temp=WAVE, temp_qc=QUALITY_FLAGS),
        [(("A",), 46), (("A",), 48)],
    ),
    "'*' (2)": (
        format_table(a=WAVE, flag=np.where(QUALITY_FLAGS == 4, "*", "")),
        [(("a",), 46), (("a",), 48)],
    ),
    "'zustand' marks": (
        format_table(site="A", a=WAVE, zustand=np.where(QUALITY_FLAGS == 4, "error", "ok")),
        [(("A",), 46), (("A",), 48)],
    ),
    "--where '*flag*=1'": (
        format_table(
            **{
                f"{name}{suffix}": np.roll(QUALITY_FLAGS, index) if suffix else WAVE
                for index, name in enumerate("abcd")
                for suffix in ("", "_flag")
            }
        ),
        [(tuple("abcd"), 184), (tuple("abcd"), 192)],
    ),
    "'Status #2' marks": (
        format_table(
            a=WAVE, Status="ok", b=WAVE, X=np.where(QUALITY_FLAGS == 4, "S", "ok")
        ).replace("X", "Status"),
        [(("a", "b"), 94), (("a", "b"), 96)],
    ),
    "'flow_cd' marks": (
        format_table(flow=WAVE, flow_cd=np.where(QUALITY_FLAGS == 4, "A:e", "A")),
        [(("flow",), 46), (("flow",), 48)],
    ),
    "a 25th hour": (
        format_hour_columns(HOUR_NAMES)
        .replace("H24", "H24,H25")
        .replace("\n", ",1\n")
        .replace("5,1\n", "5\n", 1),
        [(("value",), 48)],
    ),
    "--where flag=V": (
        format_hour_columns(HOUR_NAMES, [h.replace("H", "V") for h in HOUR_NAMES], station="A"),
        [(("A",), 46), (("A",), 48)],
    ),
    "'N' (2)": (
        format_hour_columns(HOUR_NAMES, ["Flag"] * 24, station="A"),
        [(("A",), 46), (("A",), 48)],
    ),
    "may be hours or stations": (
        format_hour_columns(list(range(1, 25))),
        [(("value",), 48), (tuple(map(str, range(1, 25))), 48)],
    ),
    "'raum' ('a', 'b', 'c') may split": (
        format_separate_clocks("raum", "abc"),
        [(("a", "b", "c"), 144), (("reading",), 48), (("reading",), 144)],
    ),
    "'knoten' ('1', '2', '3') may split": (
        format_separate_clocks("knoten", [1, 2, 3]),
        [(("1", "2", "3"), 144), (("reading",), 48), (("reading",), 144)],
    ),
    "'wo' ('up', 'down') may split": (
        format_table(wo=["up"] * 24 + ["down"] * 24, a=WAVE),
        [(("down", "up"), 48), (("a",), 24), (("a",), 48)],
    ),
    "--station site,depth": (
        format_blocks(
            *(
                {"site": site, "depth": depth, "value": WAVE + depth}
                for site in "AB"
                for depth in (0.5, 5)
            )
        ),
        [(("A 0.5", "A 5.0", "B 0.5", "B 5.0"), 192), (("A", "B"), 96), (("A", "B"), 192)],
    ),
    "differ in column 'rig'": (
        format_blocks(
            *(
                {"site": site, "rig": rig, "value": WAVE + 9 * rig}
                for rig, site in enumerate("AABCDEF")
            )
        ),
        [(tuple("0123456"), 336), (("A",), 48), (tuple("ABCDEF"), 336)],
    ),
    "differ in file": (
        {
            "x.csv": format_table(site="A", value=WAVE),
            "y.csv": format_table(site="A", value=WAVE + 9),
        },
        [(("x", "y"), 96), (("A",), 96)],
    ),
    "no two files cover the same period": (
        {"may.csv": format_table(a=WAVE), "june.csv": format_table(a=WAVE).replace("-05-", "-06-")},
        [(("a",), 96), (("june", "may"), 96)],
    ),
    "'WMO' may hold readings or an id": (
        format_table(a=WAVE).replace("time,", "WMO,time,").replace("\n2", "\n7,2"),
        [(("7",), 48), (("a",), 48), (("WMO", "a"), 96)],
    ),
    "moving sensors ('11', '12')": (
        format_blocks(*({"bike_id": n, **ROUTE, "pm": WAVE} for n in (11, 12))),
        [(ANY, 92), (("11", "12"), 96)],
    ),
    "moving sensors (the readings)": (format_table(**ROUTE, pm=WAVE), [(ANY, 46), (("pm",), 48)]),
    "row 50 has no station": (
        format_blocks({"site": "A", "a": WAVE}, {"site": "", "a": WAVE}),
        [(("A",), 48)],
    ),
    "--na '*x' --na '<*' --na '*[*]'": (
        format_table(a=["22x", "<0.5", "7.5x", "3*", "<1", *WAVE[5:]]),
        [(("a",), 43)],
    ),
    "different units ('°C', '°F')": (
        format_table(a=["60 °F" if n > 45 else f"{n} °C" for n in range(48)]),
        [(("a",), 46)],
    ),
    "'NNO' is not a compass point": (
        format_table(wd=["NNO", "calm", *["N", "NNW"] * 23]),
        [(("wd",), 46)],
    ),
    "'2:Value (Dust) (micrograms)'": (
        ",Temperature,Dust\n,Fahrenheit,micrograms\n"
        + format_table(**{"1:Value": WAVE, "2:Value": WAVE}),
        [(("1:Value",), 48), (("1:Value", "2:Value"), 96)],
    ),
    "found no reading in 'pm25'": (
        format_table(pm25=np.nan, temp=WAVE),
        [(("temp",), 48), (("pm25", "temp"), 48)],
    ),
}


@pytest.mark.parametrize(("cause", "case"), AMBIGUOUS_INPUTS.items(), ids=AMBIGUOUS_INPUTS)
def test_ambiguous_file_raises_with_suggestions_that_resolve_it(
    read_content, follow_suggestion, cause, case
):
    content, expected = case
    with pytest.raises(AmbiguousInputError) as error:
        read_content(content)
    assert cause in str(error.value)
    assert [
        get_stations_and_count(follow_suggestion(content, suggestion, max_retries=0))
        for suggestion in error.value.suggestions
    ] == expected


def test_inspect_shows_role_of_every_column(read_content):
    content = format_table(
        site="A", lat=1, lon=2, parameter="no2", value=WAVE, unit="ppb", qc=1, by="me"
    )
    record = read_content(content)
    roles = ["time", "station", "place", "place", "quantity", "value", "unit", "flag", "no bearing"]
    assert inspection.summarize_record(record)["roles"] == dict(
        zip(content.split()[0].split(","), roles, strict=True)
    )
    assert "no bearing   'by'" in inspection.format_inspection(record)
    assert (record.quantity, record.unit) == ("no2", "ppb")


@pytest.mark.parametrize(
    ("content", "quantity", "unit"),
    [
        (format_table(**{"Level (m)": WAVE}), "Level", "m"),
        (format_table(**{"NO2 (µg/m³)": WAVE}).encode("cp1252"), "NO2", "µg/m³"),
        (format_table(**{"CO(GT)": WAVE}), "CO(GT)", ""),
        (format_table(a=WAVE, b=WAVE).replace("\n", "\nUTC,Deg C,Deg C\n", 1), "", "Deg C"),
        (format_table(silt=[f"{value}NTU" for value in WAVE]), "silt", "NTU"),
        (format_table(wd=["N", "south-west"] * 24), "wd direction", "°"),
    ],
)
def test_record_keeps_quantity_and_unit(read_content, content, quantity, unit):
    record = read_content(content)
    assert (record.quantity, record.unit) == (quantity, unit)


def test_unit_column_describes_preceding_quantity(read_content):
    content = format_table(no2=WAVE, Unit="ppb", co=WAVE, X="ppm").replace("X", "Unit")
    assert [read_content(content, value=(name,)).unit for name in ("no2", "co")] == ["ppb", "ppm"]


@pytest.mark.parametrize(
    ("leading_columns", "names", "rows", "times"),
    [
        ("year", calendar.month_abbr[1:], ["2023", "2024"], ("2023-01", "2024-12", "MS")),
        (
            "year,month",
            [f"d{d}" for d in range(1, 32)],
            ["2023,1", "2023,2"],
            ("2023", "2023-02-28", "D"),
        ),
        (
            "date",
            ["8:00", "16:00", "24:00"],
            ["2023-01-01"],
            ("2023-01-01 8:00", "2023-01-02", "8h"),
        ),
    ],
)
def test_period_columns_become_rows(read_content, leading_columns, names, rows, times):
    cells = "".join(f",{number}" for number in range(len(names)))
    record = read_content(
        f"{leading_columns},{','.join(names)}\n" + "".join(f"{row}{cells}\n" for row in rows)
    )
    assert list(record.index) == list(pd.date_range(*times[:2], freq=times[2]))
    readings = record.long_readings
    assert readings.value[np.argsort(readings.time)][:3].tolist() == [0, 1, 2]


def test_compass_points_become_degrees(read_content):
    record = read_content(format_table(wd=["N", "NNW", "East", "sw"] * 12))
    assert record.long_readings.value[:4].tolist() == [0, 337.5, 90, 225]


def test_hours_numbered_from_one_end_at_midnight(read_content):
    record = read_content(format_hour_columns(HOUR_NAMES))
    assert list(record.index) == list(HOURS + pd.Timedelta("1h"))
    assert record.panel.values[:, 0].tolist() == WAVE.tolist()
    assert set(record.report.roles.values()) == {"time", "value"}


@pytest.mark.parametrize(
    "clock", [["9", "9.5", "10"], ["9.00", "9.30", "10.00"], ["900", "930", "1000"]]
)
def test_numeric_hours_give_half_hours(read_content, clock):
    record = read_content("date,hour,a\n" + "".join(f"2024-05-01,{hour},1\n" for hour in clock))
    assert list(record.index.strftime("%H:%M")) == ["09:00", "09:30", "10:00"]


@pytest.mark.parametrize("flag_name", ["rh_qc", "rh_qc_agg"])
def test_flag_of_unread_column_has_no_effect(read_content, flag_name):
    content = format_table(temp=WAVE, rh=WAVE, **{flag_name: QUALITY_FLAGS})
    assert read_content(content, value=("temp",)).report.reading_count == 48


def test_condition_on_flag_of_unread_column_selects_rows(read_content):
    content = format_table(temp=WAVE, rh=WAVE, rh_qc=QUALITY_FLAGS)
    assert read_content(content, value=("temp",), where=("rh_qc!=4",)).report.reading_count == 46


def test_collocated_instruments_give_mean(read_content):
    second_instrument = {"time": HOURS[:9], "site": "A", "rig": 2, "value": WAVE[:9] + 0.2}
    record = read_content(format_blocks({"site": "A", "rig": 1, "value": WAVE}, second_instrument))
    assert record.panel.values[0, 0] == pytest.approx(WAVE[0] + 0.1)


def test_step_ignores_rows_of_other_quantities(read_content):
    content = format_blocks({"pm25": WAVE}, {"time": HOURS + pd.Timedelta("1ms"), "rh": WAVE})
    assert list(read_content(content, value=("pm25",)).index) == list(HOURS)


@pytest.mark.parametrize(("pattern", "reading_count"), [("*", 47), ("-99*", 45), ("1*", 47)])
def test_na_glob_matches_only_intended_cells(read_content, pattern, reading_count):
    content = format_table(a=["1*" if pattern == "1*" else "*", "-990", "-995", *WAVE[3:]])
    assert read_content(content, na=(pattern,)).report.reading_count == reading_count


def test_na_glob_does_not_match_valid_times(read_content):
    frame = pd.DataFrame({"a": ["7M", *WAVE[1:]]}, HOURS)
    assert (
        read_content(frame.to_csv(date_format="%Y-%m-%d %I:%M %p"), na=("*M",)).report.reading_count
        == 47
    )


def test_large_file_optimizations_give_same_record(read_content, monkeypatch):
    content = format_blocks(
        *({"site": s, "value": np.where(QUALITY_FLAGS == 4, np.nan, WAVE)} for s in "BA")
    )
    expected = read_content(content + "End\n")
    for module in (files, delimited):
        monkeypatch.setattr(module, "LARGE_FILE_BYTES", 0)
    monkeypatch.setattr(time_grid, "MAX_SAMPLE_ROWS", 40)
    monkeypatch.setattr(time_grid, "SAMPLE_SEGMENT_COUNT", 6)
    monkeypatch.setattr(long_readings, "CHUNK_SIZE", 7)
    summary = inspection.summarize_record(read_content(content + "End\n"))
    assert summary == inspection.summarize_record(expected)
    assert [station["longest_gap"] for station in summary["coverage"]] == [1, 1]


def test_date_format_keeps_single_offset(read_content):
    content = "time,a\n01.05.2024 10:00 +0200,1\n01.05.2024 11:00 +0200,2\n"
    record = read_content(content, date_format="%d.%m.%Y %H:%M %z")
    assert record.index[0].isoformat() == "2024-05-01T10:00:00+02:00"


def build_zip(members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as file:
        for name, member in members.items():
            file.writestr(name, member)
    return content.getvalue()


def test_nested_zip_reads_as_directory(read_content):
    north, station_table = format_table(no2=WAVE), "id,x,y\nnorth,0,0\nsouth,3,4\n"
    inner = build_zip({"d/south.csv": north, "__MACOSX/._south.csv": "\0", "README.txt": "Hello"})
    outer = build_zip({"north.csv": north, "more.zip": inner, "stations.csv": station_table})
    record = read_content({"all.ZIP": outer, "north.csv": north})
    assert get_stations_and_count(record) == (("north", "south"), 96)
    assert record.panel.distances()[0, 1] == 5


def test_zip_over_extracted_size_limit_raises(read_content, monkeypatch):
    monkeypatch.setattr(files, "MAX_INPUT_BYTES", 5000)
    with pytest.raises(InputError, match="exceeds the limit"):
        read_content({"a.zip": build_zip({"a.csv": "0" * 6000})})


def test_parquet_allows_binary_and_nested_columns(read_content):
    frame = pd.DataFrame({"time": HOURS, "site": b"A", "geometry": b"\x01\xff\0", "value": WAVE})
    frame["tags"] = [[1, 2]] * 48
    assert get_stations_and_count(read_content({"a.parquet": frame.to_parquet()})) == (("A",), 48)


@pytest.mark.parametrize("style", ["h:mm", "[h]:mm"])
def test_workbook_time_24_ends_day(read_content, style):
    book, content = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["date", "time", "a"])
    for hour in range(1, 25):
        book.active.append([HOURS[0].date(), hour / 24, hour])
        book.active.cell(hour + 1, 2).number_format = style
    book.save(content)
    assert list(read_content({"a.xlsx": content.getvalue()}).index) == list(HOURS[1:25])


def test_suggested_command_runs_unchanged(tmp_path, capsys):
    path = tmp_path / "it's here.csv"
    path.write_text(
        format_table(a=WAVE, **{"-$qc (raw)": np.where(QUALITY_FLAGS == 4, "x", "it's ok")})
    )
    assert main(["inspect", str(path), "--json"]) == 1
    command = shlex.split(capsys.readouterr().err.rpartition("such as: ")[2])
    assert main(command[1:]) == 0
    assert json.loads(capsys.readouterr().out)["readings"] == 46


def test_reader_imports_no_slow_package():
    program = "import sys, sparsesense.reading.inputs; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"sklearn", "scipy", "matplotlib", "xarray", "pydantic"} & set(imported)
