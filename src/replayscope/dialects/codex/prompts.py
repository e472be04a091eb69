"""Tells a person's prompt from what Codex adds in the user's role: only a prompt has a twin."""

from collections.abc import Callable

from replayscope.dialects.codex.messages import Said


class Prompts:
    """An item and its twin event may come in either order, so each waits for the other."""

    def __init__(self, prompt: Callable[[Said], None], note: Callable[[Said], None]) -> None:
        self._prompt, self._note = prompt, note
        self._item: Said | None = None
        self._twin: Said | None = None
        self._has_twins = False

    def take_item(self, said: Said) -> None:
        self.settle_item()
        if self._twin is None:
            self._item = said
        elif said.is_twin_of(self._twin.text):
            self._twin = None
            self._prompt(said)
        else:
            self._note(said)

    def take_twin(self, twin: Said, *, is_due: bool) -> None:
        """Where a prompt is due, their words need not agree."""
        said, self._has_twins = self._item, True
        if said and (said.is_twin_of(twin.text) or (is_due and said.looks_typed)):
            self._item = None
            self._prompt(said)
        else:
            self.settle()
            self._twin = twin

    def settle_item(self) -> None:
        if said := self._item:
            self._item = None
            is_prompt = said.looks_typed and not self._has_twins  # The oldest logs have none.
            (self._prompt if is_prompt else self._note)(said)

    def settle(self) -> None:
        """Nothing can come for what still waits."""
        if self._item:
            self.settle_item()
        if twin := self._twin:
            self._twin = None
            self._prompt(twin)
