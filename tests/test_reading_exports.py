"""Publishers' exports, with their metadata and their codes, give the readings alone."""

import io
import json
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest

import sparsesense
from sparsesense import InputError
from sparsesense.errors import AmbiguousInputError
from sparsesense.storage.container import write_container

TIMES = pd.date_range("2024-05-01", periods=48, freq="h", name="time")
WAVE = (15 + 4 * np.sin(np.arange(48) / 4)).round(1)
SERIES = pd.DataFrame({"flow": WAVE}, TIMES)


def get_values(record):
    return record.panel.values.T.tolist()


def build_workbook(sheets, hidden_state=None):
    """Return a workbook of the DataFrames `sheets`. The last one has `hidden_state`, if given."""
    content = io.BytesIO()
    with pd.ExcelWriter(content, engine="openpyxl") as writer:
        for name, frame in sheets.items():
            frame.to_excel(writer, sheet_name=name)
        writer.book.worksheets[-1].sheet_state = hidden_state or "visible"
    return {"a.xlsx": content.getvalue()}


def test_workbook_skips_sheet_of_notes(read_content):
    notes = {"Created": "2024-06-01 09:00", "From": "2024-05-01", "To": "2024-05-02", "Id": 7}
    content = build_workbook({"About": pd.Series(notes).to_frame("Export"), "Data": SERIES})
    assert get_values(read_content(content)) == [WAVE.tolist()]


@pytest.mark.parametrize("state", ["hidden", "veryHidden"])
def test_hidden_sheet_is_read_only_by_name(read_content, state):
    content = build_workbook({"Data": SERIES, "Cache": 2 * SERIES}, state)
    assert get_values(read_content(content)) == [WAVE.tolist()]
    assert get_values(read_content(content, sheet="Cache")) == [(2 * WAVE).tolist()]


def test_several_data_sheets_raise_with_options_that_select_them(read_content, follow_suggestion):
    content = build_workbook({"Mill": SERIES, "St. Ann": 2 * SERIES})
    with pytest.raises(AmbiguousInputError, match=r"sheets 'Mill', 'St\. Ann'") as error:
        read_content(content)
    first, every = (follow_suggestion(content, entry, 0) for entry in error.value.suggestions)
    assert get_values(first) == [WAVE.tolist()]
    assert every.panel.stations == ("Mill", "St. Ann")
    assert get_values(every) == [WAVE.tolist(), (2 * WAVE).tolist()]


def test_unknown_sheet_raises_with_sheet_names(read_content):
    with pytest.raises(InputError, match="no sheet 'data' among 'Data'"):
        read_content(build_workbook({"Data": SERIES}), sheet="data")


@pytest.mark.parametrize("period_count", [1, 2, 9])
def test_table_of_periods_above_header_is_skipped(read_content, period_count):
    periods = "".join(f"{2000 + n}-01-01;{2000 + n}-12-31;{n}.5\n" for n in range(period_count))
    rows = "".join(f"{time:%F;%T};{value}\n" for time, value in SERIES.flow.items())
    record = read_content(f"Name;Id\nMill;12\n\nFrom;To;Height\n{periods}\nDag;Tid;Flöde\n{rows}")
    assert (record.quantity, get_values(record)) == ("Flöde", [WAVE.tolist()])


def test_first_row_with_additional_date_is_read(read_content):
    content = SERIES.assign(note=["2024-06-01"] + [""] * 47).to_csv()
    assert get_values(read_content(content + content)) == [WAVE.tolist()]


ALIGNED_TEXT = """yyyy  mm   peak  total  snow  depth
           degC     mm    cm     cm
2023   1    7.5   80.2     4     12
2023   2    8.5   41.0     2      9
2023   3   11.0   55.4     0      1
"""


def test_units_between_spaces_are_not_shifted_to_other_columns(read_content):
    record = read_content(ALIGNED_TEXT, value=("peak",))
    assert (record.unit, get_values(record)) == ("", [[7.5, 8.5, 11]])


def test_short_row_between_spaces_raises(read_content):
    with pytest.raises(InputError, match="row 4 has 5 cells"):
        read_content(ALIGNED_TEXT.replace("8.5", "   "), value=("peak",))


