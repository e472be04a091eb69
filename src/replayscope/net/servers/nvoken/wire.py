"""Spells a script's rows, frames and objects as one generation does."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from msgspec import Raw

from replayscope.core.json_values import Object, dumps
from replayscope.core.model.blocks import text_of
from replayscope.core.model.events import Change, Compaction, Message
from replayscope.framing import sse
from replayscope.net.servers.nvoken.script import Fragment, Saved, Script, Signal

_SINCE_GENERATION = {
    "tool_calls": 2,
    "credit_block": 2,
    "content_expires_at": 3,
    "final_answer_message_id": 3,
}
_ONLY_WHEN_CURRENT = (
    "stop_reason",
    "credit_block",
    "tool_calls",
    "usage",
    "provenance",
    "structured_output_provenance",
    "final_answer_message_id",
)
_LIMITS = {
    "total_timeout_seconds": 1800,
    "active_timeout_seconds": 1800,
    "waiting_timeout_seconds": None,
    "max_iterations": 50,
}
_BEHAVIOR = {"kind": "inline", "digest": "sha256:" + "0" * 64}
TENANT = "replay"


class Wire:
    def __init__(self, script: Script, generation: int) -> None:
        self.script, self.generation = script, generation
        newest = generation == 3
        self.session_key = "conversation_id" if newest else "session_id"
        self.turn_word = "turn" if newest else "invocation"
        self.turn_key = f"{self.turn_word}_id"
        self.changes_key = f"{self.turn_word}_changes"
        self.cursor_key = "resume_cursor" if generation == 1 else "cursor"
        self._envelope = {} if newest else {"session_id": script.session_id}
        self._expiry = {"content_expires_at": None} if newest else {}

    def frame(self, name: str, fields: Object, cursor: str | None = None) -> bytes:
        return sse.encode(name, dumps({"type": name, **self._envelope, **fields}), cursor)

    def _extras(self, key: int | tuple[str, int]) -> Object:
        extras = self.script.as_sent.get(key, {})
        return {k: v for k, v in extras.items() if _SINCE_GENERATION.get(k, 1) <= self.generation}

    def _status(self, status: str) -> str:
        if status in ("paused", "budget_hold"):
            return "paused" if self.generation == 1 else "budget_hold"
        return status

    def message(self, message: Message) -> Object:
        return {
            "id": message.id,
            self.session_key: self.script.session_id,
            **self._expiry,
            "agent_id": message.agent or self.script.agent,
            self.turn_key: message.turn_id,
            "user_key": self.script.user,
            "sequence": message.sequence,
            "role": message.role,
            "content": Raw(message.raw_content),
            "created_at": message.created_at,
            **self._extras(message.sequence),
        }

    def change(self, change: Change, *, current: bool = True) -> Object:
        row = {
            self.turn_key: change.turn_id,
            "revision": change.revision,
            "status": self._status(change.status),
            "through_message_sequence": change.through_sequence,
            "error": change.error,
            "usage": change.usage,
            "provenance": _provenance(change),
            "structured_output": None,
            "structured_output_provenance": None,
            "occurred_at": change.occurred_at,
        }
        if self.generation > 1:
            row["terminal"] = change.is_final
            row |= {"stop_reason": change.stop_reason} if change.stop_reason else {}
        if self.generation == 3:
            row |= {self.session_key: self.script.session_id, **self._expiry, "current": current}
        row |= self._extras((change.turn_id, change.revision or 0))
        if self.generation == 3 and not current:
            return {key: value for key, value in row.items() if key not in _ONLY_WHEN_CURRENT}
        return row

    def rows(self, messages: Sequence[Message], changes: Sequence[Object], cursor: str) -> Object:
        return {
            "messages": [self.message(message) for message in messages],
            self.changes_key: changes,
            self.cursor_key: cursor,
        }

    def update(self, saved: Saved, current: Sequence[bool], *, more: bool) -> bytes:
        changes = [
            self.change(c, current=now) for c, now in zip(saved.changes, current, strict=True)
        ]
        fields = self.rows(saved.messages, changes, saved.cursor)
        fields |= {"has_more": more} if self.generation == 3 else {}
        return self.frame("transcript.update", fields, saved.cursor)

    def delta(self, fragment: Fragment) -> bytes:
        fields: Object = {self.turn_key: fragment.turn_id, "attempt": fragment.attempt}
        if self.generation == 1:
            if fragment.kind not in ("text", "thinking"):
                return b""
            name = "output_text.delta" if fragment.kind == "text" else "thinking.delta"
            fields["iteration"] = fragment.iteration
            fields["content_index"] = fragment.index
            fields[fragment.kind] = fragment.text
        else:
            name = "message.delta"
            fields["message_id"] = fragment.message_id
            fields["content_index"] = fragment.index
            fields["kind"] = fragment.kind
            fields["delta"] = fragment.text
            if fragment.kind == "tool_arguments":
                fields["tool_call_id"] = fragment.tool_call_id or "call_unknown"
                fields["name"] = fragment.tool_name or "unknown"
            if self.generation == 3:
                fields["offset"] = fragment.offset
        fields["emitted_at"] = fragment.emitted_at or fragment.time
        return self.frame(name, fields)

    def resync(self, turn_id: str | None) -> bytes:
        named = {self.turn_key: turn_id} if turn_id or self.generation == 1 else {}
        return self.frame("stream.resync", {**named, "reason": "live_delivery_gap"})

    def closing(self, reason: str, cursor: str, turn_id: str | None = None) -> bytes:
        """`reason` is `rotate`, `idle` or `settled`."""
        if self.generation == 1:
            reason = reason if reason == "rotate" else "terminal"
            fields = {"invocation_id": turn_id, "reason": reason, "resume_cursor": cursor}
            return self.frame("stream.end", fields)
        silent = reason == "settled" and self.generation == 2
        return b"" if silent else self.frame("connection.closing", {"reason": reason})

    def turn(self, turn_id: str, changes: Sequence[Change], attempt: int, now: datetime) -> Object:
        final = next((change for change in changes if change.is_final), None)
        latest = final or (changes[-1] if changes else Change(turn_id, "queued", 0, now))
        created = (changes[0].occurred_at if changes else None) or now
        extras = self._extras((turn_id, latest.revision or 0))
        claimed = any(change.status != "queued" for change in changes)
        row = {
            "id": turn_id,
            self.session_key: self.script.session_id,
            "user_key": self.script.user,
            "status": self._status(latest.status),
            "stop_reason": latest.stop_reason,
            "credit_block": extras.get("credit_block"),
            "attempt": max(attempt, int(claimed)),
            "error": latest.error,
            "usage": latest.usage,
            "provenance": _provenance(latest),
            "structured_output": extras.get("structured_output"),
            "structured_output_provenance": extras.get("structured_output_provenance"),
            "metadata": None,
            "limits": _LIMITS,
            "active_execution_ms": 0,
            "deadline_at": created + timedelta(minutes=30),
            "created_at": created,
            "updated_at": latest.occurred_at,
            "ended_at": final and final.occurred_at,
        }
        agent, calls = {"agent_id": self.script.agent}, {"tool_calls": extras.get("tool_calls", [])}
        by_generation: list[Object] = [
            agent
            | {"agent_definition": None, "context": None}
            | {"agent_definition_id": "def_replay", "agent_definition_revision": 1},
            agent
            | calls
            | {"agent_key": "replay", "definition_id": "def_replay", "definition_revision": 1},
            calls
            | self._expiry
            | {"tenant_key": TENANT, "memory_space_id": None, "behavior_source": _BEHAVIOR},
        ]
        return row | by_generation[self.generation - 1]

    def result(self, turn: Object, messages: Sequence[Message]) -> Object:
        answers = [message for message in messages if message.role == "assistant"]
        answers = answers[-1:] if self.generation == 3 else answers
        text = "".join(text_of(message.content) for message in answers)
        return {
            self.turn_word: turn,
            "messages": [self.message(message) for message in messages],
            "output_text": text if turn["status"] == "completed" else None,
        }

    def session(
        self, active: tuple[str, str] | None, created: datetime, updated: datetime
    ) -> Object:
        script = self.script
        row: Object = {
            "id": script.session_id,
            "tenant_key": TENANT,
            f"active_{self.turn_key}": active and active[0],
            f"active_{self.turn_word}_status": active and self._status(active[1]),
            "metadata": script.metadata,
            "created_at": created,
            "updated_at": updated,
        } | dict.fromkeys(("forked_from", "compaction", "retention", "expires_at"))
        if self.generation == 3:
            owner = {"kind": "user", "user_key": script.user} if script.user else {"kind": "tenant"}
            return row | {"owner": owner, "conversation_key": None}
        row |= {"agent_id": script.agent, "user_key": script.user}
        row |= dict.fromkeys(("session_key", "credit_block", "context", "usage"))
        return row | ({"pinned_revision": None} if self.generation == 2 else {})

    def compaction(self, compaction: Compaction, after: Message) -> Object:
        row = {"id": compaction.id, "summary": compaction.summary, "created_at": after.created_at}
        failed = compaction.status in ("failed", "fell_through")
        if self.generation == 3:
            return row | {
                "conversation_id": self.script.session_id,
                "through_sequence": compaction.through_sequence,
                "status": "failed" if failed else "completed",
                "updated_at": after.created_at,
            }
        return row | {
            "invocation_id": after.turn_id,
            "covers_through": compaction.through_sequence,
            "status": "fell_through" if failed else "applied",
            "failure_class": None,
            "usage": None,
        }


def _provenance(change: Change) -> Object | None:
    return change.provenance if change.provenance and "provider" in change.provenance else None


def capture(script: Script, generation: int) -> Iterator[tuple[datetime, bytes]]:
    """The whole session's stream, as someone who watched from the start would have saved it."""
    wire, cursor = Wire(script, generation), "start"
    for step in script.steps:
        if isinstance(step, Fragment):
            yield step.time, wire.delta(step)
        elif isinstance(step, Signal):
            is_resync = step.kind == "resync"
            yield (
                step.time,
                wire.resync(step.turn_id) if is_resync else wire.closing("rotate", cursor),
            )
        else:
            cursor = step.cursor
            last = {change.turn_id: change for change in step.changes}
            current = [last[change.turn_id] is change for change in step.changes]
            yield step.time, wire.update(step, current, more=False)
