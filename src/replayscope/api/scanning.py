"""Tables over many sessions."""

from collections.abc import Sequence
from concurrent.futures import Executor

import polars as pl

from replayscope.analysis import scan as analysis
from replayscope.analysis.stats import statistics
from replayscope.api.history import History, load_all
from replayscope.core.errors import ReplayscopeError
from replayscope.core.values import Object
from replayscope.formats.files import StrPath


class Scan(analysis.Scan):
    """Many sessions as tables. `errors` names each file that could not be read."""

    def load(self, session_id: str) -> History:
        """One of the sessions. Of several files that hold it, the one that saw the most."""
        found = self.table("sessions").filter(pl.col("session_id") == session_id).collect()
        histories = [
            history
            for files in found["files"]
            for file in files
            for history in load_all(file)
            if (history.session_id or history.source) == session_id
        ]
        if not histories:
            raise ReplayscopeError(f"the scan has no session {session_id}")
        return max(histories, key=lambda history: (len(history.at().messages), len(history)))

    def stats(self, by: str | None = None) -> Object:
        return statistics(self, by)


def scan(
    paths: StrPath | Sequence[StrPath],
    *more: StrPath,
    executor: Executor | None = None,
    workers: int | None = None,
    progress: bool = True,
) -> Scan:
    """Read files, folders, globs or an exported Parquet folder, on all cores or on `executor`."""
    given = list(paths) if isinstance(paths, Sequence) and not isinstance(paths, str) else [paths]
    return Scan([*given, *more], executor=executor, workers=workers, progress=progress)