def test_prefixed_flag_raises_with_condition_that_drops_flagged_readings(
    read_content, follow_suggestion
):
    content = SERIES.assign(Q_flow=[1] + [0] * 47).to_csv()
    with pytest.raises(AmbiguousInputError, match="'Q_flow' marks") as error:
        read_content(content)
    record = follow_suggestion(content, error.value.suggestions[0], 0)
    assert record.long_readings.value.tolist() == WAVE[1:].tolist()


def test_long_name_of_station_number_names_stations(read_content):
    content = SERIES.assign(**{"River Board station number": "007"}).to_csv()
    assert read_content(content).panel.stations == ("007",)


METADATA_FILES = {
    "about.txt": "Measured by the river authority.\nExported 2024-06-01, version 2.\n",
    "position.txt": "site;height;from;to\n44;12.5;20070208;\n",
    "names.txt": "site;name;from;to\n44;Mill;19690101;\n\nsite;owner;from;to\n44;Town;19690101;\n\n"
    "site;basin;from;to\n44;Avon;19690101;\n",
    "devices.txt": "site;from;to;type\n"
    + "".join(f"44;{year}0101;{year}1231;PT 100\n" for year in range(1950, 2020))
    + "generated: 01.06.2024\n",
}


def test_zip_skips_files_of_metadata(read_content):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, text in METADATA_FILES.items():
            archive.writestr(name, text)
        archive.writestr("data.txt", SERIES.assign(site=44).to_csv(sep=";"))
    record = read_content({"a.zip": content.getvalue()})
    assert (record.panel.stations, get_values(record)) == (("44",), [WAVE.tolist()])
    assert all(name in record.report.warnings[0] for name in METADATA_FILES)


@pytest.mark.parametrize(
    "text",
    [
        SERIES[:5].to_csv(header=False, date_format="%d %b %Y %H:%M"),
        SERIES[:5].rename_axis("when").to_csv(),
        SERIES[:2].to_csv().replace("\n2024-05-01 01:00:00,", "\n2024-05-01 01:00:00,1,"),
        "2024,122,1.5\n2024,123,2.5\n2024,124,3.5\n",
    ],
    ids=["no header", "other time column", "short with an invalid row", "times in numbers"],
)
def test_directory_does_not_skip_unreadable_time_series(read_content, text):
    with pytest.raises(InputError, match=r"b\.csv"):
        read_content({"a.csv": SERIES.to_csv(), "b.csv": text})


def test_partition_directories_become_columns(tmp_path):
    rows = pd.concat([SERIES.assign(station="007"), (2 * SERIES).assign(station="a/b c")])
    rows.reset_index().assign(year=2024).to_parquet(tmp_path, partition_cols=["station", "year"])
    frame = sparsesense.read(tmp_path)
    assert frame.to_dict("list") == {"007": WAVE.tolist(), "a/b c": (2 * WAVE).tolist()}


def test_numbered_partition_of_wide_table_is_not_a_station(tmp_path):
    pd.DataFrame({"mill": WAVE, "quay": WAVE + 1, "run": 3}, TIMES).to_parquet(
        tmp_path, partition_cols=["run"]
    )
    with pytest.raises(AmbiguousInputError, match="--ignore run"):
        sparsesense.read(tmp_path)
    assert list(sparsesense.read(tmp_path, ignore="run")) == ["mill", "quay"]


@pytest.mark.parametrize(
    ("name", "content", "format_name"),
    [
        ("a.json", json.dumps({"rows": [{"time": "2024-05-01", "value": 1}]}), "JSON"),
        (
            "a.txt",
            SERIES.reset_index().to_json(orient="records", indent=1, date_format="iso").encode(),
            "JSON",
        ),
        ("a.xls", SERIES.to_html(), "XML or HTML"),
        ("a.h5", b"\x89HDF\r\n\x1a\n\0\0", "binary data"),
    ],
)
def test_unsupported_format_raises_with_supported_ones(tmp_path, name, content, format_name):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(InputError, match=f"holds {format_name}.* CSV.* Parquet and NetCDF"):
        sparsesense.read(tmp_path / name)


