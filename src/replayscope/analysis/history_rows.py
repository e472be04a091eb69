"""One history's facts as rows. `tables` unites the rows of many into the public tables."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime, timedelta
from functools import cached_property
from operator import attrgetter

from replayscope.capture.files import printable_name
from replayscope.core.json_values import Object, compact
from replayscope.core.model import blocks
from replayscope.core.model.events import Message, Resync
from replayscope.core.model.facts import NEVER, TurnLog
from replayscope.core.model.usage import TOKEN_COUNTS, prompt_tokens, tokens_in
from replayscope.core.query.history import History
from replayscope.core.query.vanished import vanished_chars
from replayscope.core.wording import clip
from replayscope.dialects.nvoken.rows import user_of
from replayscope.present.conversation.turns import first_words
from replayscope.present.prices import DOLLARS, cost_of


def _between(start: datetime | None, end: datetime | None) -> timedelta | None:
    return end - start if start and end else None


def _field(value: Object | None, name: str) -> str | None:
    return str(value[name]) if value and value.get(name) is not None else None


def _known(frame: int) -> int | None:
    return None if frame == NEVER else frame


def _within(frames: list[int], first: int, last: int) -> int:
    return bisect_right(frames, last) - bisect_left(frames, first)


class HistoryRows:
    """Each method named after a table yields its rows. A column that a row lacks is null."""

    def __init__(self, history: History, own_prices: str) -> None:
        self._history, self._last, self._own_prices = history, history.at(), own_prices
        self.file = printable_name(history.source)
        self.session = history.session_id or self.file

    def rows(self, name: str) -> Iterable[Object]:
        method: Callable[[], Iterable[Object]] = getattr(self, name)
        return method()

    @cached_property
    def _connects(self) -> list[int]:
        return [spell.first for spell in self._history.connections.spells]

    @property
    def _messages(self) -> Iterable[Message]:
        standing, withdrawn = self._last.messages, self._last.withdrawn
        if self._history.traits.has_server:
            return standing
        return sorted([*standing, *withdrawn], key=attrgetter("sequence"))

    def _place(self, message: Message) -> Object:
        withdrawal = self._last.withdrawal_of(message)
        return {
            "turn_id": message.turn_id,
            "thread_id": message.thread_id,
            "frame": message.frame,
            "sequence": message.sequence,
            "withdrawn_frame": withdrawal and withdrawal.frame,
        }

    def sources(self) -> Iterator[Object]:
        metadata = self._last.session.get("metadata")
        yield {
            "format": self._history.traits.format,
            "prompt": next(filter(None, map(first_words, self._last.turn_logs[:3])), None),
            "project": self._history.traits.folder or None,
            "branch": self._history.traits.branch or None,
            "user": user_of(self._last.session),
            "metadata": None if metadata is None else compact(metadata),
            "reconnects": len(self._connects) - 1 if self._connects else None,
        }

    def message_keys(self) -> Iterator[Object]:
        for message in self._messages:
            yield {
                "turn_id": message.turn_id,
                "thread_id": message.thread_id,
                "sequence": message.sequence,
                "agent": message.agent,
                "created_at": message.created_at,
            }

    def threads(self) -> Iterator[Object]:
        for thread in self._last.threads:
            yield {
                "thread_id": thread.id,
                "parent_thread_id": thread.parent_id,
                "call_id": thread.call_id,
                "title": thread.title,
            }

    def turns(self) -> Iterator[Object]:
        last, resyncs = self._last, dict[str | None, list[int]]()
        for frame, event in self._history.steps.marks(1, last.frame):
            if isinstance(event, Resync):
                resyncs.setdefault(event.turn_id, []).append(frame)
        for log in last.turn_logs:
            turn, final = last.turn(log), last.final_of(log)
            queued, started = self._queued_and_started(log)
            span = (log.frame, final.frame if final else NEVER)
            previews = log.previews or ()
            resynced = len(resyncs.get(log.id, ())) + _within(resyncs.get(None, []), *span)
            was_watched = bool(previews or resynced)
            yield {
                "turn_id": log.id,
                "frame": log.frame,
                "status": turn.status,
                "stop_reason": turn.stop_reason,
                "error_code": _field(turn.error, "code"),
                "error_message": _field(turn.error, "message"),
                "served_model": _field(turn.provenance, "served_model"),
                "queued_at": queued,
                "started_at": started,
                "ended_at": turn.ended_at,
                "queue_time": _between(queued, started),
                "time_to_first_preview": _between(queued or started, _first_preview(log)),
                "duration": turn.duration if turn.is_final else None,
                "attempts": turn.attempt,
                "retries": len(last.retries_of(log)) if turn.attempt else None,
                "resyncs": resynced if was_watched else None,
                "reconnects": _within(self._connects, *span) if self._connects else None,
                "discarded_chars": vanished_chars(last, log) if was_watched else None,
            }

    @staticmethod
    def _queued_and_started(log: TurnLog) -> tuple[datetime | None, datetime | None]:
        queued = started = None
        for change in log.changes:
            time = change.occurred_at
            if time and change.status == "queued" and change.revision in (1, None):
                queued = queued or time
            elif time and change.status == "running":
                started = min(started or time, time)
        return queued, started

    def model_calls(self) -> Iterator[Object]:
        for log in self._last.turn_logs:
            calls = self._last.model_calls_of(log)
            for call in calls:
                is_one_request = bool(log.model_calls) or tokens_in(call.usage, "model_calls") == 1
                cost = cost_of(call, self._own_prices)
                first_preview = _first_preview(log) if len(calls) == 1 else None
                yield {
                    "model_call_id": call.id or f"{self.session}/{call.key}",
                    "thread_id": call.thread_id,
                    "turn_id": call.turn_id,
                    "frame": call.frame,
                    "served_model": call.model,
                    "http_status": call.http_status,
                    "stop_reason": call.stop_reason,
                    "sent_at": call.sent_at,
                    "ended_at": call.ended_at,
                    "time_to_first_byte": _between(call.sent_at, call.first_byte_at),
                    "time_to_first_preview": _between(call.sent_at, first_preview),
                    "duration": _between(call.sent_at, call.ended_at),
                    **{name: tokens_in(call.usage, name) for name in TOKEN_COUNTS},
                    "context_tokens": call.context_tokens
                    or (prompt_tokens(call.usage) if is_one_request else None),
                    "cost": cost[0] if cost and cost[1] == DOLLARS else None,
                }

    def changes(self) -> Iterator[Object]:
        for change in self._history.steps.changes(1, self._last.frame):
            yield {
                "turn_id": change.turn_id,
                "frame": change.frame,
                "revision": change.revision,
                "status": change.status,
                "occurred_at": change.occurred_at,
                "through_sequence": change.through_sequence,
                "stop_reason": change.stop_reason,
                "error_code": _field(change.error, "code"),
            }

    def messages(self) -> Iterator[Object]:
        for message in self._messages:
            outlines = blocks.outlines(message.raw_content)
            has_text = any(each.type == "text" for each in outlines)
            yield self._place(message) | {
                "message_id": message.id,
                "role": message.role,
                "label": message.label,
                "created_at": message.created_at,
                "blocks": len(outlines),
                "text": message.text if has_text else None,
            }

    def blocks(self) -> Iterator[Object]:
        for message in self._messages:
            bodies = (
                (p, b)
                for p in self._last.pieces_of(message)
                for b in blocks.bodies_once(p.raw_content)
            )
            for position, (piece, (block, text, _)) in enumerate(bodies):
                yield self._place(piece) | {
                    "position": position,
                    "role": message.role,
                    "type": block.type,
                    "name": block.name,
                    "call_id": block.tool_use_id or block.id,
                    "is_error": block.has_failed if blocks.is_result(block.type) else None,
                    "body": text,
                }

    def tool_calls(self) -> Iterator[Object]:
        tools, last = self._history.tools, self._last
        for call, result in tools.pairs(last):
            row = self._place(call.message) | {
                "position": call.place,
                "call_id": call.call_id,
                "name": call.name,
                "status": tools.state(last, call, result),
                "called_at": call.message.created_at,
                "input": call.text or None,
            }
            if result:
                row |= {
                    "is_error": result.is_error,
                    "answered_at": result.message.created_at,
                    "latency": tools.duration(last, call, result),
                    "result_sequence": result.message.sequence,
                    "result_bytes": result.size,
                    "error": clip(result.text, 500) if result.is_error else None,
                }
            yield row

    def previews(self) -> Iterator[Object]:
        for log in self._last.all_previews:
            yield {
                "turn_id": log.turn_id,
                "frame": log.frame,
                "attempt": log.attempt,
                "kind": log.kind,
                "emitted_at": log.emitted_at,
                "fragments": len(log.fragment_ends),
                "gap": log.gap_frame != NEVER,
                "ended_frame": _known(log.ended),
                "end_reason": log.end_reason,
                "discarded": log.is_discarded_by(self._last.frame),
                "text": log.text_at(),
            }

    def drafts(self) -> Iterator[Object]:
        for draft in self._last.all_drafts:
            yield {
                "turn_id": draft.turn_id,
                "frame": draft.frame,
                "attempt": draft.attempt,
                "seq": draft.seq,
                "time": self._history.steps.time_at(draft.frame),
                "ended_frame": _known(draft.ended),
                "end_reason": draft.end_reason,
                "blocks": len(draft.raw_blocks),
                "text": draft.text,
            }

    def frames(self) -> Iterator[Object]:
        steps = self._history.steps
        kinds = (steps.kind(step) for step in range(len(steps)) for _ in steps.frames(step))
        for (before, _, _), batch in self._history.batches(self._last.frame):
            for index, event in enumerate(batch.events):
                yield {
                    "frame": before + index + 1,
                    "time": steps.time_at(before + index + 1),
                    "arrived_at": batch.arrivals[index] if batch.arrivals else None,
                    "event": event or None,
                    "kind": next(kinds),
                    "id": batch.ids.get(index),
                    "bytes": len(batch.payloads[index]),
                }

    def connections(self) -> Iterator[Object]:
        time_at = self._history.steps.time_at
        for first, last, opening, ending in self._history.connections.spells:
            opened, closed = time_at(first), time_at(last) if ending else None
            yield {
                "turn_id": opening.turn_id,
                "frame": first,
                "opened_at": opened,
                "closed_at": closed,
                "duration": _between(opened, closed),
                "frames": min(last, self._last.frame) - first - bool(ending),
                "cursor": opening.cursor,
                "attempts": opening.attempts,
                "end_reason": ending and ending.reason,
            }

    def findings(self) -> Iterator[Object]:
        return (finding.to_json() for finding in self._history.findings)


def _first_preview(log: TurnLog) -> datetime | None:
    return log.previews[0].emitted_at if log.previews else None
