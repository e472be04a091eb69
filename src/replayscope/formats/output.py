"""Writes a file or a folder whole or not at all, and never over something that it came from."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from replayscope.core.errors import ReplayscopeError
from replayscope.core.values import load_object
from replayscope.formats.files import StrPath, naming
from replayscope.formats.json_lines import FORMAT


def _refuse_if_precious(target: Path, inputs: Sequence[StrPath]) -> None:
    if not target.is_file():
        return
    if any(os.path.exists(source) and target.samefile(source) for source in inputs):
        raise ReplayscopeError("it is an input, so it is left as it is")
    with target.open("rb") as file:
        header = load_object(file.readline(2**16)) or {}
    if header.get("format") == FORMAT and "exported" not in str(header.get("source")):
        raise ReplayscopeError("it is a recording, so it is left as it is")


@contextmanager
def replacing(out: StrPath, *, inputs: Sequence[StrPath]) -> Iterator[Path]:
    """A path to write a file or a folder at. It takes `out`'s place only if all goes well."""
    target = Path(os.path.realpath(Path(out).expanduser()))
    is_special = os.path.exists(out) and not os.path.isfile(out) and not os.path.isdir(out)
    is_stream = os.fspath(out) == "-" or is_special
    with naming(out):
        if not is_stream:
            _refuse_if_precious(target, inputs)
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
        with naming(out):
            if is_stream:
                _pour(draft, out)
            elif draft.is_dir() and target.is_dir():
                for file in draft.iterdir():
                    _refuse_if_precious(target / file.name, inputs)
                for file in draft.iterdir():
                    file.replace(target / file.name)
            else:
                draft.chmod(0o700 if draft.is_dir() else 0o600)
                draft.replace(target)


def _pour(draft: Path, out: StrPath) -> None:
    if draft.is_dir():
        raise ReplayscopeError("this format is a folder of tables: name a folder")
    with draft.open("rb") as file:
        if os.fspath(out) == "-":
            shutil.copyfileobj(file, sys.stdout.buffer)
        else:
            with open(out, "wb") as stream:
                shutil.copyfileobj(file, stream)
