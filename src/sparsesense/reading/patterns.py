"""Regular expressions that classify column names and cells, and the functions that apply them."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache

MAX_QUANTITY_COUNT = 20  # a table with more series than this holds stations


def _compile_pattern(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE)


# These match a whole name after `normalize_name`.
_ID = r"id|code|no|nr|num|number|name"
STATION = _compile_pattern(
    rf"(\w+ |.* (?=.*({_ID})$))?(stations?|stn|site|sensor|device|node|mote|monitor|location|logger"
    rf"|meter|gauge|well|sampling ?point|estacion|stazione|messstelle|standort) ?({_ID})?"
)
LOCATION = _compile_pattern(r"(\w+ )?(station|stn|site|location|gauge|well|city|river)( ?\w+)?")
CHANNEL = _compile_pattern(r"field|ch|chan|channel|kanal|col|column|var|val|value|param|ain?|adc")
IDENTIFIER = _compile_pattern(r"(unique )?id|name|code|serial|place")
GENERIC_ID = _compile_pattern(r"(.* )?(id|uid|uuid|eui|mac|serial( no| number)?)|id .*")
VALUE = _compile_pattern(
    r"value|reading|measurement|concentration|result|wert|messwert|valeur|valor"
)
UNIT_WORD = _compile_pattern(r"units?|uom")
UNIT_KEY = _compile_pattern(rf"(\w+ )?({UNIT_WORD.pattern})( name| code| of measure(ment)?| \d+)?")
QUANTITY_KEY = _compile_pattern(
    r"(\w+ )?(param(eter)?|variable|pollutant|quantity|metric|measurand|measure(ment)?|species"
    r"|element|component)( name| code| id| type)?|field|item"
)
QUANTITY_CODE = _compile_pattern(r"(\w+ )?(param(eter)?|variable|pollutant)( code| id)?")
_FLAG = r"status|flags?|quality|qualifiers?|qc|qa|qf|valid\w*"
FLAG = _compile_pattern(rf".*\b({_FLAG})\b.*")
FLAG_WORD = _compile_pattern(rf"{_FLAG}|code")
NOTE = _compile_pattern(r".*\b(notes?|comments?|remarks?|source)\b.*")
# These match a flag value. The user must decide on a value that matches neither.
VALID_FLAG = _compile_pattern(
    r"|(ok|good|valid\w*|verified|ratified|approved|provisional|passed|observed|filled|forecast"
    r"|extrapolated)( \w+)?|[vpar]( \w*g ?m ?3| pp[mb])?"
)
INVALID_FLAG = _compile_pattern(
    r"invalid\w*|not valid|bad|err(or)?|fault\w*|fail\w*|rejected|calibrat(ion|ing)"
)
LATITUDE = _compile_pattern(r"(\w+ )?(lat|latitude)( deg\w*| dd| n)?")
LONGITUDE = _compile_pattern(r"(\w+ )?(lon|lng|long|longitude)( deg\w*| dd| e)?")
EASTING = _compile_pattern(r"(x|easting)( k?m)?")
NORTHING = _compile_pattern(r"(y|northing)( k?m)?")
AXES = (LATITUDE, LONGITUDE, EASTING, NORTHING)
TIME = _compile_pattern(
    r".*(\b(date|time|datetime|timestamp|datum|zeit|zeitstempel|fecha|epoch|utc)\b).*"
    r"|t|ts|dt|ds|day|month|year|period"
)
TIME_PARTS = {
    "year": _compile_pattern(r"year|yr|yy|yyyy|jahr|a[nñ]o|année"),
    "month": _compile_pattern(r"month|mo|mm|monat|mes|mois"),
    "day": _compile_pattern(r"day|dy|dd|tag|d[ií]a|jour"),
    "hour": _compile_pattern(r"hour( ending| beginning)?|hr|hh|hhmm|time|stunde|hora|heure"),
    "minute": _compile_pattern(r"minute|min|mi|mm"),
    "second": _compile_pattern(r"second|sec|ss"),
}
DAY_OF_YEAR = _compile_pattern(r"do ?y|day of (the )?year|[jy] ?day|julian( day)?")
CALENDAR = _compile_pattern(
    r"year|season|month|week|weekday|day|doy|hour|minute|second|tz( \w+)?|time ?zone"
)
BOOKKEEPING = _compile_pattern(
    r"|unnamed \d+|no|nr|index|row( no| number)?|record|elevation( m)?|altitude( m)?|seq(uence)?"
    rf"|epoch|unix( time)?|{CALENDAR.pattern}"
)
SUMMARY = _compile_pattern(
    r"(grand )?total|sum|mean|average|avg|median|min|max|minimum|maximum|count"
)
STATISTIC = _compile_pattern(r"sd|std|stdev|se|err|error|unc|uncertainty|min|max|count|lower|upper")

_QUANTITY = _compile_pattern(
    r"(?<![a-z0-9])(pm ?(?:2 ?5|10|1)|no2|nox|no|so2|co2|co|o3|nh3|ch4|h2s|c6h6|nmhc|t?voc|aqi|ph"
    r"|ozone|nitrogen|nitric|sul(?:ph|f)ur|carbon|benzene|p?temp|tmin|tmax|rh|ah|hum|pres|dewp?"
    r"|rain|precip|prcp|snow|wind|ws|wd|wspm|speed|direction|batt|volt|current|power|energy|light"
    r"|lux|par|radiation|noise|flow|discharge|level|depth|turbidity|conductivity|salinity|oxygen"
    r"|moisture|rssi|occupancy)(?:eratur[ea]?|idity|sure|itation|fall|ery|age|point)?(?![a-z])"
)
# Quantities in other languages, which are often part of a compound word.
_QUANTITY_STEM = _compile_pattern(
    r"temp[eé]ratur|feuchte|luftdruck|niederschlag|humedad|humidité|umid[ai]|presión|pression"
    r"|температур|влажност|давлени|[温溫湿濕]度|[气気][温压圧]|기온|온도|습도|기압"
)
# One symbol alone is no evidence of a quantity, since stations may be named A to Z.
_SYMBOL = _compile_pattern(r"t|p|u|h|rh|ta|td|tt|rf|ff|dd|rr|ws|wd")
_UNIT = _compile_pattern(
    r"(?<![a-z])(pp[mbt]|[μunm]g ?/? ?m|° ?[cf]|deg ?[cf]|[hk]pa|mbar|m/s|km/h|w/m|[uμm]mol|kwh)|%"
    r"|\b(celsius|fahrenheit|percent)\b"
    r"|(?<=[(\[])([mck]?m|ft|in|[mk]?v|ma|[km]w|pa|bar|psi|l/s|m3/s|db|lux|hz|mg/l)(?=[)\]])"
)

_COMPASS_POINTS = "N NNE NE ENE E ESE SE SSE S SSW SW WSW W WNW NW NNW"
BEARINGS = {point: 22.5 * index for index, point in enumerate(_COMPASS_POINTS.split())}
NO_DIRECTION = _compile_pattern(r"c|calm|cv|var|vrb|variable")
# These are read as missing without a warning. Any other word among the values logs one.
MISSING_TEXTS = frozenset(
    ["NA", "N/A", "n/a", "NaN", "nan", "NAN", "null", "NULL", "None", "#N/A", "#DIV/0!", "-"]
)

NUMBER = re.compile(r"([<>] ?|')?[-+−(]?[.,]?\d[\d.,'’\s]*([eE][-+]?\d+)?[-)%]?")
FRACTION = re.compile(r"-?\d+[.,]0*[1-9]\d*")
NUMBER_WITH_SUFFIX = re.compile(r"([-+−]?[.,]?\d[\d.,]*)\s?([^-+\d\s.,:_].{0,15})")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
MONTH = _compile_pattern(_MONTH)
DATE = _compile_pattern(
    r"([a-z]{3,9},? )?("
    r"\d{1,4}(?P<separator>[-/.]) ?\d\d?(?P=separator) ?\d{1,4}\.?"
    r"|\d{4}[-/]\d\d?|\d\d?/\d{4}|\d{8}(?=[T ])"
    rf"|(\d{{1,4}}[-/. ]*)?{_MONTH}[-/., ]*(\d\d?[-/, ]+)?\d{{2,4}}|\d{{4}}[年년].{{2,9}}[日일]"
    r")([T _:,]+\d[\d:.h]*+([-+ ]*+[\d:a-z]++){0,3})?"
)
COMPACT_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d(\d\d){0,3}")
CLOCK = _compile_pattern(r"\d\d?(:\d\d(:\d\d(\.\d+)?)?|\.\d\d\.\d\d) ?([ap]m)? ?(z|[-+][\d:]+)?")


@lru_cache(maxsize=1 << 16)
def normalize_name(name: str) -> str:
    """Convert a name to lower-case words: `SiteID`, `site_id` and `Site ID` give `site id`.

    A translation, as in `City//Ville`, is dropped.
    """
    name = re.split(r"(?<=[^:/])//", name)[0]
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", unicodedata.normalize("NFKC", name))
    return " ".join(re.findall(r"[^\W_]+", spaced.casefold()))


@lru_cache(maxsize=1 << 16)
def normalize_label(label: str) -> str:
    """Compose accents, and remove the apostrophe that escapes a formula in a spreadsheet."""
    return re.sub(r"^'(?=[-+=@])", "", unicodedata.normalize("NFC", label))


def filter_names(pattern: re.Pattern[str], names: Iterable[str]) -> list[str]:
    """Return the `names` whose normalized form matches `pattern`."""
    return [name for name in names if pattern.fullmatch(normalize_name(name))]


def name_matches(name: str, *name_patterns: re.Pattern[str]) -> bool:
    """Return whether the normalized `name` matches any of `name_patterns`."""
    return any(pattern.fullmatch(normalize_name(name)) for pattern in name_patterns)


def majority_matches(cells: Iterable[str], pattern: re.Pattern[str]) -> bool:
    """Return whether over half of the `cells` that contain a digit match `pattern`."""
    matches = [bool(pattern.fullmatch(cell)) for cell in cells if re.search(r"\d", cell)]
    return 2 * sum(matches) > len(matches)


def find_coordinate_columns(names: Sequence[str]) -> list[str]:
    """Return the latitude and longitude columns, else the x and y columns, else an empty list."""
    for axes in ((LATITUDE, LONGITUDE), (EASTING, NORTHING)):
        matches = [filter_names(axis, names) for axis in axes]
        if all(matches):
            return [axis_names[0] for axis_names in matches]
    return []


def is_geographic(coordinate_columns: Sequence[str]) -> bool:
    return bool(filter_names(LATITUDE, coordinate_columns))


def extract_units(text: str) -> frozenset[str]:
    """Return the units that `text` mentions, each in one canonical spelling."""
    matches = _UNIT.finditer(unicodedata.normalize("NFKC", text).casefold())
    return frozenset(re.sub(r"[ /]", "", match[0]).replace("μ", "u") for match in matches)


def is_unit(text: str) -> bool:
    """Return whether `text` starts with a unit. A short one such as `m` must be in brackets."""
    text = unicodedata.normalize("NFKC", text)
    return bool(_UNIT.match(text, len(text) - len(text.lstrip("(["))))


def parse_bearing(text: str) -> float | None:
    """Convert a compass point such as `NNW` or `south-east` to degrees from north."""
    return BEARINGS.get(re.sub(r"ORTH|AST|OUTH|EST|[- ]", "", text.upper()))


@lru_cache(maxsize=1 << 16)
def extract_quantities(label: str) -> frozenset[str]:
    """Return the quantities and units that `label` mentions. A station name usually has none."""
    words = normalize_name(label)
    names = _QUANTITY.findall(words) or _QUANTITY_STEM.findall(words)
    return extract_units(label) | {name.replace(" ", "") for name in names}


def are_different_quantities(labels: Sequence[str]) -> bool:
    """Return whether at least half of the `labels` name a quantity, and not all the same one."""
    mentions = [extract_quantities(label) for label in labels[:1000]]
    return len(set(mentions)) > 1 and 2 * sum(map(bool, mentions)) >= len(labels)


def include_quantity_name(names: Sequence[str]) -> bool:
    """Return whether a few `names` are all symbols, or one is a quantity unlike the others."""
    if not 1 < len(names) <= MAX_QUANTITY_COUNT:
        return False
    if filter_names(_QUANTITY, names) and len(set(map(extract_quantities, names))) > 1:
        return True
    return len(filter_names(_SYMBOL, names)) == len(names)


def are_equivalent_labels(labels: Sequence[str]) -> bool:
    """Return whether all `labels` are spellings of one unit or one name."""
    if all(map(is_unit, labels)):
        return len(set(map(extract_units, labels))) <= 1
    return len({normalize_name(label).replace(" ", "") for label in labels}) <= 1
