"""The main thread's line of parents, which shows when a person went back to an earlier point."""

from bisect import bisect_left


class Chain:
    def __init__(self) -> None:
        self.messages: list[str] = []
        """The ids of those that stand."""
        self._prompts: list[int] = []
        self._places: dict[str | None, tuple[int, str | None]] = {}
        """By line: how many messages stood once it was written, and the last of them."""
        self._is_compacted = False

    def add(self, message_id: str, *, is_prompt: bool) -> None:
        if is_prompt:
            self._prompts.append(len(self.messages))
        self.messages.append(message_id)

    def note(self, uuid: str | None) -> None:
        if uuid and self.messages:
            self._places[uuid] = (len(self.messages), self.messages[-1])

    def note_aside(self, uuid: str | None, parent: str | None) -> None:
        """A line that is no message stands where its parent does."""
        if uuid and (parent in self._places or not self.messages):
            self._places[uuid] = self._places.get(parent, (0, None))
        else:
            self.note(uuid)

    def compacted(self) -> None:
        self._is_compacted = True

    def rewind_to(self, parent: str | None) -> list[str]:
        """The messages that a prompt with this parent leaves behind. None is the very start."""
        count, last = (0, None) if parent is None else self._places.get(parent, (-1, None))
        stands = count == 0 or (count > 0 and self.messages[count - 1 : count] == [last])
        later = bisect_left(self._prompts, count)
        # Parallel calls and hooks branch too, but never around a prompt.
        if not stands or later == len(self._prompts) or (parent is None and self._is_compacted):
            return []
        first = self._prompts[later]
        gone = self.messages[first:]
        del self.messages[first:], self._prompts[later:]
        return gone
