"""Parse timestamp text in a given format, or in the one supported format that fits it."""

import re
from datetime import UTC, timedelta
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sparsesense.errors import AmbiguousInputError, InputError, format_names, suggest_option
from sparsesense.record.report import ReadReport
from sparsesense.record.time_grid import TIME_DTYPE

TIMESTAMP_COMPONENTS = (
    r"(?i)^(?P<date>.*?)(?:[T _,:]+(?P<clock>\d\d?(?:[:h]\d\d(?::\d\d(?:[.,]\d+)?)?|\.\d\d\.\d\d"
    r"|\d{4,5})(?: ?[ap]m)?|\d\d? ?[ap]m)"
    r" ?(?P<zone>z|[a-z]{3,4}|(?:utc|gmt)?[-+]\d\d:?(?:\d\d)?)?(?: [a-z]{3,4})??)?$"
)
# These apply after every separator in a date has been replaced with a hyphen.
DATE_FORMATS = (
    *("%Y-%m-%d", "%d-%m-%Y", "%m-%d-%Y", "%d-%m-%y", "%m-%d-%y", "%y-%m-%d", "%Y-%m", "%m-%Y"),
    *("%d-%b-%Y", "%b-%d-%Y", "%Y-%b-%d", "%d-%b-%y", "%d%b%Y", "%b-%Y", "%Y-%b", "%b-%y"),
)
DATE_ORDERS = {"dmy": "%d-%m", "mdy": "%m-%d", "ymd": "%y-%m"}  # prefixes of `DATE_FORMATS`
CLOCK_FORMATS = ("%H:%M:%S", "%H:%M", "%H:%M:%S:%f", "%I:%M:%S%p", "%I:%M%p", "%I%p", "%H%M%S")
COMPACT_FORMATS = {  # by digit count
    4: "%Y",
    6: "%Y%m",
    8: "%Y%m%d",
    10: "%Y%m%d%H",
    12: "%Y%m%d%H%M",
    14: "%Y%m%d%H%M%S",
}
EPOCH_UNITS = {9: "s", 10: "s", 12: "ms", 13: "ms", 16: "us", 19: "ns"}  # by digit count


class ParsedTimeText(NamedTuple):
    wall_times: pd.Series  # NaT where the text cannot be parsed
    utc_offsets: pd.Series  # NaT where the text has none
    date_order: str | None = None  # a key of `DATE_ORDERS`, if the dates needed one


def parse_time_text(
    text: pd.Series, date_format: str | None, column_label: str, report: ReadReport
) -> ParsedTimeText:
    """Parse `text` with `date_format`: a `strptime` format, a key of `DATE_ORDERS`, or None."""
    no_offsets = pd.Series(pd.NaT, text.index, "timedelta64[us]")
    explicit_format = None if date_format in DATE_ORDERS else date_format
    # No parser accepts 24:00, so it is parsed as 0:00, and one day is added.
    is_day_end = text.str.contains(r"[T ]24(?:[:.]00){1,2}(?:$|[^\d:])")
    extra_days = pd.to_timedelta(is_day_end.astype(int), "D")
    text = text.str.replace(r"([T ])24((?:[:.]00){1,2}(?:$|[^\d:]))", r"\1 0\2", regex=True)
    text = text.str.replace("T 0", "T0")

    if explicit_format and re.search(r"%[HIcX]", explicit_format):
        report.decisions["date order"] = explicit_format
        times = parse_with_format(text, explicit_format) + extra_days
        if not re.search("%[zZ]", explicit_format):
            return ParsedTimeText(times, no_offsets)
        # pandas has converted the times to UTC, and discarded their offsets.
        suffixes = text.str.extract(r":\d\d.*?([-+]\d\d:?\d\d)(?!\d)")[0].where(times.notna())
        zone_codes, zones = pd.factorize(suffixes.fillna("Z"))
        offsets = pd.Series(parse_utc_offsets(list(zones))[zone_codes])
        return ParsedTimeText(times + offsets, offsets)

    numbers = text[text.str.fullmatch(r"[0-9]+(\.[0-9]+([eE]\+?[0-9]{1,2})?)?")]
    if not explicit_format and 2 * len(numbers) > text.str.contains(r"\d").sum():
        times, is_utc = _parse_numeric_times(numbers, column_label, report)
        offsets = no_offsets.fillna(timedelta(0)) if is_utc else no_offsets
        return ParsedTimeText(times.reindex(text.index), offsets)

    single_lines = pc.replace_substring(pa.array(text), "\n", " ")
    components = pc.extract_regex(single_lines, TIMESTAMP_COMPONENTS)
    (date_codes, dates), (clock_codes, clocks), (zone_codes, zones) = (
        pd.factorize(pc.struct_field(components, name).to_pandas())
        for name in ("date", "clock", "zone")
    )
    date_order = None
    if explicit_format:
        report.decisions["date order"] = explicit_format
        midnights = parse_with_format(pd.Series(dates), explicit_format)
    else:
        pattern, midnights = _parse_dates(pd.Series(dates), date_format)
        report.decisions["date order"] = pattern
        date_order = next(
            (key for key in DATE_ORDERS if pattern.startswith(DATE_ORDERS[key])), None
        )
    clock_times = _parse_clock_times(pd.Series(clocks)).to_numpy()
    times = pd.Series(midnights.to_numpy(TIME_DTYPE)[date_codes] + clock_times[clock_codes])
    offsets = pd.Series(parse_utc_offsets(list(zones))[zone_codes])
    return ParsedTimeText(times + extra_days, offsets, date_order)


