"""The files that a session's tool calls have changed."""

import time
from bisect import insort
from collections.abc import Iterator
from operator import attrgetter
from typing import NamedTuple

from replayscope.core.model import blocks
from replayscope.core.model.events import Message
from replayscope.core.model.facts import stamped_by
from replayscope.core.query.history import History
from replayscope.core.query.snapshot import Snapshot
from replayscope.core.wording import count_of
from replayscope.present.conversation.entry import Entry
from replayscope.present.conversation.saved import call_at
from replayscope.present.parts.edits import changes_text, lines_changed
from replayscope.present.parts.part import Part
from replayscope.present.text import joined

_FRAMES_AT_A_TIME = 50


class Edit(NamedTuple):
    frame: int
    """Of the result that says that it was made."""
    call: Message
    position: int
    part_number: int
    added: int
    removed: int
    """These two are totals: of this edit and the file's earlier ones."""


class ChangedFile(NamedTuple):
    path: str
    edits: int
    added: int
    removed: int

    @property
    def counts(self) -> str:
        return joined(changes_text(self.added, self.removed), count_of(self.edits, "edit"))


class ChangedFiles:
    """Each edit has to be diffed, so the history is read a little at a time."""

    def __init__(self, history: History) -> None:
        self._history, self._read = history, 0
        self._edits: dict[str, list[Edit]] = {}
        self._paths: list[str] = []

    def read_until(self, frame: int, seconds: float = float("inf")) -> bool:
        """Whether it got there in time."""
        deadline, last = time.monotonic() + seconds, self._history.at()
        steps = self._history.steps
        while self._read < frame and time.monotonic() < deadline:
            first, self._read = self._read + 1, min(self._read + _FRAMES_AT_A_TIME, last.frame)
            said = steps.messages(first, self._read) + steps.additions(first, self._read)
            for message in sorted(said, key=attrgetter("frame")):
                self._take(message, last)
        return self._read >= frame

    def _take(self, message: Message, last: Snapshot) -> None:
        for result in blocks.outlines(message.raw_content):
            is_success = result.tool_use_id and not result.has_failed
            call = is_success and self._history.tools.call(str(result.tool_use_id), message, last)
            if not call:
                continue
            for number, part in enumerate(self._parts(call.message, call.position)):
                if part.kind != "diff":
                    continue
                if part.name not in self._edits:
                    insort(self._paths, part.name)
                edits = self._edits.setdefault(part.name, [])
                added, removed = lines_changed(part)
                added, removed = (
                    (added + edits[-1].added, removed + edits[-1].removed)
                    if edits
                    else (added, removed)
                )
                edits.append(
                    Edit(message.frame, call.message, call.position, number, added, removed)
                )

    def _parts(self, call: Message, position: int) -> list[Part]:
        return list(call_at(call.raw_content, position, self._history.traits.folder).parts)

    def at(self, frame: int) -> list[ChangedFile]:
        """By path. A rewind takes messages back, but not what they did to a file."""
        counted = ((path, stamped_by(self._edits[path], frame)) for path in self._paths)
        return [ChangedFile(path, n, *self._edits[path][n - 1][-2:]) for path, n in counted if n]

    def edits_of(self, file: ChangedFile) -> list[Edit]:
        return self._edits[file.path][: file.edits]

    def diff_of(self, edit: Edit) -> Part:
        return self._parts(edit.call, edit.position)[edit.part_number]

    def entries(self, frame: int, *, full: bool) -> Iterator[Entry]:
        for file in self.at(frame):
            diffs = tuple(map(self.diff_of, self.edits_of(file))) if full else ()
            yield Entry(None, "tool", "good", "✎", file.path, file.counts, diffs)
