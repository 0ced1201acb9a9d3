"""Time `inspect` on a very wide file and on very long ones, and compare it with pandas.

./run python benchmarks/reading.py

Each figure is the CPU time of a whole process, imports included: the minimum of three runs.
"""

import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from results_page import publish_result

from sparsesense.report.tables import to_markdown

PANDAS_PROGRAM = "import sys, pandas; pandas.read_csv(sys.argv[1], parse_dates=['time'])"


def simulate_readings(step_count, station_count):
    times = pa.array(pd.date_range("2020-01-01", periods=step_count, freq="min", unit="s"))
    values = np.random.default_rng(0).gamma(4, 5, (station_count, step_count)).round(2)
    return times, [f"S{number}" for number in range(station_count)], values


def build_wide_table(step_count, station_count):
    times, names, values = simulate_readings(step_count, station_count)
    return pa.table([times, *values], ["time", *names])


def build_long_table(step_count, station_count):
    times, names, values = simulate_readings(step_count, station_count)
    row, station = np.divmod(np.arange(step_count * station_count), station_count)
    columns = [times.take(row), pa.array(names).take(station), values.T.ravel()]
    return pa.table(columns, ["time", "station", "value"])


def measure_cpu_seconds(*arguments):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


CASES = [
    ("wide", build_wide_table, 100, 20_000),
    ("long", build_long_table, 100_000, 100),
    ("long", build_long_table, 1_000_000, 10),
]


def main():
    rows = []
    for layout, build_table, step_count, station_count in CASES:
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory, "readings.csv")
            options = pyarrow.csv.WriteOptions(quoting_style="none")
            pyarrow.csv.write_csv(build_table(step_count, station_count), path, options)
            inspect_seconds = min(
                measure_cpu_seconds("-m", "sparsesense", "inspect", path) for _ in range(3)
            )
            pandas_seconds = min(measure_cpu_seconds("-c", PANDAS_PROGRAM, path) for _ in range(3))
        file = f"{layout}, {station_count:,} stations × {step_count:,} steps"
        rows.append(
            {
                "file": file,
                "inspect": inspect_seconds,
                "read_csv": pandas_seconds,
                "ratio": inspect_seconds / pandas_seconds,
            }
        )
    caption = (
        "CPU seconds for a whole process to read an ASCII file with ISO times, as the minimum of "
        "three runs. pandas' read_csv also parses the times."
    )
    publish_result("reading.py", to_markdown(pd.DataFrame(rows).round(2), caption))


if __name__ == "__main__":
    main()
