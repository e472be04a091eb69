"""Tables over many files. Workers hold one session at a time and send back compressed Parquet."""

import io
import os
import warnings
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

import polars as pl
from msgspec import Struct, msgpack
from xxhash import xxh3_64_hexdigest

from replayscope.analysis.columns import SOURCE, Columns
from replayscope.analysis.history_rows import HistoryRows
from replayscope.analysis.schemas import check_table
from replayscope.analysis.stored import Dataset
from replayscope.analysis.tables import (
    SUMMARY_ROWS,
    as_published,
    count_saved,
    needs_no_uniting,
    unite,
)
from replayscope.analysis.workers import Failure, Workers
from replayscope.capture import catalog
from replayscope.capture.catalog import Stamp, stamp_of
from replayscope.capture.files import StrPath, naming, printable_name
from replayscope.capture.folders import expand, is_stream
from replayscope.core.errors import ReplayscopeError
from replayscope.core.query.history import History
from replayscope.core.wording import count_of
from replayscope.ingest.loading import read_sessions
from replayscope.present.overview import damage_in
from replayscope.present.prices import own_prices
from replayscope.redaction.redactor import Redactor

Task = Sequence[tuple[str, str | History]]


class _Gathered(Struct, array_like=True):
    """What a worker makes of some files, and the catalog keeps."""

    files: list[bytes]
    tables: dict[str, bytes]
    """As Parquet or, with a scratch folder, as the paths of Parquet files there, parted by NUL."""
    failures: list[tuple[bytes, bytes]]
    damage: list[tuple[bytes, bytes]]
    """Each with its file. Names need not be UTF-8, so these are bytes."""


def _histories(shown: str, source: str | History) -> Iterator[History]:
    for history in read_sessions(source) if isinstance(source, str) else [source]:
        last = history.at()
        if history.session_id or last.messages or last.turn_logs or damage_in(history):
            yield History(history, shown)  # The others hold only a title, or the like.


def _work(
    task: Task, names: Sequence[str], redactor: Redactor | None, prices: str, scratch: str | None
) -> tuple[list[Stamp | None], _Gathered]:
    paths: dict[str, list[bytes]] = {name: [] for name in names}

    def put_away(name: str, rows: pl.DataFrame) -> None:
        with (
            naming(str(scratch)),
            NamedTemporaryFile(dir=scratch, suffix=".parquet", delete=False) as file,
        ):
            file.write(_packed(rows))
        paths[name].append(os.fsencode(file.name))

    columns = {
        name: Columns(name, with_source=True, put_away=partial(put_away, name) if scratch else None)
        for name in names
    }
    gathered, stamps = _Gathered([os.fsencode(shown) for shown, _ in task], {}, [], []), []
    for shown, source in task:
        stamps.append(stamp_of(source, shown) if isinstance(source, str) else None)
        try:
            for history in _histories(shown, source):
                gathered.damage += [
                    (os.fsencode(shown), os.fsencode(d)) for d in damage_in(history)
                ]
                rows = HistoryRows(redactor.redact(history) if redactor else history, prices)
                for name in names:
                    columns[name].add(rows)
        except ReplayscopeError as error:
            message = str(error).replace(str(source), shown, 1)
            gathered.failures.append((os.fsencode(shown), os.fsencode(message)))
            stamps[-1] = stamps[-1] if _is_the_files_fault(error) else None
    for name in names:
        rest = columns.pop(name).frame()
        if scratch:
            put_away(name, rest)
        gathered.tables[name] = b"\0".join(paths[name]) if scratch else _packed(rest)
    return stamps, gathered


def _packed(rows: pl.DataFrame) -> bytes:
    rows.write_parquet(buffer := io.BytesIO(), compression="lz4", statistics=False)
    return buffer.getvalue()


def _narrow(gathered: _Gathered, files: list[str]) -> None:
    wanted, printed = set(map(os.fsencode, files)), list(map(printable_name, files))
    gathered.files = [each for each in gathered.files if each in wanted]
    gathered.failures = [each for each in gathered.failures if each[0] in wanted]
    gathered.damage = [each for each in gathered.damage if each[0] in wanted]
    for name, data in gathered.tables.items():
        rows = pl.read_parquet(data).filter(pl.col(SOURCE).is_in(printed))
        gathered.tables[name] = _packed(rows)


