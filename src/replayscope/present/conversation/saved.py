"""The entries of a saved message."""

from collections.abc import Callable, Hashable, Iterator
from itertools import groupby

from replayscope.core.model import blocks
from replayscope.core.model.blocks import Body
from replayscope.core.model.events import Message, Thread
from replayscope.core.model.usage import summed, tokens_in
from replayscope.core.query.history import History
from replayscope.core.query.snapshot import Snapshot
from replayscope.core.query.tools import ToolBlock
from replayscope.core.query.window import Window
from replayscope.core.wording import clip, count_of, span_text
from replayscope.present.conversation import anchors
from replayscope.present.conversation.entry import Entry
from replayscope.present.conversation.nesting import Nesting
from replayscope.present.parts import content
from replayscope.present.parts.fields import fields, gist
from replayscope.present.parts.part import Part, source_of
from replayscope.present.parts.tools import OUTPUT, Presentation, present_call
from replayscope.present.text import Tone, joined, status_look

_FROM_THE_CLIENT = ("command", "notification", "note", "interruption", "compaction summary")
_THOUGHTS = ("thinking", "compaction", "reminder")


@blocks.cached_by_content(256)
def call_at(raw: bytes, position: int, folder: str) -> Presentation:
    body = blocks.bodies(raw)[position]
    return present_call(body.outline.name or "", body, folder)


@blocks.cached_by_content(128)
def _result_at(raw: bytes, position: int, like: Part) -> list[Part]:
    return content.result_parts(blocks.bodies(raw)[position], like)


def groups_of(raw: bytes) -> list[range]:
    """The positions of the blocks that are read as one: each alone, or text cut by citations."""
    kinds = [body.outline.type for body in blocks.bodies(raw)]
    if kinds.count("text") < 2 or b'"citations"' not in raw:
        return [range(n, n + 1) for n in range(len(kinds))]
    alike = groupby(enumerate(kinds), lambda pair: pair[1] == "text" or -pair[0])
    return [range(run[0][0], run[-1][0] + 1) for run in (list(pairs) for _, pairs in alike)]


def plain_block(
    raw: bytes,
    group: range,
    role: str,
    label: str | None,
    *,
    by_model: bool = True,
    source: bool = False,
) -> Entry:
    """Any block that is no call and no result. The entry has no place yet."""
    bodies = blocks.bodies(raw)[group.start : group.stop]
    kind, text = bodies[0].outline.type, bodies[0].text
    tone: Tone = {"user": "user", "assistant": "assistant"}.get(role, "muted")  # type: ignore[assignment]
    spoken = Entry(None, "message", tone, "●", role, label or "")
    aside = Entry(None, "aside", "muted", "○", kind.replace("_", " "))
    if source:
        return (spoken if kind == "text" else aside)._replace(parts=tuple(map(source_of, bodies)))
    if kind == "text":
        if role != "assistant" and (label in _FROM_THE_CLIENT or content.is_injected(text)):
            line, parts = content.injected(text)
            return aside._replace(title=label or "note", subject=line, parts=tuple(parts))
        if b'"citations"' in raw:
            said = blocks.objects(blocks.decode_blocks(raw))[group.start : group.stop]
            return spoken._replace(parts=tuple(content.cited(said)))
        words, notes = (text, "") if role == "assistant" else content.apart_from_notes(text)
        part = content.said(words, by_model=by_model)
        parts = [part if tone != "muted" else part._replace(glance=3)]
        return spoken._replace(parts=(*parts, *[Part("sources", notes, "note")] * bool(notes)))
    if kind in _THOUGHTS:
        return aside._replace(parts=(Part("markdown", text, glance=2),) if text else ())
    block = blocks.objects(blocks.decode_blocks(raw))[group.start]
    if file := content.file_part(block):
        return spoken._replace(parts=(file,))
    told = {name: value for name, value in block.items() if name != "type"}
    if told.keys() == {"name", "data"}:  # An application's own part.
        aside, data = aside._replace(title=f"{aside.title} {clip(str(told['name']))}"), told["data"]
        part = fields(data, glance=4)
        is_all_said = part.text.replace("\n", ", ") == gist(data)
        return aside._replace(subject=gist(data)) if is_all_said else aside._replace(parts=(part,))
    return aside._replace(subject=gist(told), parts=(fields(told),) if told else ())


def sub_agent_summary(history: History, snapshot: Snapshot, thread: Thread) -> str:
    messages = history.threads.messages(snapshot, thread.id)
    usage = summed([call.usage for call in history.threads.model_calls(snapshot, thread.id)])
    tokens = tokens_in(usage, "output_tokens")
    first, last = (messages[0].created_at, messages[-1].created_at) if messages else (None, None)
    return joined(
        first and last and span_text(last - first),
        count_of(len(messages), "message"),
        tokens is not None and f"{count_of(tokens, 'token')} out",
    )


