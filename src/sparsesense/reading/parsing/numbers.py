"""Parse value columns: numbers, with or without a unit in each cell, and compass points."""

import fnmatch
import glob
import re
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparsesense.errors import (
    AmbiguousInputError,
    InputError,
    SuggestedOptions,
    format_names,
    suggest_option,
)
from sparsesense.panel import Array, Indices, Mask
from sparsesense.reading import patterns
from sparsesense.reading.patterns import MISSING_TEXTS
from sparsesense.reading.sources.column_types import ColumnType
from sparsesense.reading.sources.columns import (
    TEXT,
    concatenate_columns,
    factorize_column,
    is_text,
    to_mask,
)
from sparsesense.reading.sources.table import Table
from sparsesense.record.report import ReadReport

NUMERAL = r"[-+−]?[.,]?\d[\d.,]*(?:[ '’\x{a0}\x{202f}]\d{3}[\d.,]*)*(?:[eE][-+]?\d+)?"
TRACE = r"(?i)^(t|tr|trace)$"  # an amount too small to measure
NOT_AN_AMOUNT = r"(?i)^(f$|[-−][09.,]*[1-8])"  # `F` for false, or a negative number but −999
MIN_UNIT_CELLS = 5  # of a column, all with one unknown suffix, for that suffix to be a unit
MAX_LISTED_TEXTS = 12  # invalid texts for which an error suggests --na


class ParsedNumbers(NamedTuple):
    values: Array  # (columns, rows), NaN where a cell holds no reading
    unit: str = ""  # if the cells state one
    decimal_mark: str | None = None  # None if no number shows it


class ValueCells(NamedTuple):
    """The concatenated value columns, factorized so that each distinct text is parsed once."""

    table: Table
    names: Sequence[str]
    codes: Indices  # (columns · rows,) into `texts`
    texts: pa.Array

    def describe_first_cell(self, text_index: int) -> str:
        """Return the file, row and column of the first cell that has `texts[text_index]`."""
        column, row = divmod(int(np.argmax(self.codes == text_index)), len(self.table))
        return f"{self.table.describe_row(row)}, column {self.names[column]!r}"

    def drop_texts(self, text_mask: Mask, report: ReadReport) -> Self:
        """Replace the texts of `text_mask` with null, and count their cells in `report`."""
        text_mask = text_mask & to_mask(self.texts.is_valid())
        if text_mask.any():
            texts = self.texts.filter(text_mask).to_pylist()
            counts = np.bincount(self.codes)[text_mask].tolist()
            report.dropped_counts |= dict(zip(texts, counts, strict=True))
        return self._replace(texts=pc.if_else(text_mask, None, self.texts))


def parse_numbers(
    table: Table,
    names: Sequence[str],
    na: tuple[str, ...],
    decimal_mark: str | None,
    report: ReadReport,
) -> ParsedNumbers:
    """Parse the columns `names`. Text that `na` matches is missing.

    If `decimal_mark` is None, the numbers must show which one they use.
    """
    shape = (len(names), len(table))
    columns = [table.columns[name] for name in names]
    has_patterns = any(map(_is_glob_pattern, na))
    if not has_patterns and not any(map(is_text, columns)):
        return ParsedNumbers(np.array([column.to_numpy() for column in columns], float))
    text = concatenate_columns(map(table.get_text, names))
    if not (has_patterns or decimal_mark == "," or table.uses_semicolons):
        sample = table.get_sample(names[0])
        # `987` and `1.013` may both be integers.
        may_group_digits = all(re.fullmatch(r"-?[1-9]\d{0,2}(\.\d{3})?", cell) for cell in sample)
        if (decimal_mark or not may_group_digits) and (
            (values := _cast_to_float(text, na, report)) is not None
        ):
            has_point = any("." in cell for cell in sample)
            return ParsedNumbers(values.reshape(shape), decimal_mark="." if has_point else None)

    cells = ValueCells(table, names, *factorize_column(text))
    is_missing = to_mask(pc.is_in(cells.texts, pa.array(MISSING_TEXTS))) | match_na(cells.texts, na)
    cells = cells.drop_texts(is_missing, report)
    if table.filter_by_type(names, ColumnType.DIRECTIONS):
        return ParsedNumbers(_parse_bearings(cells, report)[cells.codes].reshape(shape), "°")
    numbers = _parse_formatted_numbers(cells, decimal_mark, report)
    return numbers._replace(values=numbers.values[cells.codes].reshape(shape))


