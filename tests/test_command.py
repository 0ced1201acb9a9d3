"""The `sparsesense` command, used as an operator would."""

import json
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

import sparsesense
from sparsesense.atomic import write_atomically
from sparsesense.cli import main
from sparsesense.report.commands import output

NAN = np.nan


class CommandResult(NamedTuple):
    exit_status: int
    stdout: str
    stderr: str


def write_input(**stations):
    frame = pd.DataFrame(stations, dtype=float)
    times = pd.date_range("2024-01-01", periods=len(frame), freq="h", name="time")
    frame.set_axis(times).to_csv("in.csv")


@pytest.fixture
def run_command(tmp_path, monkeypatch, capsys):
    """Runs a command line in a directory that holds `in.csv`."""
    monkeypatch.chdir(tmp_path)
    write_input(a=[NAN, 1, NAN, 3, 4], b=[5, 6, 7, 8, NAN])

    def run_command(command_line):
        try:
            exit_status = main(command_line.split())
        except SystemExit as error:
            exit_status = error.code
        return CommandResult(exit_status, *capsys.readouterr())

    return run_command


def test_help_imports_nothing_slow():
    command = [sys.executable, "-X", "importtime", "-m", "sparsesense", "--help"]
    process = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "recommend" in process.stdout
    assert "sparsesense.cli" in process.stderr
    assert not any(name in process.stderr for name in ("numpy", "pandas", "pydantic", "snakemake"))


def test_inspect_prints_json(run_command):
    summary = json.loads(run_command("inspect in.csv --json").stdout)
    assert (summary["stations"], summary["readings"], summary["mean"]) == (2, 7, 34 / 7)
    assert summary["coverage"][0]["first"] == "2024-01-01 01:00:00"


def test_inspect_prints_step(run_command):
    assert "1 hour" in run_command("inspect in.csv").stdout


@pytest.mark.parametrize("name", ["out.csv", "new/out.parquet"])
def test_fill_writes_values_and_statuses(run_command, monkeypatch, name):
    monkeypatch.setattr(output, "CHUNK_CELLS", 4)
    result = run_command(f"fill in.csv -o {name} --method linear")
    assert result.exit_status == 0
    assert "7 observed, 1 filled, 2 extrapolated" in result.stdout
    table = pd.read_csv(name) if name.endswith("csv") else pd.read_parquet(name)
    assert list(table) == [
        "time",
        "station",
        "value",
        "lower",
        "upper",
        "status",
        "fault_probability",
    ]
    assert table["value"][::2].tolist() == [1, 1, 2, 3, 4]
    assert table["status"][:6:2].tolist() == ["extrapolated", "observed", "filled"]


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_fill_output_reads_back_as_input(run_command, name):
    run_command(f"fill in.csv -o {name} --method linear")
    actual = sparsesense.read(name, where={"status": "observed"})
    pd.testing.assert_frame_equal(actual, sparsesense.read("in.csv"))


@pytest.mark.parametrize("wide", ["", "--wide"])
def test_station_names_round_trip_with_formulas_escaped(run_command, wide):
    names = ["-12", "001001", "=SUM(A1)", 'Mill "Road", N']
    write_input(**dict.fromkeys(names, (0.1 + 0.2, NAN, 1013.25)))
    run_command(f"fill in.csv -o out.csv {wide}")
    table = pd.read_csv("out.csv", dtype=str)
    written_names = list(table)[1:] if wide else table["station"][:4].tolist()
    assert written_names == ["-12", "001001", "'=SUM(A1)", 'Mill "Road", N']
    readings = sparsesense.read("out.csv")
    assert sorted(readings) == names
    assert readings["001001"].iloc[[0, 2]].tolist() == [0.1 + 0.2, 1013.25]


@pytest.mark.parametrize(
    ("command_line", "cause"),
    [
        ("", "choose a command"),
        ("fill in.csv", "-o"),
        ("fill absent.csv -o out.csv", "no such file"),
        ("fill in.csv -o ./in.csv", "is an input"),
        ("fill in.csv -o link.csv", "is an input"),
        ("fill in.csv -o stations.csv --stations stations.csv", "is an input"),
        ("fill . -o out.csv", "would be read as a part of"),
        ("fill in.csv -o out.xlsx", ".csv or .parquet"),
        ("fill in.csv -o out.html", "must end in .csv or .parquet"),
        ("fill in.csv -o in.csv/out.csv", "not a writable directory"),
        ("fill in.csv -o out.csv --level -5", "--level"),
        ("fill in.csv -o out.csv --level 0.9", "percentage"),
        ("fill in.csv -o out.csv --min 3 --max 2", "--min 3"),
        ("fill in.csv -o out.csv --max-gap -1", "--max-gap"),
        ("fill in.csv -o out.csv --method magic", "unknown method 'magic'"),
        ("fill in.csv -o out.csv --resample 5m", "15min"),
        ("forecast in.csv -o out.csv --horizon 0", "--horizon"),
        ("recommend in.csv -k 0", "from 1 to 2"),
        ("recommend in.csv -k 3", "from 1 to 2"),
        ("recommend in.csv -k 1 --keep a,b", "2 in --keep"),
        ("recommend in.csv -k 1 --keep a --exclude a", "both"),
        ("recommend in.csv -k 1 --keep z", "no station 'z'"),
        ("benchmark in.csv -o in.csv", "not a writable directory"),
    ],
)
def test_invalid_input_prints_one_line_and_writes_nothing(run_command, command_line, cause):
    Path("link.csv").symlink_to("in.csv")
    Path("stations.csv").write_text("id,x,y\na,0,0\nb,1,1\n")
    expected_files = {path: path.read_bytes() for path in Path().iterdir()}
    result = run_command(command_line)
    assert result.exit_status != 0
    assert (result.stdout, result.stderr.count("\n")) == ("", 1)
    assert cause in result.stderr
    assert {path: path.read_bytes() for path in Path().iterdir()} == expected_files


def test_interrupted_write_keeps_existing_file(tmp_path):
    path = tmp_path / "out.csv"
    path.write_text("existing")
    with pytest.raises(KeyboardInterrupt), write_atomically(path) as temporary_path:
        temporary_path.write_text("partial")
        raise KeyboardInterrupt
    assert [path.read_text() for path in tmp_path.iterdir()] == ["existing"]
