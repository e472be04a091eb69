"""One connection's stream: the rows that it missed, then the session as it plays."""

import asyncio
from collections.abc import AsyncIterator, Iterator

from msgspec import structs

from replayscope.net.servers.hosting import Hangup
from replayscope.net.servers.nvoken.playback import Playback, PlayedTurn
from replayscope.net.servers.nvoken.script import Fragment, Saved, Signal

_ROWS_IN_A_CATCH_UP, _BYTES_IN_A_CATCH_UP = 200, 2**19
_BYTES_IN_A_WRITE = 2**16
_GRACE_SECONDS = 0.25
"""Previews this recent, which nobody has had, are still sent: reconnecting takes a moment."""
_PER_DELTA = 0.05


class Stream:
    def __init__(
        self, playback: Playback, position: int, turn: PlayedTurn | None, *, deltas: bool
    ) -> None:
        playback.start()
        self._playback, self._wire, self._dice = playback, playback.wire, playback.dice.fork()
        self._turn, self._deltas = turn, deltas
        self._position = max(position, turn.begins_at - 1) if turn else position
        self._cursor = playback.cursor_at(position)
        missed = playback.position(_GRACE_SECONDS) if playback.speed else 0
        self._live_from = max(playback.previews_sent, missed) if deltas else playback.position()
        self._recent: list[bytes] = []
        self._losing: tuple[str, int] | None = None
        self._begun: set[str] = set()
        self._ending: str | None = None

    async def chunks(self, retry_ms: int, keepalive: float) -> AsyncIterator[bytes]:
        playback = self._playback
        yield b"retry: %d\n\n" % retry_ms
        while True:
            chunk = bytearray()
            for frame in self._due(playback.position()):
                chunk += frame
                if len(chunk) >= _BYTES_IN_A_WRITE:
                    yield bytes(chunk)
                    chunk.clear()
                    await asyncio.sleep(0)
            if chunk:
                yield bytes(chunk)
            if self._ending == "stall":
                await asyncio.sleep(self._dice.faults.stall_seconds)
                self._ending = None
            elif self._ending == "cut":
                raise Hangup
            elif self._ending:
                return
            wait = playback.seconds_until(self._position)
            await asyncio.sleep(min(wait, keepalive))
            if wait > keepalive:
                yield b": keepalive\n\n"

    def _due(self, head: int) -> Iterator[bytes]:
        playback, turn = self._playback, self._turn
        while self._position < head and not self._ending:
            if turn and turn.has_ended(self._position):
                break
            step = playback.script.steps[self._position]
            is_live = self._position >= self._live_from
            self._position += 1
            if isinstance(step, Saved):
                yield from self._saved(step if is_live else self._gather(step), head, is_live)
            elif is_live and self._deltas and (not turn or step.turn_id in (None, turn.id)):
                yield from (
                    self._fragment(step) if isinstance(step, Fragment) else self._signal(step)
                )
            if self._deltas:
                playback.previews_sent = max(playback.previews_sent, self._position)
        if self._ending:
            return
        if turn and turn.has_ended(self._position):
            if self._wire.generation == 1:
                fields = {"invocation_id": turn.id, "result": playback.result(turn, head)}
                self._cursor = playback.cursor_at(self._position)
                yield self._wire.frame("invocation.result", fields, self._cursor)
            yield self._close("settled")
        elif self._position >= len(playback.script.steps):
            if not turn and not playback.active_turn(self._position):
                yield self._close("idle")
            elif self._recent and self._wire.generation == 3:
                # That generation's SDK hands over no frame until the connection has closed.
                yield self._close("rotate")

    def _close(self, reason: str) -> bytes:
        self._ending = reason
        return self._wire.closing(reason, self._cursor, self._turn.id if self._turn else None)

    def _gather(self, first: Saved) -> Saved:
        """Rows that were saved while the client was away come many to a frame."""
        saved = Saved(first.time, list(first.messages), list(first.changes), first.cursor)
        end = min(self._live_from, (self._turn and self._turn.ends_at) or self._live_from)
        room = _BYTES_IN_A_CATCH_UP - sum(len(each.raw_content) for each in first.messages)
        while self._position < end and len(saved.messages) < _ROWS_IN_A_CATCH_UP and room > 0:
            step = self._playback.script.steps[self._position]
            self._position += 1
            if isinstance(step, Saved):
                room -= sum(len(each.raw_content) for each in step.messages)
                saved.messages += step.messages
                saved.changes += step.changes
                saved.cursor = step.cursor
        return saved

    def _saved(self, saved: Saved, head: int, is_live: bool) -> Iterator[bytes]:
        playback, turn, wire = self._playback, self._turn, self._wire
        if turn:
            messages = [message for message in saved.messages if message.turn_id == turn.id]
            changes = [change for change in saved.changes if change.turn_id == turn.id]
            if not messages and not changes:
                return
            saved = Saved(saved.time, messages, changes, saved.cursor)
        ended = turn is not None and turn.has_ended(self._position)
        if turn and wire.generation == 1:
            if ended:
                return  # The result carries these rows.
            fields = {
                "invocation_id": turn.id,
                "invocation": playback.turn_object(turn, self._position),
                "new_messages": [wire.message(message) for message in saved.messages],
            }
            frame = wire.frame("invocation.update", fields, saved.cursor)
        else:
            as_of = self._position if is_live else head
            current = [playback.is_current(change, as_of) for change in saved.changes]
            more = not ended and playback.has_rows_between(self._position, head)
            frame = wire.update(saved, current, more=more)
        yield from self._send(frame, 1.0, saved.cursor)
        self._recent = [*self._recent[-2:], frame]
        if self._ending:
            return
        if self._dice.strikes("repeat"):
            yield from self._recent
        finished = any(playback.turns[c.turn_id].ends_at == self._position for c in saved.changes)
        if finished and not turn and self._dice.strikes("idle", 5):
            yield self._close("idle")

    def _send(self, frame: bytes, weight: float, cursor: str | None = None) -> Iterator[bytes]:
        dice = self._dice
        if frame and dice.strikes("cut", weight):
            self._ending = "cut"
            yield dice.torn(frame)
            return
        self._cursor = cursor or self._cursor
        yield frame
        if dice.strikes("rotate", weight):
            yield self._close("rotate")
        elif dice.strikes("stall", weight / 4):
            self._ending = "stall"

    def _signal(self, signal: Signal) -> Iterator[bytes]:
        yield (
            self._wire.resync(signal.turn_id) if signal.kind == "resync" else self._close("rotate")
        )

    def _fragment(self, fragment: Fragment) -> Iterator[bytes]:
        dice, turn = self._dice, self._playback.turns[fragment.turn_id]
        if not dice.faults.kinds:
            yield self._wire.delta(fragment)
            return
        is_first = fragment.offset == 0 and fragment.message_id not in self._begun
        self._begun.add(fragment.message_id)
        if is_first and dice.strikes("attempt", 2):
            doomed = f"{fragment.message_id}-lost-{turn.extra_attempts}"
            attempt = fragment.attempt + turn.extra_attempts
            turn.extra_attempts += 1
            lost = Fragment(
                fragment.time,
                turn.id,
                attempt,
                doomed,
                fragment.iteration,
                0,
                "text",
                "This will not be saved.",
                0,
            )
            yield self._wire.delta(lost)
        if dice.strikes("resync", _PER_DELTA):
            yield self._wire.resync(dice.random.choice([turn.id, None]))
        elif dice.strikes("lose", _PER_DELTA):
            # With no offsets a hole would read as other words, so there the whole rest goes.
            if self._wire.generation < 3:
                self._losing = (fragment.message_id, fragment.attempt)
        elif self._losing != (fragment.message_id, fragment.attempt):
            sent = structs.replace(fragment, attempt=fragment.attempt + turn.extra_attempts)
            yield from self._send(self._wire.delta(sent), _PER_DELTA)
