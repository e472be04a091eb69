"""The conversation at a moment as entries, a section at a time so that only a window is built."""

from bisect import bisect_left
from collections.abc import Callable, Container, Hashable, Iterator, Sequence
from functools import cached_property
from operator import attrgetter

from replayscope.core.model.events import MAIN, Message, Thread
from replayscope.core.model.facts import NEVER, Draft, PreviewLog, TurnLog
from replayscope.core.query.history import History
from replayscope.core.query.search import Hit
from replayscope.core.query.snapshot import Snapshot
from replayscope.core.query.threads import thread_of_turn
from replayscope.core.query.window import Window
from replayscope.core.wording import count_of
from replayscope.present.clock import Clock
from replayscope.present.conversation import anchors
from replayscope.present.conversation.entry import Entry
from replayscope.present.conversation.nesting import Nesting, Section
from replayscope.present.conversation.requests import request_entries
from replayscope.present.conversation.saved import SavedEntries, groups_of
from replayscope.present.conversation.state import STATE, state_entry
from replayscope.present.conversation.turns import turn_detail
from replayscope.present.conversation.unsaved import draft_entries, preview_entry, struck_out
from replayscope.present.parts.part import Part
from replayscope.present.text import joined, status_look


class Conversation:
    """A section is a message with what stands before it. The last holds what is unsaved."""

    def __init__(
        self,
        history: History,
        snapshot: Snapshot,
        *,
        discarded: bool = False,
        source: bool = False,
        source_of: Hashable = None,
        thread: str | None = None,
        opened: Container[Hashable] | None = None,
        tidy: Callable[[str], str] | None = None,
        window: Window | None = None,
        ages: bool = True,
    ) -> None:
        """Sub-agents are folded unless their keys are `opened`; with None, all are open.

        `source` shows every entry as it was sent, and `source_of` only the one with that key.
        Without `ages`, what is still open does not say for how long.
        """
        self.snapshot, self._traits = snapshot, history.traits
        self._with_discarded, self._source, self._ages = discarded, source, ages
        self._thread, self._tidy, self._window = thread, tidy, window
        self._history, self._clock, self._is_read_whole = history, Clock(history), opened is None
        self.nesting = Nesting(history, snapshot, thread, opened)
        self._source_of = source_of
        self._saved = SavedEntries(
            history,
            snapshot,
            self.nesting,
            window,
            source=self._shows_source,
            ages=ages,
        )

    def _shows_source(self, key: Hashable) -> bool:
        return self._source or (key is not None and key == self._source_of)

    def __len__(self) -> int:
        return len(self.nesting) + 1

    def entries(self, start: int = 0, stop: int | None = None) -> Iterator[Entry]:
        window, told = self._window, set[Hashable]()
        for index in range(len(self))[start:stop]:
            for entry in self.section(index):
                told.add(entry.key if entry.kind == "turn" else None)
                yield entry
        # A page may link to any turn, even one whose place no message shows.
        for log in window.turn_logs.values() if window else ():
            yield from () if ("turn", log.id) in told else [self._heading(log)]

    def place_of(self, hit: Hit) -> tuple[int, Hashable]:
        """The section and the key of the entry that shows a hit."""
        item, last = hit.item, len(self) - 1
        if isinstance(item, Draft):
            return last, ("draft", item.turn_id, hit.position)
        if isinstance(item, PreviewLog):
            is_open = item.ended > self.snapshot.frame
            section = last if is_open else self.nesting.number_after(item.after_sequence)
            return section, ("preview", id(item))
        return self.place_of_block(item, hit.position)

    def place_of_block(self, message: Message, position: int) -> tuple[int, Hashable]:
        """A result is shown with its call."""
        message = self.snapshot.whole(message)
        if call := self._saved.call_answered_by(message, position):
            message, position = call.message, call.place
        else:
            position = next(g.start for g in groups_of(message.raw_content) if position in g)
        number = self.nesting.number_of(message, position)
        return len(self) - 1 if number is None else number, (message.sequence, position)

    def entries_of(self, hits: Sequence[Hit]) -> Iterator[Entry]:
        """Only the entries that show these hits, each under its turn's heading."""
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
                    yield entry._replace(is_continued=False)

    def section(self, index: int) -> list[Entry]:
        entries, tidy = self._section(index), self._tidy
        if self._window:
            turns = self._window.turn_logs
            entries = [
                e
                for e in entries
                if e.kind not in ("turn", "notice") or not e.turn_id or e.turn_id in turns
            ]
        if tidy is None:
            return entries
        return [
            entry._replace(parts=tuple(part._replace(text=tidy(part.text)) for part in entry.parts))
            for entry in entries
        ]

    def _section(self, index: int) -> list[Entry]:
        if index == len(self) - 1:
            unsaved, _ = self._before(next(iter(self.nesting.top[-1:]), None), None)
            # The state may hold what a window leaves out.
            is_whole = self._window is None or self._window.is_whole
            state = (
                state_entry(self.snapshot, source=self._shows_source(STATE)) if is_whole else None
            )
            return [*unsaved, state] if state else unsaved
        section = self.nesting[index]
        message, depth = section.message, section.depth
        entries, cut_off = list[Entry](), list[Entry]()
        if message is None:
            entries += [
                self._saved.uncalled(t) for t in [section.thread] if t and self._shows_thread(t)
            ]
        else:
            if not depth and not section.positions.start:
                entries, cut_off = self._before(section.previous, message)
            entries += (*self._said(section, message), *cut_off)
            if not depth and section.positions.stop >= NEVER:
                entries += self._compactions.get(message.sequence, ())
        return [entry._replace(depth=depth) for entry in entries] if depth else entries

    def _holds(self, frame: int, turn_id: str | None = None) -> bool:
        return self._window is None or self._window.holds_frame(frame, turn_id)

    def _shows_thread(self, thread: Thread) -> bool:
        messages = self._history.threads.messages(self.snapshot, thread.id)
        return self._window is None or any(map(self._window.positions, messages))

    def _is_hidden(self, message: Message | None) -> bool:
        return not self._with_discarded and bool(message and self.snapshot.withdrawal_of(message))

    def _said(self, section: Section, message: Message) -> Iterator[Entry]:
        withdrawal = self.snapshot.withdrawal_of(message)
        if withdrawal is None:
            yield from self._saved.of(message, section.positions)
            return
        why = f"by {withdrawal.reason} at frame {withdrawal.frame:,}"
        is_first = message.sequence == withdrawal.messages[0].sequence
        if is_first and not (withdrawal.is_update or section.positions.start):
            title = f"{count_of(len(withdrawal.messages), 'message')} withdrawn"
            yield Entry(("withdrawn", message.sequence), "aside", "muted", "↩", title, why)
        if self._with_discarded:
            for entry in self._saved.of(message, section.positions):
                yield struck_out(entry, "withdrawn", joined(entry.detail, why))

    def _before(
        self, previous: Message | None, message: Message | None
    ) -> tuple[list[Entry], list[Entry]]:
        """Headings and what is not saved; and what was cut off the end of this message."""
        gone, cut_off = self._discarded(previous, message)
        unsaved = [e for e in gone + ([] if message else self._open) if self._is_picked(e.turn_id)]
        entries: list[Entry] = []

        def flush(turn_id: str | None) -> None:
            entries.extend(entry for entry in unsaved if entry.turn_id == turn_id)
            unsaved[:] = [entry for entry in unsaved if entry.turn_id != turn_id]

        before, now = (each.turn_id if each else None for each in (previous, message))
        has_strays = any(entry.turn_id not in (before, now) for entry in unsaved)
        if before != now or message is None or has_strays:
            flush(before)
            entries += self._outcome(before, previous) if not self._is_hidden(previous) else ()
            for log in self._turns_without_messages(before, now, is_last=message is None):
                entries += self._opening(log)
                flush(log.id)
                entries += self._outcome(log.id, None)
            for turn_id in dict.fromkeys(e.turn_id for e in unsaved if e.turn_id != now):
                entries += [self._heading(self.snapshot.turn_of(turn_id))] if turn_id else []
                flush(turn_id)
            if now and any(not self._is_hidden(m) for m in self.snapshot.turn_of(now).messages):
                entries += self._opening(self.snapshot.turn_of(now), message)
        flush(now)
        return entries, cut_off

    def _is_picked(self, turn_id: str | None) -> bool:
        if self._window and not self._window.admits_turn(turn_id):
            return False
        log = self.snapshot.turn_log(turn_id) if self._thread else None
        return log is None or thread_of_turn(log) == self._thread

    def _turns_without_messages(
        self, before: str | None, now: str | None, *, is_last: bool
    ) -> Sequence[TurnLog]:
        snapshot = self.snapshot
        first = snapshot.turn_number(before) or 0
        end = NEVER if is_last else (snapshot.turn_number(now) or 1) - 1
        between = snapshot.turn_logs[first:end] if end - first < 50 or is_last else []
        silent = (log for log in between if not any(map(snapshot.sees, log.messages)))
        return [log for log in silent if self._is_picked(log.id)]

    def _opening(self, log: TurnLog, message: Message | None = None) -> list[Entry]:
        """Where turns overlap, a heading stands again, but the request does not."""
        is_first = message is None or log.messages[0].sequence == message.sequence
        is_windowed = bool(self._window and not self._window.is_whole)
        is_told = is_first and (self._window is None or log.id in self._window.turn_logs)
        asked = request_entries(self.snapshot, log, is_windowed=is_windowed) if is_told else ()
        return [self._heading(log), *asked]

    def _heading(self, log: TurnLog) -> Entry:
        turn = self.snapshot.turn(log)
        glyph, tone = status_look(turn.status)
        title, thread = f"Turn {self.snapshot.turn_number(log.id)}", thread_of_turn(log)
        subject = log.id if self._traits.names_turns else "" if thread == MAIN else f"in {thread}"
        detail = joined(turn_detail(self.snapshot, log, ages=self._ages), self._clock.of_turn(log))
        entry = Entry(("turn", log.id), "turn", tone, glyph, title, detail, (), log.id, subject)
        return entry._replace(anchors=(anchors.of_turn(self.snapshot.turn_number(log.id)),))

    def _outcome(self, turn_id: str | None, after: Message | None) -> Iterator[Entry]:
        """How a turn ended, if badly and if no message of its own thread follows this one."""
        log = self.snapshot.turn_log(turn_id)
        final = log and self.snapshot.final_of(log)
        if not (log and final) or final.status == "completed":
            return
        own = (m for m in reversed(log.messages) if after and m.thread_id == after.thread_id)
        last = next(filter(self.snapshot.holds, own), None)
        if not (last and after and last.order > after.order):
            turn = self.snapshot.turn(log)
            glyph, tone = status_look(turn.status)
            why = turn.error_text or turn.stop_reason or ""
            yield Entry(("end", log.id), "notice", tone, glyph, str(turn.status), why, (), log.id)

    @cached_property
    def _compactions(self) -> dict[int, list[Entry]]:
        """By the sequence of the message that each follows."""
        found: dict[int, list[Entry]] = {}
        top = self.nesting.top
        for each in self.snapshot.compactions:
            if (
                top
                and each.through_sequence <= self.snapshot.highest_sequence
                and self._holds(each.frame)
            ):
                detail = joined(f"through message {each.through_sequence}", each.status)
                # A summary retells what a window may have left out.
                summary = each.summary if self._window is None or self._window.is_whole else None
                parts = (Part("markdown", summary, glance=3),) if summary else ()
                entry = Entry(("compaction", each.id), "notice", "muted", "≡", "compacted")
                if each.has_failed:
                    entry = entry._replace(tone="warning", glyph="✗", title="compaction failed")
                index = bisect_left(top, each.through_sequence + 1, key=attrgetter("stands_at"))
                sequence = top[max(0, index - 1)].sequence
                found.setdefault(sequence, []).append(entry._replace(detail=detail, parts=parts))
        return found

    def _preview(self, log: PreviewLog) -> Entry:
        return preview_entry(
            self.snapshot, log, self._traits.folder, source=self._source, whole=self._is_read_whole
        )

    def _draft(self, draft: Draft, *, is_open: bool) -> Iterator[Entry]:
        return draft_entries(
            draft,
            self._traits.folder,
            is_open=is_open,
            source=self._source,
            whole=self._is_read_whole,
        )

    @property
    def _open(self) -> list[Entry]:
        drafts = [e for draft in self.snapshot.drafts for e in self._draft(draft, is_open=True)]
        return [*map(self._preview, self.snapshot.preview_logs), *drafts]

    def _discarded(
        self, previous: Message | None, message: Message | None
    ) -> tuple[list[Entry], list[Entry]]:
        """What vanished between these two messages, and what was cut off the end of the second."""
        entries: list[Entry] = []
        cut_off: list[Entry] = []
        if not self._with_discarded:
            return entries, cut_off
        edges = (previous.stands_at if previous else 0, message.stands_at if message else NEVER)
        for spans in (self.snapshot.all_previews, self.snapshot.all_drafts):
            start, stop = (bisect_left(spans, n, key=attrgetter("after_sequence")) for n in edges)
            for span in spans[start:stop]:
                is_gone = span.is_discarded_by(self.snapshot.moment.frame)
                if not (is_gone and self._holds(span.ended, span.turn_id)):
                    continue
                if isinstance(span, Draft):
                    entries += self._draft(span, is_open=False)
                elif message and span.end_reason == "cut-off" and span.turn_id == message.turn_id:
                    cut_off.append(self._preview(span))
                else:
                    entries.append(self._preview(span))
        return entries, cut_off
