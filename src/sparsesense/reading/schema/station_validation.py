"""Accept several series as stations only if they are plausibly one quantity.

Names and values can only stop the reading here. An option always overrides them.
"""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from sparsesense.errors import (
    AmbiguousInputError,
    SuggestedOptions,
    format_names,
    suggest_ignore,
    suggest_option,
)
from sparsesense.panel import Array, Mask
from sparsesense.reading import patterns
from sparsesense.reading.parsing.numbers import build_value_column_error
from sparsesense.reading.patterns import filter_names, normalize_name
from sparsesense.reading.schema.quantities import normalize_unit
from sparsesense.reading.sources.column_types import ColumnType
from sparsesense.reading.sources.table import Table
from sparsesense.record.options import FILE_NAMES, ReadOptions
from sparsesense.record.schema import Layout

MAX_COMPARED_SERIES = 1000  # more series than this are stations
MAX_SAMPLE_STEPS = 2000
MIN_COMPARED_READINGS = 20  # of a series, or of a pair at the same times
CLOSE_RATIO = 1.5  # of magnitudes, up to which series need no other evidence
MAX_RATIO = 10  # of magnitudes, for series whose ranges overlap or that are correlated
MIN_CORRELATION = 0.5  # of ranks
MAX_CODE_COUNT = 8  # a series of so few distinct integers may be a flag
SUGGEST_ALL_COLUMNS = suggest_option("value", "*", "if each is a station")


def sort_measurements_first(table: Table, names: list[str]) -> list[str]:
    """Move codes and constants to the end of `names`, whose first an error then suggests."""
    max_code_count = min(MAX_CODE_COUNT, len(table) / 2)
    return sorted(names, key=lambda name: len(set(table.get_sample(name))) <= max_code_count)


def validate_station_headers(table: Table, names: list[str]) -> None:
    """Reject the columns `names` of a wide table if their headers name quantities or times."""
    if len(names) == 1:
        return
    headings = [f"{name} {table.headings.get(name, '')}".strip() for name in names]
    stated_units = {normalize_unit(unit) for name in names for unit in table.units.get(name, ())}
    heading_units = set(map(patterns.extract_units, headings)) - {frozenset()}
    standard_names = {table.cf_attributes.get(name, {}).get("standard_name") for name in names}
    if (
        max(len(stated_units), len(heading_units), len(standard_names)) > 1
        or patterns.are_different_quantities(headings)
        or patterns.include_quantity_name(names)
    ):
        nonempty_names = sort_measurements_first(table, table.drop_empty_names(names))
        cause = f"the columns {format_names(headings)} look like different quantities"
        if empty_names := table.filter_by_type(names, ColumnType.EMPTY):
            cause = (
                f"found no reading in {format_names(empty_names)}, and "
                f"{format_names(nonempty_names)} may be another quantity"
            )
        raise build_value_column_error(cause, nonempty_names, SUGGEST_ALL_COLUMNS)
    if len(filter_names(patterns.MONTH, names)) == 12 or all(map(patterns.DATE.fullmatch, names)):
        raise AmbiguousInputError(
            f"the columns {format_names(names, 3)} look like times, so give each time a row",
            SUGGEST_ALL_COLUMNS,
        )


