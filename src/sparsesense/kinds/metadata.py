"""What a quantity's name, unit and CF attributes say about its kind."""

import re
from collections.abc import Mapping, Sequence

MEAN_KINDS = frozenset({"level", "positive", "percent"})

# A word that mentions a kind. That is no proof: `particle_count` is a concentration.
MENTIONS = {
    "level": r"° ?[cf]|\b((?!attempt)\w*temp\w*|tmin|tmax|deg ?[cf]|celsius|fahrenheit|dew\w*"
    r"|anomaly|level|stage|pressure|voltage)\b",
    "positive": r"pm ?(1|2)|\b(no2|(no|light)(?= \()|nox|nitrogen|so2|co2?|o3|ozone|aqi|pp[mbt]"
    r"|conc\w*|conduct\w*|turbidity|wspm|ws|height|depth|\w*rate|intensity|power|kw|watts?"
    r"|\w*speed|irradiance|lux|discharge)\b|[µμum]g ?/? ?(m|l)|/ ?(h|hr|s)\b|[(\[]w[)\]]",
    "percent": r"%|\b(percent\w*|pct|rh|humidity|hum|relhum|feuchte|saturation|soc|cover)\b",
    "amount": r"\b(rain|rainfall|precip\w*|prcp|niederschlag|snowfall|counts?|vehicles|visitors"
    r"|pedestrians|passengers|[km]?wh|energy|consumption|usage|sum|volume|emissions?|duration)\b",
    "total": r"\b(total|cumulative|cum|accumulated|meter|odometer|counter|m3|index)\b",
    "angle": r"\b(direction|wd|wdir|wind ?dir|heading|azimuth|richtung)\b",
    "state": r"\b(state|switch|setpoint|set point|mode|relay|occupied|open)\b",
    "decibel": r"\b(db[acz]?|decibels?|l[acz]?eq|noise|sound)\b",
}
# A name states one of these kinds if it has a key word, and otherwise only the kind's qualifiers.
KEY_WORDS = {
    "amount": "rain rainfall precip precipitation prcp niederschlag snowfall count counts vehicles "
    "visitors pedestrians passengers wh kwh mwh",
    "angle": "direction dir wd wdir winddir bearing heading azimuth richtung windrichtung",
    "decibel": "db dba dbc decibel decibels leq laeq",
}
QUALIFIERS = {
    "amount": "mm cm in inch inches l kg m m² amount sum total tot gauge energy "
    "electricity gas consumption usage use import export production generation meter vehicle "
    "traffic bicycle bike pedestrian visitor passenger lane dir out",
    "angle": "wind wave current from to mean avg deg degree degrees true m",
    "decibel": "noise sound level pressure equivalent a",
}
GENERAL_QUALIFIERS = "sensor station site value"
# `Hourly Rain` every five minutes is a rolling sum, so these qualify only readings of that step.
STEP_HOURS = {"hourly": 1, "daily": 24, "monthly": 730}

DECIBEL_UNIT = r"[(\[]db ?\(?[acz]?[)\]]"
# A quantity in one of these units is a rate, a ratio or a state of matter, so it has no sum.
INTENSIVE_UNIT = (
    r"%|° ?[cf]|/ ?(h|hr|s|m[3³]|l)\b|w ?/ ?m[2²]|\b(pp[mbt]|deg ?[cf]|[hk]pa|mbar|kw)\b"
    r"|[(\[]m?[wv][)\]]"
)
EXTENSIVE_UNIT = r"\b([km]?wh|[km]?j)\b"
CF_AMOUNT = r"(precipitation|rainfall|snowfall|runoff|evapo\w+)_amount$"
CF_EXTENSIVE = r"amount|integral|duration|number_of|count"


def find_mentioned_kinds(names: Sequence[str], unit: str) -> set[str]:
    """Return the kinds that every one of `names`, or the `unit`, has a word for."""
    return {kind for kind, pattern in MENTIONS.items() if _all_match(pattern, names, unit)}


def find_stated_kinds(
    names: Sequence[str], unit: str, cf_attributes: Mapping[str, str], step_hours: float
) -> frozenset[str]:
    """Return the kinds, all of one statistic, that the metadata states beyond doubt; or none.

    Each of `names` describes the quantity, as the column headings of a wide table do.
    """
    standard_name = cf_attributes.get("standard_name", "")
    cell_methods = cf_attributes.get("cell_methods", "")
    words = set.intersection(*map(_split_words, names)) | _split_words(unit)
    words -= {word for word, hours in STEP_HOURS.items() if abs(step_hours / hours - 1) < 0.1}
    named_kinds = frozenset(
        kind
        for kind, key_words in KEY_WORDS.items()
        if words & set(key_words.split())
        and words <= set(f"{key_words} {QUALIFIERS[kind]} {GENERAL_QUALIFIERS}".split())
    )
    if "time: sum" in cell_methods:
        return frozenset({"amount"})
    if standard_name.endswith("_direction") or "angle" in named_kinds:
        return frozenset({"angle"})
    if _all_match(DECIBEL_UNIT, names, unit):
        return frozenset({"decibel"})
    if "time: mean" in cell_methods or (
        _all_match(INTENSIVE_UNIT, names, unit) and not _all_match(EXTENSIVE_UNIT, names, unit)
    ):
        return MEAN_KINDS
    if re.search(CF_AMOUNT, standard_name):
        return frozenset({"amount"})
    if standard_name:
        return frozenset() if re.search(CF_EXTENSIVE, standard_name) else MEAN_KINDS
    mentioned_kinds = find_mentioned_kinds(names, unit)
    if mentioned_kinds and mentioned_kinds <= MEAN_KINDS:
        return MEAN_KINDS
    return named_kinds


def _normalize_text(text: str) -> str:
    return re.sub(r"(?<=[a-z]{2})(?=[A-Z])|_", " ", text).lower()


def _split_words(text: str) -> set[str]:
    return set(re.findall(r"[^\W\d]+", _normalize_text(text)))


def _all_match(pattern: str, names: Sequence[str], unit: str) -> bool:
    return all(re.search(pattern, _normalize_text(f"{name} ({unit})")) for name in names)
