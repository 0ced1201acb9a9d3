"""Find quality-flag columns, and reject readings whose flags need the user's decision."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from sparsesense.errors import AmbiguousInputError, SuggestedOptions, format_names
from sparsesense.reading import patterns
from sparsesense.reading.parsing.row_selection import SelectedRows
from sparsesense.reading.parsing.rows import ParsedRows
from sparsesense.reading.patterns import filter_names, name_matches, normalize_name
from sparsesense.reading.sources.column_types import ColumnType
from sparsesense.reading.sources.table import Table
from sparsesense.record.report import ReadReport
from sparsesense.record.schema import Role

MAX_FLAG_VALUES = 16  # a column with more distinct numbers, such as `air quality`, is a measurement
MAX_FLAG_LENGTH = 4
AFFIXED_NAMES = (
    re.compile(r"(?P<stem>.+)[_ ](?P<affix>[^_ ]+)"),
    re.compile(r"(?P<affix>[^_ ]+)[_ ](?P<stem>.+)"),
)
MAX_SUGGESTED_COLUMNS = 3  # more flag columns are suggested as one glob

type FlagCounts = dict[str, int]  # readings by flag value, most frequent first


def find_flag_columns(table: Table, names: Sequence[str]) -> dict[str, str | None]:
    """Map each flag column among `names` to the column that it flags, or to None for the row."""
    flag_names = set(filter_names(patterns.FLAG, names))
    candidates = [name for name in names if name in flag_names or _is_affixed_flag(table, name)]
    flagged_columns = find_described_columns(table, candidates, patterns.FLAG_WORD)

    def holds_flags(name: str) -> bool:
        if table.types[name] is not ColumnType.NUMBERS:
            return table.types[name] not in (ColumnType.DATES, ColumnType.CLOCK_TIMES)
        has_few_values = len(set(table.get_sample(name))) <= MAX_FLAG_VALUES
        # The flag of an aggregate, such as `temp_qc`, may be the fraction that was measured.
        return bool(flagged_columns[name]) or (has_few_values and not table.has_fractions(name))

    return {name: flagged for name, flagged in flagged_columns.items() if holds_flags(name)}


def find_value_flags(table: Table, value_patterns: Sequence[str]) -> dict[str, str | None]:
    """Return `find_flag_columns` for the columns that `value_patterns` match, or else for all."""
    flagged_columns = find_flag_columns(table, table.names)
    value_columns = {name for pattern in value_patterns for name in table.match_columns(pattern)}
    if not value_columns:
        return flagged_columns
    return {name: flagged for name, flagged in flagged_columns.items() if flagged in value_columns}


def _is_affixed_flag(table: Table, name: str) -> bool:
    """Test for short codes, named as a numeric column plus a word: `flow_cd`, or `Q_TG`."""
    other_roles = (patterns.STATION, patterns.UNIT_KEY, patterns.GENERIC_ID, patterns.NOTE)
    for pattern in AFFIXED_NAMES:
        match = pattern.fullmatch(name)
        if not match or table.types.get(match["stem"]) is not ColumnType.NUMBERS:
            continue
        length = max(map(len, table.get_sample(name)), default=0)
        if table.types[name] is ColumnType.WORDS:
            return length <= MAX_FLAG_LENGTH and not name_matches(match["affix"], *other_roles)
        return length == 1 and match["affix"].lower() == "q"
    return False


def find_described_columns(
    table: Table, names: list[str], keyword: re.Pattern[str]
) -> dict[str, str | None]:
    """Map each of `names` to the column that it describes, by its words other than `keyword`."""
    if not names:
        return {}
    other_names = set(table.names).difference(names)
    names_by_stem = {
        stem: name for name in table.names if name in other_names and (stem := _get_stem(name))
    }
    described: dict[str, str | None] = {}
    keyword_only_names = set()
    for name in names:
        words = normalize_name(re.sub(r"( #|\.)\d+$", "", name)).split()
        words = [word for word in words if not keyword.fullmatch(word)]
        stems = (" ".join(part) for part in (words, words[:-1], words[1:]))
        described[name] = next(filter(None, map(names_by_stem.get, stems)), None)
        if not words:
            keyword_only_names.add(name)
    # Where a name such as `Status` or `Unit` repeats, each describes the numeric column before it.
    preceding_columns: dict[str, str | None] = {}
    numeric_column = None
    for name in table.names:
        if name in keyword_only_names:
            preceding_columns[name] = numeric_column
        elif name in other_names and table.types[name] in (ColumnType.NUMBERS, ColumnType.EMPTY):
            numeric_column = name
    return described | preceding_columns if len(set(preceding_columns.values())) > 1 else described


def _get_stem(name: str) -> str:
    """Return the normalized `name` without a unit in brackets."""
    return normalize_name(re.sub(r"[(\[].*", "", name) if patterns.extract_units(name) else name)


def validate_flags(rows: ParsedRows, selection: SelectedRows, report: ReadReport) -> None:
    """Reject readings with mixed flags that are not all valid, or that any column calls invalid.

    Columns that a `where` condition names are exempt.
    """
    table, layout, exempt = rows.table, rows.layout, selection.condition_columns
    flagged_columns = find_flag_columns(table, layout.get_columns(Role.FLAG))
    flagged_columns = {
        name: flagged_columns[name] for name in flagged_columns if name not in exempt
    }
    remark_columns = [
        name
        for name in table.filter_by_type(layout.list_unused_columns(exempt), ColumnType.WORDS)
        if table.count_labels(name) <= MAX_FLAG_VALUES
    ]
    if not flagged_columns and not remark_columns:
        return
    row_masks = dict(zip(layout.value_columns, rows.is_reading, strict=True))
    has_reading = np.logical_or.reduce(rows.is_reading)
    undecided: dict[str, FlagCounts] = {}
    for name, flagged in (dict.fromkeys(remark_columns) | flagged_columns).items():
        if flagged and flagged not in row_masks:
            continue
        labels = table.get_labels(name)
        codes = table.get_codes(name)[row_masks[flagged] if flagged else has_reading]
        counts = np.bincount(codes, minlength=len(labels))
        flags = {labels[code]: int(counts[code]) for code in np.argsort(-counts) if counts[code]}
        is_mixed = len(flags) > 1 and len(_filter_valid_flags(flags)) < len(flags)
        if (is_mixed and name in flagged_columns) or filter_names(patterns.INVALID_FLAG, flags):
            undecided[name] = flags
    if undecided:
        raise _build_flag_error(table, undecided, set(flagged_columns))
    if "status" in flagged_columns and {"filled", "forecast"} & set(table.get_labels("status")):
        report.warnings.append(
            "the input includes estimated values; --where status=observed excludes them"
        )


def _filter_valid_flags(flags: FlagCounts) -> list[str]:
    # A symbol such as `*` normalizes to '' as an empty cell does, but is not valid.
    valid = [
        flag
        for flag in filter_names(patterns.VALID_FLAG, flags)
        if normalize_name(flag) or not flag
    ]
    return valid + [flag for flag in flags if flag in patterns.MISSING_TEXTS]


def _build_flag_error(
    table: Table, undecided: dict[str, FlagCounts], flag_columns: set[str]
) -> AmbiguousInputError:
    name, *other_names = undecided
    counts = [f"{flag[:30]!r} ({count:,})" for flag, count in undecided[name].items()]
    cause = f"column {name!r} marks readings as {', '.join(counts[:8])}"
    if other_names:
        cause += f", and so do {format_names(other_names, 3)}"
    if len(undecided) > MAX_SUGGESTED_COLUMNS:
        keywords = filter_names(patterns.FLAG, re.findall(r"[^\W\d_]+", name))
        pattern = f"*{next(iter(keywords), name)}*"
        if set(undecided) <= set(table.match_columns(pattern)) <= flag_columns:
            undecided = {pattern: sum(map(Counter, undecided.values()), Counter())}
    suggestions = [SuggestedOptions([("ignore", column) for column in undecided], "to keep all")]
    conditions = [
        ("where", f"{column}={flag}")
        for column, flags in undecided.items()
        for flag in _select_flags_to_keep(flags)
    ]
    if conditions:
        suggestions.insert(0, SuggestedOptions(conditions, "to keep those alone"))
    return AmbiguousInputError(cause, *suggestions)


def _select_flags_to_keep(flags: FlagCounts) -> list[str]:
    """Return the valid flags, or the most frequent one if none is valid or it is a numeric code."""
    usable = [flag for flag in flags if not name_matches(flag, patterns.INVALID_FLAG)]
    most_frequent = sorted(usable, key=flags.__getitem__)[-1:]
    valid = _filter_valid_flags(flags)
    return most_frequent if not valid or (valid == [""] and most_frequent[0].isdigit()) else valid