def test_row_of_missing_texts_is_skipped_among_period_columns(read_content):
    header = ",".join(["year", "month", *(f"V{day}" for day in range(1, 32))])
    january = ",".join(map(str, [2024, 1, *WAVE[:31]]))
    content = f"{header}\n{january}\n{','.join(['NA'] * 33)}\n"
    record = read_content(content, time=("year,month,<columns>",))
    assert get_values(record) == [WAVE[:31].tolist()]


@pytest.mark.parametrize("options", [{}, {"station": "ID//No", "value": ("H*",)}])
def test_translated_hour_columns_become_rows(read_content, options):
    names = [f"H{hour:02}//H{hour:02}" for hour in range(1, 25)]
    frame = pd.DataFrame(WAVE.reshape(2, 24), columns=names)
    frame = frame.assign(**{"ID//No": [11, 12], "Date//Date": "2024-05-01"})
    next_day = frame.assign(**{"Date//Date": "2024-05-02"})
    record = read_content(pd.concat([frame, next_day]).to_csv(index=False), **options)
    assert record.panel.stations == ("11", "12")
    assert get_values(record) == np.tile(WAVE.reshape(2, 24), 2).tolist()


@pytest.mark.parametrize(
    ("cells", "na", "expected"),
    [
        (["0.25", "T", "trace", "0"], (), [0.25, 0, 0, 0]),
        (["0.25", "T", "M", "0"], (), [0.25, 0, np.nan, 0]),
        (["0.25", "T", "1", "0"], ("T",), [0.25, np.nan, 1, 0]),
        (["-2.5", "T", "1", "0"], (), [-2.5, np.nan, 1, 0]),
    ],
)
def test_trace_among_amounts_is_zero(read_content, cells, na, expected):
    record = read_content(pd.DataFrame({"rain": cells}, TIMES[:4]).to_csv(), na=na)
    np.testing.assert_array_equal(record.panel.values[:, 0], expected)


@pytest.mark.parametrize("code_interval", [16, 200])
def test_code_above_bounded_readings_is_missing(code_interval):
    degrees = np.random.default_rng(0).normal(0, 25, 800).cumsum().round() % 360
    is_code = np.arange(800) % code_interval == 1
    times = pd.date_range("2024-05-01", periods=800, freq="h")
    frame = sparsesense.read(pd.DataFrame({"q7": np.where(is_code, 990, degrees)}, times))
    np.testing.assert_array_equal(frame.q7, np.where(is_code, np.nan, degrees))


def test_peak_above_long_tail_is_reading():
    values = np.exp(np.linspace(2, 6, 800) ** 3 / 36).round()  # up to 403
    values[[5, 50, 500]] = 990
    times = pd.date_range("2024-05-01", periods=800, freq="h")
    assert sparsesense.read(pd.DataFrame({"q7": values}, times)).q7.max() == 990


# Files are limited to 1,000 bytes, in a process of its own since pytest writes files too.
LIMITED_PROGRAM = """
import resource, sys
from sparsesense.cli import main
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
sys.dont_write_bytecode = True
sys.exit(main())
"""


@pytest.mark.parametrize("name", ["out.csv", "out.nc"])
def test_failed_write_names_output_and_keeps_old_file(tmp_path, name):
    SERIES.to_csv(source := tmp_path / "a.csv")
    (target := tmp_path / name).write_text("old")
    arguments = ["fill", source, "--method", "linear", "--trust-all", "-o", target]
    result = subprocess.run(
        [sys.executable, "-c", LIMITED_PROGRAM, *arguments],
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == 1
    assert f"cannot write {target}" in result.stderr
    assert target.read_text() == "old"


@pytest.mark.parametrize("size", [4, 20, 40])
def test_model_file_cut_within_header_raises_as_truncated(tmp_path, size):
    write_container(path := tmp_path / "a.model", {}, {})
    path.write_bytes(path.read_bytes()[:size])
    with pytest.raises(InputError, match="truncated"):
        sparsesense.forecast(path, 1)
