"""Parse the time columns of a table."""

import re
from collections.abc import Sequence
from datetime import UTC, timezone, tzinfo
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sparsesense.errors import AmbiguousInputError, InputError, suggest_option
from sparsesense.panel import Indices, Mask
from sparsesense.reading.parsing.date_formats import (
    DATE_FORMATS,
    DATE_ORDERS,
    parse_time_text,
    parse_utc_offsets,
)
from sparsesense.reading.parsing.time_parts import combine_time_parts
from sparsesense.reading.sources.columns import TEXT, factorize_column
from sparsesense.reading.sources.table import Table
from sparsesense.record.report import ReadReport
from sparsesense.record.time_grid import END_LABEL_SHIFT, TIME_DTYPE, TimeGrid, Times
from sparsesense.record.time_zones import ZoneSource, match_timezone, to_wall_clock

MIN_ZONED_TIME = np.datetime64("1800")
MAX_ZONED_TIME = np.datetime64("2200")
HOUR_24 = r"[T ]24[:.]00|^\d{8}240*$"


class ParsedTimestamps(NamedTuple):
    """The D distinct timestamps of a table, and which one each row has."""

    codes: Indices  # (rows,) into the next three fields
    text: pa.Array  # (D,) as written
    wall_times: Times  # (D,) on the local clock; NaT where the text cannot be parsed
    instants: Times  # (D,) in UTC if the zone or offset is known, else `wall_times`
    zone: tzinfo | None
    date_order: str | None = None  # the key of `DATE_ORDERS` that the text was read in
    zone_source: ZoneSource = ZoneSource.NAME
    has_hour_24: bool = False  # every midnight is written as hour 24, the end of its day

    def filter_rows(self, row_mask: Mask) -> Self:
        """Keep the rows of `row_mask`, and only the timestamps that they have."""
        if row_mask.all():
            return self
        codes, used = pd.factorize(self.codes[row_mask])
        return self._replace(
            codes=codes,
            text=self.text.take(used),
            wall_times=self.wall_times[used],
            instants=self.instants[used],
        )

    def to_grid_clock(self, grid: TimeGrid) -> Times:
        """Return the (D,) timestamps on the clock that `grid` follows."""
        if self.zone is None and grid.zone is not None:
            raise AmbiguousInputError(
                f"the model's times are in {grid.zone}, and these have no time zone",
                suggest_option("timezone", pa.timestamp("us", grid.zone).tz, "or their own zone"),
            )
        if self.zone is not None and grid.zone is None and not grid.uses_wall_clock:
            raise AmbiguousInputError(
                "these times have a time zone, and the model's have none",
                suggest_option("timezone", "UTC", "or whichever zone the model's times are in"),
            )
        times = self.wall_times if grid.zone is None else self.instants
        return grid.from_instants(times - END_LABEL_SHIFT * (grid.labels_end and grid.rounds_down))


def format_time_columns(names: Sequence[str]) -> str:
    return " + ".join(name or "(unnamed)" for name in names)


def parse_timestamps(
    table: Table, names: Sequence[str], date_format: str | None, report: ReadReport
) -> ParsedTimestamps:
    """Parse the columns `names` as one timestamp for each row.

    `date_format` is a `strptime` format, a key of `DATE_ORDERS`, or None to allow any format.
    """
    report.decisions["time"] = column_label = format_time_columns(names)
    if len(names) == 1 and pa.types.is_timestamp(table.columns[names[0]].type):
        codes, timestamps = factorize_column(table.columns[names[0]])
        wall_times, instants, zone = convert_arrow_timestamps(timestamps)
        text = pa.array(wall_times).cast(pa.timestamp("s"), safe=False).cast(TEXT).fill_null("")
        return ParsedTimestamps(codes, text, wall_times, instants, zone)

    codes, text = combine_time_parts(table, names)
    if date_format in (None, *DATE_ORDERS) and (iso_timestamps := _parse_iso(codes, text, report)):
        return iso_timestamps
    strings = text.to_pandas()
    times, offsets, date_order = parse_time_text(strings, date_format, column_label, report)
    wall_times = times.to_numpy(TIME_DTYPE)
    midnights = strings[wall_times == wall_times.astype("datetime64[D]")]
    has_hour_24 = not midnights.empty and bool(midnights.str.contains(HOUR_24).all())
    timestamps = ParsedTimestamps(
        codes, text, wall_times, wall_times, None, date_order, has_hour_24=has_hour_24
    )
    valid_offsets = offsets[times.notna()]
    if valid_offsets.isna().all():
        return timestamps
    if valid_offsets.isna().any():
        raise InputError(
            f"the time {strings[valid_offsets.first_valid_index()]!r} has an offset from UTC and "
            f"{strings[valid_offsets.isna().idxmax()]!r} has none; write all times in one format"
        )
    instants = (times - offsets).to_numpy(TIME_DTYPE)
    zone = timezone(valid_offsets.iloc[0].to_pytimedelta())
    # An export may have a placeholder date such as 0001-01-01, at which no zone is defined.
    is_dated = (wall_times > MIN_ZONED_TIME) & (wall_times < MAX_ZONED_TIME)
    if valid_offsets.nunique() > 1 and is_dated.any():
        zone = match_timezone(instants[is_dated], wall_times[is_dated])
    source = ZoneSource.OFFSETS if zone else ZoneSource.MIXED_OFFSETS
    return timestamps._replace(instants=instants, zone=zone or UTC, zone_source=source)


def convert_arrow_timestamps(
    timestamps: pa.Array | pa.ChunkedArray,
) -> tuple[Times, Times, tzinfo | None]:
    """Return the wall-clock times, the instants and the time zone of `timestamps`."""
    instants = timestamps.to_numpy(zero_copy_only=False).astype(TIME_DTYPE)
    if timestamps.type.tz is None:
        return instants, instants, None
    zone = pd.Timestamp(0, tz=timestamps.type.tz).tzinfo
    return to_wall_clock(instants, zone), instants, zone


def _parse_iso(codes: Indices, text: pa.Array, report: ReadReport) -> ParsedTimestamps | None:
    """Parse `text` with Arrow, which is fastest, if all is ISO 8601 with one offset or none."""
    match = re.search(r"(?:(?<=:\d\d)|(?<=\d{3}))(Z|[-+]\d\d:\d\d)?$", text[0].as_py())
    suffix = match[1] if match else None
    if suffix and not pc.all(pc.ends_with(text, suffix)).as_py():
        return None
    try:
        timestamps = text.cast(pa.timestamp("us", "UTC" if suffix else None))
    except pa.ArrowInvalid:
        return None
    instants = np.asarray(timestamps)
    report.decisions["date order"] = DATE_FORMATS[0]
    if not suffix:
        return ParsedTimestamps(codes, text, instants, instants, None)
    (offset,) = parse_utc_offsets([suffix])
    return ParsedTimestamps(
        codes, text, instants + offset, instants, timezone(offset.item()), None, ZoneSource.OFFSETS
    )
