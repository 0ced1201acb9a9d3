"""The CPU time of commands against that of another installation, such as the last release.

./run python benchmarks/release.py PYTHON

PYTHON is an interpreter that has the other version of sparsesense.
"""

import sys

import pandas as pd
from growth import COMMANDS, write_city_files
from peer_commands import measure_command
from results_page import publish_result

from sparsesense.report.tables import to_markdown

COMMAND_SIZES = [
    ("recommend", 7440, 10),
    ("check", 7440, 10),
    ("fit", 7440, 10),
    ("fill", 8760, 1000),
]
SAVED_FORECAST = "forecast model -o out.csv --horizon 24"


def measure_installation(python: str) -> dict[tuple[str, str], float]:
    with write_city_files(500, 10):  # compiles the kernels
        for command, *_ in COMMAND_SIZES:
            measure_command(python, COMMANDS[command][0], PYTHONPATH="")
    seconds = {}
    for command, step_count, station_count in COMMAND_SIZES:
        size = f"{step_count:,} × {station_count:,}"
        with write_city_files(step_count, station_count):
            seconds[command, size] = measure_command(python, COMMANDS[command][0], PYTHONPATH="")
            if command == "fit":
                seconds["forecast from a saved model", size] = min(
                    measure_command(python, SAVED_FORECAST, PYTHONPATH="") for _ in range(5)
                )
    return seconds


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    seconds, baseline = (
        pd.Series(measure_installation(python)) for python in (sys.executable, sys.argv[1])
    )
    table = pd.DataFrame({"CPU seconds": seconds.round(1), "ratio": (seconds / baseline).round(2)})
    table = table.reset_index(names=["command", "steps × stations"])
    caption = (
        "Whole processes on one thread and simulated readings. Below 1, this version is faster."
    )
    publish_result("release.py", to_markdown(table, caption))
