"""A progress bar for a terminal or a notebook, and nothing where neither is watching."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress


@contextmanager
def progress_bar(title: str, total: int, *, wanted: bool = True) -> Iterator[Callable[[int], None]]:
    console = Console(stderr=True)
    if not (wanted and (console.is_terminal or console.is_jupyter)):
        yield lambda _: None
        return
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(title, total=total)
        yield lambda done: bar.advance(task, done)
