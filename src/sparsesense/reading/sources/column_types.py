"""Classify columns by their cells, whatever their names are."""

import re
from enum import Enum, auto

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparsesense.panel import Indices
from sparsesense.reading import patterns
from sparsesense.reading.patterns import majority_matches
from sparsesense.reading.sources.columns import concatenate_columns, is_text, sample_column, to_mask

SIMPLE_NUMBER = r"^[-+]?\d*[.,]?\d+$"  # excludes dates such as `2024.03.13` and `2024-03`
DOTTED_DATE = re.compile(r"\d\d?\.(0[1-9]|1[0-2])\.\d\d")  # `18.00.00` is a clock time


class ColumnType(Enum):
    EMPTY = auto()  # or only `MISSING_TEXTS`
    NUMBERS = auto()
    DATES = auto()
    CLOCK_TIMES = auto()
    DIRECTIONS = auto()
    WORDS = auto()


def infer_column_types(columns: dict[str, pa.ChunkedArray]) -> dict[str, ColumnType]:
    """Classify each of `columns`: a typed one by its type, and text by a sample of its cells."""
    samples = {name: sample_column(column) for name, column in columns.items() if is_text(column)}
    numeric_names = _find_simple_numeric_columns(samples) if samples else set()

    def classify_column(name: str, column: pa.ChunkedArray) -> ColumnType:
        if name in numeric_names:
            return ColumnType.NUMBERS
        if name in samples:
            return _classify_text(samples[name].drop_null().to_pylist())
        if column.null_count == len(column):
            return ColumnType.EMPTY
        return ColumnType.DATES if pa.types.is_timestamp(column.type) else ColumnType.NUMBERS

    return {name: classify_column(name, column) for name, column in columns.items()}


def _find_simple_numeric_columns(samples: dict[str, pa.ChunkedArray]) -> set[str]:
    """Test all `samples` in one Arrow call, since a wide table has thousands of columns."""
    names = list(samples)
    cells = concatenate_columns(samples.values())
    column_indices = np.repeat(np.arange(len(names)), list(map(len, samples.values())))

    def count_matches(pattern: str) -> Indices:
        is_match = to_mask(pc.match_substring_regex(cells, pattern))
        return np.bincount(column_indices[is_match], minlength=len(names))

    is_numeric = 2 * count_matches(SIMPLE_NUMBER) > count_matches(r"\d")
    return {names[index] for index in np.flatnonzero(is_numeric)}


def _classify_text(sample: list[str]) -> ColumnType:
    cells = [cell for cell in sample if cell not in patterns.MISSING_TEXTS]
    if not cells:
        return ColumnType.EMPTY
    if majority_matches(cells, patterns.CLOCK) and not majority_matches(cells, DOTTED_DATE):
        return ColumnType.CLOCK_TIMES
    if majority_matches(cells, patterns.DATE):
        return ColumnType.DATES
    if majority_matches(cells, patterns.NUMBER) or _are_numbers_with_suffix(cells):
        return ColumnType.NUMBERS
    bearing_count = sum(patterns.parse_bearing(cell) is not None for cell in cells)
    return ColumnType.DIRECTIONS if 2 * bearing_count > len(cells) else ColumnType.WORDS


def _are_numbers_with_suffix(cells: list[str]) -> bool:
    """Return whether `cells` are like `12.1 °C`, as opposed to labels such as `2A`."""
    matches = [match for match in map(patterns.NUMBER_WITH_SUFFIX.fullmatch, cells) if match]
    digit_cell_count = sum(any(map(str.isdigit, cell)) for cell in cells)
    suffixes = {match[2] for match in matches}
    has_unit = any(patterns.is_unit(f"({suffix})") for suffix in suffixes)
    has_many_numbers = len({match[1] for match in matches}) > 3 * len(suffixes)
    return 2 * len(matches) >= digit_cell_count > 0 and (has_unit or has_many_numbers)