def parse_with_format(text: pd.Series, pattern: str) -> pd.Series:
    """Parse `text` with the `strptime` format `pattern`, giving NaT where it does not fit."""
    try:
        times = pd.to_datetime(text, format=pattern, errors="coerce", utc=True)
    except (ValueError, re.error) as error:
        raise InputError(f"--date-format {pattern!r}: {error}") from None
    if "%y" in pattern:  # strptime reads 65 as 2065
        is_far_future = times > pd.Timestamp.now(UTC) + pd.DateOffset(years=10)
        times = times.mask(is_far_future, times - pd.DateOffset(years=100))
    # pandas accepts `now` and `today` in any format.
    return times.dt.tz_localize(None).astype(TIME_DTYPE).where(text.str.contains(r"\d"))


def _parse_numeric_times(
    text: pd.Series, column_label: str, report: ReadReport
) -> tuple[pd.Series, bool]:
    """Parse compact dates, Unix times or spreadsheet serial days, and say whether they are UTC."""
    numbers = pd.to_numeric(text)
    median_digits = str(int(numbers.median()))
    digit_count = len(median_digits)
    if digit_count in COMPACT_FORMATS and 1800 <= int(median_digits[:4]) < 2100:
        is_day_end = text.str.fullmatch(r"\d{8}240*")
        text = text.str.replace(r"^(\d{8})24(0*)$", r"\g<1>00\2", regex=True)
        pattern = COMPACT_FORMATS[digit_count]
        times = parse_with_format(text.where(text.str.len() == digit_count), pattern)
        if times.notna().mean() > 0.9 or digit_count not in EPOCH_UNITS:
            report.decisions["date order"] = pattern
            return times + pd.to_timedelta(is_day_end.astype(int), "D"), False
    if unit := EPOCH_UNITS.get(digit_count):
        report.decisions["date order"] = f"Unix time in {unit}"
        return pd.to_datetime(numbers, unit=unit, errors="coerce"), True
    if 20_000 < numbers.median() < 70_000:
        report.decisions["date order"] = "a spreadsheet's days"
        report.warnings.append("read the times as a spreadsheet's days since 1899-12-30")
        seconds = (numbers.where(numbers < 1e5) * 86400).round()
        return pd.Timestamp("1899-12-30") + pd.to_timedelta(seconds, "s"), False
    raise InputError(
        f"{text.iloc[0]!r} in column {column_label!r} is not a date; "
        "name the time column with --time, or its format with --date-format"
    )


