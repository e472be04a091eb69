"""A turn as it stood at some moment, worked out from the changes known by then."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from typing import Any

from msgspec import Struct

from replayscope.core.fold.ledger import Ledger
from replayscope.core.json_values import Object, compact
from replayscope.core.model.events import MAIN, PARKED_STATUSES, Change, ModelCall
from replayscope.core.model.facts import Attempt, TurnLog
from replayscope.core.model.usage import cost_in, summed, tokens_in
from replayscope.core.wording import clip

DAWN = datetime.min.replace(tzinfo=UTC)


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

    duration: timedelta | None = None
    """Until it ended or, while it is open, until the moment looked at."""

    def tokens(self, name: str) -> int | None:
        return tokens_in(self.usage, name)

    @property
    def cost(self) -> float | None:
        return cost_in(self.usage)

    @property
    def error_text(self) -> str | None:
        if not self.error:
            return None
        parts = [str(self.error[key]) for key in ("code", "message") if self.error.get(key)]
        if len(parts) == 2 and parts[0] == "error":  # That code says nothing.
            del parts[0]
        return clip(": ".join(parts) or compact(self.error), 300)


def since_reopening(changes: Sequence[Change]) -> Sequence[Change]:
    return changes[max((n for n, change in enumerate(changes) if change.reopens), default=0) :]


def turn_from(
    ledger: Ledger,
    log: TurnLog,
    changes: Sequence[Change],
    attempts: Sequence[Attempt],
    calls: Sequence[ModelCall],
    now: Callable[[bool], datetime | None],
) -> Turn:
    """`now` gives the moment looked at: on the server's clock, or else on that of the frames."""
    attempt = attempts[-1].number if attempts else None
    if not changes:
        return Turn(log.id, None, attempt, usage=summed([call.usage for call in calls]))
    latest = since_reopening(changes) if log.has_reopened else changes
    current = _current(latest)
    is_final = current.is_final
    alike = [
        change
        for change in latest
        if change.status == current.status and (is_final or change.revision == current.revision)
    ]
    first = min(changes, key=lambda change: change.revision or 1)
    began, ended = first.occurred_at, current.occurred_at
    if began is None:
        began, ended = ledger.time_of(first.frame), ledger.time_of(current.frame)
    until = ended if is_final else now(first.occurred_at is not None)
    if calls:
        usage = summed([call.usage for call in calls])
        own = log.messages[0].thread_id if log.messages else MAIN
        model = next(
            (c.model for c in reversed(calls) if c.model and c.thread_id == own and not c.is_aside),
            None,
        )
        provenance = {"served_model": model} if model else None
    else:  # The format gives usage only for the turn, which then stands for one model call.
        usage = _newest(alike, "usage") or _newest(changes, "usage")
        provenance = _newest(changes, "provenance")
    return Turn(
        log.id,
        current.status,
        attempt,
        _newest(alike, "stop_reason"),
        _newest(alike, "error"),
        usage,
        provenance,
        began,
        ended if is_final else None,
        is_final,
        until - began if began and until else None,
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
