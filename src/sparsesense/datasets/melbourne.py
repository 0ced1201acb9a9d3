"""Vehicle counts at 140 intersection approaches in Melbourne, October 2006 (see data/README.md)."""

from pathlib import Path

import numpy as np

from sparsesense.datasets.source import File
from sparsesense.panel import Panel, to_cartesian_km

COUNTS = File(
    name="OriginalDataset.csv",
    sha256="57dd9befb0a8be9aeb3a3159dd1d17cbdb5a7dcecc89fe5385d1f262d746d9f7",
    url="https://raw.githubusercontent.com/mattcoulter7/Traffic-Flow-Prediction-System/"
    "c185c4bcfc81b168670e2ba4989f4e5d978b1c69/TrafficData/ModelPerScats/data/OriginalDataset.csv",
)
FILES = (COUNTS,)
VARIABLES = ("vehicles",)  # per 15 minutes
INTERSECTION_COLUMN = "SCATS Number"
APPROACH_COLUMNS = [INTERSECTION_COLUMN, "VR Internal Loc"]
COORDINATE_COLUMNS = ["NB_LATITUDE", "NB_LONGITUDE"]


def load(directory: Path, variable: str) -> Panel:
    """Load the counts. The file has a row for each approach and day, and a column for each time."""
    import pandas as pd  # the workflow imports this module for FILES at every start

    table = pd.read_csv(directory / COUNTS.name)
    time_columns = list(table.filter(regex=r"^\d+:\d\d$"))
    cells = table.melt([*APPROACH_COLUMNS, "Start Time"], time_columns, var_name="time_of_day")
    cells["time"] = pd.to_datetime(
        cells["Start Time"] + " " + cells["time_of_day"], format="%d/%m/%Y %H:%M"
    )
    counts = cells.pivot(index="time", columns=APPROACH_COLUMNS, values="value").asfreq("15min")

    # The coordinates 0, 0 are missing. They become the mean of the intersection's other approaches.
    locations = table.groupby(APPROACH_COLUMNS)[COORDINATE_COLUMNS].first().replace(0, np.nan)
    locations = locations.fillna(locations.groupby(INTERSECTION_COLUMN).transform("mean"))
    return Panel(
        values=np.ascontiguousarray(counts[locations.index], dtype=float),
        times=counts.index.to_numpy(),
        stations=tuple(f"{intersection}-{approach}" for intersection, approach in locations.index),
        coordinates=to_cartesian_km(*locations.to_numpy().T),
    )
