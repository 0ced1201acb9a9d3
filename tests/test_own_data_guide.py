"""The commands and the Python in docs/own-data.md run as they are written."""

import re
import runpy
import shlex
from contextlib import chdir
from pathlib import Path

import pytest

from sparsesense.cli import main

ROOT_DIRECTORY = Path(__file__).parents[1]
GUIDE = (ROOT_DIRECTORY / "docs/own-data.md").read_text(encoding="utf-8")
CODE_BLOCKS = dict(re.findall(r"```(\w+)\n(.*?)```", GUIDE, re.DOTALL))


@pytest.fixture(scope="module")
def output_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("guide")
    with chdir(directory):
        for line in CODE_BLOCKS["sh"].splitlines():
            program, *arguments = shlex.split(line, comments=True)
            if program == "python":
                runpy.run_path(str(ROOT_DIRECTORY / arguments[0]), run_name="__main__")
            else:
                assert main(arguments) == 0
    return directory


def test_guide_commands_write_their_outputs(output_directory):
    for name in ("filled.csv", "forecast.csv", "benchmark/report.html"):
        assert (output_directory / name).exists()


def test_guide_python_example_runs(output_directory, monkeypatch):
    monkeypatch.chdir(output_directory)
    namespace = {}
    exec(CODE_BLOCKS["python"], namespace)
    assert namespace["tomorrow"].shape == (24, 6)
    assert namespace["best"]["station"][0] == "simulated_1"
