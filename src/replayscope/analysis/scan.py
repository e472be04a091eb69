"""Tables over many files. Workers hold one session at a time and send back compressed Parquet."""

import io
import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, as_completed
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import polars as pl

from replayscope.analysis.history_rows import Columns, HistoryRows
from replayscope.analysis.schemas import check_table
from replayscope.analysis.stored import Dataset
from replayscope.analysis.tables import SUMMARY_ROWS, unite
from replayscope.capture.files import StrPath
from replayscope.capture.folders import expand, is_stream
from replayscope.core.errors import ReplayscopeError
from replayscope.core.query.history import History
from replayscope.core.wording import count_of
from replayscope.ingest.loading import read_sessions
from replayscope.present.overview import damage_in
from replayscope.present.progress import progress_bar
from replayscope.redaction.redactor import Redactor

_BYTES_IN_A_TASK = 16 * 2**20
_WORTH_STARTING_WORKERS = 40 * 2**20
_BYTES_PER_FILE = 50_000
"""What opening a file costs, as the bytes that could be read in the same time."""


class Failure(NamedTuple):
    file: str
    message: str


class _Gathered(NamedTuple):
    tables: dict[str, bytes]
    failures: list[Failure]
    damage: list[str]


Task = list[tuple[str, str | History]]
"""Each a name to show, with a path that works from any working directory or a loaded history."""
Work = Callable[[Task], _Gathered]
Advance = Callable[[int], None]


def _histories(shown: str, source: str | History) -> Iterator[History]:
    for history in read_sessions(source) if isinstance(source, str) else [source]:
        last = history.at()
        if history.session_id or last.messages or last.turn_logs or damage_in(history):
            yield History(history, shown)  # The others hold only a title, or the like.


def _work(task: Task, names: Sequence[str], redactor: Redactor | None) -> _Gathered:
    columns = {name: Columns(name) for name in names}
    failures, damage = [], []
    for shown, source in task:
        try:
            for history in _histories(shown, source):
                damage += damage_in(history)
                rows = HistoryRows(redactor.redact(history) if redactor else history)
                for name in names:
                    columns[name].add(rows)
        except ReplayscopeError as error:
            failures.append(Failure(shown, str(error).replace(str(source), shown, 1)))
    packed = {}
    for name in names:
        buffer = io.BytesIO()
        frame = columns.pop(name).frame()
        frame.write_parquet(buffer, compression="lz4", statistics=False)
        packed[name] = buffer.getvalue()
    return _Gathered(packed, failures, damage)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _run(
    work: Work, tasks: list[Task], executor: Executor | None, advance: Advance
) -> list[_Gathered]:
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
        self._loaded: Task = [(h.source, h) for h in sources if isinstance(h, History)]
        self._datasets = [Dataset(Path(p)) for p in given if Path(p, "sessions.parquet").is_file()]
        stored = {file for dataset in self._datasets for file in dataset.files.values()}
        self.damage: list[str] = []
        """A sentence for each file of which some part could not be read."""
        self.files = [file for file in expand(given) if Path(file) not in stored]
        self.errors: list[Failure] = []
        self._on_disk = [file for file in self.files if not is_stream(file)]
        for file in filter(is_stream, self.files):  # Files are read again for each further table.
            try:
                self._loaded += [(file, history) for history in read_sessions(file)]
            except ReplayscopeError as error:
                self.errors.append(Failure(file, str(error)))
        self._executor, self._workers, self._progress = executor, workers, progress
        self._redactor = redactor
        self._packed: dict[str, list[bytes]] = {}
        if redactor and self._datasets:
            raise ReplayscopeError("tables cannot be redacted; export again from the transcripts")
        if redactor:
            self._teach(redactor)
        self._read([*SUMMARY_ROWS, *(t for t in tables if t not in ("sessions", *SUMMARY_ROWS))])

    def _teach(self, redactor: Redactor) -> None:
        for shown, source in [*zip(self._on_disk, self._on_disk, strict=True), *self._loaded]:
            with suppress(ReplayscopeError):  # The reading that follows reports it.
                for history in _histories(shown, source):
                    redactor.learn(history)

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
            self._packed[name] = [result.tables[name] for result in results]
        fresh = [f for result in results for f in result.failures if f not in self.errors]
        self.errors += fresh
        self.damage = [each for result in results for each in result.damage]
        if fresh:
            listed = "".join(f"\n  {failure.message}" for failure in fresh[:10])
            message = (
                f"{len(fresh)} of {len(self.files)} files could not be read (see .errors):{listed}"
            )
            warnings.warn(message, ScanWarning, stacklevel=4)

    def _rows_of(self, name: str) -> pl.LazyFrame:
        if name not in self._packed:
            self._read([name])
        return pl.concat(
            [pl.scan_parquet(self._packed[name]), *(d.rows(name) for d in self._datasets)]
        )

    def table(self, name: str) -> pl.LazyFrame:
        """Tables that hold text or frames cost another pass over the files when first asked for."""
        check_table(name)
        is_one_export = len(self._datasets) == 1 and not self.files and not self._loaded
        if is_one_export and self._datasets[0].is_current:
            return self._datasets[0].table(name)
        return unite(name, self._rows_of)

    def __len__(self) -> int:
        return int(
            self._rows_of("sources").select(pl.col("session_id").n_unique()).collect().item()
        )

    def __repr__(self) -> str:
        unread = f", {len(self.errors)} unreadable" if self.errors else ""
        files = count_of(len(self.files), "file")
        return f"<Scan of {count_of(len(self), 'session')} in {files}{unread}>"


class ScanWarning(UserWarning):
    """Some files could not be read."""
