"""Select the rows that have a timestamp and that pass the `where` conditions."""

import re
from collections.abc import Container, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparsesense.errors import (
    AmbiguousInputError,
    InputError,
    NoRowsSelectedError,
    SuggestedOptions,
    format_names,
)
from sparsesense.panel import Indices, Mask
from sparsesense.reading import patterns
from sparsesense.reading.parsing.numbers import MAX_LISTED_TEXTS, match_na
from sparsesense.reading.parsing.timestamps import (
    ParsedTimestamps,
    format_time_columns,
    parse_timestamps,
)
from sparsesense.reading.sources.columns import TEXT, decode_column, to_mask
from sparsesense.reading.sources.table import Table
from sparsesense.record.options import PERIOD_COLUMNS, ReadOptions
from sparsesense.record.report import ReadReport

MAX_FOOTER_ROWS = 12


class Condition(NamedTuple):
    columns: list[str]  # several if a glob names them
    label: str
    is_equality: bool  # `=`, as opposed to `!=`


class SelectedRows(NamedTuple):
    table: Table
    time_columns: list[str]
    timestamps: ParsedTimestamps
    conditions: list[Condition]
    excluded_count: int  # readings that fail a condition, other than one on the quantity

    @property
    def condition_columns(self) -> set[str]:
        return {name for condition in self.conditions for name in condition.columns}

    @property
    def equality_columns(self) -> set[str]:
        equalities = (condition for condition in self.conditions if condition.is_equality)
        return {name for condition in equalities for name in condition.columns}


def split_condition(text: str, names: Container[str] = ()) -> tuple[str, str, str]:
    """Split `text` into column, operator and label. A column among `names` may contain `=`."""
    splits = [
        (text[: match.start()].strip(), match[0], text[match.end() :].strip())
        for match in re.finditer("!?=", text)
    ]
    return next((split for split in splits if split[0] in names), splits[0])


def parse_conditions(table: Table, where: Iterable[str]) -> list[Condition]:
    return [
        Condition(table.require_columns(name, "--where"), label, operator == "=")
        for name, operator, label in (split_condition(text, table.columns) for text in where)
    ]


def match_label(table: Table, name: str, label: str) -> Mask:
    """Return which rows have `label`. An integer also matches `1.0`, as in a column with gaps."""
    codes, labels = table.factorize_text(name)
    integer = re.sub(r"^(-?\d+)\.0*$", r"\1", label)
    spellings = [label, integer, f"{integer}.0"] if integer.lstrip("-").isdigit() else [label]
    return to_mask(pc.is_in(labels, pa.array(spellings)))[codes]


def select_rows(
    table: Table,
    time_columns: list[str],
    conditions: list[Condition],
    flagged_columns: dict[str, str | None],
    options: ReadOptions,
    report: ReadReport,
) -> SelectedRows:
    """Parse the timestamps, and keep the rows that have one and that pass `conditions`.

    A condition on a flag that `flagged_columns` maps to a column empties only that column's cells.
    """
    timestamps = parse_timestamps(table, time_columns, options.date_format, report)
    has_time = _find_rows_with_time(table, time_columns, timestamps, options.na, report)
    is_selected = has_time.copy()
    is_same_quantity = has_time.copy()  # rows of another quantity are not excluded readings
    excluded_count = 0
    columns = dict(table.columns)
    for name, passes in _evaluate_conditions(table, conditions).items():
        if patterns.name_matches(name, patterns.QUANTITY_KEY):
            is_same_quantity &= passes
        if flagged := flagged_columns.get(name):
            null_count = columns[flagged].null_count
            columns[flagged] = pc.if_else(passes, decode_column(columns[flagged]), None)
            excluded_count += columns[flagged].null_count - null_count
        else:
            is_selected &= passes
    if excluded_count:
        table = replace(table, columns=columns)
    excluded_count += int(np.count_nonzero(is_same_quantity & ~is_selected))
    if not is_selected.any():
        raise NoRowsSelectedError(excluded_count)
    table, timestamps = table.filter_rows(is_selected), timestamps.filter_rows(is_selected)
    return SelectedRows(table, time_columns, timestamps, conditions, excluded_count)


def _evaluate_conditions(table: Table, conditions: list[Condition]) -> dict[str, Mask]:
    """Return, for each column, which rows have one of its `=` labels and none of its `!=` ones."""
    included: dict[str, Mask] = {}
    excluded: dict[str, Mask] = {}
    for columns, label, is_equality in conditions:
        masks = included if is_equality else excluded
        for name in columns:
            masks[name] = masks.get(name, False) | match_label(table, name, label)
    return {
        name: np.logical_and(included.get(name, True), np.logical_not(excluded.get(name, False)))
        for name in included | excluded
    }


