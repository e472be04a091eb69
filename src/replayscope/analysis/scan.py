"""Tables over many files. Workers hold one session at a time and send back compressed Parquet."""

import io
import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, as_completed
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import polars as pl

from replayscope.analysis.history_rows import Columns, Pieces
from replayscope.analysis.schemas import PIECE_SCHEMAS, TABLES, check_table
from replayscope.analysis.tables import SUMMARY_PIECES, unite
from replayscope.capture.files import StrPath, naming
from replayscope.capture.folders import expand, is_stream
from replayscope.core.errors import ReplayscopeError
from replayscope.core.fold.ledger import Ledger
from replayscope.core.query.history import History
from replayscope.core.wording import count_of
from replayscope.ingest.loading import read_sessions
from replayscope.present.progress import progress_bar
from replayscope.redaction.redactor import Redactor

_BYTES_IN_A_TASK = 16 * 2**20
_WORTH_STARTING_WORKERS = 40 * 2**20
_BYTES_PER_FILE = 50_000
"""What opening a file costs, as the bytes that could be read in the same time."""


class Failure(NamedTuple):
    file: str
    message: str


class _Result(NamedTuple):
    pieces: dict[str, bytes]
    failures: list[Failure]


Task = list[tuple[str, str | Ledger]]
"""Each a name to show, with a path that works from any working directory or a loaded history."""
Work = Callable[[Task], _Result]
Advance = Callable[[int], None]


def _work(task: Task, names: Sequence[str], redactor: Redactor | None) -> _Result:
    columns = {name: Columns(name) for name in names}
    failures = []
    for shown, source in task:
        try:
            for ledger in read_sessions(source) if isinstance(source, str) else [source]:
                history = History(ledger, shown)
                pieces = Pieces(redactor.redact(history) if redactor else history)
                for name in names:
                    columns[name].add(pieces.rows(name))
        except ReplayscopeError as error:
            failures.append(Failure(shown, str(error).replace(str(source), shown, 1)))
    packed = {}
    for name in names:
        buffer = io.BytesIO()
        frame = columns.pop(name).frame()
        frame.write_parquet(buffer, compression="lz4", statistics=False)
        packed[name] = buffer.getvalue()
    return _Result(packed, failures)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _run(
    work: Work, tasks: list[Task], executor: Executor | None, advance: Advance
) -> list[_Result]:
    if executor is None:
        results = []
        for task in tasks:
            results.append(work(task))
            advance(len(task))
        return results
    futures = {executor.submit(work, task): len(task) for task in tasks}
    try:
        for future in as_completed(futures):
            advance(futures[future])
        return [future.result() for future in futures]
    except BrokenExecutor:
        raise ReplayscopeError("a worker was killed, perhaps for lack of memory") from None
    finally:
        for future in futures:
            future.cancel()


def _local_workers(count: int) -> Executor:
    import loky  # Unlike multiprocessing, it never runs the caller's script again.

    pool: Executor = loky.get_reusable_executor(count, timeout=30, env={"POLARS_MAX_THREADS": "1"})
    return pool


