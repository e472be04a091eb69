"""Times as people give them."""

from contextlib import suppress
from datetime import UTC, datetime, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from replayscope.core.errors import ReplayscopeError
from replayscope.core.times import as_utc, parse_span, parse_time


def zone_named(name: str) -> tzinfo:
    try:
        return UTC if name == "UTC" else ZoneInfo(name)
    except ZoneInfoNotFoundError, ValueError, OSError:
        raise ReplayscopeError(f"“{name}” is not a time zone, such as Europe/Paris") from None


def instant(when: datetime | str | None, zone: tzinfo = UTC) -> datetime | None:
    """`zone` is that of a time which names none."""
    with suppress(ValueError, OverflowError):
        given = datetime.fromisoformat(when) if isinstance(when, str) else when
        if given and given.tzinfo is None:
            return as_utc(given.replace(tzinfo=zone))
    if not isinstance(when, str):
        return when and as_utc(when)
    with suppress(OverflowError):
        if (span := parse_span(when)) is not None:
            return datetime.now(UTC) - span
    if (instant := parse_time(when)) is None:
        raise ReplayscopeError(f"“{when}” is not a time: use an ISO time, or an age such as 36h")
    return instant
