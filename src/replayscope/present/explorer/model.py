"""All that an explorer knows and does. A front end binds keys to it, and paints it."""

import time
from collections.abc import Callable, Hashable, Iterable

from replayscope.capture.notes import Annotation, add_note, read_notes, replace_note
from replayscope.core.diff.diff import Diff
from replayscope.core.model.events import MAIN, Message, Thread
from replayscope.core.model.facts import stamped_by
from replayscope.core.model.findings import Finding
from replayscope.core.query import navigation
from replayscope.core.query.history import History
from replayscope.core.query.search import Hit, Query, search
from replayscope.core.query.snapshot import Moment
from replayscope.core.wording import clip
from replayscope.present.conversation.conversation import Conversation
from replayscope.present.explorer.files import ChangedFiles
from replayscope.present.explorer.playhead import Playhead


class ExplorerModel(Playhead):
    """A jump returns whether it had anywhere to go. `direction` is 1 or -1."""

    def __init__(self, history: History) -> None:
        super().__init__(history)
        self.mark: Moment | None = None
        self.notes: list[Annotation] = []
        self.shows_discarded = self.shows_source = False
        self.thread: str | None = None
        """The conversation that has been picked, of several."""
        self.opened: set[Hashable] = set()
        """The keys of the entries that have been opened."""
        self.files = ChangedFiles(history)
        self.query, self._hit = "", 0
        self.hits: list[Hit] = []
        self.words: list[str] = []
        self._shown_as_sent: Hashable = None
        self._searched = (0, 0.0)
        """How many frames were searched, and the time from which that may be done again."""

    def conversation(self) -> Conversation:
        return Conversation(
            self.history,
            self.snapshot,
            discarded=self.shows_discarded,
            source=self.shows_source,
            source_of=self._shown_as_sent,
            thread=self.thread,
            opened=frozenset(self.opened),
        )

    def conversations(self) -> list[Thread]:
        return [thread for thread in self.history.at().threads if thread.parent_id is None]

    @property
    def current_thread(self) -> str:
        """The conversation that was picked, or else the one that spoke last."""
        top = self.history.threads.messages(self.snapshot, None)
        return self.thread or (top[-1].thread_id if top else MAIN)

    def diff(self) -> Diff:
        """Against the mark or, with none, the moment before."""
        since = self.history.moments.before(self.moment) if self.mark is None else self.mark
        return Diff(*(self.history.at(moment) for moment in sorted((since, self.moment))))

    def step(self, direction: int) -> bool:
        moments = self.history.moments
        return self._jump((moments.after if direction > 0 else moments.before)(self.moment))

    def next_durable(self, direction: int) -> bool:
        return self._jump(navigation.next_durable(self.history, self.moment, direction))

    def next_turn(self, direction: int) -> bool:
        return self._jump(navigation.next_turn(self.history, self.moment, direction))

    def go_to_turn(self, index: int) -> None:
        self.go(navigation.end_of(self.history, self.history.at().turn_logs[index]))

    def next_finding(self, direction: int) -> bool:
        self.survey(now=True)
        frames = (finding.frame for finding in self.landmarks.findings)
        return self._cycle(map(self.history.moments.of_frame, frames), direction)

    def next_troubled_call(self, direction: int) -> bool:
        self.survey(now=True)
        has_moved = self._cycle(self.landmarks.troubled_calls, direction)
        if has_moved:
            for message in self.history.steps.messages(self.snapshot.frame, self.snapshot.frame):
                self._unfold(message)
        return has_moved

    def next_note(self, direction: int) -> bool:
        moments = (note.moment for note in self.notes if 0 <= note.frame <= len(self.history))
        return self._cycle(moments, direction)

    def _jump(self, moment: Moment | None) -> bool:
        if moment is not None:
            self.go(moment)
        return moment is not None

    def _cycle(self, moments: Iterable[Moment], direction: int) -> bool:
        found = sorted(moments)
        wrapped = found[0 if direction > 0 else -1] if found else None
        return self._jump(navigation.nearest(found, self.moment, direction) or wrapped)

    def _unfold(self, message: Message) -> None:
        """Bring a message into the conversation: out of its sub-agent, or another thread."""
        if self.thread != message.thread_id:
            self.thread = None
        nesting = self.conversation().nesting
        self.opened ^= {
            key for key in nesting.lineage(message.thread_id) if not nesting.is_open(key)
        }

    def search(self, text: str) -> None:
        """Go to the first match from here."""
        query = Query(text)
        self._find(query)
        self.query, self.words = text, query.words
        here = 0 if self.is_following else self.snapshot.frame
        self._hit = next((n for n, hit in enumerate(self.hits) if hit.frame >= here), 0)
        self.next_hit(0)

    def _find(self, query: Query) -> None:
        began, last = time.monotonic(), self.history.at()
        self.hits = search(self.history, last, query)
        self._searched = (last.frame, time.monotonic() + 9 * (time.monotonic() - began))

    def advance(self) -> bool:
        """Matches are kept up to date too, without hogging the CPU."""
        frames, not_before = self._searched
        if self.query and frames < len(self.history) and time.monotonic() >= not_before:
            current = self.hits[self._hit].frame if self.hits else 0
            alike = sum(hit.frame == current for hit in self.hits[: self._hit])
            self._find(Query(self.query))
            earlier = sum(hit.frame < current for hit in self.hits)
            self._hit = max(0, min(earlier + alike, len(self.hits) - 1))
        return super().advance()

    def end_search(self) -> None:
        self.query, self.hits, self.words, self._shown_as_sent = "", [], [], None

    def next_hit(self, direction: int) -> bool:
        if not self.hits:
            return False
        self._hit = (self._hit + direction) % len(self.hits)
        hit = self.hits[self._hit]
        self.go(hit.moment(self.history))
        if isinstance(hit.item, Message):
            self._unfold(hit.item)
        else:
            self.thread = None
        self._shown_as_sent = None
        conversation = self.conversation()
        section, key = conversation.place_of(hit)
        self.opened.add(key)
        entries = (entry for entry in conversation.section(section) if entry.key == key)
        shown = " ".join(
            t for e in entries for t in (e.title, e.subject, *(p.text for p in e.parts))
        )
        if not all(word in shown.lower() for word in " ".join(self.words).split()):
            self._shown_as_sent = key  # The match is in something that its presenter leaves out.
        return True

    def place_of_hit(self) -> tuple[int, Hashable] | None:
        """The section and the entry of the current match, while the playhead is at it."""
        hit = self.hits[self._hit] if self.hits else None
        is_here = hit and hit.moment(self.history) == self.moment
        return self.conversation().place_of(hit) if hit and is_here else None

    @property
    def search_status(self) -> str:
        place = f"{self._hit + 1:,} of {len(self.hits):,}" if self.hits else "no match for"
        return self.query and f"{place} “{clip(self.query, 24)}”"

    @property
    def findings_here(self) -> list[Finding]:
        findings, frame = self.landmarks.findings, self.snapshot.frame
        here = findings[stamped_by(findings, frame - 1) : stamped_by(findings, frame)]
        # While frames still arrive, an unfinished turn is no news.
        return [] if self.moment.row else [each for each in here if each.code != "unfinished-turn"]

    def read_notes(self) -> None:
        self.notes = read_notes(self.history)

    @property
    def notes_here(self) -> list[Annotation]:
        return [note for note in self.notes if note.moment == self.moment]

    def write_note(self, text: str) -> None:
        """Change the note at this moment, or leave one. No text removes it."""
        (frame, row), history = self.moment, self.history
        if here := self.notes_here:
            replace_note(history, here[-1], text)
        elif text:
            add_note(history.source, Annotation(frame, text, row, history.session_id))
        self.read_notes()


JUMPS: dict[str, tuple[Callable[[ExplorerModel, int], bool], str]] = {
    "step": (ExplorerModel.step, ""),
    "durable": (ExplorerModel.next_durable, ""),
    "turn": (ExplorerModel.next_turn, ""),
    "finding": (ExplorerModel.next_finding, "There are no findings."),
    "tool": (ExplorerModel.next_troubled_call, "No tool call failed or is open."),
    "note": (ExplorerModel.next_note, "There are no notes."),
}
"""Each with what to say when there is nowhere to go."""
