"""The conversation at a moment as entries, a section at a time so that only a window is built."""

from bisect import bisect_left
from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property
from operator import attrgetter
from typing import Literal, NamedTuple

import msgspec

from replayscope.core.diff.diff import END_REASONS
from replayscope.core.model import blocks
from replayscope.core.model.blocks import Body, Outline
from replayscope.core.model.events import MAIN, Message, Thread
from replayscope.core.model.facts import NEVER, Draft, PreviewLog, TurnLog
from replayscope.core.query.history import History
from replayscope.core.query.search import Hit
from replayscope.core.query.snapshot import Snapshot
from replayscope.core.query.tools import ToolBlock
from replayscope.core.wording import clip, count_of, span_text
from replayscope.present.text import Tone, joined, status_look

_ONE_LINE_JSON = 160
EntryKind = Literal["turn", "message", "aside", "tool", "preview", "discarded", "notice"]


class Part(NamedTuple):
    text: str
    is_json: bool = False
    label: str = ""

    @property
    def in_full(self) -> str:
        """The text to show when it is not shortened."""
        is_packed = self.is_json and len(self.text) > blocks.HUGE // 4 and "\n" not in self.text
        return blocks.indented(self.text) if is_packed else self.text


class Entry(NamedTuple):
    """Its strings are raw transcript text: a front end makes them inert as it draws them."""

    key: Hashable
    kind: EntryKind
    tone: Tone
    glyph: str
    title: str
    detail: str = ""
    parts: tuple[Part, ...] = ()
    turn_id: str | None = None


def _part(body: Body) -> Part:
    """Short JSON stays on one line, and huge JSON until it is shown in full."""
    if not body.is_json or len(body.text) > blocks.HUGE:
        return Part(body.text, body.is_json)
    spread = blocks.indented(body.text)
    return Part(
        msgspec.json.format(spread, indent=0) if len(spread) < _ONE_LINE_JSON else spread, True
    )


def _read(content: bytes) -> list[tuple[Outline, Part]]:
    return [(body.outline, _part(body)) for body in blocks.bodies(content)]


def turn_detail(snapshot: Snapshot, log: TurnLog, *, brief: bool = False) -> str:
    turn, retries = snapshot.turn(log), len(snapshot.retries_of(log))
    tokens = turn.tokens("output_tokens")
    return joined(
        turn.status or "no status",
        turn.stop_reason not in ("end_turn", "stop") and turn.stop_reason,
        turn.attempt and turn.attempt > 1 and f"attempt {turn.attempt}",
        retries and not brief and count_of(retries, "retry"),
        span_text(turn.duration),
        tokens is not None and (f"{tokens:,} tok" if brief else f"{count_of(tokens, 'token')} out"),
    )


