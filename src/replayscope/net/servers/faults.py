"""Seeded misbehaviour, for testing clients."""

from collections.abc import Iterable
from dataclasses import dataclass
from random import Random

from replayscope.core.errors import ReplayscopeError
from replayscope.net.servers.hosting import Refusal

FAULTS = {
    "cut": "drop the connection in the middle of a frame",
    "rotate": "ask the client to reconnect",
    "idle": "close the stream as idle between turns",
    "lose": "lose previews and say nothing",
    "resync": "lose previews and send a resync",
    "attempt": "preview text that is never saved, then raise the attempt",
    "repeat": "send durable frames again",
    "stall": "go silent, with no keepalives",
    "429": "refuse a request, with Retry-After",
    "503": "fail a request",
    "admission": "admit a turn and lose the answer",
}
_ALL = FAULTS.keys() - {"idle"}
"""A client may rightly stop when told that the session is idle, so that is asked for by name."""


@dataclass(frozen=True)
class Faults:
    """`rate` is the chance of each kind at a durable frame or request; at a delta it is less."""

    kinds: frozenset[str] = frozenset()
    seed: int = 0
    rate: float = 0.1
    stall_seconds: float = 60.0
    retry_after: int = 1

    @classmethod
    def named(cls, names: Iterable[str], **settings: float) -> Faults:
        kinds = {name.strip() for given in names for name in given.split(",")}
        if unknown := kinds - {*FAULTS, "all"}:
            raise ReplayscopeError(
                f"no fault is called {min(unknown)}: use all, {', '.join(FAULTS)}"
            )
        return cls(frozenset(kinds - {"all"} | (_ALL if "all" in kinds else set())), **settings)  # type: ignore[arg-type]


class Dice:
    """One for each session, so that clients of other sessions do not disturb its schedule."""

    def __init__(self, faults: Faults, name: str) -> None:
        self.faults, self._name = faults, name
        self._throws = 0
        self.random = Random(f"{faults.seed} {name}")

    def fork(self) -> Dice:
        self._throws += 1
        return Dice(self.faults, f"{self._name} {self._throws}")

    def strikes(self, kind: str, weight: float = 1.0) -> bool:
        return kind in self.faults.kinds and self.random.random() < self.faults.rate * weight

    def refuse_by_chance(self) -> None:
        if self.strikes("429"):
            wait = str(self.faults.retry_after)
            raise Refusal(429, "rate_limited", "too many requests", Retry_After=wait)
        if self.strikes("503"):
            raise Refusal(503, "unavailable", "try again")

    def torn(self, frame: bytes) -> bytes:
        return frame[: self.random.randrange(1, max(2, len(frame) - 1))]
