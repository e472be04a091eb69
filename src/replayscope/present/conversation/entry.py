"""One thing in a conversation: a line, and the parts that it opens to."""

from collections.abc import Hashable
from typing import Literal, NamedTuple

from replayscope.core.wording import clip
from replayscope.present.parts.part import Part
from replayscope.present.text import Pieces, Tone, inert_line

EntryKind = Literal["turn", "message", "aside", "tool", "agent", "preview", "discarded", "notice"]


class Entry(NamedTuple):
    """Its strings are raw transcript text: a renderer makes them inert."""

    key: Hashable
    kind: EntryKind
    tone: Tone
    glyph: str
    title: str
    detail: str = ""
    parts: tuple[Part, ...] = ()
    turn_id: str | None = None
    subject: str = ""
    """What follows the title, such as the file that was edited."""
    depth: int = 0
    """How many sub-agents down it is."""
    is_continued: bool = False
    """It goes on from the entry before, and needs no line of its own."""
    anchors: tuple[str, ...] = ()

    @property
    def is_speech(self) -> bool:
        """Prompts and answers are kept whole, where tools' blocks are shortened."""
        return self.kind in ("message", "preview") or (
            self.kind == "discarded" and not self.subject
        )

    @property
    def heading(self) -> Pieces:
        is_quiet = self.kind == "aside"
        title = f"{self.glyph} {self.title[:200]}{':' * (is_quiet and bool(self.subject))}"
        pieces = [
            (self.tone if is_quiet else f"{self.tone} bold", title),
            ("muted" if is_quiet else "", self.subject and f" {self.subject[:400]}"),
            ("muted", self.detail and f"  {clip(self.detail, 400)}"),
        ]
        return [(look, inert_line(text)) for look, text in pieces if text]
