"""Shares files out among worker processes."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, as_completed
from typing import NamedTuple

lazy import loky

from replayscope.core.errors import ReplayscopeError
from replayscope.present.progress import progress_bar

Files = list[tuple[str, str]]
"""Each a name to show, with a path that works from any working directory."""
_BYTES_IN_A_TASK = 16 * 2**20
_WORTH_STARTING_WORKERS = 40 * 2**20
_BYTES_PER_FILE = 50_000
"""What opening a file costs, as the bytes that could be read in the same time."""
_STILL_GROWING_FOR = 600


class Failure(NamedTuple):
    file: str
    message: str


class Workers(NamedTuple):
    executor: Executor | None = None
    processes: int | None = None
    progress: bool = True

    def run[T](self, work: Callable[[Files], T], files: Sequence[str]) -> list[T]:
        stats = [os.stat(file) if os.path.isfile(file) else None for file in files]
        size = sum(_BYTES_PER_FILE + (stat.st_size if stat else 0) for stat in stats)
        count = self.processes or (_cores() if size > _WORTH_STARTING_WORKERS else 1)
        room = max(min(_BYTES_IN_A_TASK, size / (count * 8)), _BYTES_IN_A_TASK / 16)
        tasks = list(_tasks(files, stats, room))
        is_shared = count > 1 and len(tasks) > 1
        executor = self.executor or (_local_workers(count) if is_shared else None)
        with progress_bar(
            "Reading", len(files), wanted=self.progress and len(files) > 20
        ) as advance:
            return _run(work, tasks, executor, advance)


def _tasks(
    files: Sequence[str], stats: list[os.stat_result | None], room: float
) -> Iterator[Files]:
    """A task is remembered whole, so files that may still grow are kept apart from the rest."""
    task: Files = []
    size, was_growing, now = 0, False, time.time()
    for file, stat in zip(files, stats, strict=True):
        is_growing = not stat or now - stat.st_mtime < _STILL_GROWING_FOR
        if task and (size > room or is_growing != was_growing):
            yield task
            task, size = [], 0
        task.append((file, os.path.abspath(file)))
        size, was_growing = size + _BYTES_PER_FILE + (stat.st_size if stat else 0), is_growing
    yield from [task] if task else ()


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _run[T](
    work: Callable[[Files], T],
    tasks: list[Files],
    executor: Executor | None,
    advance: Callable[[int], None],
) -> list[T]:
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
    # Unlike multiprocessing, loky never runs the caller's script again.
    pool: Executor = loky.get_reusable_executor(count, timeout=30, env={"POLARS_MAX_THREADS": "1"})
    return pool
