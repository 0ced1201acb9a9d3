"""Replace sentinel values with NaN, in place."""

import re
from collections.abc import Iterable

import numpy as np

from sparsesense.panel import Array
from sparsesense.record.report import ReadReport

MIN_FILL_VALUE = 1e20  # NetCDF and similar formats fill missing cells with this or more


def parse_na_numbers(na: Iterable[str]) -> list[float]:
    """Return the numbers among `na`, which also match cells that spell them differently."""
    return [
        float(text.replace(",", ".")) for text in na if re.fullmatch(r"[-+]?\d+([.,]\d*)?", text)
    ]


def find_fill_values(values: Array) -> list[float]:
    """Return the distinct `values` whose magnitude is at least `MIN_FILL_VALUE`."""
    # Two reductions are faster than the mask, which most inputs do not need.
    if max(-np.fmin.reduce(values, None), np.fmax.reduce(values, None)) >= MIN_FILL_VALUE:
        return np.unique(values[np.abs(values) >= MIN_FILL_VALUE]).tolist()
    return []


def drop_values(values: Array, numbers: Iterable[float], report: ReadReport) -> dict[float, int]:
    """Set the `values` that equal any of `numbers` to NaN, and return the count of each."""
    counts = {}
    for number in numbers:
        is_match = values == number
        values[is_match] = np.nan
        if count := int(is_match.sum()):
            counts[number] = report.dropped_counts[f"{number:g}"] = count
    return counts


def drop_new_sentinels(values: Array, sentinel_values: Iterable[float], report: ReadReport) -> None:
    """Drop fill values and `sentinel_values`, with a warning, since the user named neither."""
    counts = drop_values(values, [*find_fill_values(values), *sentinel_values], report)
    report.warnings += [
        f"treated {number:g} as a sentinel value for missing ({count:,} times): it lies far "
        "outside the other values"
        for number, count in counts.items()
    ]
