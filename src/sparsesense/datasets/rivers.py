"""Daily runoff, rain and temperature of 19 French catchments, 1999–2018 (see data/README.md)."""

from pathlib import Path

import numpy as np

from sparsesense.datasets.source import File
from sparsesense.panel import Panel, to_cartesian_km

URL = (
    "https://raw.githubusercontent.com/cran/airGRdatasets/"
    "ca3ea35172e3f3c080163e110a12103e04cde3cb/data"
)
CHECKSUMS = {
    "A273011002": "e1f877630ce66a6f18a63a7a529cf02311100d37469b934728c906a69d2f2b42",
    "A605102001": "c1a868f7cad0b2d2e234502658dd60be3d1bb00452baf6c3b7e2e5e8532f3ad7",
    "B222001001": "6d115b3bfaafc41875f9631385f7dea334284c51f131b4e381067ee82114b958",
    "E540031001": "a573dcd4b3bef62027fab3fbebd19fb698f9ad3cc30989853895b3474c639361",
    "E645651001": "7b2c6fe2dc8731f9068f6500a012700d9a2e4436934515b9551663bf5b8b9d6e",
    "F439000101": "456341ea5c4946655656df7895329df493fac1b2ad3bb6d4d0ef3862f5fc5ff0",
    "H010002001": "e1d2614709ad71da67f30b3dd522126638bc4ddb30139211dfb04d529d42a96b",
    "H120101001": "645ec9e872c23f130b674a4df0313b7cf276ee503d8af7ab4bed0528e9fe9390",
    "H622101001": "9271c91b6276a43f0bce333cfbea711f2778a2edafa5b6a8ba4d2fdd9b03aacb",
    "J171171001": "3f1a0875ccab942cf00d8b1f5dd0cc45d67cdf22a34904c604e0945a58461a6f",
    "J421191001": "d2cdd2cac32f4458b8dff032be1582339593e73e67845a86d0f312b5d142f9dd",
    "K134181001": "4266cb4a4261732fe8b21ecd641f364d511a8e5d8a10b01c491962fb0dad8a62",
    "K265401001": "90f7be3d760dafc5d399da408f22d67ecc2b245b1fc15f3276de9177e95e5f69",
    "K731261001": "248976a97ccfba39177eae9aa48eee084f0f5dfe2f04cd74a57a3079820fcd83",
    "V123521001": "1a3a79fe89ad741dc5644ffb79752f8f11737158b18514689fc0bedd9858735d",
    "X031001001": "d1079e9ecf5dfc1143fe7e6fb4a99dfca4d8cc9dc990dd598a160f7720425859",
    "X045401001": "ca126226a4e7bf76a0355d520f42e95ee07eed3ad0681ae6e9f75ccede4f4b77",
    "Y643401001": "cf59bdad4867e7abfde7bec9ffa5037df940266257d5e63142f6cc33dcbc24f8",
    "Y862000101": "4ffb77e4e6f8c0715213ee858c828378a9cae916b153d2063818d49b734fd508",
}
FILES = tuple(
    File(f"{code}.rda", sha256, f"{URL}/{code}.rda") for code, sha256 in CHECKSUMS.items()
)
VARIABLES = ("runoff",)  # in mm per day
COVARIATE_COLUMNS = {"rain": "Ptot", "temperature": "Temp"}


def load(directory: Path, variable: str) -> Panel:
    """Load the runoff at each catchment's outlet, with its weather as covariates."""
    import rdata  # the workflow imports this module for FILES at every start

    # rdata has no converter for R's times, which are seconds since 1970.
    constructors = {**rdata.conversion.DEFAULT_CLASS_MAP, "POSIXct": lambda seconds, _: seconds}
    catchments = [
        rdata.read_rda(
            directory / f"{code}.rda", default_encoding="utf8", constructor_dict=constructors
        )[code]
        for code in CHECKSUMS
    ]
    tables = [catchment["TS"] for catchment in catchments]
    outlets = [catchment["Meta"]["Coor"] for catchment in catchments]
    runoff = np.column_stack([table["Qmmd"].to_numpy(float) for table in tables])
    runoff[np.isnan(runoff)] = np.nan  # R's NA is a signalling NaN, on which arithmetic warns
    return Panel(
        values=runoff,
        times=tables[0]["Date"].to_numpy(np.int64).astype("datetime64[s]"),
        stations=tuple(CHECKSUMS),
        coordinates=to_cartesian_km(
            np.concatenate([outlet["Y"] for outlet in outlets]),
            np.concatenate([outlet["X"] for outlet in outlets]),
        ),
        covariates=np.stack(
            [table[list(COVARIATE_COLUMNS.values())].to_numpy(float) for table in tables], axis=1
        ),
        covariate_names=tuple(COVARIATE_COLUMNS),
    )
