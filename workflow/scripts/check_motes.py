from pathlib import Path

import numpy as np
import pandas as pd

from sparsesense.datasets import intel
from sparsesense.evaluation.faults import run_fault_detector
from sparsesense.pipeline import job
from sparsesense.report.studies.faults import plot_worst_station
from sparsesense.report.style import save_figure
from sparsesense.report.tables import write_table

job.redirect_logs(snakemake)
directory = Path(snakemake.input.directory)
lines = intel.read_lines(directory)
panels = {}
faults = {}
rows = []
for variable in intel.VARIABLES:
    panel = intel.build_panel(lines, variable, directory)
    values = lines[variable]
    invalid_lines = lines[values.notna() & ~values.between(*intel.VALID_RANGES[variable])]
    is_invalid = intel.build_panel(invalid_lines, variable, directory).observed
    fault_codes = run_fault_detector(panel)
    is_suspect = fault_codes > 0
    if is_invalid.any():
        label = f"{variable} ({intel.UNITS[variable]})"
        panels[label] = panel
        faults[label] = fault_codes
    worst_stations = np.argsort(-is_suspect.sum(axis=0), kind="stable")[:3]
    rows.append(
        {
            "variable": variable,
            "cells": panel.observed.sum(),
            "with_impossible_values": is_invalid.sum(),
            "of_those_suspect": (is_suspect & is_invalid).sum(),
            "other_suspect": (is_suspect & ~is_invalid).sum(),
            "most_suspect_motes": ", ".join(panel.stations[index] for index in worst_stations),
        }
    )
caption = "Intel Lab, uncleaned: what check finds in the 5-minute means, with no limits given."
write_table(pd.DataFrame(rows), snakemake.output.table, caption)
save_figure(plot_worst_station(panels, faults), snakemake.output.figure)
