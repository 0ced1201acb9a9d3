"""Hourly air quality and weather at 12 Beijing stations, 2013–2017 (see data/README.md)."""

from pathlib import Path

import numpy as np

from sparsesense.datasets.source import File
from sparsesense.panel import Panel, to_cartesian_km

URL = "https://archive.ics.uci.edu/static/public/501/beijing+multi+site+air+quality+data.zip"
PERIOD = "20130301-20170228"
# The files have no coordinates. These are from the KDD Cup 2018 station list.
LOCATIONS = {
    "Aotizhongxin": (39.982, 116.397),
    "Changping": (40.217, 116.23),
    "Dingling": (40.292, 116.22),
    "Dongsi": (39.929, 116.417),
    "Guanyuan": (39.929, 116.339),
    "Gucheng": (39.914, 116.184),
    "Huairou": (40.328, 116.628),
    "Nongzhanguan": (39.937, 116.461),
    "Shunyi": (40.127, 116.655),
    "Tiantan": (39.886, 116.407),
    "Wanliu": (39.987, 116.287),
    "Wanshouxigong": (39.878, 116.352),
}
CHECKSUMS = {
    "Aotizhongxin": "a94fbcfc71708b6ffdc033360163d91efb7f675e496f6b5860929aa96b96351b",
    "Changping": "a2e21402a6d95fb7043f87959e6e3dcbecb957aac356a6f8028a85b047c772e7",
    "Dingling": "3d8dff81f18a80d9f455876a785642bffe1e9b9924ec1e6b7ce8cca790432eeb",
    "Dongsi": "9c0020214425e5ee2a64d42f97a1f632e1d8f6b53ad50edd85a686cc7999f27e",
    "Guanyuan": "59390fee3b032597b387491f5230e7edb90a8558e30217ebd6d9befbe669fbf9",
    "Gucheng": "10ae48801ea55869fee56a48b885fb1127859c130551888d71673f34216ba951",
    "Huairou": "812dcbe848b3ba2c2d25731064797bff803c46eb0c602156a1fa044df136dc26",
    "Nongzhanguan": "572cf87b65ef543cd55d3a711b28474def224a46b0ec3fc8add8aaf13b67a487",
    "Shunyi": "520b59e4ead3b0cfe7f1ed673e30275de8441e999db6f413d5172d2277b8c15a",
    "Tiantan": "0743e34799cf1ee36195b73321b91baa5625276532e7263c588f68cdef3b4daa",
    "Wanliu": "0b1a6d754a07f0def2f55434ddfa3870dcd0063b7f766a6f66b6c11bb05a377a",
    "Wanshouxigong": "ab1d6a356d6997a45f6d657ad47de1e05a4a08d4a7015b38a329a90665ab74d0",
}
FILES = tuple(
    File(
        name=(name := f"PRSA_Data_{station}_{PERIOD}.csv"),
        sha256=sha256,
        url=URL,
        members=(f"PRSA2017_Data_{PERIOD}.zip", f"PRSA_Data_{PERIOD}/{name}"),
    )
    for station, sha256 in CHECKSUMS.items()
)
VARIABLES = ("PM2.5", "PM10", "SO2", "NO2", "CO", "O3")  # in µg/m³
COMPASS_POINTS = "N NNE NE ENE E ESE SE SSE S SSW SW WSW W WNW NW NNW"
COVARIATE_COLUMNS = {
    "temperature": "TEMP",
    "pressure": "PRES",
    "dew_point": "DEWP",
    "rain": "RAIN",
    "wind_speed": "WSPM",
    "wind_from_north": "north",
    "wind_from_east": "east",
}


def load(directory: Path, variable: str) -> Panel:
    """Load one of `VARIABLES` from `directory`, with the weather as covariates."""
    import pandas as pd  # the workflow imports this module for FILES at every start

    bearings = {point: index * np.pi / 8 for index, point in enumerate(COMPASS_POINTS.split())}
    tables = [pd.read_csv(directory / file.name) for file in FILES]
    for table in tables:
        bearing = table["wd"].map(bearings)
        table["north"] = table["WSPM"] * np.cos(bearing)
        table["east"] = table["WSPM"] * np.sin(bearing)
    return Panel(
        values=np.column_stack([table[variable].to_numpy(float) for table in tables]),
        times=pd.to_datetime(tables[0][["year", "month", "day", "hour"]]).to_numpy(),
        stations=tuple(LOCATIONS),
        coordinates=to_cartesian_km(*np.array(list(LOCATIONS.values())).T),
        covariates=np.stack(
            [table[list(COVARIATE_COLUMNS.values())].to_numpy() for table in tables], axis=1
        ),
        covariate_names=tuple(COVARIATE_COLUMNS),
    )
