"""`rs.explore`, and the session picker that it puts before a scan."""

from os import PathLike
from typing import TYPE_CHECKING

import ipywidgets as w

from replayscope.api.history import History, load
from replayscope.capture.files import StrPath
from replayscope.core.errors import ReplayscopeError
from replayscope.core.json_values import Object
from replayscope.core.wording import count_of
from replayscope.notebook.explorer import Explorer
from replayscope.present.media import html
from replayscope.present.text import inert_line, joined

if TYPE_CHECKING:
    from replayscope.api.scanning import Scan


class SessionExplorer(w.VBox):  # type: ignore[misc]
    """Picks a session of a scan, the most troubled first, and explores it."""

    def __init__(self, scan: "Scan") -> None:
        rows = scan.troubled_first()
        self._scan = scan
        self._options = [(_label(row), row["session_id"]) for row in rows]
        self.explorer: Explorer | None = None
        self.sessions = w.Dropdown(layout=w.Layout(width="620px"))
        self.filter = w.Text(placeholder=f"Narrow down {len(rows):,} sessions")
        self._bar = w.HBox([self.sessions, self.filter])
        super().__init__([self._bar])
        self.sessions.observe(lambda change: self._open(change["new"]), "value")
        self.filter.observe(lambda _: self._offer(), "value")
        self._offer()

    def _offer(self) -> None:
        wanted = [each for each in self._options if self.filter.value.lower() in each[0].lower()]
        self.sessions.options = [("Choose a session…", None), *wanted[:1000]]

    def _open(self, session_id: str | None) -> None:
        if session_id is None:
            return
        if self.explorer is not None:
            self.explorer.close()
        try:
            self.explorer = Explorer(self._scan.load(session_id))
            self.children = [self._bar, self.explorer]
        except ReplayscopeError as error:
            self.children = [self._bar, w.HTML(html.styled(html.remark(str(error))))]


def _label(row: Object) -> str:
    return inert_line(
        joined(
            row["session_id"],
            count_of(row["turns"], "turn"),
            row["failed_turns"] and f"{row['failed_turns']} failed",
            *row["models"] or (),
            row["failing_tools"] and f"✗ {', '.join(row['failing_tools'])}",
        )
    )


def explore(source: "History | Scan | StrPath") -> Explorer | SessionExplorer:
    """The widget for a history, live or not, or a file; for a scan, a session picker first."""
    if isinstance(source, History):
        return Explorer(source)
    if isinstance(source, str | PathLike):
        return Explorer(load(source))
    return SessionExplorer(source)
