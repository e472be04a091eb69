"""The one fold: each frame is applied once, and every fact is stamped with its frame."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from replayscope.core.errors import MixedSessionsError
from replayscope.core.fold.ledger import Ledger, Stamped
from replayscope.core.fold.previews import Previews
from replayscope.core.fold.rows import Rows
from replayscope.core.fold.state import States
from replayscope.core.model.events import (
    NOTHING,
    Abandon,
    Change,
    Closing,
    Deltas,
    Event,
    Lost,
    Message,
    Note,
    Notice,
    Reply,
    Resync,
    Several,
    State,
    Thread,
    Unknown,
    Unreadable,
    Update,
    Withdrawal,
)
from replayscope.core.model.facts import Draft, Mark, StepKind
from replayscope.core.model.frames import Batch, Fetch, Locate, Stored
from replayscope.core.model.replies import Delivery
from replayscope.core.model.traits import Patience
from replayscope.core.wording import clip

_EPHEMERAL = ("preview", "resync", "closing")
_STEP_KINDS: dict[str, StepKind] = {"stream": "saved", "page": "page", "read": "read"}


class Fold:
    def __init__(self, patience: Patience) -> None:
        self.ledger = Ledger(patience)
        self.deliveries: dict[str, Delivery] = {}
        self._previews = Previews(self.ledger)
        self._rows = Rows(self.ledger, self._previews)
        self._states = States(self.ledger)
        self._stall_after = timedelta(seconds=patience.stall_after)
        self._drafts: dict[str, Draft] = {}
        self._unknown_names: set[str] = set()
        self._unclaimed_ids: dict[int, str] = {}
        self._last_id: str | None = None
        self._last_run: tuple[object, ...] = ()
        self._time: datetime | None = None
        self._frames_before = 0
        self._only_turn: str | None = None
        self.keeps_to_one_session = False
        """Whether a frame of another session is a server's slip, and no sign of a mixed input."""
        self._mid_cut = False

    def append(self, batch: Batch, events: Sequence[Event], fetch: Fetch, locate: Locate) -> None:
        """Fold a batch, given what its frames mean and the ways to get it back later."""
        ledger = self.ledger
        times, starts, kinds = ledger.times, ledger.step_starts, ledger.step_kinds
        frame = self._frames_before = ledger.count
        ledger.frames.add(Stored(frame, fetch, locate))
        self._unclaimed_ids = dict(batch.ids)
        for event in events:
            frame += 1
            if type(event) is Update:
                kind = self._update(event, frame)
            elif type(event) is Deltas:
                self._deltas(event, frame)
                times += event.emitted
                frame += len(event.fragments) - 1
                continue
            else:
                kind = "other" if event is NOTHING else self._apply(event, frame)
            times.append(self._time)
            self._time = None
            kinds.append(kind)
            starts.append(frame)
        ledger.has_origins |= bool(batch.origins)
        if batch.arrivals and any(batch.arrivals):
            self._take_arrivals(batch.arrivals)
        self._fill_times()
        if batch.ids:
            self._check_ids(batch.ids)
        ledger.count = frame

    def amend(self, event: Event) -> None:
        """Apply what only the end of the input could settle, as part of the last frame."""
        self._apply(event, self.ledger.count)

    def _deltas(self, run: Deltas, frame: int) -> None:
        ledger = self.ledger
        if run.session_id == ledger.session_id or self._is_ours(run.session_id, frame):
            self._previews.add(run, frame)
        else:
            ledger.has_deltas = True
        key = (run.turn_id, run.attempt, run.slot, run.index, run.kind)
        if key != self._last_run or ledger.step_kinds[-1] != "preview":
            self._last_run = key
            ledger.step_kinds.append("preview")
            ledger.step_starts.append(frame)

    def _update(self, update: Update, frame: int) -> StepKind:
        ledger = self.ledger
        if update.session_id != ledger.session_id and not self._is_ours(update.session_id, frame):
            return "other"
        self._time = self._rows.apply(update, frame)
        scope = update.only_turn
        cursor = update.cursor
        if update.source == "stream":
            scope = scope or self._only_turn
            event_id = self._unclaimed_ids.pop(frame - self._frames_before - 1, None)
            cursor = cursor or event_id
        if scope:
            ledger.one_turn_from = min(ledger.one_turn_from, frame)
        elif update.is_whole_session and frame < ledger.whole_session_from:
            ledger.whole_session_from = frame
        if cursor:
            ledger.cursors.append(cursor)
            ledger.cursor_frames.append(frame)
            ledger.cursor_by_scope[scope] = cursor
        if update.more != self._mid_cut and update.source != "read":
            self._mid_cut = update.more
            ledger.mid_cut.append(Stamped(frame, update.more))
        is_usage_alone = update.model_calls and not (
            update.messages or update.additions or update.changes
        )
        return "other" if is_usage_alone else _STEP_KINDS[update.source]

    def _is_ours(self, session_id: str | None, frame: int) -> bool:
        own = self.ledger.session_id = self.ledger.session_id or session_id or None
        if not session_id or session_id == own:
            return True
        said = f"frame of session {clip(session_id)} came among those of {clip(own or '')}"
        if not self.keeps_to_one_session:
            raise MixedSessionsError(f"a {said}")
        self.ledger.report(frame, "foreign-frame", f"A {said}. It is kept, but not applied.")
        return False

    def _apply(self, event: Event, frame: int) -> StepKind:
        ledger = self.ledger
        match event:
            case Reply():
                self._reply(event, frame)
                return "reply"
            case Several():
                if not self._is_ours(event.session_id, frame):
                    return "other"
                kind: StepKind = "other"
                for inner in event.events:
                    applied = self._apply(inner, frame)
                    kind = kind if kind == "saved" or applied == "other" else applied
                self._time = event.time or self._time
                return kind
            case Update():
                return self._update(event, frame)
            case Deltas():
                self._previews.add(event, frame)
                return "preview"
            case Thread():
                event.frame = frame
                ledger.threads.append(event)
            case Withdrawal():
                self._rows.withdraw(event, frame)
            case State():
                self._states.apply(event, frame)
            case Notice():
                ledger.report(frame, event.code, event.message, event.turn_id)
            case Abandon():
                self._previews.abandon(event, frame)
            case Lost():
                self._previews.lose_frame(frame)
                ledger.report(frame, "preview-gap", "The numbering of events skips ahead here.")
            case Resync():
                ledger.marks.append(Mark(frame, event))
                self._previews.resync(event.turn_id, frame)
                return "resync"
            case Closing():
                ledger.marks.append(Mark(frame, event))
                self._previews.reconnect(frame)
                if event.only_turn or event.reason == "settled":
                    ledger.one_turn_from = min(ledger.one_turn_from, frame)
                return "closing"
            case Note():
                self._note(event, frame)
                return "note"
            case Unreadable():
                ledger.report(frame, "unreadable-frame", event.reason)
                self._previews.lose_frame(frame)
                return "unreadable"
            case Unknown() if event.name not in self._unknown_names:
                self._unknown_names.add(event.name)
                message = f"Frames of type `{clip(event.name)}` are kept, but not understood."
                ledger.report(frame, "unknown-frame", message)
        return "other"

    def _note(self, note: Note, frame: int) -> None:
        self.ledger.marks.append(Mark(frame, note))
        self.ledger.draining.append(Stamped(frame, note.kind == "drain"))
        if note.kind in ("connected", "disconnected"):
            self._previews.reconnect(frame)
        if note.kind == "connected":
            self._only_turn = note.turn_id
            if note.cursor is None:
                self._rows.reread_at = frame

    def _reply(self, reply: Reply, frame: int) -> None:
        ledger, turn_id = self.ledger, reply.turn_id
        delivery = self.deliveries.get(turn_id)
        if delivery is None:
            delivery = self.deliveries[turn_id] = Delivery()
        verdict = delivery.judge(reply)
        for code, message in verdict.problems:
            name = f"Partial {clip(str(reply.seq))}" if reply.partial else "The final"
            ledger.report(frame, code, f"{name} was {verdict.outcome}. {message}", turn_id)
        if not verdict:
            return
        log = ledger.turn(turn_id, frame)
        if delivery.attempt is not None:
            self._previews.claim(log, delivery.attempt, frame, None)
        previous = self._drafts.pop(turn_id, None)
        if previous:
            retried = previous.attempt != delivery.attempt
            previous.end_reason = (
                "attempt" if retried else "superseded" if reply.partial else "saved"
            )
            previous.ended = frame
        raw_blocks, newest = delivery.raw_blocks, ledger.highest_sequence
        if reply.partial:
            draft = Draft(turn_id, reply.dispatch_seq, reply.seq, raw_blocks, frame, newest)
            self._drafts[turn_id] = draft
            ledger.drafts.add(draft)
            if not previous:
                self._rows.apply(Update(changes=[Change(turn_id, "running", 1)]), frame)
        else:
            content = b"[" + b",".join(raw_blocks) + b"]"
            stop_reason = None if reply.stop_reason is None else str(reply.stop_reason)
            saved = Message(turn_id, newest + 1, "assistant", content, turn_id)
            done = Change(turn_id, "completed", 2, None, saved.sequence, stop_reason)
            self._rows.apply(Update([saved], [done]), frame)

    def _take_arrivals(self, arrivals: Sequence[datetime | None]) -> None:
        ledger, before = self.ledger, self._frames_before
        ledger.has_arrival_times = True
        times = ledger.times
        if all(arrivals):
            times[before:] = arrivals
        else:
            times[before:] = [one or own for one, own in zip(arrivals, times[before:], strict=True)]
        previous = times[before - 1] if before else None
        first, last = previous or arrivals[0], arrivals[-1]
        if first and last and timedelta(0) <= last - first < self._stall_after:
            return
        for frame, arrival in enumerate(arrivals, before + 1):
            if arrival and previous and arrival - previous >= self._stall_after:
                ledger.silences.append(Stamped(frame, (arrival - previous).total_seconds()))
            previous = arrival

    def _fill_times(self) -> None:
        times, before = self.ledger.times, self._frames_before
        if not all(times[before:]):
            for index in range(max(1, before), len(times)):
                times[index] = times[index] or times[index - 1]

    def _check_ids(self, ids: dict[int, str]) -> None:
        if self._unclaimed_ids:
            for index, event_id in ids.items():
                frame = self._frames_before + index + 1
                stray = index in self._unclaimed_ids and event_id != self._last_id
                if stray and self.ledger.kind_of(frame) in _EPHEMERAL:
                    message = f"An ephemeral frame carries the id `{clip(event_id)}`."
                    self.ledger.report(frame, "cursor-on-preview", message)
                self._last_id = event_id
        self._last_id = next(reversed(ids.values()))
