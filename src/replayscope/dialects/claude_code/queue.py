"""Prompts typed while the agent works. Each release records them in other lines, or in several."""

from replayscope.core.json_values import Object, dumps
from replayscope.core.model.blocks import text_in
from replayscope.dialects.claude_code.lines import content_of


def as_content(value: object) -> bytes | None:
    return content_of(dumps(value)) if value and isinstance(value, str | list) else None


class PromptQueue:
    def __init__(self) -> None:
        self._waiting: list[bytes] = []
        self.absorbed: list[bytes] = []
        """Taken into the running turn. An attachment may yet give each of them whole."""
        self._shown: list[str] = []

    def operate(self, line: Object) -> None:
        operation, content = line.get("operation"), as_content(line.get("content"))
        if operation == "enqueue":
            self._waiting += [content] if content else []
        elif operation == "popAll":
            self._waiting = []
        elif operation in ("remove", "dequeue"):
            named = [
                each for each in self._waiting if content and text_in(each) == text_in(content)
            ]
            taken = next(iter(named or ([] if content else self._waiting)), content)
            if taken in self._waiting:
                self._waiting.remove(taken)
            if taken and text_in(taken) in self._shown:
                self._shown.remove(text_in(taken))
            elif taken:
                self.absorbed.append(taken)

    def shown_as(self, content: bytes) -> None:
        """An attachment or a user's line holds these words, perhaps of several prompts."""
        if not (self._waiting or self.absorbed):
            return
        text = text_in(content)

        def is_held(prompt: bytes) -> bool:
            said = text_in(prompt).strip()
            return said.split(" ")[0] in text if said.startswith("/") else said in text

        if any(map(is_held, self.absorbed)):
            self.absorbed = [each for each in self.absorbed if not is_held(each)]
        else:
            self._shown += [text_in(each) for each in self._waiting if is_held(each)]

    def take_absorbed(self) -> list[bytes]:
        taken, self.absorbed = self.absorbed, []
        return taken