def match_na(texts: pa.Array, na: tuple[str, ...]) -> Mask:
    """Return which `texts` are in `na` or match a glob there. Numbers need a glob with a digit."""
    if not na:
        return np.zeros(len(texts), bool)
    is_match = to_mask(pc.is_in(texts, pa.array(na, TEXT)))
    literals = set(texts.filter(is_match).to_pylist())
    for pattern in filter(_is_glob_pattern, set(na) - literals):
        is_number = to_mask(pc.match_substring_regex(texts, f"^{NUMERAL}$"))
        indices = np.flatnonzero(~is_number | bool(re.search(r"\d", pattern)))
        regex = re.compile(fnmatch.translate(pattern))
        candidates = texts.take(indices).to_pylist()
        is_match[indices] |= np.array([bool(regex.match(text or "")) for text in candidates], bool)
    return is_match


def build_value_column_error(
    cause: str, names: Sequence[str], *suggestions: SuggestedOptions
) -> AmbiguousInputError:
    """Build an error that suggests reading one of the columns `names`."""
    return AmbiguousInputError(
        cause, suggest_option("value", names[0], "or another of them"), *suggestions
    )


def _is_glob_pattern(text: str) -> bool:
    """Return whether `text` has wildcards. `*` and `??` alone are literal marks for missing."""
    return bool(re.search(r"[*?[]", text) and text.strip("*?"))


def _cast_to_float(text: pa.ChunkedArray, na: tuple[str, ...], report: ReadReport) -> Array | None:
    """Cast `text` with Arrow, which is fastest. Return None unless all cells are simple numbers."""
    is_missing = pc.is_in(text, pa.array([*MISSING_TEXTS, *na]))
    missing_counts = text.filter(is_missing).value_counts().to_pylist()
    if missing_counts:
        text = pc.if_else(is_missing, None, text)
    values = np.empty(len(text))
    start = 0
    try:
        for chunk in text.chunks:
            values[start : start + len(chunk)] = chunk.cast(pa.float64())
            start += len(chunk)
    except pa.ArrowInvalid:
        return None
    report.dropped_counts |= {entry["values"]: entry["counts"] for entry in missing_counts}
    return values


def _parse_bearings(cells: ValueCells, report: ReadReport) -> Array:
    """Return the degrees of each distinct text."""
    texts = cells.texts.to_pylist()
    degrees = np.array([text and patterns.parse_bearing(text) for text in texts], float)
    has_no_direction = np.array(
        [bool(patterns.NO_DIRECTION.fullmatch(text or "")) for text in texts]
    )
    cells = cells.drop_texts(has_no_direction, report)
    if (is_invalid := np.isnan(degrees) & to_mask(cells.texts.is_valid())).any():
        raise _build_invalid_text_error(cells, is_invalid, "a compass point in English")
    return degrees


def _parse_formatted_numbers(
    cells: ValueCells, decimal_mark: str | None, report: ReadReport
) -> ParsedNumbers:
    """Parse each distinct text, allowing units, digit groups and accountants' negative numbers."""
    is_trace = to_mask(pc.match_substring_regex(cells.texts, TRACE))
    if is_trace.any() and not pc.any(pc.match_substring_regex(cells.texts, NOT_AN_AMOUNT)).as_py():
        trace_texts = format_names(cells.texts.filter(is_trace).to_pylist())
        report.warnings.append(f"read {trace_texts} as a trace, which is 0; --na makes it missing")
        cells = cells._replace(texts=pc.if_else(is_trace, "0", cells.texts))
    has_no_digit = to_mask(pc.invert(pc.match_substring_regex(cells.texts, r"\p{Nd}")))
    if has_no_digit.any():
        words = cells.texts.filter(has_no_digit).to_pylist()
        report.warnings.append(f"treated {format_names(words)} as missing")
    cells = cells.drop_texts(has_no_digit, report)
    numerals, unit = _strip_units(cells)
    numerals = pc.replace_substring(pc.utf8_normalize(numerals, "NFKC"), "−", "-")
    if pc.any(pc.match_substring_regex(numerals, r"[-)]$|[ '’]")).as_py():
        numerals = pc.replace_substring_regex(numerals, r"^\((.*)\)$|^(.*)-$", r"-\1\2")
        numerals = pc.replace_substring_regex(numerals, r"[ '’](\d{3})", r"\1")
    decimal_mark = decimal_mark or _detect_decimal_mark(numerals, cells)
    point, group = (",", ".") if decimal_mark == "," else (".", ",")
    regex = rf"^[-+]?((\d+|\d{{1,3}}(\{group}\d{{3}})+)(\{point}\d*)?|\{point}\d+)([eE][-+]?\d+)?$"
    if (is_invalid := to_mask(pc.invert(pc.match_substring_regex(numerals, regex)))).any():
        expected = f"a number with the decimal mark {point!r}"
        raise _build_invalid_text_error(cells, is_invalid, expected)
    numerals = pc.replace_substring(pc.replace_substring(numerals, group, ""), point, ".")
    values = numerals.cast(pa.float64()).to_numpy(zero_copy_only=False)
    return ParsedNumbers(values, unit, decimal_mark)


