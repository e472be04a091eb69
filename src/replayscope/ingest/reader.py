"""Folds the frames in an input, whatever its format. Files, pipes and recorders all use it."""

from functools import partial

from replayscope.core.errors import MixedSessionsError, ReplayscopeError
from replayscope.core.model.blocks import string_field
from replayscope.core.model.frames import Batch, Fetch, Locate
from replayscope.core.model.traits import PATIENCE, Patience
from replayscope.core.query.history import History
from replayscope.core.writer import Writer
from replayscope.dialects.registry import DIALECTS, dialect_named, dialect_of
from replayscope.framing.json_lines import HEADER
from replayscope.ingest.sessions import Session, Sorter
from replayscope.ingest.splitter import Splitter

_PATIENCE_FRAMES = 2000


class Reader:
    def __init__(self, patience: Patience = PATIENCE) -> None:
        self._new_writer = partial(Writer, patience)
        self.writer, self.splitter = self._new_writer(), Splitter()
        self._target: Session | Sorter | None = None
        self._parts: list[tuple[Fetch, Locate]] = []
        self._frames_unplaced = 0
        self._has_settled = False

    @property
    def histories(self) -> list[History]:
        """One for each session in the input."""
        if isinstance(self._target, Sorter):
            return [session.writer.history for session in list(self._target.sessions.values())]
        return [self.writer.history]

    @property
    def is_recognised(self) -> bool:
        return self._target is not None

    @property
    def has_assumed_end(self) -> bool:
        """Whether `finish` settled something that more input could have gone on with."""
        return self._has_settled or self.splitter.has_assumed_end

    def feed(self, data: bytes) -> None:
        self.splitter.feed(data, self.place)
        self._heed_header()

    def finish(self, *, torn: bool = False, beside: bool = False) -> None:
        """The input has ended, at least for now. Its packing may be torn, or a file beside it."""
        self._has_settled |= torn
        torn |= self.splitter.finish(self.place)
        self._heed_header()
        if self._target is None:
            raise self.splitter.refusal(torn=torn)
        self._has_settled |= self._target.finish()
        self._last_writer.mark_cut_short(torn or beside)

    @property
    def _last_writer(self) -> Writer:
        if isinstance(self._target, Sorter) and self._target.sessions:
            return next(reversed(self._target.sessions.values())).writer
        return self.writer

    def _heed_header(self) -> None:
        if self._target or self.splitter.header is None:
            return
        source = self.splitter.header.get("source")
        source = source if isinstance(source, dict) else {}
        name = string_field(source, "format") or "nvoken"
        if name not in DIALECTS:
            raise ReplayscopeError(f"it records the format “{name}”: upgrade replayscope")
        self.writer.name_session(string_field(source, "session_id"))
        self.writer.keeps_to_one_session = bool(source.keys() & {"base_url", "session_id"})
        self._target = Session(self.writer, dialect_named(name))

    def place(self, batch: Batch, fetch: Fetch, locate: Locate) -> None:
        self._heed_header()
        self._last_writer.mark_cut_short(False)
        self._parts.append((fetch, locate))
        if self._target is None:
            self._frames_unplaced += len(batch)
            if dialect := dialect_of(batch):
                self._start(Session(self.writer, dialect))
            elif self._frames_unplaced > _PATIENCE_FRAMES:
                raise self.splitter.refusal()
            return
        if self.writer.keeps_to_one_session and HEADER in batch.events:
            self.writer.keeps_to_one_session = False  # Recordings have been joined.
        try:
            self._target.add(batch, fetch, locate)
        except MixedSessionsError:
            if isinstance(self._target, Sorter):
                raise
            self._start(Sorter(type(self._target.dialect), self._new_writer))

    def _start(self, target: Session | Sorter) -> None:
        """Give everything read so far to a new target."""
        parts, self._parts, self._target = self._parts, [], target
        for fetch, locate in parts:
            self.place(fetch(), fetch, locate)
