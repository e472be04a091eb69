"""A turn as it stood at some moment, worked out from the changes known by then."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from typing import Any

from msgspec import Struct

from replayscope.core.fold.ledger import Ledger
from replayscope.core.json_values import Object, compact
from replayscope.core.model.events import PARKED_STATUSES, Change
from replayscope.core.model.facts import Attempt
from replayscope.core.wording import clip

DAWN = datetime.min.replace(tzinfo=UTC)
TOKEN_COUNTS = (
    "input_tokens",
    "output_tokens",
    "cache_creation_input_tokens",
    "cache_read_input_tokens",
    "reasoning_tokens",
)


class Turn(Struct, frozen=True):
    """One unit of agent work. What is not known is None."""

    id: str
    status: str | None = None
    attempt: int | None = None
    stop_reason: str | None = None
    error: Object | None = None
    usage: Object | None = None
    provenance: Object | None = None
    began_at: datetime | None = None
    ended_at: datetime | None = None
    is_final: bool = False

    @property
    def duration(self) -> timedelta | None:
        return self.ended_at - self.began_at if self.began_at and self.ended_at else None

    def tokens(self, name: str) -> int | None:
        count = self.usage.get(name) if self.usage else None
        return count if type(count) is int else None

    @property
    def cost(self) -> float | None:
        cost = self.usage.get("estimated_cost") if self.usage else None
        total = cost.get("total") if isinstance(cost, dict) else None
        return float(total) if isinstance(total, int | float) else None

    @property
    def error_text(self) -> str | None:
        if not self.error:
            return None
        parts = [str(self.error[key]) for key in ("code", "message") if self.error.get(key)]
        return clip(": ".join(parts) or compact(self.error), 300)


def turn_from(
    ledger: Ledger, turn_id: str, changes: Sequence[Change], attempts: Sequence[Attempt]
) -> Turn:
    attempt = attempts[-1].number if attempts else None
    if not changes:
        return Turn(turn_id, None, attempt)
    current = _current(changes)
    is_final = current.is_final
    alike = [
        change
        for change in changes
        if change.status == current.status and (is_final or change.revision == current.revision)
    ]
    first = min(changes, key=lambda change: change.revision or 1)
    began, ended = first.occurred_at, current.occurred_at
    if began is None:
        began, ended = ledger.time_of(first.frame), ledger.time_of(current.frame)
    return Turn(
        turn_id,
        current.status,
        attempt,
        _newest(alike, "stop_reason"),
        _newest(alike, "error"),
        _newest(alike, "usage") or _newest(changes, "usage"),
        _newest(changes, "provenance"),
        began,
        ended if is_final else None,
        is_final,
    )


def _current(changes: Sequence[Change]) -> Change:
    """The first final status, otherwise the newest. A turn object is ranked by its time."""
    logged = read = None
    for change in changes:
        if change.is_final:
            return change
        if change.revision is None:
            if read is None or (change.occurred_at or DAWN) >= (read.occurred_at or DAWN):
                read = change
        elif logged is None or change.revision > (logged.revision or 0):
            logged = change
    if logged and read:
        return read if (read.occurred_at or DAWN) > (logged.occurred_at or DAWN) else logged
    return logged or read or changes[-1]


def _newest(changes: Sequence[Change], detail: str) -> Any:
    best = None
    for change in changes:
        if getattr(change, detail) is not None and (
            best is None or (change.revision or 2**62) >= (best.revision or 2**62)
        ):
            best = change
    return best and getattr(best, detail)


def retries(attempts: Sequence[Attempt], changes: Sequence[Change]) -> list[Attempt]:
    """The rises in attempt that do not follow `waiting` or a hold."""
    parked = [change for change in changes if change.status in PARKED_STATUSES]

    def lies_between(change: Change, earlier: Attempt, later: Attempt) -> bool:
        # Saved rows may trail the deltas, so the server's clock is the better witness.
        if change.occurred_at and earlier.time and later.time:
            return earlier.time <= change.occurred_at <= later.time
        return earlier.frame <= change.frame <= later.frame

    return [
        later
        for earlier, later in pairwise(attempts)
        if not any(lies_between(change, earlier, later) for change in parked)
    ]