class SavedEntries:
    def __init__(
        self,
        history: History,
        snapshot: Snapshot,
        nesting: Nesting,
        window: Window | None,
        *,
        source: Callable[[Hashable], bool],
        ages: bool,
    ):
        self._ages = ages
        self._history, self._tools, self._snapshot = history, history.tools, snapshot
        self._nesting, self._window, self._source = nesting, window, source

    def of(self, message: Message, positions: range) -> Iterator[Entry]:
        raw, number, is_speaking = message.raw_content, f"#{message.sequence}", False
        by_model = message.role == "assistant" or message.thread_id in self._nesting.keys
        own, inside = (
            anchors.of_message(message),
            self._window.positions(message) if self._window else positions,
        )
        if inside and not positions.start and not blocks.bodies(raw):
            empty = Entry((message.sequence, 0), "aside", "muted", "○", "empty message", number)
            yield empty._replace(turn_id=message.turn_id, anchors=(own,))
        for whole in groups_of(raw) if inside else ():
            group = range(max(whole.start, inside.start), whole.stop) if self._window else whole
            position = group.start
            if not group or position not in positions:
                continue
            body = blocks.bodies(raw)[position]
            if blocks.is_call(body.outline.type):
                entry = self._call(message, position, body)
            elif not blocks.is_result(body.outline.type):
                entry = plain_block(
                    raw,
                    group,
                    message.role,
                    message.label,
                    by_model=by_model,
                    source=self._source((message.sequence, position)),
                )
            elif (call := self.call_answered_by(message, position)) and self._holds(call):
                continue
            else:
                entry = self._stray_result(raw, position, body, call)
            key, detail = (message.sequence, position), joined(entry.detail, number)
            entry = entry._replace(is_continued=is_speaking and entry.kind == "message")
            is_speaking = entry.kind == "message"
            yield entry._replace(
                key=key, detail=detail, turn_id=message.turn_id, anchors=(*entry.anchors, own)
            )

    def _holds(self, block: ToolBlock) -> bool:
        return self._window is None or self._window.holds(block.message)

    def call_answered_by(self, message: Message, position: int) -> ToolBlock | None:
        call_id = blocks.bodies(message.raw_content)[position].outline.tool_use_id
        call = self._tools.call(call_id, message, self._snapshot) if call_id else None
        result = call and self._tools.result(call.call_id, call.message, self._snapshot)
        place = result and (result.message.sequence, result.place)
        return call if place == (message.sequence, position) else None

    def _result(self, raw: bytes, position: int, like: Part, *, is_raw: bool) -> list[Part]:
        if is_raw:
            return [source_of(blocks.bodies(raw)[position], "out")]
        return _result_at(raw, position, like)

    def _stray_result(self, raw: bytes, position: int, body: Body, call: ToolBlock | None) -> Entry:
        glyph, tone = status_look("failed" if body.outline.has_failed else "finished")
        about = f"for {clip((call and call.name) or body.outline.tool_use_id or 'no call')}"
        parts = tuple(
            self._result(raw, position, OUTPUT._replace(label=""), is_raw=self._source(None))
        )
        return Entry(None, "tool", tone, glyph, "tool result", about, parts)

    def _call(self, message: Message, position: int, body: Body) -> Entry:
        tools, snapshot, block = self._tools, self._snapshot, body.outline
        call_id = block.id or ""
        call = tools.call(call_id, message, snapshot)
        call = call or ToolBlock(call_id, message, position, by_server=block.type != "tool_use")
        result = tools.result(call_id, message, snapshot)
        state, took = tools.state(snapshot, call, result), tools.duration(snapshot, call, result)
        shown = call_at(message.raw_content, position, self._history.traits.folder)
        is_raw = self._source((message.sequence, position))
        parts = [source_of(body, "in")] if is_raw else list(shown.parts)
        names = [anchors.of_block(message, position)]
        if result and self._holds(result):
            names.append(anchors.of_message(result.message))
            parts += self._result(
                result.message.raw_content, result.position, shown.result, is_raw=is_raw
            )
        glyph, tone = status_look(state)
        said: str = "" if state == "finished" else state
        if state == "unanswered" and not self._history.traits.carries_tool_results:
            is_to_come = tools.result(call_id, message, self._history.at())
            said, tone = "no result yet" if is_to_come else "no result in this capture", "muted"
        thread = self._nesting.threads_by_key.get((message.sequence, position))
        detail = joined(said, not thread and (result is not None or self._ages) and span_text(took))
        entry = Entry(None, "tool", tone, glyph, block.name or "tool", detail, tuple(parts))
        entry = entry._replace(subject=shown.subject, anchors=tuple(names))
        return (
            self._delegated(entry, thread, result.message.frame if result else 0)
            if thread
            else entry
        )

    def _delegated(self, entry: Entry, thread: Thread, answered_at: int) -> Entry:
        """Once it is open, its own messages hold the prompt and the report."""
        summary = sub_agent_summary(self._history, self._snapshot, thread)
        own, parts = self._history.threads.messages(self._snapshot, thread.id), entry.parts
        if own and self._nesting.is_open(self._nesting.keys[thread.id]):
            told = (own[0].text.strip(), own[-1].text.strip())
            is_told = self._window is None or self._window.holds(own[0])
            parts = tuple(p for p in parts if not is_told or p.text.strip() not in told)
        last = blocks.outlines(own[-1].raw_content) if own else []
        has_reported = (
            own and own[-1].role == "assistant" and all(b.type != "tool_use" for b in last)
        )
        if entry.tone == "good" and not has_reported and (not own or own[-1].frame > answered_at):
            glyph, tone = status_look("running")
            entry = entry._replace(glyph=glyph, tone=tone, detail="in the background")
        return entry._replace(kind="agent", detail=joined(entry.detail, summary), parts=parts)

    def uncalled(self, thread: Thread) -> Entry:
        summary = sub_agent_summary(self._history, self._snapshot, thread)
        entry = Entry(("thread", thread.id), "agent", "muted", "↳", "side thread", summary)
        is_cut = self._window and not self._window.is_whole  # A title quotes the first prompt.
        return entry._replace(subject=clip((not is_cut and thread.title) or thread.id, 100))
