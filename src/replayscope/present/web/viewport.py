"""The part of a conversation that is in a browser."""

from collections.abc import Container, Hashable

from replayscope.present.conversation.conversation import Conversation
from replayscope.present.media.html_entries import EntryWriter

_CHARACTERS_AT_A_TIME = 12_000
_SECTIONS_AT_A_TIME, _MOST_SECTIONS = 30, 150
Drawn = tuple[Hashable, str]
"""An entry's key and its HTML."""


class Viewport:
    """At first the end. It stays put once the reader has scrolled away or opened something."""

    def __init__(self, *, images: bool = True) -> None:
        self._images = images
        self.start: int | None = None
        self.stop: int | None = None
        self.shown = range(0)

    def reset(self) -> None:
        self.start = self.stop = None

    def pin(self) -> None:
        self.start = self.shown.start

    def around(self, section: int) -> None:
        self.start, self.stop = max(0, section - 3), section + 8

    def earlier(self) -> None:
        self.start = max(0, self.shown.start - _SECTIONS_AT_A_TIME)

    def later(self) -> None:
        self.stop = self.shown.stop + _SECTIONS_AT_A_TIME
        self.start = max(self.shown.start, self.stop - _MOST_SECTIONS)

    def draw(self, conversation: Conversation, opened: Container[Hashable]) -> list[Drawn]:
        writer, length = EntryWriter(full=True, images=self._images), len(conversation)

        def section(index: int) -> list[Drawn]:
            drawn = []
            for entry in conversation.section(index):
                is_agent, key = entry.kind == "agent", entry.key
                is_open = conversation.nesting.is_open(key) if is_agent else key in opened
                drawn.append((key, writer.in_explorer(entry, is_open=is_open)))
            return drawn

        if self.start is not None and self.start < length:
            self.stop = None if self.stop is None or self.stop >= length else self.stop
            self.shown = range(self.start, min(self.stop or length, self.start + _MOST_SECTIONS))
            return [each for index in self.shown for each in section(index)]
        drawn: list[Drawn] = []
        start = length
        while start > max(0, length - _SECTIONS_AT_A_TIME) and not _is_full(drawn):
            start -= 1
            drawn[:0] = section(start)
        self.shown = range(start, length)
        return drawn


def _is_full(drawn: list[Drawn]) -> bool:
    return sum(len(html) for _, html in drawn) > _CHARACTERS_AT_A_TIME
