"""A session as a server would send it, in no generation's spelling."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from msgspec import Struct, field, structs

from replayscope.core.json_values import Object
from replayscope.core.model.events import (
    FINAL_STATUSES,
    Change,
    Closing,
    Compaction,
    Deltas,
    Event,
    Message,
    Resync,
    Several,
    frames_in,
)
from replayscope.core.query.catch_up import Row, saved_time
from replayscope.core.query.history import History
from replayscope.dialects.nvoken.rows import rows_as_sent, user_of
from replayscope.dialects.registry import dialect_named

EPOCH = datetime(2026, 1, 1, tzinfo=UTC)
EVEN_STEP = timedelta(milliseconds=30)


class Saved(Struct):
    time: datetime
    messages: list[Message]
    changes: list[Change]
    cursor: str


class Fragment(Struct):
    time: datetime
    turn_id: str
    attempt: int
    message_id: str
    iteration: int
    index: int
    kind: str
    text: str
    offset: int
    tool_call_id: str | None = None
    tool_name: str | None = None
    emitted_at: datetime | None = None


class Signal(Struct):
    """A resync for one turn or all, or the server closing the connection."""

    time: datetime
    kind: str
    turn_id: str | None = None


Step = Saved | Fragment | Signal


class Script(Struct):
    session_id: str
    steps: list[Step]
    agent: str = "agent_replay"
    user: str | None = None
    metadata: Object | None = None
    compactions: list[Compaction] = field(default_factory=list)
    as_sent: dict[int | tuple[str, int], Object] = field(default_factory=dict)
    """Fields of the original rows that the fold has no use for, but a client may."""
    generation: int = 1
    begins_after: float | None = None
    """The seconds after which it plays by itself. Otherwise it waits for its first read."""


def script_of(history: History) -> Script:
    return _Scripter(history).script


class _Scripter:
    """Saved rows come from the facts, each once. Deltas come from the frames, faults and all."""

    def __init__(self, history: History) -> None:
        self._history, self._steps = history, history.steps
        last = self._last = history.at()
        agent = next((m.agent for m in self._steps.messages(1, last.frame) if m.agent), None)
        session = last.session
        self.script = Script(
            history.session_id or "sess_replay",
            [],
            agent or "agent_replay",
            user_of(session),
            session.get("metadata"),
            last.compactions,
        )
        self._time: datetime | None = None
        self._cursors = history.connections.cursors_by_frame()
        self._used_cursors: set[str] = set()
        self._told: dict[str, dict[int, str]] = {}
        self._renumbered: set[str] = set()
        self._answers: dict[str, int] = {}
        self._iterations: dict[tuple[str, str], int] = {}
        self._held: dict[object, int] = {}
        self._draft_texts: dict[object, str] = {}
        self._saved_as = {
            (log.turn_id, log.attempt, log.slot): log.saved_as.id
            for log in last.all_previews
            if log.saved_as
        }
        self._drafts = {draft.frame: draft for draft in last.all_drafts}
        self._build()

    def _build(self) -> None:
        history, count, frame, covered = self._history, self._last.frame, 0, 0
        dialect = dialect_named(history.traits.dialect)()
        for (before, _, _), batch in history.batches(count):
            for event in dialect.decode(batch):
                first, frame = frame + 1, frame + frames_in(event)
                self._add_ephemeral(event, first)
                if history.traits.has_server and self._steps.kind_at(first) in ("saved", "page"):
                    self._keep_extras(batch.frame(first - before - 1, first).payload)
                if frame > covered and (type(event) is not Deltas or frame == count):
                    covered = self._add_saved(frame)
        saved = [step for step in self.script.steps if isinstance(step, Saved)]
        if saved and (cursor := history.connections.cursor()) and cursor not in self._used_cursors:
            saved[-1].cursor = cursor

    def _keep_extras(self, payload: object) -> None:
        if isinstance(payload, dict):
            if "turn_changes" in payload or "conversation" in payload:
                self.script.generation = 3
            elif "cursor" in payload:
                self.script.generation = 2
        for key, row in rows_as_sent(payload):
            extras = {k: v for k, v in row.items() if k not in _MODELLED and v is not None}
            if extras:
                self.script.as_sent[key] = extras | self.script.as_sent.get(key, {})

    def _advance(self, time: datetime | None) -> datetime:
        """Times never step back, and are even where the history has none."""
        if self._time is None:
            self._time = time or EPOCH
        else:
            self._time = max(self._time, time) if time else self._time + EVEN_STEP
        return self._time

    def _add_ephemeral(self, event: Event, frame: int) -> None:
        steps = self.script.steps
        if isinstance(event, Several):
            for inner in event.events:
                self._add_ephemeral(inner, frame)
        elif isinstance(event, Deltas):
            steps += self._fragments(event, frame)
        elif isinstance(event, Resync):
            steps.append(Signal(self._advance(self._steps.time_at(frame)), "resync", event.turn_id))
        elif isinstance(event, Closing) and event.reason == "rotate":
            steps.append(Signal(self._advance(self._steps.time_at(frame)), "rotate"))
        elif draft := self._drafts.get(frame):
            key, text = (draft.turn_id, draft.attempt), draft.text
            shown = self._draft_texts.get(key, "")
            if text.startswith(shown) and text != shown:
                self._draft_texts[key] = text
                log = self._last.turn_of(draft.turn_id)
                is_kept = draft.attempt == log.attempts[-1].number
                slot = draft.turn_id if is_kept else f"{draft.turn_id}-{draft.attempt}"
                grown = Deltas(
                    draft.turn_id, draft.attempt, slot, 0, "text", [text[len(shown) :]], [None]
                )
                steps += self._fragments(grown, frame)

    def _fragments(self, run: Deltas, frame: int) -> Iterator[Fragment]:
        if isinstance(run.slot, int):
            unsaved = f"msg_unsaved_{run.turn_id}_{run.attempt}_{run.slot}"
            message_id = self._saved_as.get((run.turn_id, run.attempt, run.slot), unsaved)
            iteration = run.slot
        else:
            message_id, upcoming = run.slot, self._answers.get(run.turn_id, 0) + 1
            iteration = self._iterations.setdefault((run.turn_id, run.slot), upcoming)
        key = (run.attempt, message_id, run.index, run.kind)
        for position, text in enumerate(run.fragments):
            sent = run.offsets[position] if run.offsets else None
            offset = self._held.get(key, 0) if sent is None else sent
            self._held[key] = offset + len(text.encode())
            yield Fragment(
                self._advance(self._steps.time_at(frame + position)),
                run.turn_id,
                run.attempt or 1,
                message_id,
                iteration,
                run.index,
                run.kind,
                text,
                offset,
                run.tool_call_id,
                run.tool_name,
                run.emitted[position],
            )

    def _add_saved(self, frame: int) -> int:
        """Add the rows of this frame, or of the catch-up that it opens. Return its last frame."""
        messages, changes = self._steps.messages(frame, frame), self._steps.changes(frame, frame)
        stretch = self._history.moments.catch_ups.around(frame) if messages or changes else None
        if stretch is None:
            self._save([*messages, *changes], self._steps.time_at(frame), self._cursors.get(frame))
            return frame
        for row in stretch.rows:
            is_last = row is stretch.rows[-1]
            self._save([row], saved_time(row), self._cursors.get(stretch.last) if is_last else None)
        return stretch.last

    def _save(self, rows: list[Row], time: datetime | None, cursor: str | None) -> None:
        if not rows:
            return
        time = self._advance(time)
        messages = [self._last.whole(row) for row in rows if isinstance(row, Message)]
        messages = [structs.replace(m, created_at=m.created_at or time) for m in messages]
        told = (self._tell(row, time) for row in rows if isinstance(row, Change))
        changes = [change for change in told if change]
        for message in messages:
            if message.role == "assistant" and message.turn_id:
                self._answers[message.turn_id] = self._answers.get(message.turn_id, 0) + 1
        if messages or changes:
            if cursor is None or cursor in self._used_cursors:
                cursor = f"replay-{len(self.script.steps) + 1}"
            self._used_cursors.add(cursor)
            self.script.steps.append(Saved(time, messages, changes, cursor))

    def _tell(self, change: Change, time: datetime) -> Change | None:
        """The change as a row of the log, or None if it only restates an earlier one."""
        log = self._last.turn_of(change.turn_id)
        told = self._told.setdefault(log.id, {})
        revision = change.revision
        if change.is_final and change is not log.final and log.has_reopened:
            return None  # To this server a final status is final, so only the last is told.
        if revision is None or log.id in self._renumbered:
            # Turn objects have no revision, so from the first of them the numbers are ours.
            self._renumbered.add(log.id)
            newest = max(told, default=0)
            if told.get(newest) in (change.status, *FINAL_STATUSES):
                return None
            revision = newest + 1
        elif revision in told:
            return None
        told[revision] = change.status
        row = structs.replace(change, revision=revision, occurred_at=change.occurred_at or time)
        if log.final and change.status == log.final.status:
            turn = self._last.turn(log)
            row.stop_reason, row.error, row.usage = turn.stop_reason, turn.error, turn.usage
        return row


_MODELLED = frozenset({
    "id", "session_id", "conversation_id", "agent_id", "invocation_id", "turn_id", "sequence",
    "role", "content", "created_at", "revision", "status", "through_message_sequence", "error",
    "usage", "provenance", "occurred_at", "stop_reason", "terminal", "current",
})  # fmt: skip
