"""A progress bar for a terminal or a notebook, and nothing where neither is watching."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

lazy from IPython import display
lazy from rich.console import Console
lazy from rich.progress import MofNCompleteColumn, Progress


@contextmanager
def progress_bar(title: str, total: int, *, wanted: bool = True) -> Iterator[Callable[[int], None]]:
    if wanted and "ipykernel" in sys.modules:
        yield from _in_notebook(title, total)
        return
    if not (wanted and sys.stderr.isatty()):
        yield lambda _: None
        return
    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(title, total=total)
        yield lambda done: bar.advance(task, done)


def _in_notebook(title: str, total: int) -> Iterator[Callable[[int], None]]:
    """Plain output, and no widget: a saved notebook would keep an error in that one's place."""
    show: Any = display.display
    handle, done, shown_at = show({"text/plain": title}, raw=True, display_id=True), 0, 0.0

    def advance(count: int) -> None:
        nonlocal done, shown_at
        done += count
        if handle and time.monotonic() > shown_at + 0.1:
            shown_at, bar = time.monotonic(), "━" * (30 * done // max(1, total))
            handle.update({"text/plain": f"{title} {bar:─<30} {done:,} of {total:,}"}, raw=True)

    try:
        yield advance
    finally:
        if handle:
            handle.update({"text/plain": ""}, raw=True)
