"""Folds a file or a pipe, with the other files of its session, and picks a session from it."""

import io
import os
import threading
from collections.abc import Sequence
from contextlib import closing

from replayscope.capture.files import Input, StrPath, display_name, naming
from replayscope.core.errors import MixedSessionsError, ReplayscopeError
from replayscope.core.model.traits import PATIENCE, Patience
from replayscope.core.query.history import History
from replayscope.core.wording import clip
from replayscope.ingest.reader import Reader
from replayscope.ingest.weaving import Weaver
lazy from replayscope.capture.folders import expand


class Source:
    """An input on its way into a reader."""

    def __init__(self, path: StrPath | io.BufferedReader, patience: Patience = PATIENCE) -> None:
        self.input, self.reader = Input(path), Reader(patience)
        self.weaver: Weaver | None = None

    def close(self) -> None:
        self.input.close()

    @property
    def _is_woven(self) -> bool:
        return bool(self.weaver and self.weaver.files)

    @property
    def will_open(self) -> bool:
        return self.reader.is_recognised or self._is_woven

    def step(self) -> bool:
        """Read the next chunk. False at the end of what there is."""
        data, path = self.input.read(), self.input.path
        if self.weaver is None and data and path and self.input.is_file:
            self.reader.splitter.keep_by_path(path if self.input.is_plain else None)
            self.weaver = Weaver(path, data)
        if self.weaver and self._is_woven:
            self.reader.splitter.feed(data, self.weaver.main.receive)
        else:
            self.reader.feed(data)
        return bool(data)

    def weave(self) -> None:
        """Fold what has been read of a session that has several files."""
        if self.weaver and self._is_woven:
            self.reader.splitter.finish(self.weaver.main.receive)
            self.weaver.weave(self.reader.place)

    def finish(self) -> None:
        self.weave()
        self.reader.finish(
            torn=self.input.is_cut_short, beside=bool(self.weaver and self.weaver.is_torn)
        )

    def read_all(self, stop: threading.Event | None = None) -> None:
        while self.step():
            if stop and stop.is_set():
                return
        self.finish()

    @property
    def settled(self) -> int:
        """How much of the file has been read for good: a recorder may replace a torn last line."""
        return self.input.position - (self.reader.splitter.unfinished if self.input.is_plain else 0)

    def rewind_unfinished(self) -> None:
        if self.input.is_plain:
            self.input.seek(self.input.position - len(self.reader.splitter.take_back()))


def read_sessions(path: StrPath, patience: Patience = PATIENCE) -> list[History]:
    if os.path.isdir(path) and len(inside := expand([path])) == 1 and inside != [path]:
        path = inside[0]  # One session, perhaps with its sub-agents.
    with naming(path), closing(Source(path, patience)) as source:
        source.read_all()
    histories = source.reader.histories
    for history in histories:
        history.source = display_name(path)
    return histories


def choose(histories: Sequence[History], session: str | None) -> History:
    names = tuple(history.name for history in histories)
    if session in names:
        return histories[names.index(session)]
    if session is None and len(histories) == 1:
        return histories[0]
    listed = ", ".join(map(clip, names[:20])) + (", …" if len(names) > 20 else "")
    if session is None:
        advice = "choose one with --session, or session= in Python"
        raise MixedSessionsError(f"it holds {len(names)} sessions ({listed}); {advice}", names)
    raise ReplayscopeError(f"it holds no session {clip(session)}, only {listed}")
