"""Parse a time zone's name, and find the time zone that a series of UTC offsets belongs to."""

import re
from collections import Counter
from datetime import UTC, tzinfo
from enum import StrEnum
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sparsesense.errors import InputError

LOOKAHEAD_WEEKS = 60  # over which the rules of matching zones are compared


class ZoneSource(StrEnum):
    """Where a time zone comes from. The values are stored in model files."""

    NAME = "name"  # the `timezone` option or the input names it, or there is no zone
    OFFSETS = "offsets"  # it matches the UTC offsets so far, and an update may revise it
    MIXED_OFFSETS = "mixed offsets"  # no zone matches them, so UTC stands in


def parse_timezone(name: str) -> tzinfo:
    """Parse an IANA name such as `Europe/Paris`, or a fixed offset such as `+01:00`."""
    try:
        if re.fullmatch(r"[-+]\d\d:\d\d", name):
            return pd.Timestamp(0, tz=name).tzinfo
        return ZoneInfo(name)
    except KeyError, ValueError, OSError:
        raise InputError(
            f"--timezone takes a name such as Europe/Paris or UTC, or an offset such as +01:00, "
            f"not {name!r}"
        ) from None


def to_wall_clock(instants: NDArray[np.datetime64], zone: tzinfo) -> NDArray[np.datetime64]:
    """Convert UTC `instants` to the clock times of `zone`."""
    return pd.DatetimeIndex(instants, tz=UTC).tz_convert(zone).tz_localize(None).to_numpy()


def match_timezone(
    instants: NDArray[np.datetime64], wall_times: NDArray[np.datetime64]
) -> tzinfo | None:
    """Return a zone whose clock shows `wall_times` at the UTC `instants`, or None if none does.

    Any matching zone gives the same local days over these times. Of several, this prefers the
    rules for later clock changes that most share, and then the most frequent region.
    """
    order = np.argsort(instants)
    instants, wall_times = instants[order], wall_times[order]
    offsets = wall_times - instants
    changes = np.flatnonzero(offsets[1:] != offsets[:-1])
    zones = [ZoneInfo(name) for name in sorted(available_timezones()) if "/" in name]
    # The times next to the first changes exclude most zones, at a fraction of the cost.
    for row in np.r_[changes[:4], changes[:4] + 1]:
        time = instants[row].item().replace(tzinfo=UTC)
        zones = [zone for zone in zones if time.astimezone(zone).utcoffset() == offsets[row].item()]
    zones = [zone for zone in zones if (to_wall_clock(instants, zone) == wall_times).all()]
    later_instants = instants[-1] + np.arange(LOOKAHEAD_WEEKS) * np.timedelta64(7, "D")
    traits = {
        zone: (to_wall_clock(later_instants, zone).tobytes(), zone.key.partition("/")[0])
        for zone in zones
    }
    rule_counts = Counter(rules for rules, _ in traits.values())
    trait_counts = Counter(traits.values())
    return max(
        zones,
        key=lambda zone: (rule_counts[traits[zone][0]], trait_counts[traits[zone]]),
        default=None,
    )
