"""Five days of 52 motes in the Intel Berkeley Research Lab, 2004 (see data/README.md)."""

import gzip
import io
import logging
import re
import zlib
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from sparsesense.datasets.source import File
from sparsesense.errors import InputError
from sparsesense.panel import Panel

if TYPE_CHECKING:
    import pandas as pd

URL = "https://db.csail.mit.edu/labdata"
MOTES = tuple(mote for mote in range(1, 55) if mote not in (5, 15))
TIMES = np.arange("2004-03-04", "2004-03-09", np.timedelta64(5, "m"), dtype="datetime64[s]")
FIELDS = ("date", "time", "epoch", "mote", "temperature", "humidity", "light", "voltage")
# Fields are separated by exactly one space, and light may be empty. Short lines do not match.
STUDY_LINE_PATTERN = rf"(?m)^2004-03-0[4-8] \S+ \S+ (?:{'|'.join(map(str, MOTES))}) \S+ \S+ \S* \S*"
UNITS = {"temperature": "°C", "humidity": "% RH", "light": "lux"}
VARIABLES = tuple(UNITS)
# A mote with a failing battery reports values outside these ranges.
VALID_RANGES = {"temperature": (0, 50), "humidity": (0, 100), "light": (0, 100_000)}

logger = logging.getLogger(__name__)


def extract_study_lines(archive: bytes) -> bytes:
    """Return the sorted lines of the study, which are equal in the full file and an excerpt."""
    try:
        text = gzip.decompress(archive)
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(
            f"the Intel Lab readings are truncated or modified ({error}). "
            f"Replace them with a fresh copy from {URL}/data.txt.gz"
        ) from None
    return b"\n".join(sorted(re.findall(STUDY_LINE_PATTERN.encode(), text)))


READINGS = File(
    name="data.txt.gz",
    sha256="b4ab333a9e34c8d481545f6a68657ad81a22ac6ad402c792e169b10ea2f212d8",
    url=f"{URL}/data.txt.gz",
    extract_hashed_content=extract_study_lines,
    other_names=("data-2004-03-04-to-08.txt.gz",),
)
LOCATIONS = File(
    name="mote_locs.txt",
    sha256="3865c0263110c24c40e3377690cecaa552e0575cf56cdb9f5f8bd17130b6bf04",
    url=f"{URL}/mote_locs.txt",
)
FILES = (READINGS, LOCATIONS)


def load(directory: Path, variable: str) -> Panel:
    """Load the five-minute means of one of `VARIABLES`. Coordinates are in metres."""
    if variable not in VALID_RANGES:
        raise InputError(
            f"intel has no variable {variable!r}; choose from {', '.join(VALID_RANGES)}"
        )
    lines = read_lines(directory)
    logger.info("%s", count_dropped(lines, variable))
    return build_panel(lines[lines[variable].between(*VALID_RANGES[variable])], variable, directory)


def build_panel(lines: pd.DataFrame, variable: str, directory: Path) -> Panel:
    """Average `variable` over five-minute steps. `directory` has the motes' locations."""
    means = lines.groupby([lines["time"].dt.floor("5min"), "mote"])[variable].mean().unstack()
    locations = {int(mote): (x, y) for mote, x, y in np.loadtxt(directory / LOCATIONS.name)}
    return Panel(
        values=np.ascontiguousarray(means.reindex(index=TIMES, columns=MOTES), dtype=float),
        times=TIMES,
        stations=tuple(map(str, MOTES)),
        coordinates=np.array([locations[mote] for mote in MOTES]),
    )


def read_lines(directory: Path) -> pd.DataFrame:
    """Parse the lines of the study, with a column for each of `FIELDS`."""
    import pandas as pd  # the workflow imports this module for FILES at every start

    text = extract_study_lines((directory / READINGS.name).read_bytes())
    lines = pd.read_csv(io.BytesIO(text), sep=" ", names=FIELDS)
    return lines.assign(time=pd.to_datetime(lines["date"] + " " + lines["time"], format="ISO8601"))


def count_dropped(lines: pd.DataFrame, variable: str) -> dict[str, object]:
    """Count the `lines` whose value of `variable` is missing, or outside its valid range."""
    low, high = VALID_RANGES[variable]
    values = lines[variable]
    is_invalid = values.notna() & ~values.between(low, high)
    return {
        "variable": variable,
        "possible": f"{low} to {high} {UNITS[variable]}",
        "lines": len(lines),
        "empty": int(values.isna().sum()),
        "impossible": int(is_invalid.sum()),
        "failing_motes": ", ".join(map(str, sorted(set(lines["mote"][is_invalid])))),
    }
