"""One session being played: how far it has got, and what reads of it return."""

import time
from bisect import bisect_left, bisect_right
from dataclasses import dataclass, field
from datetime import datetime

from replayscope.core.json_values import Object
from replayscope.core.model.events import Change, Message
from replayscope.net.servers.faults import Dice, Faults
from replayscope.net.servers.hosting import invalid
from replayscope.net.servers.nvoken.script import EPOCH, Fragment, Saved, Script
from replayscope.net.servers.nvoken.wire import Wire

START = "start"


@dataclass
class PlayedTurn:
    """Each row and attempt, with the number of steps after which it exists."""

    id: str
    messages: list[tuple[int, Message]] = field(default_factory=list)
    changes: list[tuple[int, Change]] = field(default_factory=list)
    attempts: list[tuple[int, int]] = field(default_factory=list)
    ends_at: int | None = None
    begins_at: int = 0
    extra_attempts: int = 0
    """Added by the `attempt` fault."""

    def has_ended(self, position: int) -> bool:
        return self.ends_at is not None and self.ends_at <= position


class Playback:
    """A position is a number of steps played. The clock starts when the session is first read."""

    def __init__(self, script: Script, generation: int, speed: float, faults: Faults) -> None:
        self.script, self.speed = script, speed
        self.wire = Wire(script, generation)
        self.dice = Dice(faults, script.session_id)
        self.previews_sent = 0
        delay = script.begins_after if speed else None
        self._started = None if delay is None else time.monotonic() + delay / speed
        steps = script.steps
        self.opening = steps[0].time if steps else EPOCH
        self.offsets = [(step.time - self.opening).total_seconds() for step in steps]
        self.turns: dict[str, PlayedTurn] = {}
        self.saved_positions = [0]
        self._cursors = [START]
        self._messages: list[Message] = []
        self._changes: list[Change] = []
        self._counts = [(0, 0)]
        for position, step in enumerate(steps, 1):
            if isinstance(step, Saved):
                self._index(step, position)
            elif isinstance(step, Fragment):
                attempts = self._turn(step.turn_id, position).attempts
                if not attempts or step.attempt > attempts[-1][1]:
                    attempts.append((position, step.attempt))
        self._positions = dict(zip(self._cursors, self.saved_positions, strict=True))

    def _turn(self, turn_id: str, position: int) -> PlayedTurn:
        if turn_id not in self.turns:
            self.turns[turn_id] = PlayedTurn(turn_id, begins_at=position)
        return self.turns[turn_id]

    def _index(self, step: Saved, position: int) -> None:
        for message in step.messages:
            if message.turn_id:
                self._turn(message.turn_id, position).messages.append((position, message))
        for change in step.changes:
            turn = self._turn(change.turn_id, position)
            turn.changes.append((position, change))
            if change.is_final and turn.ends_at is None:
                turn.ends_at = position
        self._messages += step.messages
        self._changes += step.changes
        self.saved_positions.append(position)
        self._cursors.append(step.cursor)
        self._counts.append((len(self._messages), len(self._changes)))

    def start(self) -> None:
        self._started = self._started or time.monotonic()

    def position(self, seconds_ago: float = 0.0) -> int:
        if not self.speed:
            return len(self.offsets)
        elapsed = time.monotonic() - self._started - seconds_ago if self._started else 0.0
        return bisect_right(self.offsets, elapsed * self.speed)

    @property
    def has_begun(self) -> bool:
        return not self._started or self._started <= time.monotonic()

    def newness(self, turn: PlayedTurn) -> tuple[float, datetime]:
        """Lists go by when a turn appeared here, whatever time its script gives it."""
        offset = self.offsets[turn.begins_at - 1]
        waits = self.script.begins_after is None and not offset
        appeared = (self._started or 0) + offset / self.speed if self.speed and not waits else 0
        return appeared, self.time_at(turn.begins_at)

    def seconds_until(self, position: int) -> float:
        """Until the step after `position` is due."""
        if position >= len(self.offsets):
            return float("inf")
        due = (self._started or 0.0) + self.offsets[position] / self.speed if self.speed else 0.0
        return max(0.0, due - time.monotonic())

    def _saves_by(self, position: int) -> int:
        return bisect_right(self.saved_positions, position) - 1

    def cursor_at(self, position: int) -> str:
        return self._cursors[self._saves_by(position)]

    def has_rows_between(self, position: int, head: int) -> bool:
        return self._saves_by(head) > self._saves_by(position)

    def position_of(self, cursor: str | None) -> int:
        if cursor is not None and cursor not in self._positions:
            raise invalid("the cursor is not one of this session's")
        return self._positions[START if cursor is None else cursor]

    def time_at(self, position: int) -> datetime:
        return self.script.steps[position - 1].time if position else self.opening

    def is_current(self, change: Change, position: int) -> bool:
        changes = self.turns[change.turn_id].changes
        return changes[bisect_right(changes, position, key=lambda pair: pair[0]) - 1][1] is change

    def active_turn(self, position: int) -> PlayedTurn | None:
        """Until the script is over the next turn counts as queued, so nobody leaves early."""
        return next((turn for turn in self.turns.values() if not turn.has_ended(position)), None)

    def turn_object(self, turn: PlayedTurn, position: int) -> Object:
        changes = [change for at, change in turn.changes if at <= position]
        attempt = max((number for at, number in turn.attempts if at <= position), default=0)
        attempt += turn.extra_attempts if attempt else 0
        return self.wire.turn(turn.id, changes, attempt, self.time_at(position))

    def result(self, turn: PlayedTurn, position: int) -> Object:
        messages = [message for at, message in turn.messages if at <= position]
        return self.wire.result(self.turn_object(turn, position), messages)

    def session_object(self) -> Object:
        position = self.position()
        turn = self.active_turn(position)
        active = (turn.id, self.turn_object(turn, position)["status"]) if turn else None
        return self.wire.session(active, self.opening, self.time_at(position))

    def messages(self, position: int) -> list[Message]:
        return self._messages[: self._counts[self._saves_by(position)][0]]

    def compactions(self) -> list[Object]:
        messages = self.messages(self.position())
        found = []
        for compaction in reversed(self.script.compactions):
            at = bisect_left(messages, compaction.through_sequence, key=lambda m: m.sequence)
            if at < len(messages):
                found.append(self.wire.compaction(compaction, messages[at]))
        return found

    def transcript(self, cursor: str | None, token: str | None, limit: int | None) -> Object:
        """A page token holds its cut, so every page of a walk comes from the same one."""
        start, head, skip = self.position_of(cursor), self.position(), 0
        if token is not None:
            numbers = token.removeprefix("page-").split("-")
            if len(numbers) != 3 or not all(n.isascii() and n.isdigit() for n in numbers):
                raise invalid("the page token is not one of this session's")
            start, head, skip = (int(number[:12]) for number in numbers)
        head = max(start, head)
        (first_message, first_change), (last_message, last_change) = (
            self._counts[self._saves_by(position)] for position in (start, head)
        )
        wire, cursor = self.wire, self.cursor_at(head)
        if wire.generation == 3:
            size = limit or (100 if token else last_message)
            end = max(0, last_message - skip)
            more = end > size
            page = {
                "conversation": self.session_object(),
                "messages": [wire.message(m) for m in self._messages[max(0, end - size) : end]],
                "compactions": self.compactions(),
                "cursor": cursor,
                "captured_at": self.time_at(head),
            }
        else:
            size = limit or 100
            messages = self._messages[first_message + skip : last_message][:size]
            begin = first_change + max(0, skip - (last_message - first_message))
            changes = self._changes[begin : min(last_change, begin + size - len(messages))]
            more = skip + size < last_message - first_message + last_change - first_change
            page = wire.rows(messages, [wire.change(change) for change in changes], cursor)
        token = f"page-{start}-{head}-{skip + size}" if more else None
        return page | {"has_more": more, "next_page_token": token}
