"""Reading and writing times."""

import re
from datetime import MAXYEAR, MINYEAR, UTC, datetime, timedelta

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_SPAN = r"(\d{1,9}(?:\.\d+)?)(ms|s|m|h|d)"


def parse_span(text: str) -> timedelta | None:
    """A length of time such as `90s` or `1h30m`."""
    if not re.fullmatch(f"(?:{_SPAN}){{1,5}}", text):
        return None
    seconds = sum(float(number) * _UNITS[unit] for number, unit in re.findall(_SPAN, text))
    return timedelta(seconds=min(seconds, 1e10))


def parse_time(text: str) -> datetime | None:
    try:
        return as_utc(datetime.fromisoformat(text))
    except ValueError:
        return None


def as_utc(time: datetime) -> datetime:
    if time.tzinfo is UTC:
        return time
    is_convertible = time.tzinfo and MINYEAR < time.year < MAXYEAR  # A zero time would overflow.
    return time.astimezone(UTC) if is_convertible else time.replace(tzinfo=UTC)


def iso(time: datetime) -> str:
    return as_utc(time).isoformat(timespec="milliseconds").replace("+00:00", "Z")