def _parse_dates(text: pd.Series, date_order: str | None) -> tuple[str, pd.Series]:
    """Return the format that parses most of `text` and agrees with `date_order`, and the dates."""
    normalized = text.str.lower()
    for regex, replacement in (
        (r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*", ""),
        (r"([a-z]{3})[a-z]+", r"\1"),
        (r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3"),
        (r"[-/., 年月日년월일]+", "-"),
    ):
        normalized = normalized.str.replace(regex, replacement, regex=True)
    normalized = normalized.str.strip("-")
    excluded_prefixes = tuple(
        DATE_ORDERS[key] for key in DATE_ORDERS if date_order not in (None, key)
    )
    dates_by_format = {
        pattern: parse_with_format(normalized, pattern)
        for pattern in DATE_FORMATS
        if not pattern.startswith(excluded_prefixes)
    }
    max_count = max(dates.count() for dates in dates_by_format.values())
    best_formats = [key for key, dates in dates_by_format.items() if dates.count() == max_count]
    first_dates = dates_by_format[best_formats[0]]
    if text.str.fullmatch(r"\d\d?\.\d\d?\.\d+").any():  # dates with points never start with a month
        best_formats = [key for key in best_formats if not key.startswith("%m-%d")] or best_formats
    if (
        max_count
        and "%y-%m-%d" in best_formats
        and np.ptp(dates_by_format["%y-%m-%d"].dropna()) > np.ptp(first_dates.dropna())
    ):
        best_formats.remove("%y-%m-%d")  # it would read the days as years

    pattern, *tied_formats = best_formats
    dates = dates_by_format[pattern]
    for tied_format in tied_formats:
        if not dates.equals(dates_by_format[tied_format]):
            example = text[(dates != dates_by_format[tied_format]) & dates.notna()].iloc[0]
            orders = map(_get_date_order, (pattern, tied_format))
            first_fields = {"d": "day", "m": "month", "y": "year"}
            raise AmbiguousInputError(
                f"the order of day and month is ambiguous in dates such as {example!r}",
                *(
                    suggest_option(
                        "date-format", order, f"if the {first_fields[order[0]]} is first"
                    )
                    for order in orders
                ),
            )
    if not date_order and pattern.startswith(("%d-%m", "%m-%d")):
        swapped_format = f"{pattern[3:5]}-{pattern[:2]}{pattern[5:]}"
        _validate_single_order(text, pattern, dates, dates_by_format[swapped_format])
    return pattern, dates


def _get_date_order(pattern: str) -> str:
    return "".join(re.findall("[dmy]", pattern.lower().replace("b", "m")))


def _validate_single_order(
    text: pd.Series, pattern: str, dates: pd.Series, swapped_dates: pd.Series
) -> None:
    """Reject dates in which a spreadsheet of another locale swapped day and month where valid."""

    def is_monotonic(series: pd.Series) -> bool:
        series = series.dropna()
        return series.is_monotonic_increasing or series.is_monotonic_decreasing

    if not is_monotonic(dates) and is_monotonic(swapped_dates.fillna(dates)):
        example = text[swapped_dates.notna() & (swapped_dates != dates)].iloc[0]
        raise AmbiguousInputError(
            "the rows are sorted by time only if day and month are swapped in some dates, such "
            f"as {example!r}, so export them again as YYYY-MM-DD if you can",
            suggest_option("date-format", _get_date_order(pattern), "to read them as written"),
        )


def _parse_clock_times(text: pd.Series) -> pd.Series:
    """Return the time since midnight, which is 0 for empty text."""
    normalized = text.str.replace(r"[.,h]", ":", regex=True).str.replace(" ", "")
    times = parse_with_format(normalized.replace("", "0:00:00"), CLOCK_FORMATS[0])
    for pattern in CLOCK_FORMATS[1:]:
        if times.hasnans:
            times = times.fillna(parse_with_format(normalized[times.isna()], pattern))
    return times - pd.Timestamp("1900-01-01")


def parse_utc_offsets(zones: list[str]) -> NDArray[np.timedelta64]:
    """Return each zone's offset: NaT for '', and for an ambiguous abbreviation such as CST."""
    names = [zone for zone in zones if zone.isalpha() and zone.upper() not in ("Z", "UTC", "GMT")]
    if len(names) > 1:
        raise InputError(
            f"the times name the zones {format_names(names)}; write offsets such as +01:00"
        )
    offsets = np.full(len(zones), "NaT", "timedelta64[us]")
    for index, zone in enumerate(zones):
        if zone and zone not in names:
            signed_digits = re.sub(r"[^-+\d]", "", zone) or "+"
            time = pd.to_datetime(signed_digits.ljust(5, "0"), format="%z", errors="coerce")
            if pd.isna(time):
                raise InputError(f"{zone!r} after a time is not an offset from UTC")
            offsets[index] = time.utcoffset()
    return offsets
