"""A file or a pipe that is read in the background, so that it can be shown while it loads."""

import io
import threading
from datetime import UTC, datetime, timedelta
from pathlib import Path

from replayscope.api.history import History
from replayscope.capture.files import StrPath, display_name, naming
from replayscope.capture.watching import Watch
from replayscope.core.errors import ReplayscopeError
from replayscope.core.query import history as core
from replayscope.ingest.loading import Source

_POLL_SECONDS = 0.1


class Watched(History):
    """Of a file that another process may be recording to."""

    may_grow = True

    def present(self) -> datetime | None:
        """One that was killed leaves no word, so a day of silence ends it too."""
        now, heard_at = datetime.now(UTC), self.steps.time_at(len(self))
        is_open = self.connections.last_note in ("connected", "disconnected", "idle")
        return now if is_open and heard_at and now - heard_at < timedelta(days=1) else None


class Tail:
    def __init__(self, path: StrPath, stream: io.BufferedReader | None = None) -> None:
        """Reads just enough of a file to know that it opens; `start` does the rest."""
        self.path, self.name = path, display_name(path)
        self.error: str | None = None
        self.is_loading = True
        self._stop = threading.Event()
        self._watch: Watch | None = None
        self._views: dict[core.History, History] = {}
        with naming(path):
            self._source = Source(stream or path)
            try:
                while self._source.input.is_file and not self._source.will_open:
                    if not self._source.step():
                        self._source.finish()
            except BaseException:
                self._source.close()
                raise

    @property
    def is_pipe(self) -> bool:
        return not self._source.input.is_file

    @property
    def progress(self) -> float | None:
        return self._source.input.progress

    @property
    def histories(self) -> list[History]:
        """One for each session so far. The list is made anew if the input turns out to mix them."""
        found = self._source.reader.histories
        if found and found != list(self._views):
            known = self._views
            self._views = {
                each: known[each] if each in known else Watched(each, self.name) for each in found
            }
        return list(self._views.values())

    def load(self) -> None:
        """Read all that there is now, in the foreground."""
        with naming(self.path):
            self._source.read_all()

    def catch_up(self) -> None:
        """Read what is new in a file, in the foreground. Raises if it has been rewritten."""
        with naming(self.path):
            if self._watch is None:
                self._source.read_all()
                self._watch = Watch(Path(self.path), self._source.input.opened)
            elif self._watch.has_news() | self.has_news_beside():
                self._read_on()
                self._source.finish()
            self._watch.remember(self._source.settled)

    def has_news_beside(self) -> bool:
        """Whether another file of the session has appeared or grown."""
        return bool(self._source.weaver and self._source.weaver.has_news())

    def close(self) -> None:
        self._source.close()

    def start(self) -> None:
        threading.Thread(target=self._read, name="replayscope", daemon=True).start()

    def stop(self) -> None:
        self._stop.set()

    def _read(self) -> None:
        try:
            with naming(self.path):
                self._source.read_all(self._stop)
                self._keep_up()
        except ReplayscopeError as error:
            self.error = str(error)
        finally:
            self.is_loading = False
            self._source.close()

    def _keep_up(self) -> None:
        if self._source.input.path is None or self.is_pipe:
            return
        watch, is_finished = Watch(self._source.input.path, self._source.input.opened), True
        watch.remember(self._source.settled)
        self.is_loading = False
        while not self._stop.wait(_POLL_SECONDS):
            if watch.has_news() | self.has_news_beside():
                self._read_on()
                watch.remember(self._source.settled)
                is_finished = False
            elif not is_finished:
                self._source.finish()  # So that a quiet file reads as it would load.
                is_finished = True

    def _read_on(self) -> None:
        source = self._source
        if source.reader.has_assumed_end:  # That was only a pause, and a fold cannot be undone.
            source = Source(source.input.path or self.path)
        source.rewind_unfinished()
        try:
            while source.step() and not self._stop.is_set():
                pass
            source.weave()
            if not source.reader.is_recognised:
                source.finish()
        finally:
            if source is not self._source:
                self._source.close()
                self._source = source


class Tailed(Watched):
    """A recording of one session that keeps up with its file until it is stopped."""

    def __init__(self, path: StrPath) -> None:
        self._tail, self.running = Tail(path), True
        self._tail.load()
        super().__init__(self._tail.histories[0], self._tail.name)
        self._tail.start()

    def stop(self) -> None:
        self._tail.stop()
        self.running = False
