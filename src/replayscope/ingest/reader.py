"""Takes bytes as they come and folds the frames in them. Files, pipes and recorders all use it."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from replayscope.capture.retention import Blocks
from replayscope.core.errors import MixedSessionsError, ReplayscopeError
from replayscope.core.fold.fold import STALL_SECONDS, Fold
from replayscope.core.fold.ledger import Ledger
from replayscope.core.json_values import Object
from replayscope.core.model.blocks import string_field
from replayscope.core.model.findings import Finding
from replayscope.core.model.frames import Batch, Fetch, Locate
from replayscope.dialects.registry import DIALECTS, EXPECTED, dialect_of
from replayscope.framing.documents import Documents, why_not_json
from replayscope.framing.framing import MAX_FRAME_BYTES, Framing
from replayscope.framing.json_lines import HEADER
from replayscope.ingest.recognition import recognise
from replayscope.ingest.sessions import Session, Sorter

_PATIENCE_FRAMES = 2000
_PATIENCE_BYTES = 2**20
_SLICE = 2000


class Reader:
    def __init__(self, stall_after: float = STALL_SECONDS) -> None:
        self._new_fold = partial(Fold, stall_after)
        self.fold = self._new_fold()
        self.header: Object | None = None
        self._blocks = Blocks()
        self._pending = bytearray()
        self._framing: Framing | None = None
        self._target: Session | Sorter | None = None
        self._parts: list[tuple[Fetch, Locate]] = []
        self._frames_unplaced = 0
        self.has_assumed_end = False
        """Whether `finish` settled something that more input could have gone on with."""

    @property
    def ledgers(self) -> list[Ledger]:
        """One for each session in the input."""
        if isinstance(self._target, Sorter):
            return [session.fold.ledger for session in list(self._target.sessions.values())]
        return [self.fold.ledger]

    @property
    def is_recognised(self) -> bool:
        return self._target is not None

    def keep_by_path(self, path: Path | None) -> None:
        """Say that the bytes fed are exactly this file's, so that they need not all be kept."""
        self._blocks.path = path and path.absolute()

    def feed(self, data: bytes) -> None:
        searched = len(self._pending)
        self._pending += data
        if self._framing is None:
            is_news = searched == 0 or b"\n" in data or b"\r" in data
            if is_news and self._recognise(at_end=False):
                searched = 0
            elif (
                len(self._pending) > _PATIENCE_BYTES and b"{" not in self._pending[:_PATIENCE_BYTES]
            ):
                raise self._refusal()
        if self._framing and (length := self._framing.cut(self._pending, searched)):
            self._take(self._framing, length)
        limit = self._framing.limit if self._framing else MAX_FRAME_BYTES
        if len(self._pending) > limit:
            line = self._blocks.first_line(len(self._blocks.getters))
            raise ReplayscopeError(
                f"the frame or document at line {line} is over the limit of {limit >> 20:,} MiB"
            )

    def finish(self, *, torn: bool = False) -> None:
        """The input has ended, at least for now."""
        self.has_assumed_end |= torn
        if self._framing is None:
            if not self._pending.strip():
                raise ReplayscopeError(f"it is empty; expected {EXPECTED}")
            if not self._recognise(at_end=True):
                raise self._refusal()
            self.feed(b"")
        if self._framing and self._pending:
            rest = bytes(self._pending)
            self._pending.clear()
            length, is_cut = self._framing.whole_at_end(rest)
            torn |= is_cut
            self._pending += rest[length:]
            if length:
                self.has_assumed_end = True
                self._fold_block(self._framing, rest[:length])
        if self._target is None:
            if isinstance(self._framing, Documents) and not torn and self._blocks.getters:
                self._refuse_bad_json(self._blocks.getters[0]())
            raise self._refusal(torn=torn)
        self.has_assumed_end |= self._target.finish()
        if torn:
            ledger = self.ledgers[-1]
            message = f"The input ends inside a frame, after frame {ledger.count:,}."
            ledger.truncation = Finding(max(1, ledger.count), "truncated", message)

    @property
    def unfinished(self) -> int:
        """The bytes that are not yet a whole frame."""
        return len(self._pending)

    def take_back(self) -> bytes:
        """Give up the unfinished frame at the end, to be fed again or left out."""
        rest = bytes(self._pending)
        self._pending.clear()
        return rest

    @staticmethod
    def _refuse_bad_json(block: bytes) -> None:
        if why := why_not_json(block):
            raise ReplayscopeError(f"it is not valid JSON: {why}")

    def _refusal(self, *, torn: bool = False) -> ReplayscopeError:
        what = "it ends inside its first frame" if torn else "it is not a transcript"
        return ReplayscopeError(f"{what}; expected {EXPECTED}")

    def _recognise(self, *, at_end: bool) -> bool:
        layout = recognise(self._pending, at_end=at_end)
        if layout is None:
            return False
        self._framing, self.header = layout.framing, layout.header
        self._blocks.skip(bytes(self._pending[: layout.skip]))
        del self._pending[: layout.skip]
        if layout.header is not None:
            source = layout.header.get("source")
            source = source if isinstance(source, dict) else {}
            self.fold.ledger.session_id = string_field(source, "session_id")
            name = string_field(source, "format") or "nvoken"
            if name not in DIALECTS:
                raise ReplayscopeError(f"it records the format “{name}”: upgrade replayscope")
            self.fold.keeps_to_one_session = bool(source.keys() & {"base_url", "session_id"})
            self._target = Session(self.fold, DIALECTS[name])
        return True

    def _take(self, framing: Framing, length: int) -> None:
        with memoryview(self._pending) as view:
            block = bytes(view[:length])
        del self._pending[:length]
        self._fold_block(framing, block)

    def _fold_block(self, framing: Framing, block: bytes) -> None:
        position = len(self._blocks.getters)
        is_document = isinstance(framing, Documents)
        get = self._blocks.add(block, keep=is_document)
        batch, locate = framing.split(block), partial(self._blocks.locate, framing, position)
        self.fold.ledger.truncation = None
        if is_document:
            # Splitting a document again would cost the whole file for each frame looked at.
            for start in range(0, len(batch), _SLICE):
                part = batch.select(range(start, min(start + _SLICE, len(batch))))
                self._place(part, partial(_same, part), partial(locate, start))
        elif batch:
            self._place(batch, partial(_split_again, framing, get), partial(locate, 0))

    def _place(self, batch: Batch, fetch: Fetch, locate: Locate) -> None:
        self._parts.append((fetch, locate))
        if self._target is None:
            self._frames_unplaced += len(batch)
            if dialect := dialect_of(batch):
                self._start(Session(self.fold, dialect))
            elif self._frames_unplaced > _PATIENCE_FRAMES:
                raise self._refusal()
            return
        if self.fold.keeps_to_one_session and HEADER in batch.events:
            self.fold.keeps_to_one_session = False  # Recordings have been joined.
        try:
            self._target.add(batch, fetch, locate)
        except MixedSessionsError:
            if isinstance(self._target, Sorter):
                raise
            self._start(Sorter(type(self._target.dialect), self._new_fold))

    def _start(self, target: Session | Sorter) -> None:
        """Give everything read so far to a new target."""
        parts, self._parts, self._target = self._parts, [], target
        for fetch, locate in parts:
            self._place(fetch(), fetch, locate)


def _same(batch: Batch) -> Batch:
    return batch


def _split_again(framing: Framing, get: Callable[[], bytes]) -> Batch:
    return framing.split(get())
