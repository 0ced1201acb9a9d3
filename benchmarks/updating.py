"""Time an hour's update and a day's forecast, beside statsmodels' DynamicFactorMQ.

./run python benchmarks/updating.py
"""

import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import pandas as pd
from growth import simulate_city_with_gaps
from results_page import publish_result
from statsmodels.tsa.api import DynamicFactorMQ

import sparsesense
from sparsesense.report.tables import to_markdown

STATION_COUNT = 36
HOURS_PER_YEAR = 8760
UPDATE_COUNT = 60
PROCESS_COUNT = 5


def measure_median_seconds[Item](action: Callable[[Item], object], items: Iterable[Item]) -> float:
    durations = []
    for item in items:
        start = time.perf_counter()
        action(item)
        durations.append(time.perf_counter() - start)
    return float(np.median(durations))


def time_model(history: pd.DataFrame, batches: list[pd.DataFrame]) -> list[float]:
    """Return the seconds of both steps in Python, and of the `update` and `forecast` processes."""
    model = sparsesense.fit(history)
    with tempfile.TemporaryDirectory() as directory:
        model.save(Path(directory, "model"))
        batches[0].to_csv(Path(directory, "new.csv"))

        def run_command(command_line: str) -> None:
            arguments = [sys.executable, "-m", "sparsesense", *command_line.split()]
            subprocess.run(arguments, cwd=directory, check=True, capture_output=True)

        process_seconds = [
            measure_median_seconds(run_command, [command_line] * PROCESS_COUNT)
            for command_line in ("update model new.csv", "forecast model -o out.csv --horizon 24")
        ]
    seconds = measure_median_seconds(lambda batch: model.update(batch).forecast(24), batches)
    return [seconds, *process_seconds]


def time_peer(history: pd.DataFrame, batches: list[pd.DataFrame]) -> float:
    """Return the peer's seconds, with intervals. The quality of its fit does not affect them."""
    model = DynamicFactorMQ(history, factor_multiplicities=5, factor_orders=2)
    results = model.fit(maxiter=1, disp=False)

    def update_and_forecast(batch: pd.DataFrame) -> None:
        nonlocal results
        results = results.extend(batch)
        results.get_forecast(24).conf_int(alpha=0.1)

    return measure_median_seconds(update_and_forecast, batches)


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # the peer's convergence warnings
    rows = []
    for year_count in (1, 10):
        panel = simulate_city_with_gaps(year_count * HOURS_PER_YEAR + UPDATE_COUNT, STATION_COUNT)
        times = pd.date_range("2020-01-01", periods=len(panel), freq="h", name="time")
        frame = pd.DataFrame(panel.values, times, panel.stations)
        history = frame[:-UPDATE_COUNT]
        batches = [frame[row : row + 1] for row in range(len(history), len(frame))]
        seconds, *process_seconds = time_model(history, batches)
        speedup = time_peer(history[-HOURS_PER_YEAR:], batches) / seconds
        rows.append(
            (year_count, round(1000 * seconds, 1), round(speedup, 1), *np.round(process_seconds, 2))
        )
    columns = ["years", "Python (ms)", "speed / DynamicFactorMQ", "update (s)", "forecast (s)"]
    caption = "Median time of an hour's update and a day's forecast, for 36 simulated stations."
    publish_result("updating.py", to_markdown(pd.DataFrame(rows, columns=columns), caption))