def _strip_units(cells: ValueCells) -> tuple[pa.Array, str]:
    """Return the texts without their unit, and the unit.

    A suffix is a unit if it is a known one, or if every cell of some column has it.
    """
    texts = pc.utf8_ltrim(cells.texts, "'")  # a spreadsheet's escape for a formula
    matches = pc.extract_regex(texts, rf"^(?P<numeral>{NUMERAL})(?P<suffix>[^-+)\d].*|)$")
    suffix_codes, labels = factorize_column(pa.chunked_array([pc.struct_field(matches, "suffix")]))
    suffixes = labels.fill_null("").to_pylist()
    if not any(suffixes):
        return texts, ""
    is_unit = np.zeros(len(suffixes), bool)
    is_unit[:1000] = [patterns.is_unit(f"({suffix.strip()})") for suffix in suffixes[:1000]]
    is_valid = to_mask(texts.is_valid())
    for text_codes in cells.codes.reshape(len(cells.names), -1):
        codes = suffix_codes[text_codes[is_valid[text_codes]]]
        if len(codes) and (codes == codes[0]).all() and (suffix := suffixes[codes[0]]):
            is_unit[codes[0]] |= len(codes) >= MIN_UNIT_CELLS or suffix[0].isspace()
    units = list(dict.fromkeys(suffixes[index].strip() for index in np.flatnonzero(is_unit)))
    if not patterns.are_equivalent_labels(units):
        cause = f"the values are in different units ({format_names(units)})"
        if len(cells.names) > 1:
            cause += f" in the columns {format_names(cells.names)}"
            raise build_value_column_error(cause, cells.names)
        na_options = [("na", f"*{glob.escape(unit)}") for unit in units[1:]]
        raise AmbiguousInputError(
            f"{cause}, so convert them to one if you can",
            SuggestedOptions(na_options, "to read the first"),
        )
    numerals = pc.if_else(is_unit[suffix_codes], pc.struct_field(matches, "numeral"), texts)
    return numerals, units[0] if units else ""


def _build_invalid_text_error(cells: ValueCells, is_invalid: Mask, expected: str) -> InputError:
    """List all invalid texts at once, with one glob for those that differ only in their number."""
    examples_by_pattern: dict[str, str] = {}
    for text in cells.texts.filter(is_invalid).to_pylist():
        affixes = re.split(r"[-+]?[.,]?\d[\d.,]*", text)
        pattern = "*".join(map(glob.escape, affixes)) if any(affixes) and affixes[1:] else text
        examples_by_pattern.setdefault(pattern, text)
    examples = format_names(examples_by_pattern.values(), MAX_LISTED_TEXTS)
    cause = f"{cells.describe_first_cell(int(is_invalid.argmax()))}: {examples} is not {expected}"
    if len(examples_by_pattern) > MAX_LISTED_TEXTS:
        return InputError(f"{cause}; write all values in one format, or name another column")
    na_options = [("na", pattern) for pattern in examples_by_pattern]
    return AmbiguousInputError(
        cause, SuggestedOptions(na_options, "to treat such cells as missing")
    )


def _detect_decimal_mark(numerals: pa.Array, cells: ValueCells) -> str | None:
    """Return the mark that most `numerals` prove. `1,234` proves neither: it may be 1234."""
    is_ambiguous = pc.match_substring_regex(numerals, r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$")
    unambiguous = numerals.filter(pc.invert(is_ambiguous))

    def count_matches(regex: str) -> int:
        return pc.sum(pc.match_substring_regex(unambiguous, regex), min_count=0).as_py()

    comma_count = count_matches(r"^[^,]*,[^.,]*$|\..*\.")
    point_count = count_matches(r"^[^.]*\.[^.,]*$|,.*,")
    if comma_count or point_count:
        return "," if comma_count > point_count else "."
    if (index := pc.index(is_ambiguous, True).as_py()) < 0:
        return None
    example = numerals[index].as_py()
    mark = example[-4]
    # Next to `987`, `1.013` may well be 1013. Otherwise a point is decimal, and so is a comma in a
    # file that semicolons delimit.
    if count_matches(r"^[-+]?\d{3}$") or (mark == "," and not cells.table.uses_semicolons):
        raise AmbiguousInputError(
            f"{cells.describe_first_cell(index)}: the {mark!r} in {example!r} may mark decimals or "
            "thousands",
            suggest_option("decimal", mark, "for decimals"),
            suggest_option("decimal", ".,".replace(mark, ""), "for thousands"),
        )
    return mark