def validate_inferred_stations(
    values: Array, stations: Sequence[str], layout: Layout, options: ReadOptions
) -> None:
    """Reject stations that no option confirms, unless their names and (T, S) values agree."""
    station_columns = layout.station_columns
    has_file_stations = station_columns == (FILE_NAMES,)
    is_confirmed = options.station or options.cell or (has_file_stations and options.value)
    if layout.is_wide:
        is_confirmed = options.value
    if is_confirmed or len(station_columns) > 1 or not 1 < len(stations) <= MAX_COMPARED_SERIES:
        return
    frame = pd.DataFrame(values[:: len(values) // MAX_SAMPLE_STEPS + 1], columns=stations)
    frame = frame.loc[:, (frame.count() >= MIN_COMPARED_READINGS) & (frame.max() > frame.min())]
    suggestions = _suggest_station_options(layout, stations[0])
    is_guessed = not (layout.is_wide or has_file_stations) and not patterns.name_matches(
        station_columns[0], patterns.STATION, patterns.LOCATION, patterns.GENERIC_ID
    )
    if is_guessed and (copies := _find_copies(frame)):
        cause = f"{format_names(copies)} in column {station_columns[0]!r} have the same readings"
        ignore = suggest_ignore(list(station_columns), "if it only repeats them")
        raise AmbiguousInputError(cause, ignore, *suggestions)

    quantity_names = list(filter(patterns.extract_quantities, stations))
    if 2 * len(quantity_names) > len(stations) and patterns.are_different_quantities(
        quantity_names
    ):
        cause = f"{format_names(stations)} look like quantities, not stations"
        raise AmbiguousInputError(cause, *suggestions)
    states_quantity = not layout.is_wide and patterns.extract_quantities(layout.value_columns[0])
    if states_quantity or filter_names(patterns.LOCATION, station_columns) or frame.shape[1] < 2:
        return
    is_related = _find_related_series(frame)
    if is_related.all():
        return
    unrelated = frame.columns[~is_related].tolist()
    if layout.is_wide and len(unrelated) == 1 < is_related.sum():
        column = layout.value_columns[stations.index(unrelated[0])]
        suggestions.insert(0, suggest_ignore([column], "if the others are stations"))
    examples = " and ".join(
        "{!r} ({:.4g} to {:.4g})".format(name, *frame[name].quantile([0.05, 0.95]))
        for name in (frame.columns[is_related][0], unrelated[0])
    )
    raise AmbiguousInputError(
        f"{examples} look like different quantities, not stations", *suggestions
    )


def _suggest_station_options(layout: Layout, first_station: str) -> list[SuggestedOptions]:
    """Suggest reading one series, and confirming that each is a station."""
    if layout.is_wide:
        first_column = suggest_option("value", layout.value_columns[0], "or another of them")
        return [first_column, SUGGEST_ALL_COLUMNS]
    (column,) = layout.station_columns
    if column == FILE_NAMES:
        purpose = "if each file is a station, or else read one file at a time"
        return [suggest_option("station", FILE_NAMES, purpose)]
    return [
        suggest_option("where", f"{column}={first_station}", "or another of them"),
        suggest_option("station", column, "if they are stations"),
    ]


def _find_copies(frame: pd.DataFrame) -> list[str]:
    """Return the columns that equal another, unless they have few distinct values, as rain may."""
    varying = frame.loc[:, frame.nunique() > MAX_CODE_COUNT]
    hashes = varying.apply(lambda series: pd.util.hash_pandas_object(series).sum())
    return varying.columns[hashes.duplicated(keep=False)].tolist() if len(hashes) else []


def _find_related_series(frame: pd.DataFrame) -> Mask:
    """Return (S,) which columns are named or distributed as most are, or correlated with those."""
    is_related = _find_station_ids(frame.columns.tolist())
    if is_related.all():
        return is_related
    # The magnitude excludes zeros, so that it does not depend on how often it rains.
    magnitudes = frame.abs().where(frame != 0).quantile(0.75).to_numpy()
    ratios = np.maximum(magnitudes[:, None] / magnitudes, magnitudes / magnitudes[:, None])
    low, high = frame.quantile([0.05, 0.95]).to_numpy()
    distinct_counts = frame.nunique().to_numpy()
    is_integer = ~(frame % 1 > 0).any().to_numpy()

    # A flag is far coarser than the readings next to it. Low counts are like the other counts.
    is_coarse = (is_integer.mean() <= 0.5) | (10 * distinct_counts < np.median(distinct_counts))
    is_code = is_integer & is_coarse & (distinct_counts <= MAX_CODE_COUNT)
    candidates = np.flatnonzero(~is_code)
    median = candidates[np.argsort(magnitudes[candidates])[(len(candidates) - 1) // 2]]
    overlaps = (low <= high[median]) & (high >= low[median])
    is_related |= ~is_code & (ratios[median] <= np.where(overlaps, MAX_RATIO, CLOSE_RATIO))
    if is_related.all():
        return is_related

    correlations = frame.rank().corr(min_periods=MIN_COMPARED_READINGS).to_numpy()
    is_linked = (correlations >= MIN_CORRELATION) & (ratios <= MAX_RATIO)
    while (is_new := is_linked[is_related].any(axis=0) & ~is_related).any():
        is_related |= is_new
    return is_related


def _find_station_ids(names: Sequence[str]) -> Mask:
    """Return which `names` are ids like most: they mention a location, or are as `S1` or `B`."""
    stems = [re.sub(r"\b[a-h]\b|[\d ]+", "", normalize_name(name)) for name in names]
    stem, count = Counter(stems).most_common(1)[0]
    is_id = 2 * count > len(names) and not patterns.CHANNEL.fullmatch(stem)
    is_location = np.array([bool(patterns.LOCATION.search(normalize_name(name))) for name in names])
    return is_location if is_location.mean() > 0.5 else (np.array(stems) == stem) & is_id
