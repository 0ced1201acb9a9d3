"""The CPU time of `fill` and `check` against their peers', each as a whole process on one thread.

./run python benchmarks/peer_commands.py MIRROR NETWORKS PYTHON

PYTHON is an interpreter that has SaQC, as for faults.py. Each process reads and writes a CSV file.
"""

import os
import resource
import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import pandas as pd
from growth import COMMANDS
from networks import add_gaps, load_every_network, to_frame
from results_page import publish_result

from sparsesense.report.tables import to_markdown

NETWORK_NAMES = ("molene", "Beijing PM2.5", "AQI-36", "Intel temperature", "rivers")
CHECK_RUN_COUNT = 3  # because the times of short processes are noisy
# Five factors, and 10 iterations of EM in place of the default 500.
DYNAMIC_FACTOR_SCRIPT = """
import pandas as pd
from statsmodels.tsa.statespace.dynamic_factor_mq import DynamicFactorMQ
table = pd.read_csv("readings.csv", index_col=0).reset_index(drop=True)
model = DynamicFactorMQ(table.loc[:, table.count() > 2], factor_multiplicities=5, factor_orders=2)
model.fit(maxiter=10, disp=False).predict(information_set="smoothed").to_csv("out.csv")
"""
# One threshold for each of the tests that faults.py scores.
SAQC_SCRIPT = """
import pandas as pd, saqc
table = pd.read_csv("readings.csv", index_col=0)
table.index = pd.date_range("2020", periods=len(table), freq="h")
qc, names = saqc.SaQC(table / table.std()), list(table.loc[:, table.count() > 30])
qc = qc.flagUniLOF(names, thresh=2).flagOffset(names, thresh=1.5, tolerance=0.5, window="100h")
qc.flagConstants(names, thresh=1e-9, window="8h", min_periods=4).flags.to_pandas().to_csv("out.csv")
"""


def measure_cpu_seconds(arguments, **variables):
    def get_total():
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    start = get_total()
    environment = os.environ | {"OMP_NUM_THREADS": "1", "PYTHONWARNINGS": "ignore"} | variables
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    subprocess.run(arguments, env=environment, stdout=subprocess.DEVNULL, check=True)
    return get_total() - start


def measure_command(python, command_line, **variables):
    arguments = [python, "-m", "sparsesense", *command_line.split(), "-q"]
    return measure_cpu_seconds(arguments, **variables)


def measure_peers(mirror, networks_directory, saqc_python):
    panels = dict(load_every_network(mirror, networks_directory))
    rows = []
    with tempfile.TemporaryDirectory() as directory, chdir(directory):
        cache = {"NUMBA_CACHE_DIR": str(Path(directory, "cache"))}
        for name in NETWORK_NAMES:
            to_frame(add_gaps(panels[name])).to_csv("readings.csv", index_label="time")
            if not rows:
                cold_seconds = measure_command(sys.executable, COMMANDS["fill"][0], **cache)
                measure_cpu_seconds([saqc_python, "-c", "import saqc"])
                measure_cpu_seconds([sys.executable, "-c", "import statsmodels.tsa.api"])
            fill = measure_command(sys.executable, COMMANDS["fill"][0], **cache)
            factor = measure_cpu_seconds([sys.executable, "-c", DYNAMIC_FACTOR_SCRIPT])
            check_seconds, saqc_seconds = [], []
            for _ in range(CHECK_RUN_COUNT):
                check_seconds.append(measure_command(sys.executable, COMMANDS["check"][0], **cache))
                saqc_seconds.append(measure_cpu_seconds([saqc_python, "-c", SAQC_SCRIPT]))
            check, saqc = min(check_seconds), min(saqc_seconds)
            size = "{:,} × {}".format(*panels[name].values.shape)
            rows.append((name, size, fill, factor / fill, check, saqc / check))
    columns = ["network", "steps × stations", "fill (s)", "DynamicFactorMQ / fill"]
    table = pd.DataFrame(rows, columns=[*columns, "check (s)", "SaQC / check"]).round(1)
    caption = (
        "CPU seconds of a whole process on one thread, with a fifth of the readings masked, and "
        "the peer's time relative to it. Above 1, sparsesense is faster. DynamicFactorMQ has five "
        "factors and 10 iterations of EM. SaQC tests for outliers, offsets and constants. "
        f"Its time and that of `check` are the least of {CHECK_RUN_COUNT} runs."
    )
    first_run = (
        f"The first `fill` after an installation also compiles the kernels, which takes "
        f"{cold_seconds - rows[0][2]:.0f} s more."
    )
    return to_markdown(table, caption), first_run


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    paths = (Path(argument).absolute() for argument in sys.argv[1:])
    publish_result("peer_commands.py", *measure_peers(*paths))
