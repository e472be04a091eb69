"""When to try again. Pure: the caller brings the randomness and does the waiting."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

Cause = Literal["rotate", "idle", "dropped", "stalled", "unreachable", "garbled", "http"]
_CLEARING_STATUSES = (408, 425, 429)


class Ending(NamedTuple):
    """How a connection or a request ended."""

    cause: Cause
    progressed: bool = False
    status: int | None = None
    retry_after: float | None = None


@dataclass(frozen=True)
class Streak:
    """What the policy remembers between endings."""

    failures: int = 0
    fruitless: int = 0
    server_retry: float | None = None
    """The server's `retry:`, in seconds."""
    begun: bool = False


class Resume(NamedTuple):
    delay: float
    streak: Streak


@dataclass(frozen=True)
class Policy:
    """All times are seconds."""

    first_delay: float = 0.25
    longest_delay: float = 30.0
    longest_poll: float = 5.0
    longest_retry_after: float = 3600.0
    silence: float = 45.0
    """Three missed keepalives: the socket is given up."""
    catch_up_wait: float = 3.0
    tries_unreachable: int = 3
    tries_failing: int = 8

    def after(self, ending: Ending, streak: Streak, jitter: float) -> Resume | None:
        """When to try again, or None to give up. `jitter` is uniform in [0, 1)."""
        if ending.status and ending.status < 500 and ending.status not in _CLEARING_STATUSES:
            return None
        if ending.progressed:
            streak = replace(streak, failures=0, fruitless=0)
        floor = self.first_delay if streak.server_retry is None else streak.server_retry
        floor = min(max(floor, 0.001), self.longest_delay)
        if ending.cause in ("rotate", "idle"):
            # A server that rotates again and again with nothing in between is polled instead.
            at_once = ending.cause == "rotate" and streak.fruitless < 2
            delay = 0.0 if at_once else min(_doubled(floor, streak.fruitless), self.longest_poll)
            return Resume(delay, replace(streak, failures=0, fruitless=streak.fruitless + 1))
        is_absent = ending.cause in ("unreachable", "garbled")
        tries = self.tries_unreachable if is_absent else self.tries_failing
        if not streak.begun and streak.failures + 1 >= tries:
            return None
        ceiling = min(_doubled(floor, streak.failures) * 1.5, self.longest_delay)
        delay = max(floor, ceiling * (2 + jitter) / 3)
        asked = min(ending.retry_after or 0.0, self.longest_retry_after)
        return Resume(max(delay, asked), replace(streak, failures=streak.failures + 1))


def _doubled(seconds: float, times: int) -> float:
    return seconds * float(2 ** min(times, 30))
