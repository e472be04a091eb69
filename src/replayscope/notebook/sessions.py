"""`rs.explore`, and the list of sessions that it puts before a scan."""

from collections.abc import Callable
from os import PathLike
from typing import TYPE_CHECKING

import ipywidgets

from replayscope.api.history import History, Snapshot, load
from replayscope.capture.files import StrPath
from replayscope.core.errors import ReplayscopeError
from replayscope.notebook.explorer import Explorer
from replayscope.notebook.widget import Painted, SavedCopy
from replayscope.present.web.session_list import SKELETON, SessionList

if TYPE_CHECKING:
    from replayscope.api.scanning import Scan


class SessionTable(Painted):
    def __init__(self, sessions: SessionList, on_open: Callable[[str], None]) -> None:
        super().__init__(SKELETON, None, "rs-sessions")
        self.sessions, self._on_open = sessions, on_open

    def act(self, action: str, value: str = "", token: str | None = None) -> None:
        problem = ""
        try:
            if session_id := self.sessions.act(action, value):
                self._on_open(session_id)
        except ReplayscopeError as error:
            problem = str(error)
        self.send(self.sessions.view(problem) | {"isWhole": True})


class SessionExplorer(ipywidgets.VBox):  # type: ignore[misc]
    """A scan's sessions, the most troubled first. `explorer` is that of the one last opened."""

    def __init__(self, scan: "Scan") -> None:
        self._scan = scan
        self.explorer: Explorer | None = None
        self.table = SessionTable(SessionList(scan.troubled_first()), self.choose)
        self._copy = SavedCopy(self.table.saved_class)
        super().__init__([self.table])

    def choose(self, session_id: str) -> None:
        earlier, self.explorer = self.explorer, Explorer(self._scan.load(session_id))
        self.explorer.on_rest = self._save
        self.children = [self.table, self.explorer]
        if earlier is not None:
            earlier.close()
        self._save()

    def _as_html(self) -> str:
        return self.table.sessions.as_html() + (self.explorer.as_html() if self.explorer else "")

    def _save(self) -> None:
        self._copy.update(self._as_html(), repr(self._scan))

    def _ipython_display_(self) -> None:
        self._copy.display_with(self, self._as_html(), repr(self._scan))

    def close(self) -> None:
        for child in self.children:
            child.close()
        self.explorer = None
        super().close()


def explore(source: "History | Snapshot | Scan | StrPath") -> Explorer | SessionExplorer:
    """The widget for a history, live or not, a moment or a file; for a scan, its sessions."""
    if isinstance(source, Snapshot):
        return Explorer(source.history, source.moment)
    if isinstance(source, History):
        return Explorer(source)
    if isinstance(source, str | PathLike):
        return Explorer(load(source))
    if not hasattr(source, "troubled_first"):
        kind = type(source).__name__
        raise ReplayscopeError(
            f"cannot explore a {kind}: give a history, a snapshot, a scan or a file"
        )
    return SessionExplorer(source)
