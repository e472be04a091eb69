"""Runs a coroutine on a thread of its own, so that callers need no event loop, or may have one."""

import asyncio
import threading
from collections.abc import Callable, Coroutine, Generator
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import wraps
from typing import Any, Self


class Job[T]:
    def __init__(self, work: Coroutine[Any, Any, T]) -> None:
        self.future: Future[T | None] = Future()
        """Ends with the result, or with None if the job was stopped."""
        self.future.set_running_or_notify_cancel()
        self._runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
        self._loop = self._runner.get_loop()
        self._task = self._loop.create_task(work)
        self._is_stopping = False
        threading.Thread(target=self._run, name="replayscope", daemon=True).start()

    def _run(self) -> None:
        with self._runner:
            self._loop.run_until_complete(asyncio.wait([self._task]))
        if self._task.cancelled():
            self.future.set_result(None)
        elif error := self._task.exception():
            self.future.set_exception(error)
        else:
            self.future.set_result(self._task.result())

    def stop(self) -> None:
        """Cancel the work, and wait until it has tidied up."""
        if not self._is_stopping:
            self._is_stopping = True
            with suppress(RuntimeError):  # The loop has closed: there is nothing left to stop.
                self._loop.call_soon_threadsafe(self._task.cancel)
        wait([self.future])


def blocking[**P, T](function: Callable[P, Coroutine[Any, Any, T]]) -> Callable[P, T]:
    """The same function for callers that do not await."""

    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        job = Job(function(*args, **kwargs))
        del args, kwargs  # They may hold the key, and tracebacks can print locals.
        try:
            return job.future.result()  # type: ignore[return-value]
        finally:
            job.stop()

    call.__name__ = call.__qualname__ = function.__name__.removeprefix("a")
    return call


class Running:
    """What a job's result offers: to be waited for, awaited, stopped, or used in a `with` block."""

    _job: Job[None]

    @property
    def running(self) -> bool:
        return not self._job.future.done()

    def stop(self) -> None:
        """Disconnect and close what is being recorded. No turn is cancelled."""
        self._job.stop()

    def wait(self, timeout: float | None = None) -> Self:
        """Block until it finishes, and raise whatever ended it."""
        self._job.future.result(timeout)
        return self

    def __await__(self) -> Generator[Any, None, Self]:
        yield from asyncio.shield(asyncio.wrap_future(self._job.future)).__await__()
        return self

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self.stop()
        if kind is None:
            self.wait()
