"""Times as people give them."""

from contextlib import suppress
from datetime import UTC, datetime

from replayscope.core.errors import ReplayscopeError
from replayscope.core.times import as_utc, parse_span, parse_time


def instant(when: datetime | str | None) -> datetime | None:
    if not isinstance(when, str):
        return when and as_utc(when)
    with suppress(OverflowError):
        if (span := parse_span(when)) is not None:
            return datetime.now(UTC) - span
    if (instant := parse_time(when)) is None:
        raise ReplayscopeError(f"“{when}” is not a time: use an ISO time, or an age such as 36h")
    return instant
