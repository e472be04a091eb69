"""When a preview begins, grows and goes. Previews are never messages and never decide success."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import accumulate
from operator import attrgetter, itemgetter

from msgspec import Struct, field

from replayscope.core.fold.ledger import Ledger
from replayscope.core.model.events import Abandon, Change, Deltas, Message
from replayscope.core.model.facts import NEVER, Attempt, EndReason, PreviewLog, TurnLog
from replayscope.core.wording import clip, excerpts_at_difference

KINDS = frozenset({"text", "thinking", "tool_arguments"})
PreviewKey = tuple[str | int, int, str]


class _Streaming(Struct, gc=False):
    """The working state of an unfinished turn that has had deltas."""

    log: TurnLog
    open: dict[PreviewKey, PreviewLog] = field(default_factory=dict)
    unsaved: list[PreviewLog] = field(default_factory=list)
    """Dropped for a gap, so their message may yet land."""
    blocked: set[PreviewKey] = field(default_factory=set)
    saved_iteration: int = 0
    last_loss: int = 0
    stale_attempts: set[int] = field(default_factory=set)


class Previews:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self.streaming: dict[str, _Streaming] = {}
        self._saved_ids: set[str] = set()
        self._messages_indexed = 0
        self._connected_at = 0
        self._lost_all_at = 0
        self._first_slot: tuple[str, str | int] | None = None

    def add(self, run: Deltas, frame: int) -> None:
        self._ledger.has_deltas = True
        turn = self.streaming.get(run.turn_id)
        if turn is None:
            log = self._ledger.turn(run.turn_id, frame)
            if log.final is not None:
                return
            turn = self._streaming(log)
        attempts = turn.log.attempts
        is_current = run.attempt is None or (attempts and attempts[-1].number == run.attempt)
        if not is_current and not self._admit_attempt(turn, run, run.attempt or 0, frame):
            return
        key = (run.slot, run.index, run.kind)
        preview = turn.open.get(key)
        if preview is None and (
            run.kind not in KINDS
            or key in turn.blocked
            or (not run.is_addition and self._is_saved(turn, run.slot))
        ):
            return
        fragments = list(map(str.encode, run.fragments))
        edges = list(accumulate(map(len, fragments), initial=len(preview.buffer) if preview else 0))
        if run.offsets is None or run.offsets == edges[:-1]:
            preview = preview or self._begin(turn, key, run, frame, run.emitted[0])
            preview.grow(b"".join(fragments), edges[1:], frame, run.emitted[-1])
            return
        for position, held in self._in_line(turn, key, run.offsets, frame):
            fragment, at, emitted = fragments[position], frame + position, run.emitted[position]
            preview = preview or self._begin(turn, key, run, at, emitted)
            preview.grow(fragment, [held + len(fragment)], at, emitted)

    def _streaming(self, log: TurnLog) -> _Streaming:
        turn = self.streaming.get(log.id)
        if turn is None:
            turn = self.streaming[log.id] = _Streaming(log)
        return turn

    def _admit_attempt(self, turn: _Streaming, run: Deltas, attempt: int, frame: int) -> bool:
        highest = self.claim(turn.log, attempt, frame, run.emitted[0])
        if attempt < highest and attempt not in turn.stale_attempts:
            turn.stale_attempts.add(attempt)
            message = f"A delta from attempt {attempt} came after attempt {highest} began."
            self._ledger.report(frame, "stale-attempt", message, turn.log.id)
        return attempt == highest

    def _is_saved(self, turn: _Streaming, slot: str | int) -> bool:
        if isinstance(slot, int):
            return slot <= turn.saved_iteration
        # Indexed here, so that a history with no deltas never pays for it.
        messages = self._ledger.messages
        if len(messages) > self._messages_indexed:
            self._saved_ids.update(map(attrgetter("id"), messages[self._messages_indexed :]))
            self._messages_indexed = len(messages)
        return slot in self._saved_ids

    def _in_line(
        self, turn: _Streaming, key: PreviewKey, offsets: list[int | None], frame: int
    ) -> Iterator[tuple[int, int]]:
        """Each fragment that fits, with the bytes before it. Skips repeats, and stops at a jump."""
        for position, offset in enumerate(offsets):
            preview = turn.open.get(key)
            held = len(preview.buffer) if preview else 0
            if offset is None or offset == held:
                yield position, held
            elif offset > held:
                turn.blocked.add(key)
                turn.last_loss = frame + position
                if preview:
                    turn.unsaved += self._end(turn, [preview], frame + position, "gap")
                message = f"A fragment begins at byte {offset:,}, but {held:,} had arrived."
                self._ledger.report(frame + position, "preview-gap", message, turn.log.id)
                return

    def _begin(
        self, turn: _Streaming, key: PreviewKey, run: Deltas, frame: int, emitted: datetime | None
    ) -> PreviewLog:
        preview = turn.open[key] = PreviewLog(
            turn.log.id,
            run.attempt,
            run.slot,
            run.index,
            run.kind,
            frame,
            emitted,
            run.tool_name,
            run.tool_call_id,
            self._ledger.highest_sequence,
        )
        if turn.unsaved and any(lost.slot == run.slot for lost in turn.unsaved):
            preview.gap_frame = frame
        if turn.log.previews is None:
            turn.log.previews = []
        turn.log.previews.append(preview)
        self._ledger.previews.add(preview)
        if self._first_slot is None:
            self._first_slot = (turn.log.id, run.slot)
        return preview

    @staticmethod
    def _end(
        turn: _Streaming, previews: Iterable[PreviewLog], frame: int, reason: EndReason
    ) -> list[PreviewLog]:
        ended = list(previews)
        for preview in ended:
            preview.end_reason = reason
            preview.ended = frame
            del turn.open[preview.slot, preview.index, preview.kind]
        return ended

    def claim(self, log: TurnLog, attempt: int, frame: int, time: datetime | None) -> int:
        """Take note of an attempt, and return the highest. A rise discards earlier output."""
        if log.attempts and attempt <= log.attempts[-1].number:
            return log.attempts[-1].number
        turn = self.streaming.get(log.id)
        if turn and log.attempts:
            self._discard(turn, frame, "attempt", f"attempt {attempt} began")
            turn.saved_iteration = 0
            turn.blocked.clear()
        log.attempts += (Attempt(frame, attempt, time),)
        return attempt

    def save(self, turn_id: str, message: Message, slot: str | int) -> None:
        """A new message takes the place of the previews that were building it."""
        turn = self.streaming[turn_id]
        candidates, in_step = [*turn.open.values(), *turn.unsaved], True
        if iterations := [each.slot for each in candidates if type(each.slot) is int]:
            slot = min(iterations)
            in_step = self._is_in_step(turn, slot)
            if in_step or not self._saw_start(turn.log, since=0):
                turn.saved_iteration = slot
        texts = []
        for preview in candidates:
            if preview.slot != slot:
                continue
            preview.saved_as = message
            if preview.ended != NEVER:
                turn.unsaved.remove(preview)
                continue
            self._end(turn, (preview,), message.frame, "saved")
            if preview.kind == "text":
                texts.append((preview.index, preview.buffer))
        is_watched = in_step and not turn.last_loss
        if texts and is_watched and self._saw_start(turn.log, self._watched_since):
            self._compare(texts, message, (turn_id, slot) == self._first_slot)

    @property
    def _watched_since(self) -> int:
        return max(self._connected_at, self._lost_all_at)

    @staticmethod
    def _saw_start(log: TurnLog, since: int) -> bool:
        first = log.changes[0] if log.changes else None
        began = first is not None and (first.revision == 1 or first.status == "queued")
        return began and log.frame > since

    @staticmethod
    def _is_in_step(turn: _Streaming, iteration: int) -> bool:
        """Whether the newest assistant message can be this iteration's, by counting.

        A message that had no deltas may land after the next iteration's have begun.
        """
        if iteration == turn.saved_iteration + 1:
            return True
        return iteration == sum(message.role == "assistant" for message in turn.log.messages)

    def _compare(
        self, texts: list[tuple[int, bytearray]], message: Message, joined_late: bool
    ) -> None:
        shown = b"".join(map(itemgetter(1), sorted(texts))).decode()
        saved = message.text
        # A replay of the turn's start does not prove that its first deltas were seen.
        if not saved.startswith(shown) and not (joined_late and shown in saved):
            was, now = excerpts_at_difference(shown, saved)
            text = f"The preview said “{was}”, but message {message.sequence} says “{now}”."
            self._ledger.report(message.frame, "preview-differs", text, message.turn_id)

    def finish(self, final: Change) -> None:
        turn = self.streaming.pop(final.turn_id)
        self._discard(turn, final.frame, "final", f"the turn ended as {final.status}")

    def abandon(self, event: Abandon, frame: int) -> None:
        if turn := self.streaming.get(event.turn_id):
            cut = [p for p in turn.open.values() if (p.slot, p.index) == (event.slot, event.index)]
            self._report_lost(self._end(turn, cut, frame, "cut-off"), frame, "it was cut off")

    def _discard(self, turn: _Streaming, frame: int, reason: EndReason, cause: str) -> None:
        if turn.open or turn.unsaved:
            lost = turn.unsaved + self._end(turn, turn.open.values(), frame, reason)
            turn.unsaved = []
            self._report_lost(lost, frame, cause)

    def _report_lost(self, previews: list[PreviewLog], frame: int, cause: str) -> None:
        texts = [preview for preview in previews if preview.kind == "text"]
        if shown := "".join(preview.text_at() for preview in texts):
            went = max(preview.ended for preview in texts)
            message = f"“{clip(shown, 100)}” was shown until frame {went} and never saved: {cause}."
            self._ledger.report(frame, "preview-discarded", message, previews[0].turn_id)

    def resync(self, turn_id: str | None, frame: int) -> None:
        if turn_id is None:
            self._lost_all_at = frame
            turns = list(self.streaming.values())
        else:
            log = self._ledger.turn_by_id.get(turn_id)
            turns = [self._streaming(log)] if log and not log.final else []
        for turn in turns:
            turn.last_loss = frame
            turn.unsaved += self._end(turn, turn.open.values(), frame, "resync")
        message = "The server lost track of the previews and told clients to drop them."
        self._ledger.report(frame, "preview-gap", message, turn_id)

    def lose_frame(self, frame: int) -> None:
        """An unreadable frame may have been a fragment, so previews prove nothing for now."""
        self._lost_all_at = frame

    def reconnect(self, frame: int) -> None:
        """Previews survive, but whatever was sent in between is gone."""
        self._connected_at = frame
        self._first_slot = None
        for turn in self.streaming.values():
            whole = [preview for preview in turn.open.values() if preview.gap_frame == NEVER]
            for preview in whole:
                preview.gap_frame = frame
            if whole:
                message = "The connection ended in mid-preview, so fragments may be missing."
                self._ledger.report(frame, "preview-gap", message, turn.log.id)
