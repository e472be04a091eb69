"""Writes a file or a folder whole or not at all, and never over something that would be missed."""

import filecmp
import os
import re
import shutil
import stat
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from replayscope.capture.files import StrPath, naming
from replayscope.capture.overwriting import refuse_if_input, refuse_if_precious
from replayscope.capture.sub_agents.finding import brought_in_by
from replayscope.core.errors import ReplayscopeError

_DESCRIPTOR = re.compile(r"/(?:dev|proc/\d+)/fd/(\d+)")
_MOST_LINKS = 40


@contextmanager
def replacing(
    out: StrPath,
    *,
    inputs: Sequence[StrPath],
    force: bool = False,
    is_ours: Callable[[Path], bool] = lambda _: False,
) -> Iterator[Path]:
    """A path to write a file or a folder at. It takes `out`'s place only if all goes well.

    In a folder, only files that `is_ours` knows are replaced without `force`.
    """
    target = Path(os.path.realpath(Path(out).expanduser()))
    descriptor = _descriptor(out)
    is_special = os.path.exists(out) and not os.path.isfile(out) and not os.path.isdir(out)
    is_stream = descriptor is not None or is_special
    with naming(out):
        if descriptor is not None and stat.S_ISREG(os.fstat(descriptor).st_mode):
            refuse_if_input(os.fstat(descriptor), inputs)
        if not is_stream:
            if target.exists():
                unnamed = brought_in_by(inputs) if target.is_file() else []
                refuse_if_input(target.stat(), [*inputs, *unnamed])
            target.parent.mkdir(parents=True, exist_ok=True)
        scratch = tempfile.TemporaryDirectory(
            ".tmp", ".replayscope-", None if is_stream else target.parent
        )
    with scratch as folder:
        draft = Path(folder, "draft")
        try:
            yield draft
        except OSError:
            with naming(out):
                raise
        if draft.is_dir() and target.is_dir() and not is_stream:
            _merge(draft, Path(out).expanduser(), inputs, force, is_ours)
            return
        with naming(out):
            if draft.is_dir() and (is_stream or target.exists()):
                raise ReplayscopeError("this format is a folder of tables: name a folder")
            if is_stream:
                _pour(draft, out, descriptor)
                return
            if target.is_file() and not filecmp.cmp(draft, target, shallow=False):
                refuse_if_precious(target, force=force)
            keep_private(draft)
            draft.replace(target)


def keep_private(path: Path) -> None:
    with suppress(OSError):  # Some file systems have no modes.
        path.chmod(0o700 if path.is_dir() else 0o600)


def _merge(
    draft: Path,
    folder: Path,
    inputs: Sequence[StrPath],
    force: bool,
    is_ours: Callable[[Path], bool],
) -> None:
    for old in (folder / file.name for file in sorted(draft.iterdir())):
        with naming(old):
            if not old.exists():
                continue
            refuse_if_input(old.stat(), inputs)
            if not old.is_file():
                raise ReplayscopeError("it is not a regular file, so it is left as it is")
            if not is_ours(old):
                refuse_if_precious(old, force=True)
                if not force:
                    raise ReplayscopeError(
                        "it is not a table of ours, so nothing was written; --force replaces it"
                    )
    with naming(folder):
        for file in draft.iterdir():
            shutil.move(file, folder / file.name)


def _descriptor(out: StrPath) -> int | None:
    """The open descriptor that a path such as `/dev/stdout` stands for."""
    path = os.fspath(out)
    if path == "-":
        return 1
    for _ in range(_MOST_LINKS):
        folder = os.path.realpath(os.path.dirname(path))
        if found := _DESCRIPTOR.fullmatch(os.path.join(folder, os.path.basename(path))):
            return int(found[1])
        if not os.path.islink(path):
            break
        path = os.path.join(folder, os.readlink(path))
    return None


def _pour(draft: Path, out: StrPath, descriptor: int | None) -> None:
    sys.stdout.flush()
    # Opening the path anew would empty a file that the shell is appending to.
    target = out if descriptor is None else os.dup(descriptor)
    with draft.open("rb") as file, open(target, "wb") as stream:
        shutil.copyfileobj(file, stream)
