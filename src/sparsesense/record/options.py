"""The options with which a user says how to read an input."""

import re
from dataclasses import dataclass

from sparsesense.errors import InputError

KIND_NAMES = (
    "auto",
    "level",
    "positive",
    "percent",
    "amount",
    "total",
    "angle",
    "state",
    "decibel",
)
FILE_NAMES = "<file>"  # as `station`: each file is a station
ONE_STATION = "<none>"  # as `station`: no column or file names a station
PERIOD_COLUMNS = "<columns>"  # as a part of `time`: there is a column for each hour, day or month


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """An option that is unset is inferred from the data, or an error asks for it."""

    time: tuple[str, ...] = ()  # one column; or date and clock time; or year, month, day, ...
    station: str | None = None  # one column; or several, as `lat,lon`
    value: tuple[str, ...] = ()  # one column; or several, or globs, if each is a station
    where: tuple[str, ...] = ()  # COLUMN=VALUE or !=; values of one column are alternatives
    ignore: tuple[str, ...] = ()  # columns or globs
    date_format: str | None = None  # as for strptime; or dmy, mdy or ymd
    timezone: str | None = None  # an IANA name, such as Europe/Paris
    time_label: str | None = None  # start or end: which end of its interval a timestamp names
    na: tuple[str, ...] = ()  # texts, numbers or globs
    decimal: str | None = None
    resample: str | None = None  # such as 15min, 1h, 1d or 1month
    encoding: str | None = None
    sheet: str | None = None  # of a workbook
    stations: str | None = None  # a file of coordinates
    cell: str | None = None  # the size of the cells that mobile sensors' readings are aggregated in
    offset: tuple[str, ...] = ()  # SENSOR=NUMBER: how much too high a mobile sensor reads
    quantities: tuple[str, ...] = ()  # columns, or labels of one column; each is read separately
    kind: str | None = None  # one of KIND_NAMES
    trust_all: bool = False  # treat no reading as a fault or as an inferred sentinel value

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal is '.' or ',', not {self.decimal!r}")
        if self.kind not in (None, *KIND_NAMES):
            raise InputError(f"--kind is one of {', '.join(KIND_NAMES)}, not {self.kind!r}")
        if self.time_label not in (None, "start", "end"):
            raise InputError(f"--time-label is start or end, not {self.time_label!r}")
        for condition in self.where:
            if "=" not in condition:
                raise InputError(f"--where takes COLUMN=VALUE, not {condition!r}")
        for text in self.offset:
            if not (self.cell and re.fullmatch(r".+=[-+]?\d*\.?\d+(e[-+]?\d+)?", text)):
                raise InputError(f"--offset takes SENSOR=NUMBER, and needs --cell; not {text!r}")

    @property
    def sensor_offsets(self) -> dict[str, float]:
        entries = (text.rpartition("=") for text in self.offset)
        return {sensor: float(number) for sensor, _, number in entries}
