"""One thread's messages, and what a rollback takes from them."""

import re
from datetime import datetime

from msgspec import Struct

from replayscope.core.json_values import Object, dumps_to_keep
from replayscope.core.model.events import UNNUMBERED, Message
from replayscope.dialects.names import Names

_FROM_THE_CLIENT = re.compile(r"\s*(?:<\S|# \S+\.md)").match


class Said(Struct, gc=False):
    """What a line holds, before it has a role and a turn."""

    id: str | None
    content: list[Object]
    time: datetime | None
    ordinal: int | None

    @property
    def text(self) -> str:
        return "".join(str(block.get("text", "")) for block in self.content)

    @property
    def looks_typed(self) -> bool:
        return not _FROM_THE_CLIENT(self.text)

    def is_twin_of(self, told: str) -> bool:
        return "".join(told.split()) in "".join(self.text.split()) if told else self.has_files

    @property
    def has_files(self) -> bool:
        return any(block.get("type") != "text" for block in self.content)


class Messages:
    def __init__(self, thread_id: str, names: Names) -> None:
        self._thread_id, self._names = thread_id, names
        self._standing: list[str] = []
        self._ordinals: list[int | None] = []
        """Those of their lines."""
        self._prompts: list[int] = []
        """Where among those each prompt is."""

    def add(self, role: str, said: Said, turn_id: str | None, label: str | None = None) -> Message:
        name = self._names.unique(said.id or role)
        if role == "user" and label is None:
            self._prompts.append(len(self._standing))
        self._standing.append(name)
        self._ordinals.append(said.ordinal)
        content = dumps_to_keep(said.content)
        return Message(
            name, UNNUMBERED, role, content, turn_id, said.time, None, label, self._thread_id
        )

    def without_last_prompts(self, count: int) -> list[str]:
        """Returns the ids of what goes, as the next does."""
        return self._cut(self._prompts[-count:][0]) if count > 0 and self._prompts else []

    def without_lines_from(self, ordinal: int) -> list[str]:
        later = (n for n, own in enumerate(self._ordinals) if (own or 0) >= ordinal)
        return self._cut(next(later, len(self._standing)))

    def _cut(self, place: int) -> list[str]:
        gone = self._standing[place:]
        del self._standing[place:], self._ordinals[place:]
        while self._prompts and self._prompts[-1] >= place:
            self._prompts.pop()
        return gone
