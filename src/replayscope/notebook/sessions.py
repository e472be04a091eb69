"""`rs.explore`, and the list of sessions that it puts before a scan."""

import threading
import time
from collections.abc import Callable
from os import PathLike

import ipywidgets

from replayscope.api.fleet import LiveSessions
from replayscope.api.history import History, Snapshot, load
from replayscope.api.tailing import Tailed
from replayscope.capture.files import StrPath
from replayscope.core.errors import ReplayscopeError
from replayscope.notebook.explorer import Explorer
from replayscope.notebook.widget import Painted, SavedCopy
from replayscope.present.media import html
from replayscope.present.web.board import BoardList
from replayscope.present.web.session_list import SKELETON, SessionList
lazy from replayscope.api.scanning import Scan

_TICK, _SAVE_EVERY = 0.5, 5.0


class SessionTable(Painted):
    def __init__(self, sessions: SessionList | BoardList, on_open: Callable[[str], None]) -> None:
        super().__init__(SKELETON, None, "rs-sessions")
        self.sessions, self._on_open, self._problem = sessions, on_open, ""
        self._shown: object = None
        sessions.search.on_found = self._refresh

    def act(self, action: str, value: str = "", token: str | None = None) -> None:
        try:
            if session_id := self.sessions.act(action, value):
                self._problem = ""
                self._on_open(session_id)
        except ReplayscopeError as error:
            self._problem = str(error)
        view = self.sessions.view(self._problem)
        if view != self._shown or action == "hello":
            self._shown = view
            self.send(view | {"isWhole": True})

    def _refresh(self) -> None:
        self._receive(self, {"action": "refresh"}, None)

    def keep_up(self, is_running: Callable[[], bool], on_change: Callable[[], None]) -> None:
        was_running, saved_at = True, 0.0
        while was_running and self.comm is not None:
            was_running = is_running()
            self._refresh()
            if not was_running or time.monotonic() > saved_at + _SAVE_EVERY:
                on_change()
                saved_at = time.monotonic()
            time.sleep(_TICK)


class SessionExplorer(ipywidgets.VBox):  # type: ignore[misc]
    """Sessions, the most troubled first. `explorer` is that of the one last opened."""

    def __init__(self, source: Scan | LiveSessions) -> None:
        self._source = source
        self.explorer: Explorer | None = None
        listed = (
            BoardList(source)
            if isinstance(source, LiveSessions)
            else SessionList(source.troubled_first(), source.holding)
        )
        self.table = SessionTable(listed, self.choose)
        self._copy = SavedCopy(self.table.saved_class)
        super().__init__([self.table])
        if isinstance(source, LiveSessions):
            source.yield_to_next()
            work = (lambda: source.running, self._save)
            threading.Thread(
                target=self.table.keep_up, args=work, name="replayscope", daemon=True
            ).start()

    def choose(self, session_id: str) -> None:
        source = self._source
        history = (
            Tailed(source.fetch(session_id))
            if isinstance(source, LiveSessions)
            else source.load(session_id)
        )
        earlier, self.explorer = self.explorer, Explorer(history)
        self.explorer.on_rest, listed = self._save, self.table.sessions
        if isinstance(listed, SessionList) and (query := listed.query_that_found(session_id)):
            self.explorer.act("search", query)
        self.children = [self.table, self.explorer]
        if earlier is not None:
            earlier.stop()
            earlier.close()
        self._save()

    def _as_html(self) -> str:
        view = self.table.sessions.view(most=10)
        opened = self.explorer.as_html() if self.explorer else ""
        return html.remark(view["status"]) + str(view["side"]) + opened

    def _save(self) -> None:
        if self._copy.is_displayed:
            self._copy.update(self._as_html(), repr(self._source))

    def _ipython_display_(self) -> None:
        self._copy.display_with(self, self._as_html(), repr(self._source))

    def close(self) -> None:
        """Sessions that are being followed go on being recorded."""
        explorer, self.explorer = self.explorer, None
        if explorer is not None:
            explorer.stop()
        for child in self.children:
            child.close()
        super().close()


def explore(
    source: History | Snapshot | Scan | LiveSessions | StrPath,
) -> Explorer | SessionExplorer:
    """The widget for a history, live or not, a moment or a file; or the list of many sessions."""
    if isinstance(source, Snapshot):
        return Explorer(source.history, source.moment)
    if isinstance(source, History):
        return Explorer(source)
    if isinstance(source, str | PathLike):
        return Explorer(load(source))
    if not (isinstance(source, LiveSessions) or hasattr(source, "troubled_first")):
        kind = type(source).__name__
        raise ReplayscopeError(
            f"cannot explore a {kind}: give a history, a snapshot, a scan or a file"
        )
    return SessionExplorer(source)
