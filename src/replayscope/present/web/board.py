"""The board as a table in a browser."""

from replayscope.core.json_values import Object
from replayscope.core.wording import clip
from replayscope.present.board.model import COLUMNS, Board, Sessions
from replayscope.present.media import html
from replayscope.present.text import inert_line, joined

_PAGE = 100


class BoardList:
    def __init__(self, sessions: Sessions) -> None:
        self._board, self._most = Board(sessions), _PAGE
        self.search = self._board.search
        self._chosen: str | None = None

    def act(self, action: str, value: str) -> str | None:
        """Returns the id of a session that is to be opened."""
        if action == "open":
            self._chosen = bytes.fromhex(value).decode()
            return self._chosen
        if action == "filter":
            self._board.narrow(value)
        elif action == "sort":
            self._board.sort_by(int(value))
        elif action == "point":
            self._board.hold_still()
        self._most += _PAGE * (action == "more")
        return None

    def view(self, problem: str = "", most: int | None = None) -> Object:
        board = self._board
        board.refresh()
        shown = board.rows[: most or self._most]
        rows = [
            (row.key.encode().hex(), [(look, clip(text, 44)) for look, text in board.cells(row)])
            for row in shown
        ]
        table = html.macro(
            "sessions",
            [(number, column.title) for number, column in enumerate(COLUMNS)],
            rows,
            self._chosen and self._chosen.encode().hex(),
            board.column,
            board.is_falling,
            len(board.rows) - len(rows),
            template="panes.html",
        )
        return {"side": table, "status": inert_line(joined(board.summary, problem))}