def _is_the_files_fault(error: ReplayscopeError) -> bool:
    """And not the system's, which may pass."""
    return not isinstance(error.__context__, OSError)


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
        scratch: StrPath | None = None,
    ) -> None:
        given = [each for each in sources if not isinstance(each, History)]
        self._roots = [os.fspath(each) for each in given]
        self._loaded: list[tuple[str, History]] = [
            (h.source, h) for h in sources if isinstance(h, History)
        ]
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
        # Placeholders are numbered as secrets are met, so one redactor must meet them all.
        self._workers = (
            Workers(None, 1, progress) if redactor else Workers(executor, workers, progress)
        )
        self._redactor, self._prices = redactor, own_prices()
        self._scratch = scratch and os.path.abspath(scratch)
        self._rows: dict[str, pl.LazyFrame] = {}
        self._parts: dict[str, list[str]] = {}
        if redactor and self._datasets:
            raise ReplayscopeError("tables cannot be redacted; export again from the transcripts")
        if redactor:
            self._teach(redactor)
        self._read([*SUMMARY_ROWS, *(t for t in tables if t not in ("sessions", *SUMMARY_ROWS))])

    def _teach(self, redactor: Redactor) -> None:
        task: Task = [*zip(self._on_disk, self._on_disk, strict=True), *self._loaded]
        for shown, source in task:
            with suppress(ReplayscopeError):  # The reading that follows reports it.
                for history in _histories(shown, source):
                    redactor.learn(history)

    def _gather(self, names: list[str]) -> tuple[list[_Gathered], bool]:
        """Also whether they hold just our files, in order."""
        scratch = self._scratch or None
        work = partial(
            _work, names=names, redactor=self._redactor, prices=self._prices, scratch=scratch
        )
        is_kept = names == list(SUMMARY_ROWS) and not (self._redactor or scratch)
        kind = f"rows {xxh3_64_hexdigest(self._prices.encode())}"
        entries = catalog.find(kind, self._on_disk, self._roots) if is_kept else []
        known = {file for entry in entries for file in entry.shown}
        made = self._workers.run(work, [file for file in self._on_disk if file not in known])
        catalog.keep(kind, [(stamps, msgpack.encode(each)) for stamps, each in made if is_kept])
        found = [each for _, each in made]
        for entry in entries:
            found.append(gathered := msgpack.decode(entry.data, type=_Gathered))
            if entry.has_others:
                _narrow(gathered, entry.shown)
        places = {os.fsencode(file): place for place, file in enumerate(self._on_disk)}
        found.sort(key=lambda each: places[each.files[0]])
        is_in_order = [file for each in found for file in each.files] == list(places)
        return [*found, work(self._loaded)[1]] if self._loaded or not found else found, is_in_order

    def _read(self, names: list[str]) -> None:
        found, is_in_order = self._gather(names)
        places = {file: place for place, file in enumerate(self._on_disk)}
        for name in names:
            parts: Any = [each.tables[name] for each in found]
            if self._scratch:
                parts = [os.fsdecode(path) for each in parts for path in each.split(b"\0")]
                self._parts[name] = parts if is_in_order else []
            rows = pl.scan_parquet(parts, glob=False)
            if not is_in_order:
                printed = {printable_name(file): place for file, place in places.items()}
                place = pl.col(SOURCE).replace_strict(printed, default=len(places))
                rows = rows.sort(place, maintain_order=True)
            self._rows[name] = rows.drop(SOURCE)

        def in_order(pairs: Iterable[tuple[bytes, bytes]]) -> list[Failure]:
            said = (Failure(*map(os.fsdecode, pair)) for pair in pairs)
            return sorted(said, key=lambda each: places.get(each.file, len(places)))

        fresh = [
            f for f in in_order(p for each in found for p in each.failures) if f not in self.errors
        ]
        self.errors += fresh
        self.damage = [each.message for each in in_order(p for each in found for p in each.damage)]
        if fresh:
            listed = "".join(f"\n  {failure.message}" for failure in fresh[:10])
            message = (
                f"{len(fresh)} of {len(self.files)} files could not be read (see .errors):{listed}"
            )
            warnings.warn(message, ScanWarning, stacklevel=4)

    def _rows_of(self, name: str) -> pl.LazyFrame:
        if name not in self._rows:
            self._read([name])
        return pl.concat([self._rows[name], *(each.rows(name) for each in self._datasets)])

    def table(self, name: str) -> pl.LazyFrame:
        """Tables that hold text or frames cost another pass over the files when first asked for."""
        check_table(name)
        is_one_export = len(self._datasets) == 1 and not self.files and not self._loaded
        if is_one_export and self._datasets[0].is_current:
            return self._datasets[0].table(name)
        return unite(name, self._rows_of)

    def parts(self, name: str) -> Iterator[pl.DataFrame] | None:
        """A large table a little at a time, if the scratch folder has its rows in their order."""
        paths = [] if self._datasets else self._parts.get(name)
        if not (paths and needs_no_uniting(name, self._rows[name])):
            return None
        parts = (pl.read_parquet(Path(path).read_bytes()).lazy() for path in paths)
        return (as_published(name, part).collect() for part in parts)

    def count_messages(self) -> int:
        return int(count_saved(self._rows_of).collect().item())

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
