"""Tell files that describe the stations from files of readings, in a directory or an archive."""

import re
from itertools import groupby

from sparsesense.reading import patterns
from sparsesense.reading.sources.files import Source
from sparsesense.reading.sources.header import MAX_SEARCH_ROWS, MIN_SERIES_ROWS, count_dates
from sparsesense.reading.sources.table import Table

MAX_SEARCH_BYTES = 1_000_000


def is_metadata_file(source: Source, column_names: list[str], readings: Table) -> bool:
    """Return whether the text of `source` is no time series, and no continuation of `readings`.

    A time series has consecutive rows with one date, or with as many as a row of `readings`. Rows
    of metadata have none, or the two that bound a period. `column_names` is empty if `source`
    holds no valid table.
    """
    date_columns = [
        name
        for name in readings.names[: patterns.MAX_QUANTITY_COUNT]
        if 2 * count_dates(sample := readings.get_sample(name)) > len(sample)
    ]
    time_columns = date_columns + patterns.filter_names(patterns.TIME, readings.names)
    lines = source.content[:MAX_SEARCH_BYTES].replace(b"\0", b"").splitlines()[:MAX_SEARCH_ROWS]
    rows = [_split_line(line.decode(errors="replace")) for line in lines if line.strip()]
    cells = {cell.casefold() for row in (column_names, *rows) for cell in row}
    if cells & set(map(str.casefold, time_columns)):
        return False

    def is_series_row(row: list[str]) -> bool:
        number_count = sum(bool(patterns.NUMBER.fullmatch(cell)) for cell in row)
        if date_count := count_dates(row):
            return date_count in (1, len(date_columns)) and number_count > 0
        return number_count == len(row) > 1  # the time may be in numbers, such as year and day

    run_lengths = (len(list(run)) for is_series, run in groupby(rows, is_series_row) if is_series)
    return max(run_lengths, default=0) < MIN_SERIES_ROWS


def _split_line(line: str) -> list[str]:
    cells = re.split(r"[,;|\t]", line)
    return [cell.strip(' "') for cell in cells if cell] if len(cells) > 1 else line.split()
