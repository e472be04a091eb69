"""The explorer's widget: it ties the model to a browser, to Python's traits and to the clock."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import traitlets

from replayscope.api.history import History, Snapshot
from replayscope.core.errors import ReplayscopeError
from replayscope.core.query.snapshot import Moment
from replayscope.notebook.widget import Painted, SavedCopy
from replayscope.present.explorer.model import ExplorerModel
from replayscope.present.media import html
from replayscope.present.web import component
from replayscope.present.web.screen import BrowserScreen

_TICK, _PLAYING_TICK, _SAVING_PAUSE = 0.15, 0.03, 0.4


def _named(moment: Moment | None) -> int | Moment | None:
    return moment if moment is None or moment.row else moment.frame


class Explorer(Painted):
    """`moment` and `mark` are traits: set them to anything that `history.at` takes."""

    moment = traitlets.Any(0)
    mark = traitlets.Any(None)

    def __init__(self, history: History, moment: Moment | None = None) -> None:
        super().__init__(component.skeleton(has_python=True), component.KEYS)
        self.history = history
        self._screen = BrowserScreen(ExplorerModel(history))
        self._copy = SavedCopy(self.saved_class)
        self.on_rest: Callable[[], None] = self._save
        """Called once the screen has stopped changing."""
        self._ticker: threading.Thread | None = None
        self._has_browser = False
        self._unsaved_since: float | None = None
        model = self._screen.model
        model.survey(now=True)
        with suppress(ReplayscopeError):  # Notes that cannot be read must not hide the session.
            model.read_notes()
        if moment is not None:
            model.go(moment)
        getattr(history, "yield_to_next", lambda: None)()
        self._paint()

    @property
    def snapshot(self) -> Snapshot:
        return self.history.at(self.moment)

    @property
    def _is_live(self) -> bool:
        return bool(getattr(self.history, "running", False))

    @traitlets.validate("moment", "mark")
    def _take(self, proposal: Any) -> int | Moment | None:
        """They read back as a frame number, or as a `Moment` where that is reconstructed."""
        with self._lock:
            name, value, model = proposal["trait"].name, proposal["value"], self._screen.model
            is_cleared = name == "mark" and value is None
            moment = None if is_cleared else self.history.moments.resolve(value)
            if name == "mark":
                model.mark = moment
                self._screen.pane = self._screen.pane if is_cleared else "diff"
            elif moment is not None:
                model.follow() if value == -1 else model.go(moment)
                self._screen.moved()
            self._send_view()
            self.on_rest()
            return _named(model.mark if name == "mark" else model.moment)

    def act(self, action: str, value: str = "", token: str | None = None) -> None:
        """Do what the browser asks for."""
        if action == "hello":
            self._has_browser = True
            self._screen.forget_what_was_painted()
        elif action == "stop":
            self.stop()
        else:
            self._screen.act(action, value, is_live=self._is_live)
        self._paint({"ack": token} if token else {"isWhole": action == "hello"})

    def _send_view(self, extra: dict[str, Any] | None = None) -> None:
        if self._has_browser:
            state = str(getattr(self.history, "status", ""))
            if news := self._screen.news(is_live=self._is_live, state=state) | (extra or {}):
                self.send(news)
        self._unsaved_since = self._unsaved_since or time.monotonic()
        if self._ticker is None:
            self._ticker = threading.Thread(target=self._tick, name="replayscope", daemon=True)
            self._ticker.start()

    def _paint(self, extra: dict[str, Any] | None = None) -> None:
        model = self._screen.model
        self._send_view(extra)
        for name, moment in (("moment", model.moment), ("mark", model.mark)):
            self._mirror(name, _named(moment))

    def _mirror(self, name: str, value: int | Moment | None) -> None:
        """An observer may well set the trait in turn, and then that counts."""
        old = getattr(self, name)
        if old != value:
            self._trait_values[name] = value
            self._notify_trait(name, old, value)

    def _tick(self) -> None:
        """Runs only while there is something to wait for."""
        drawn: object = None
        while True:
            with self._lock:
                if self.comm is None:
                    return
                model, is_live = self._screen.model, self._is_live
                has_moved = model.advance()
                model.survey(now=not is_live)
                if has_moved and not model.is_following:
                    self._screen.moved()
                status = str(getattr(self.history, "status", ""))
                state = (
                    self.history.version,
                    model.landmarks.version,
                    status,
                    is_live,
                    model.is_playing,
                )
                is_reading = self._screen.pane == "files" and not model.files.read_until(
                    model.snapshot.frame, 0
                )
                if has_moved or is_reading or (drawn or state) != state or (is_live and not drawn):
                    self._paint()
                drawn = state
                if self._unsaved_since and time.monotonic() > self._unsaved_since + _SAVING_PAUSE:
                    self._unsaved_since = None
                    self.on_rest()
                if not (is_live or model.is_playing or is_reading or self._unsaved_since):
                    self._ticker = None
                    return
                pause = _PLAYING_TICK if model.is_playing or is_reading else _TICK
                del model
            time.sleep(pause)

    def as_html(self) -> str:
        """What is on screen, for a notebook that has no kernel."""
        model = self._screen.model
        changes = "" if model.mark is None else html.diff_html(model.diff(), 10, 400)
        return html.conversation_html(self.history, model.conversation(), model.opened) + changes

    def _save(self) -> None:
        if self._copy.is_displayed:
            self._copy.update(self.as_html(), repr(self.history))

    def _ipython_display_(self) -> None:
        with self._lock:
            self._copy.display_with(self, self.as_html(), repr(self.history))

    def stop(self) -> None:
        """Stop following, if the history is live. The widget stays."""
        getattr(self.history, "stop", lambda: None)()

    def close(self) -> None:
        """A session that is being followed goes on being recorded."""
        with self._lock:
            super().close()
            for name in ("history", "_screen"):
                self.__dict__.pop(name, None)
