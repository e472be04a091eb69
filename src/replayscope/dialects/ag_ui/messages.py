"""The client's messages by id, and what a snapshot or a request does to them."""

from typing import Any

from replayscope.core.json_values import Object, compact, objects_in
from replayscope.core.model.blocks import string_field
from replayscope.core.model.events import MAIN, Event, Thread, Withdrawal
from replayscope.dialects.ag_ui.shorthand import agent_of
from replayscope.dialects.browser.chat import Chat, Held
from replayscope.dialects.provider import as_blocks, call_block, result_block

_MAY_OUTLIVE_A_SNAPSHOT = ("reasoning", "activity")


def activity_block(name: Any, content: Any) -> Object:
    return {"type": "activity", "name": name, "data": content}


def _part(part: Object) -> Object:
    """A file, in the fields that files have elsewhere."""
    source = objects_in([part.get("source"), part])[0]
    if source is part and part.get("type") != "binary":
        return part
    kind = "image" if str(source.get("mimeType")).startswith("image/") else "file"
    data = source.get("value") or source.get("data") or source.get("url")
    block = {"type": kind, "media_type": source.get("mimeType"), "data": data}
    return block | ({"filename": part["filename"]} if part.get("filename") else {})


def content_of(value: Any) -> Any:
    return list(map(_part, as_blocks(value))) if isinstance(value, list) else value


def blocks_of(row: Object) -> list[Object]:
    role, content = row.get("role"), row.get("content")
    if role == "activity":
        return [activity_block(row.get("activityType"), content)]
    if role == "reasoning":
        return [{"type": "thinking", "thinking": content}] if content else []
    if role == "tool":
        said, has_failed = content_of(content) or row.get("error") or "", bool(row.get("error"))
        return [result_block(row.get("toolCallId"), said, has_failed=has_failed)]
    calls = (
        call_block(call.get("id"), tool.get("name"), tool.get("arguments"))
        for call in objects_in(row.get("toolCalls"))
        for tool in objects_in([call.get("function")])
    )
    return [*as_blocks(content_of(content)), *calls]


def _substance(blocks: list[Object]) -> tuple[str, list[Object]]:
    """The client keeps one text for a message, however it was cut."""
    words = [each for each in blocks if each.get("type") in ("text", "thinking")]
    rest = [each for each in blocks if each.get("type") not in ("text", "thinking")]
    return "".join(str(each.get(each["type"])) for each in words), rest


class Messages(Chat):
    def __init__(self) -> None:
        super().__init__()
        self.by_id: dict[str, Held] = {}
        self.by_call: dict[str, Held] = {}
        """The message that holds each call."""
        self.has_state = False
        self._roles: dict[str, str] = {}
        """As the client has them."""
        self._threads = {MAIN}
        self._rows: dict[str, tuple[Object, int, int]] = {}
        """By id, the row that a message was last found to equal, and how it stood then."""

    def thread(self, event: Object, events: list[Event]) -> str:
        name = agent_of(event) or MAIN
        if name not in self._threads:
            self._threads.add(name)
            events.append(Thread(name, string_field(event, "parentSubagentRunId") or MAIN))
        return name

    def named(self, name: str, role: str, turn_id: str | None, thread_id: str) -> Held:
        held = self.by_id.get(name)
        if held is None:
            self._roles[name] = role
            role = "assistant" if role == "reasoning" else role
            held = self.by_id[name] = self.begin(name, role, turn_id, thread_id)
        return held

    def put(self, row: Object, turn_id: str | None, reason: str | None) -> list[Event]:
        """Add a whole message, or write it anew where it stands if it has changed."""
        name, role, events = row["id"], string_field(row, "role") or "user", list[Event]()
        held = self.by_id.get(name)
        if held and self._rows.get(name) == (row, len(held.blocks), id(held.saved)):
            return []
        held, blocks = self.named(name, role, turn_id, self.thread(row, events)), blocks_of(row)
        if held.saved is None:
            if caller := self.by_call.get(str(row.get("toolCallId"))):
                self._stand_behind(caller, held)
            events.append(self.add(held, blocks))
        elif (was := _substance(held.blocks)) != (now := _substance(blocks)):
            has_grown = now[0].startswith(was[0]) and all(each in now[1] for each in was[1])
            events += self.rewrite(
                held, blocks, None if has_grown or role == "activity" else reason
            )
        self.by_call |= {str(b["id"]): held for b in blocks if b.get("type") == "tool_use"}
        self._rows[name] = (row, len(held.blocks), id(held.saved))
        return events

    def _stand_behind(self, caller: Held, result: Held) -> None:
        result.rank, result.thread_id = caller.rank + 0.5, caller.thread_id
        if not self.is_last(result):
            result.turn_id = caller.turn_id

    def add_unknown(self, rows: Any, turn_id: str | None) -> list[Event]:
        new = (row for row in _with_ids(rows) if row["id"] not in self.by_id)
        return [event for row in new for event in self.put(row, turn_id, None)]

    def replace_all(self, listed: Any, turn_id: str | None, reason: str) -> list[Event]:
        """Known ids are rewritten where they stand, omitted ones go, and new ones go last."""
        rows = _with_ids(listed)
        names, roles = {row["id"] for row in rows}, {str(row.get("role")) for row in rows}
        spared = [kind for kind in _MAY_OUTLIVE_A_SNAPSHOT if kind not in roles]
        gone = [
            h for h in self.by_id.values() if h.id not in names and self._roles[h.id] not in spared
        ]
        # A server may give its own ids to what it streamed under others. No word is lost then.
        new = {compact(_substance(blocks_of(r))) for r in rows if r["id"] not in self.by_id}
        renamed = {h for h in gone if not h.blocks or compact(_substance(h.blocks)) in new}
        for held in gone:
            del self.by_id[held.id]
        events = self.withdraw((held for held in gone if held not in renamed), reason)
        events += self.withdraw((held for held in gone if held in renamed), None)
        self.by_call = {call: h for call, h in self.by_call.items() if h.id in self.by_id}
        for row in rows:
            events += self._follow_call(row) + self.put(row, turn_id, reason)
        taken = [e for e in events if isinstance(e, Withdrawal) and not e.is_update]
        names_taken = [name for each in taken for name in each.message_ids]
        rest = [e for e in events if not isinstance(e, Withdrawal) or e.is_update]
        return [Withdrawal(names_taken, reason), *rest] if taken else rest

    def _follow_call(self, row: Object) -> list[Event]:
        """A result goes where its call has gone."""
        held, caller = self.by_id.get(row["id"]), self.by_call.get(str(row.get("toolCallId")))
        return self.withdraw([held], None) if held and caller and held.rank < caller.rank else []


def _with_ids(rows: Any) -> list[Object]:
    return [row for row in objects_in(rows) if isinstance(row.get("id"), str)]