class Scan:
    """Many sessions as tables. `errors` names each file that could not be read."""

    def __init__(
        self,
        sources: Sequence[StrPath | History],
        *,
        executor: Executor | None = None,
        workers: int | None = None,
        progress: bool = True,
        redactor: Redactor | None = None,
        tables: Sequence[str] = (),
    ) -> None:
        given = [each for each in sources if not isinstance(each, History)]
        self._loaded: Task = [(h.source, h.ledger) for h in sources if isinstance(h, History)]
        self._datasets = [Path(p) for p in given if Path(p, "sessions.parquet").is_file()]
        stored = {folder / f"{name}.parquet" for folder in self._datasets for name in TABLES}
        for table in sorted(stored):
            with naming(table), table.open("rb") as data, table_errors("it is not a whole table"):
                pl.read_parquet_schema(data)
        self.files = [file for file in expand(given) if Path(file) not in stored]
        self.errors: list[Failure] = []
        self._on_disk = [file for file in self.files if not is_stream(file)]
        for file in filter(is_stream, self.files):  # Files are read again for each further table.
            try:
                self._loaded += [(file, ledger) for ledger in read_sessions(file)]
            except ReplayscopeError as error:
                self.errors.append(Failure(file, str(error)))
        self._executor, self._workers, self._progress = executor, workers, progress
        self._redactor = redactor
        self._packed: dict[str, list[bytes]] = {}
        if redactor and self._datasets:
            raise ReplayscopeError("tables cannot be redacted; export again from the transcripts")
        if redactor:
            self._teach(redactor)
        self._read(
            [*SUMMARY_PIECES, *(t for t in tables if t not in ("sessions", *SUMMARY_PIECES))]
        )

    def _teach(self, redactor: Redactor) -> None:
        for shown, source in [*zip(self._on_disk, self._on_disk, strict=True), *self._loaded]:
            with suppress(ReplayscopeError):  # The reading that follows reports it.
                for ledger in read_sessions(source) if isinstance(source, str) else [source]:
                    redactor.learn(History(ledger, shown))

    def _read(self, names: list[str]) -> None:
        costs = [
            _BYTES_PER_FILE + (os.path.getsize(f) if os.path.isfile(f) else 0)
            for f in self._on_disk
        ]
        workers = self._workers or (_cores() if sum(costs) > _WORTH_STARTING_WORKERS else 1)
        tasks: list[Task] = [[]]
        size, room = 0, min(_BYTES_IN_A_TASK, sum(costs) / (workers * 8))
        for file, cost in zip(self._on_disk, costs, strict=True):
            if size > max(room, _BYTES_IN_A_TASK / 16):
                tasks.append([])
                size = 0
            tasks[-1].append((file, os.path.abspath(file)))
            size += cost
        work = partial(_work, names=names, redactor=self._redactor)
        # Placeholders are numbered as secrets are met, so one redactor must meet them all.
        executor = None
        if self._redactor is None:
            is_shared = workers > 1 and len(tasks) > 1
            executor = self._executor or (_local_workers(workers) if is_shared else None)
        with progress_bar(
            "Reading", len(self.files), wanted=self._progress and len(self.files) > 20
        ) as advance:
            results = _run(work, tasks, executor, advance)
        results += [work(self._loaded)] if self._loaded else []
        for name in names:
            self._packed[name] = [result.pieces[name] for result in results]
        fresh = [f for result in results for f in result.failures if f not in self.errors]
        self.errors += fresh
        if fresh:
            listed = "".join(f"\n  {failure.message}" for failure in fresh[:10])
            message = (
                f"{len(fresh)} of {len(self.files)} files could not be read (see .errors):{listed}"
            )
            warnings.warn(message, ScanWarning, stacklevel=4)

    def _piece(self, name: str) -> pl.LazyFrame:
        if name not in self._packed:
            self._read([name])
        parts = [pl.scan_parquet(self._packed[name]), *(_stored(d, name) for d in self._datasets)]
        return pl.concat([part.select(list(PIECE_SCHEMAS[name])) for part in parts])

    def table(self, name: str) -> pl.LazyFrame:
        """Tables that hold text or frames cost another pass over the files when first asked for."""
        check_table(name)
        if len(self._datasets) == 1 and not self.files and not self._loaded:
            return pl.scan_parquet(self._datasets[0] / f"{name}.parquet", glob=False)
        return unite(name, self._piece)

    def __len__(self) -> int:
        return int(self._piece("sources").select(pl.col("session_id").n_unique()).collect().item())

    def __repr__(self) -> str:
        unread = f", {len(self.errors)} unreadable" if self.errors else ""
        files = count_of(len(self.files), "file")
        return f"<Scan of {count_of(len(self), 'session')} in {files}{unread}>"


@contextmanager
def table_errors(what: str) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, UnicodeError) as error:
        raise ReplayscopeError(f"{what}: {str(error).splitlines()[0]}") from None


class ScanWarning(UserWarning):
    """Some files could not be read."""


def _stored(dataset: Path, name: str) -> pl.LazyFrame:
    """A piece, from the tables of an earlier export."""

    def table(stored: str) -> pl.LazyFrame:
        return pl.scan_parquet(dataset / f"{stored}.parquet", glob=False)

    if name == "sources":
        first_only = pl.when(pl.col("session_id").is_first_distinct()).then("reconnects")
        return table("sessions").explode("files").with_columns(first_only, file="files")
    if name == "message_keys":
        agents = table("turns").select("session_id", "turn_id", "agent")
        return table("messages").join(agents, ["session_id", "turn_id"], "left")
    return table(name)
