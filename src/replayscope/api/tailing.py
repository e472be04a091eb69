"""A file or a pipe that is read in the background, so that it can be shown while it loads."""

import gc
import io
import threading

from replayscope.api.history import History
from replayscope.core.errors import ReplayscopeError
from replayscope.formats.files import Source, StrPath, display_name, naming


class Tail:
    def __init__(self, path: StrPath, stream: io.BufferedReader | None = None) -> None:
        """Reads just enough of a file to know that it opens; `start` does the rest."""
        self.path, self.name = path, display_name(path)
        self.error: str | None = None
        self.is_loading = True
        self._stop = threading.Event()
        self._histories: list[History] = []
        with naming(path):
            self._source = Source(stream or path)
            while self._source.is_file and not self._source.reader.is_recognised:
                if not self._source.step():
                    self._source.reader.finish()

    @property
    def is_pipe(self) -> bool:
        return not self._source.is_file

    @property
    def progress(self) -> float | None:
        return self._source.progress

    @property
    def histories(self) -> list[History]:
        """One for each session so far. The list is made anew if the input turns out to mix them."""
        ledgers = self._source.reader.ledgers
        if ledgers and ledgers != [history.ledger for history in self._histories]:
            known = {history.ledger: history for history in self._histories}
            self._histories = [
                known[each] if each in known else History(each, self.name) for each in ledgers
            ]
        return self._histories

    def load(self) -> None:
        """Read all that there is now, in the foreground."""
        with naming(self.path):
            self._source.read_all()

    def start(self) -> None:
        threading.Thread(target=self._read, name="replayscope", daemon=True).start()

    def stop(self) -> None:
        self._stop.set()

    def _read(self) -> None:
        source = self._source
        try:
            with naming(self.path):
                source.read_all(self._stop)
                gc.freeze()  # A full collection over a loaded history would freeze the screen.
                self.is_loading = False
                source.tail(self._stop)
        except ReplayscopeError as error:
            self.error = str(error)
        finally:
            self.is_loading = False
            source.close()
