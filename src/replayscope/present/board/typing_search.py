"""A search of sessions' content that keeps up with typing, off the screen's thread."""

import threading
from collections.abc import Callable, Set
from contextlib import suppress

from replayscope.core.errors import ReplayscopeError

_PAUSE, _SHORTEST = 0.25, 3


class TypingSearch:
    """`find` gives the keys of the sessions with a hit. Only the latest text is searched for."""

    def __init__(self, find: Callable[[str], Set[str]]) -> None:
        self._find, self._text, self._running = find, "", threading.Lock()
        self.found: Set[str] = frozenset()
        self.is_busy = False
        self.on_found: Callable[[], None] = lambda: None

    def ask(self, text: str) -> None:
        self._text, self.found, self.is_busy = text, frozenset(), len(text.strip()) >= _SHORTEST
        if self.is_busy:
            timer = threading.Timer(_PAUSE, self._search, [text])
            timer.daemon = True
            timer.start()

    def _search(self, text: str) -> None:
        found: Set[str] = frozenset()
        with self._running:
            with suppress(ReplayscopeError):  # It may be half typed.
                found = self._find(text) if text == self._text else found
            if text == self._text:
                self.found, self.is_busy = found, False
                self.on_found()
