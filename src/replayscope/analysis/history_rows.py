"""One history's facts as rows. `tables` unites such pieces into the public tables."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any

import polars as pl

from replayscope.analysis.schemas import PIECE_SCHEMAS
from replayscope.capture.files import printable_name
from replayscope.core.json_values import Object, chunks, compact
from replayscope.core.model import blocks
from replayscope.core.model.events import Closing, Message, Note, Resync
from replayscope.core.model.facts import NEVER, TurnLog
from replayscope.core.query.history import History
from replayscope.core.query.turns import TOKEN_COUNTS, Turn
from replayscope.core.wording import clip
from replayscope.dialects.nvoken.rows import user_of

Row = tuple[Any, ...]
_ROWS_AT_A_TIME = 4000


def _between(start: datetime | None, end: datetime | None) -> timedelta | None:
    return end - start if start and end else None


def _field(value: Object | None, name: str) -> str | None:
    return str(value[name]) if value and value.get(name) is not None else None


def _known(frame: int) -> int | None:
    return None if frame == NEVER else frame


class Pieces:
    """Each method named after a table yields that table's rows, in its schema's order."""

    def __init__(self, history: History) -> None:
        self._history, self._ledger = history, history.ledger
        self._last, self._file = history.at(), printable_name(history.source)
        self._session = history.session_id or self._file

    def rows(self, name: str) -> Iterable[Row]:
        method: Callable[[], Iterable[Row]] = getattr(self, name)
        return method()

    @cached_property
    def _metadata(self) -> str | None:
        metadata = self._last.session.get("metadata")
        return None if metadata is None else compact(metadata)

    @cached_property
    def _connects(self) -> list[int]:
        marks = self._ledger.marks
        return [m.frame for m in marks if isinstance(m.event, Note) and m.event.kind == "connected"]

    def sources(self) -> Iterator[Row]:
        user = user_of(self._last.session)
        reconnects = len(self._connects) - 1 if self._connects else None
        yield self._session, self._file, self._ledger.format, user, self._metadata, reconnects

    def message_keys(self) -> Iterable[Row]:
        session = self._session
        return (
            (session, m.turn_id, m.sequence, m.agent, m.created_at) for m in self._last.messages
        )

    def turns(self) -> Iterator[Row]:
        resyncs: dict[str | None, list[int]] = {}
        for frame, event in self._ledger.marks:
            if isinstance(event, Resync):
                resyncs.setdefault(event.turn_id, []).append(frame)
        for log in self._last.turn_logs:
            turn = self._last.turn(log)
            queued, started = self._queued_and_started(log)
            span = (log.frame, log.final.frame if log.final else NEVER)
            previews = log.previews or ()
            resynced = len(resyncs.get(log.id, ())) + _within(resyncs.get(None, []), *span)
            was_watched = bool(previews or resynced)
            lost = [p for p in previews if p.kind == "text" and p.is_discarded]
            yield (
                self._session, log.id, None, log.frame, turn.status, turn.stop_reason,
                _field(turn.error, "code"), _field(turn.error, "message"), None,
                _field(turn.provenance, "served_model"), None, None, queued, started,
                turn.ended_at, _between(queued, started),
                _between(queued or started, previews[0].emitted_at if previews else None),
                turn.duration, turn.attempt,
                len(self._last.retries_of(log)) if turn.attempt else None,
                resynced if was_watched else None,
                _within(self._connects, *span) if self._connects else None,
                sum(len(p.text_at()) for p in lost) if was_watched else None,
                None, None, None, *self._usage(turn),
            )  # fmt: skip

    def _queued_and_started(self, log: TurnLog) -> tuple[datetime | None, datetime | None]:
        queued = started = None
        for change in log.changes:
            time = change.occurred_at
            if time and change.status == "queued" and change.revision in (1, None):
                queued = queued or time
            elif time and change.status == "running":
                started = min(started or time, time)
        return queued, started

    @staticmethod
    def _usage(turn: Turn) -> Row:
        return (*map(turn.tokens, TOKEN_COUNTS), turn.cost)

    def changes(self) -> Iterator[Row]:
        for c in filter(self._last.sees, self._ledger.changes):
            yield (
                self._session, c.turn_id, c.frame, c.revision, c.status, c.occurred_at,
                c.through_sequence, c.stop_reason, _field(c.error, "code"),
            )  # fmt: skip

    def messages(self) -> Iterator[Row]:
        for m in self._last.messages:
            outlines = blocks.outlines(m.raw_content)
            texts = [blocks.plain(each.text) for each in outlines if each.type == "text"]
            yield (
                self._session, m.turn_id, m.frame, m.sequence, m.id, m.role, m.label, m.created_at,
                len(outlines), "".join(texts) if texts else None,
            )  # fmt: skip

    def blocks(self) -> Iterator[Row]:
        for m in self._last.messages:
            content: list[Any] = []
            for position, block in enumerate(blocks.outlines(m.raw_content)):
                content = content or ([] if block.body else m.content)
                is_result = blocks.is_result(block.type)
                body = blocks.plain(block.body) if block.body else compact(content[position])
                yield (
                    self._session, m.turn_id, m.frame, m.sequence, position, m.role, block.type,
                    block.name, block.tool_use_id or block.id,
                    bool(block.is_error) if is_result else None, body,
                )  # fmt: skip

    def tool_calls(self) -> Iterator[Row]:
        tools, last = self._history.tools, self._last
        for call, result in tools.pairs(last):
            asked: Message = call.message
            answered = result.message.created_at if result else None
            error = None
            if result and result.is_error:
                error = clip(
                    blocks.plain(result.outline.body),
                    500,
                )
            yield (
                self._session, asked.turn_id, asked.frame, asked.sequence, call.place,
                call.call_id, call.name, tools.state(last, call, result),
                result and result.is_error, asked.created_at, answered,
                _between(asked.created_at, answered),
                blocks.plain(call.outline.input) or None,
                result and result.message.sequence, result and result.size, error,
            )  # fmt: skip

    def previews(self) -> Iterator[Row]:
        for p in self._ledger.previews.all[:]:
            yield (
                self._session, self._file, p.turn_id, p.frame, p.attempt, p.kind, p.emitted_at,
                len(p.fragment_ends), p.gap_frame != NEVER, _known(p.ended), p.end_reason,
                p.is_discarded, p.text_at(),
            )  # fmt: skip

    def drafts(self) -> Iterator[Row]:
        for d in self._ledger.drafts.all[:]:
            yield (
                self._session, d.turn_id, d.frame, d.attempt, d.seq, self._ledger.time_of(d.frame),
                _known(d.ended), d.end_reason, len(d.raw_blocks), d.text,
            )  # fmt: skip

    def frames(self) -> Iterator[Row]:
        ledger, count, frame = self._ledger, self._last.frame, 0
        kinds = (k for step, k in enumerate(ledger.step_kinds) for _ in ledger.step_frames(step))
        for _, batch in ledger.frames.batches(count):
            for index, event in enumerate(batch.events):
                frame += 1
                yield (
                    self._session, self._file, frame, ledger.times[frame - 1],
                    batch.arrivals[index] if batch.arrivals else None, event or None, next(kinds),
                    batch.ids.get(index), len(batch.payloads[index]),
                )  # fmt: skip

    def connections(self) -> Iterator[Row]:
        marks = [mark for mark in self._ledger.marks if not isinstance(mark.event, Resync)]
        for (frame, note), ending in zip(marks, [*marks[1:], None], strict=False):
            if not isinstance(note, Note) or note.kind != "connected":
                continue
            end, why = (ending.frame, ending.event) if ending else (self._last.frame + 1, None)
            if isinstance(why, Note) and why.kind in ("connected", "torn", "drain", "server"):
                why = None  # The recorder was killed, at a time that nobody wrote down.
            reason = why.reason if isinstance(why, Note | Closing) else None
            opened, closed = self._ledger.time_of(frame), self._ledger.time_of(end) if why else None
            yield (
                self._session, self._file, note.turn_id, frame, opened, closed,
                _between(opened, closed), end - frame - 1, note.cursor, note.attempts, reason,
            )  # fmt: skip

    def findings(self) -> Iterator[Row]:
        for f in self._history.findings:
            yield self._session, self._file, f.turn_id, f.frame, f.code, f.severity, f.message


def _within(frames: list[int], first: int, last: int) -> int:
    return bisect_right(frames, last) - bisect_left(frames, first)


class Columns:
    """Gathers a piece's rows. They are packed as they come, since tuples take far more room."""

    def __init__(self, name: str) -> None:
        self._schema = PIECE_SCHEMAS[name]
        self._rows: list[Row] = []
        self._packed: list[pl.DataFrame] = []

    def add(self, rows: Iterable[Row]) -> None:
        for chunk in chunks(rows, _ROWS_AT_A_TIME):
            self._rows += chunk
            if len(self._rows) >= _ROWS_AT_A_TIME:
                self._pack()

    def _pack(self) -> None:
        columns = list(zip(*self._rows, strict=True)) or [()] * len(self._schema)
        fields = zip(self._schema.items(), columns, strict=True)
        self._packed.append(pl.DataFrame([_series(*field, values) for field, values in fields]))
        self._rows = []

    def frame(self) -> pl.DataFrame:
        self._pack()
        return pl.concat(self._packed)


def _series(name: str, dtype: pl.DataType, values: Row) -> pl.Series:
    if isinstance(dtype, pl.Datetime):
        # Several times quicker than letting polars look at each time zone.
        micros = [time and round(time.timestamp() * 1e6) for time in values]
        return pl.Series(name, micros, pl.Int64).cast(dtype)
    return pl.Series(name, values, dtype, strict=False)
