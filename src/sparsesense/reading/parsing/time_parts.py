"""Combine columns such as year, month, day and hour into one timestamp text."""

import re
from collections.abc import Sequence

import pandas as pd
import pyarrow as pa

from sparsesense.panel import Indices
from sparsesense.reading import patterns
from sparsesense.reading.parsing.date_formats import parse_with_format
from sparsesense.reading.sources.columns import TEXT
from sparsesense.reading.sources.table import Table


def count_date_columns(table: Table, names: Sequence[str]) -> int:
    """Return 1 for a date, 2 for a year and a day of the year, or 3 for a year, month and day."""
    if not patterns.majority_matches(table.get_sample(names[0]), re.compile(r"\d{1,4}")):
        return 1
    numbers = pd.to_numeric(pd.Series(table.get_sample(names[1])), errors="coerce")
    is_day = patterns.name_matches(names[1], patterns.DAY_OF_YEAR, patterns.TIME_PARTS["day"])
    return 2 if is_day or numbers.median() > 12 else 3


def combine_time_parts(table: Table, names: Sequence[str]) -> tuple[Indices, pa.Array]:
    """Return each row's index into the distinct texts, such as `2024-3-1 7:00`, and those texts."""
    row_codes, first_labels = table.factorize_text(names[0])
    if len(names) == 1:
        return row_codes, first_labels
    components = [first_labels.to_pandas()]
    for name in names[1:]:
        codes, labels = table.factorize_text(name)
        row_codes, pairs = pd.factorize(row_codes * len(labels) + codes)
        previous_indices, label_indices = divmod(pairs, len(labels))
        components = [texts[previous_indices].reset_index(drop=True) for texts in components]
        components.append(labels.take(label_indices).to_pandas())

    date_column_count = count_date_columns(table, names)
    text = components[0].str.replace(r"[T ]00:00(:00[.0]*)?$", "", regex=True)
    clock_components = components[date_column_count:]
    if date_column_count == 2:
        days = _parse_decimals(components[1])
        year_starts = parse_with_format(text, "%Y")
        dates = year_starts + pd.to_timedelta((days // 1 - 1).where(days.between(1, 367)), "D")
        # A logger may end a year with the midnight that starts the next.
        is_valid = (dates - pd.Timedelta(days=1)).dt.year <= year_starts.dt.year
        text = dates.where(is_valid).dt.strftime("%Y-%m-%d").fillna(text + "-" + components[1])
        if not clock_components and (days % 1).any():
            clock_components = [_format_hours(days % 1 * 24)]
    else:
        for component in components[1:date_column_count]:
            text = text + "-" + component
    if len(clock_components) == 1:
        clock_components = [_normalize_clock_text(clock_components[0])]
    if clock_components:
        is_undated = ~text.str.contains(r"\d")  # such as a footer, which messages quote as written
        text = text + " " + clock_components[0]
        for component in clock_components[1:]:
            text = text + ":" + component.str.zfill(2)
        text = text.mask(is_undated, components[0])
    return row_codes, pa.array(text.str.replace(r"^[- :0]*$", "", regex=True).str.strip(), TEXT)


def _parse_decimals(text: pd.Series) -> pd.Series:
    return pd.to_numeric(text.str.replace(",", "."), errors="coerce").astype(float)


def _normalize_clock_text(text: pd.Series) -> pd.Series:
    """Rewrite numbers such as `9`, `9.5`, `9.30` or `930` as clock times."""
    if text.str.fullmatch(r"\d{3,6}").any():
        width = 6 if text.str.fullmatch(r"\d{5,6}").any() else 4
        padded = text.where(~text.str.fullmatch(r"\d+"), text.str.zfill(width))
        return padded.str.replace(r"^(\d\d)(\d\d)$", r"\1:\2", regex=True)
    fractions = set(text.str.extract(r"^\d\d?[.,](\d+)$")[0].dropna())
    if "30" in fractions and all(re.fullmatch(r"[0-5]\d", digits) for digits in fractions):
        return text.str.replace(r"[.,]", ":", regex=True)  # minutes, and not hundredths
    return _format_hours(_parse_decimals(text)).fillna(text)


def _format_hours(hours: pd.Series) -> pd.Series:
    """Format `hours` as HH:MM:SS. Round to minutes (0.17 means 00:10) unless that merges times."""
    hours = hours.where(hours.between(0, 24))
    minutes = (hours * 60).round()
    seconds = minutes * 60 if minutes.nunique() == hours.nunique() else (hours * 3600).round()
    fields = (seconds // 3600, seconds // 60 % 60, seconds % 60)
    hour, minute, second = (field.astype("Int64").astype("str").str.zfill(2) for field in fields)
    return hour + ":" + minute + ":" + second