class Conversation:
    """Section `i` is message `i` with what stands before it; the last holds what is unsaved."""

    def __init__(self, history: History, snapshot: Snapshot, *, discarded: bool = False) -> None:
        self._tools, self._traits = history.tools, history.traits
        self.snapshot, self._with_discarded = snapshot, discarded
        self._messages = snapshot.messages

    def __len__(self) -> int:
        return len(self._messages) + 1

    def entries(self, start: int = 0, stop: int | None = None) -> Iterator[Entry]:
        for index in range(len(self))[start:stop]:
            yield from self.section(index)

    def index_of(self, sequence: int) -> int:
        return bisect_left(self._messages, sequence, key=lambda message: message.sequence)

    def place_of(self, hit: Hit) -> tuple[int, Hashable]:
        """The section and the key of the entry that shows a hit."""
        item, position = hit.item, hit.position
        if isinstance(item, Draft):
            return len(self) - 1, ("draft", item.turn_id, position)
        if isinstance(item, PreviewLog):
            is_open = item.ended > self.snapshot.frame
            section = len(self) - 1 if is_open else self.index_of(item.after_sequence + 1)
            return section, ("preview", id(item))
        call_id = blocks.outlines(item.raw_content)[position].tool_use_id
        if call := self._call_answered_by(call_id, item, position):
            item, position = call.message, call.place
        return self.index_of(item.sequence), (item.sequence, position)

    def entries_of(self, hits: Sequence[Hit]) -> Iterator[Entry]:
        """The entries that show these hits, under the headings of their turns."""
        wanted: dict[int, set[Hashable]] = {}
        for section, key in map(self.place_of, hits):
            wanted.setdefault(section, set()).add(key)
        turn_id = None
        for section in sorted(wanted):
            for entry in self.section(section):
                if entry.key in wanted[section]:
                    if entry.turn_id and entry.turn_id != turn_id:
                        turn_id = entry.turn_id
                        yield self._heading(self.snapshot.turn_of(turn_id))
                    yield entry

    def section(self, index: int) -> list[Entry]:
        messages = self._messages
        previous = messages[index - 1] if index else None
        message = messages[index] if index < len(messages) else None
        gone, cut_off = self._discarded(previous, message)
        unsaved = gone + ([] if message else self._open)
        entries: list[Entry] = []

        def flush(turn_id: str | None) -> None:
            entries.extend(entry for entry in unsaved if entry.turn_id == turn_id)
            unsaved[:] = [entry for entry in unsaved if entry.turn_id != turn_id]

        before, now = (each.turn_id if each else None for each in (previous, message))
        has_strays = any(entry.turn_id not in (before, now) for entry in unsaved)
        if before != now or message is None or has_strays:
            flush(before)
            entries += self._outcome(before, previous.sequence if previous else 0)
            for log in self._turns_without_messages(before, now, is_last=message is None):
                entries.append(self._heading(log))
                flush(log.id)
                entries += self._outcome(log.id, 0)
            for turn_id in dict.fromkeys(e.turn_id for e in unsaved if e.turn_id != now):
                entries += [self._heading(self.snapshot.turn_of(turn_id))] if turn_id else []
                flush(turn_id)
            if now:
                entries.append(self._heading(self.snapshot.turn_of(now)))
        flush(now)
        if message:
            entries += (*self._blocks(message), *cut_off)
            entries += self._compactions.get(index, ())
        return entries

    def _turns_without_messages(
        self, before: str | None, now: str | None, *, is_last: bool
    ) -> Sequence[TurnLog]:
        snapshot = self.snapshot
        first = snapshot.turn_number(before) or 0
        end = NEVER if is_last else (snapshot.turn_number(now) or 1) - 1
        between = snapshot.turn_logs[first:end] if end - first < 50 or is_last else []
        return [log for log in between if not any(map(snapshot.sees, log.messages))]

    def _heading(self, log: TurnLog) -> Entry:
        glyph, tone = status_look(self.snapshot.turn(log).status)
        title = f"Turn {self.snapshot.turn_number(log.id)}"
        detail = turn_detail(self.snapshot, log)
        return Entry(("turn", log.id), "turn", tone, glyph, title, detail, (), log.id)

    def _outcome(self, turn_id: str | None, after: int) -> Iterator[Entry]:
        """How a turn ended, if badly and if no message of it follows this sequence."""
        log = self.snapshot.turn_log(turn_id)
        final = log and self.snapshot.final_of(log)
        is_last = log and not any(
            m.sequence > after for m in log.messages[-1:] if self.snapshot.holds(m)
        )
        if log and final and final.status != "completed" and is_last:
            turn = self.snapshot.turn(log)
            glyph, tone = status_look(turn.status)
            why = turn.error_text or turn.stop_reason or ""
            yield Entry(("end", log.id), "notice", tone, glyph, str(turn.status), why, (), log.id)

    @cached_property
    def _compactions(self) -> dict[int, list[Entry]]:
        found: dict[int, list[Entry]] = {}
        for each in self.snapshot.compactions:
            if self._messages and each.through_sequence <= self._messages[-1].sequence:
                detail = joined(f"through message {each.through_sequence}", each.status)
                parts = (Part(each.summary),) if each.summary else ()
                entry = Entry(("compaction", each.id), "notice", "muted", "≡", "compacted")
                if each.has_failed:
                    entry = entry._replace(tone="warning", glyph="✗", title="compaction failed")
                index = max(0, self.index_of(each.through_sequence + 1) - 1)
                found.setdefault(index, []).append(entry._replace(detail=detail, parts=parts))
        return found

    def _call_answered_by(
        self, call_id: str | None, message: Message, position: int
    ) -> ToolBlock | None:
        if call_id is None:
            return None
        call = self._tools.call(call_id, message, self.snapshot)
        result = call and self._tools.result(call_id, call.message, self.snapshot)
        place = result and (result.message.sequence, result.place)
        return call if place == (message.sequence, position) else None

    @cached_property
    def _threads(self) -> dict[str, Thread]:
        return {thread.id: thread for thread in self.snapshot.threads}

    def _about(self, message: Message) -> str:
        """Whose it is, if not the main thread's, and its number."""
        thread, name = self._threads.get(message.thread_id), ""
        if message.thread_id != MAIN:
            name = f"{'sub-agent ' if thread and thread.parent_id else ''}{message.thread_id}"
        return joined(name, message.label, f"#{message.sequence}")

    def _withdrawn(self, previous: Message | None, message: Message | None) -> Iterator[Entry]:
        """The messages that stood between these two."""
        gone = self.snapshot.withdrawn
        start, stop = (
            bisect_left(gone, edge, key=attrgetter("sequence"))
            for edge in (
                previous.sequence if previous else 0,
                message.sequence if message else NEVER,
            )
        )
        if start < stop and not self._with_discarded:
            key, title = ("withdrawn", start), f"{count_of(stop - start, 'message')} withdrawn"
            yield Entry(
                key, "notice", "muted", "↩", title, "", (), previous.turn_id if previous else None
            )
            return
        for each in gone[start:stop]:
            withdrawal = self.snapshot.withdrawal_of(each)
            why = withdrawal and f"by {withdrawal.reason} at frame {withdrawal.frame:,}"
            for entry in self._blocks(each):
                title, detail = f"withdrawn {entry.title}", joined(entry.detail, why)
                yield Entry(entry.key, "discarded", "warning", "✗", title, detail, *entry[6:])

    def _blocks(self, message: Message) -> Iterator[Entry]:
        tone: Tone = "user" if message.role == "user" and not message.label else "assistant"
        tone = tone if message.role in ("user", "assistant") else "muted"
        detail = self._about(message)
        for position, (block, part) in enumerate(_read(message.raw_content)):
            key, kind, turn_id = (message.sequence, position), block.type, message.turn_id
            if kind == "text":
                yield Entry(key, "message", tone, "●", message.role, detail, (part,), turn_id)
            elif blocks.is_call(kind):
                yield self._call(key, message, block, part)
            elif not blocks.is_result(kind):
                title = f"{message.role} {kind.replace('_', ' ')}"
                yield Entry(key, "aside", "muted", "○", title, detail, (part,), turn_id)
            elif not self._call_answered_by(block.tool_use_id, message, position):
                glyph, look = status_look("failed" if block.is_error else "finished")
                about = joined(f"for {clip(block.tool_use_id or 'no call')}", detail)
                yield Entry(key, "tool", look, glyph, "tool result", about, (part,), turn_id)

    def _call(self, key: Hashable, message: Message, block: Outline, arguments: Part) -> Entry:
        call_id, turn_id = block.id or "", message.turn_id
        call = self._tools.call(call_id, message, self.snapshot)
        call = call or ToolBlock(call_id, message, 0, by_server=block.type != "tool_use")
        result = self._tools.result(call_id, message, self.snapshot)
        state, took = (
            self._tools.state(self.snapshot, call, result),
            self._tools.duration(self.snapshot, call, result),
        )
        glyph, tone = status_look(state)
        parts = [arguments._replace(label="in")]
        if result:
            body = blocks.bodies(result.message.raw_content)[result.position]
            parts.append(_part(body)._replace(label="out"))
        said: str = state
        if state == "unanswered" and not self._traits.carries_tool_results:
            said, tone = "no result in this capture", "muted"
        name = block.name or "tool"
        detail = joined(said, span_text(took), self._about(message))
        return Entry(key, "tool", tone, glyph, name, detail, tuple(parts), turn_id)

    def _preview(self, log: PreviewLog) -> Entry:
        what = {"text": "", "thinking": "thinking "}.get(log.kind, f"{log.tool_name or 'tool'} ")
        attempt = log.attempt and log.attempt > 1 and f"attempt {log.attempt}"
        preview, key = self.snapshot.preview(log), ("preview", id(log))
        parts = (Part(preview.text),)
        if log.ended > self.snapshot.frame:
            detail = joined("not saved", attempt, preview.gap and "fragments may be missing")
            return Entry(
                key, "preview", "provisional", "◌", f"{what}preview", detail, parts, log.turn_id
            )
        detail = joined(END_REASONS[log.end_reason or "final"], f"frame {log.ended}")
        return Entry(
            key, "discarded", "warning", "✗", f"discarded {what}preview", detail, parts, log.turn_id
        )

    @staticmethod
    def _draft(draft: Draft, *, is_open: bool) -> Iterator[Entry]:
        detail = f"attempt {draft.attempt} · seq {draft.seq}"
        for position, raw in enumerate(draft.raw_blocks):
            ((block, part),) = _read(b"[" + raw + b"]")
            kind = block.type
            title = joined("draft", kind != "text" and kind, block.name)
            key = ("draft", draft.turn_id if is_open else id(draft), position)
            entry = Entry(key, "preview", "provisional", "◌", title, detail, (part,), draft.turn_id)
            if not is_open:
                why = joined(detail, END_REASONS["attempt"])
                entry = Entry(
                    key, "discarded", "warning", "✗", f"discarded {title}", why, *entry[6:]
                )
            yield entry

    @property
    def _open(self) -> list[Entry]:
        drafts = [e for draft in self.snapshot.drafts for e in self._draft(draft, is_open=True)]
        return [*map(self._preview, self.snapshot.preview_logs), *drafts]

    def _discarded(
        self, previous: Message | None, message: Message | None
    ) -> tuple[list[Entry], list[Entry]]:
        """What vanished between these two messages, and what was cut off the end of the second."""
        entries = list(self._withdrawn(previous, message))
        if not self._with_discarded:
            return entries, []
        cut_off: list[Entry] = []
        frame = self.snapshot.moment.frame
        for spans in (self.snapshot.all_previews, self.snapshot.all_drafts):
            start, stop = (
                bisect_left(spans, edge, key=lambda span: span.after_sequence)
                for edge in (
                    previous.sequence if previous else 0,
                    message.sequence if message else NEVER,
                )
            )
            for span in spans[start:stop]:
                if not span.is_discarded_by(frame):
                    continue
                if isinstance(span, Draft):
                    entries += self._draft(span, is_open=False)
                elif message and span.end_reason == "cut-off" and span.turn_id == message.turn_id:
                    cut_off.append(self._preview(span))
                else:
                    entries.append(self._preview(span))
        return entries, cut_off
