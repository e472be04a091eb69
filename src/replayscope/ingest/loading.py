"""Folds a file or a pipe, and picks a session from it."""

import io
import threading

from replayscope.capture.files import Input, StrPath, naming
from replayscope.core.errors import MixedSessionsError, ReplayscopeError
from replayscope.core.fold.fold import STALL_SECONDS
from replayscope.core.fold.ledger import Ledger
from replayscope.core.wording import clip
from replayscope.ingest.reader import Reader


class Source:
    """An input on its way into a reader."""

    def __init__(self, path: StrPath | io.BufferedReader, stall_after: float = STALL_SECONDS):
        self.input, self.reader = Input(path), Reader(stall_after)

    def close(self) -> None:
        self.input.close()

    def step(self) -> bool:
        """Fold the next chunk. False at the end of what there is."""
        data = self.input.read()
        if self.input.is_plain:
            self.reader.keep_by_path(self.input.path)
        self.reader.feed(data)
        return bool(data)

    def read_all(self, stop: threading.Event | None = None) -> None:
        while self.step():
            if stop and stop.is_set():
                return
        self.reader.finish(torn=self.input.is_cut_short)

    @property
    def settled(self) -> int:
        """How much of the file has been read for good: a recorder may replace a torn last line."""
        return self.input.position - (self.reader.unfinished if self.input.is_plain else 0)

    def rewind_unfinished(self) -> None:
        if self.input.is_plain:
            self.input.rewind(len(self.reader.take_back()))


def read_sessions(path: StrPath, stall_after: float = STALL_SECONDS) -> list[Ledger]:
    with naming(path):
        source = Source(path, stall_after)
        try:
            source.read_all()
        finally:
            source.close()
        return source.reader.ledgers


def session_name(ledger: Ledger) -> str:
    return ledger.session_id or ledger.format


def choose(ledgers: list[Ledger], session: str | None) -> Ledger:
    names = tuple(map(session_name, ledgers))
    if session in names:
        return ledgers[names.index(session)]
    if session is None and len(ledgers) == 1:
        return ledgers[0]
    listed = ", ".join(map(clip, names[:20])) + (", …" if len(names) > 20 else "")
    if session is None:
        advice = "choose one with --session, or session= in Python"
        raise MixedSessionsError(f"it holds {len(names)} sessions ({listed}); {advice}", names)
    raise ReplayscopeError(f"it holds no session {clip(session)}, only {listed}")
