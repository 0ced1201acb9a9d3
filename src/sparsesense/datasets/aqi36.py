"""AQI-36: hourly PM2.5 at 36 Beijing stations, May 2014 to April 2015 (see data/README.md)."""

from pathlib import Path

import numpy as np

from sparsesense.datasets.source import File
from sparsesense.panel import Panel, to_cartesian_km

URL = "https://www.microsoft.com/en-us/research/wp-content/uploads/2016/06/STMVL-Release.zip"
CHECKSUMS = {
    "pm25_ground.txt": "8f77b738ae4c50621705a308e606e6229564ad7ad20358986bd6031355f0ab5f",
    "pm25_missing.txt": "3f991eab5bbc5e644e61360e6b71ce45179c86cf650b3bb9a53771d8f9953fe3",
    "pm25_latlng.txt": "a7423dafe4ecdec5ba04b4b6b047a53df1b9c04aed0a2957f1c698761715d7c1",
}
FILES = tuple(
    File(name, sha256, URL, members=(f"Code/STMVL/SampleData/{name}",))
    for name, sha256 in CHECKSUMS.items()
)
VARIABLES = ("ground", "missing")  # all readings, and without the benchmark's held-out cells


def load(directory: Path, variable: str) -> Panel:
    """Load one of `VARIABLES` from the downloaded files in `directory`."""
    import pandas as pd  # the workflow imports this module for FILES at every start

    readings = pd.read_csv(directory / f"pm25_{variable}.txt", index_col=0, parse_dates=True)
    locations = pd.read_csv(directory / "pm25_latlng.txt", dtype={"sensor_id": str})
    locations = locations.set_index("sensor_id").loc[readings.columns]
    return Panel(
        values=np.ascontiguousarray(readings, dtype=float),
        times=readings.index.to_numpy(),
        stations=tuple(readings.columns),
        coordinates=to_cartesian_km(
            locations["latitude"].to_numpy(), locations["longitude"].to_numpy()
        ),
    )