def _find_rows_with_time(
    table: Table,
    time_columns: Sequence[str],
    timestamps: ParsedTimestamps,
    na: tuple[str, ...],
    report: ReadReport,
) -> Mask:
    """Return which rows have a time. Others must be blank, comments, headers, a footer or `na`."""
    is_unparsed = np.isnat(timestamps.wall_times)
    # A glob that is meant for values, such as `*M`, must not match times that end in PM.
    is_na = match_na(timestamps.text, na) & is_unparsed
    is_na |= to_mask(pc.is_in(timestamps.text, pa.array(na, TEXT)))
    if not (is_unparsed | is_na).any():
        return np.ones(len(table), bool)
    is_skipped = is_na[timestamps.codes]
    has_time = ~is_unparsed[timestamps.codes] & ~is_skipped
    other_rows = _drop_filler_rows(table, np.flatnonzero(~has_time & ~is_skipped), time_columns[0])

    # The remaining rows must be a footer: few, without a date, and after their file's last time.
    last_time_rows = np.full(len(table.files), -1)
    np.maximum.at(last_time_rows, table.file_indices[has_time], np.flatnonzero(has_time))
    files = table.file_indices[other_rows]
    allows_footer = np.bincount(files, minlength=len(table.files)) <= MAX_FOOTER_ROWS
    allows_footer &= last_time_rows >= 0
    texts = timestamps.text.take(timestamps.codes[other_rows])
    date_like_texts = [
        text
        for text in texts.unique().to_pylist()
        if text[:1].isdigit() or patterns.DATE.fullmatch(text)
    ]
    is_invalid = to_mask(pc.is_in(texts, pa.array(date_like_texts, TEXT)))
    is_invalid |= (other_rows < last_time_rows[files]) | ~allows_footer[files]
    if is_invalid.any():
        location = table.describe_row(int(other_rows[is_invalid][0]))
        invalid_texts = texts.filter(pa.array(is_invalid)).unique().to_pylist()
        if not has_time.any() or len(invalid_texts) > MAX_LISTED_TEXTS:
            raise InputError(
                f"{location}: {format_names(invalid_texts, 3)} in column "
                f"{format_time_columns(time_columns)!r} cannot be read as times; name the time "
                "column with --time, or its format with --date-format"
            )
        raise _build_invalid_time_error(location, invalid_texts)
    if len(other_rows):
        location = table.describe_row(other_rows[0])
        report.decisions["footer"] = f"{len(other_rows)} row(s) left out, from {location}"
    if is_skipped.any():
        report.decisions["skipped"] = f"{is_skipped.sum():,} row(s) whose time is named by --na"
    return has_time


def _drop_filler_rows(table: Table, rows: Indices, time_column: str) -> Indices:
    """Drop the `rows` that are blank or all NA, comments, or a repeated header."""
    cells = pa.table(table.columns).take(rows)
    missing_texts = pa.array([None, *patterns.MISSING_TEXTS], TEXT)
    is_filler = np.logical_and.reduce(
        [
            to_mask(pc.is_in(cells[name].cast(TEXT), missing_texts))
            for name in table.names
            if name != PERIOD_COLUMNS
        ]
    )
    is_filler |= to_mask(pc.starts_with(cells[0].cast(TEXT), "#"))
    candidates = np.flatnonzero(to_mask(pc.equal(cells[time_column].cast(TEXT), time_column)))
    if len(candidates):
        is_filler[candidates] = np.logical_and.reduce(
            [
                pc.equal(column.take(candidates).cast(TEXT), name).fill_null(not name).to_numpy()
                for name, column in zip(table.names, cells.columns, strict=True)
            ]
        )
    return rows[~is_filler]


def _build_invalid_time_error(location: str, texts: list[str]) -> AmbiguousInputError:
    if re.search(r"\d", texts[0]):
        cause = f"{location}: {texts[0]!r} is not a valid time, so correct it if you can"
    else:
        cause = (
            f"{location} has {repr(texts[0]) if texts[0] else 'nothing'} instead of a time, and a "
            "second table there would need a separate file"
        )
    na_options = [("na", text) for text in texts]
    return AmbiguousInputError(cause, SuggestedOptions(na_options, "to skip such rows"))
