"""Takes bytes as they come, and hands on the frames in them with the way back to each."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from replayscope.capture.retention import Blocks
from replayscope.core.errors import ReplayscopeError
from replayscope.core.json_values import Object
from replayscope.core.model.frames import Batch, Fetch, Locate
from replayscope.dialects.registry import EXPECTED
from replayscope.framing.documents import Documents, why_not_json
from replayscope.framing.framing import MAX_FRAME_BYTES, Framing
from replayscope.ingest.recognition import recognise, why_unrecognised

Receive = Callable[[Batch, Fetch, Locate], None]
_PATIENCE_BYTES = 2**20
_SLICE = 2000


class Splitter:
    def __init__(self, framing: Framing | None = None) -> None:
        self.header: Object | None = None
        """A recording's first line."""
        self.has_assumed_end = False
        """Whether `finish` took something as whole that more input could have gone on with."""
        self._framing = framing
        self._blocks = Blocks()
        self._pending = bytearray()
        self._opening = b""

    def keep_by_path(self, path: Path | None) -> None:
        """Say that the bytes fed are exactly this file's, so that they need not all be kept."""
        self._blocks.path = path and path.absolute()

    def feed(self, data: bytes, receive: Receive) -> None:
        searched = len(self._pending)
        self._pending += data
        if self._framing is None:
            is_news = searched == 0 or b"\n" in data or b"\r" in data
            if is_news and self._recognise(at_end=False):
                searched = 0
            elif len(self._pending) > _PATIENCE_BYTES and (
                b"{" not in self._pending[:_PATIENCE_BYTES] or self._pending.count(b"\n") > 1000
            ):
                raise self.refusal()
        if self._framing and (length := self._framing.cut(self._pending, searched)):
            with memoryview(self._pending) as view:
                block = bytes(view[:length])
            del self._pending[:length]
            self._split(self._framing, block, receive)
        limit = self._framing.limit if self._framing else MAX_FRAME_BYTES
        if len(self._pending) > limit:
            line = self._blocks.first_line(len(self._blocks.getters))
            raise ReplayscopeError(
                f"the frame or document at line {line} is over the limit of {limit >> 20:,} MiB"
            )

    def finish(self, receive: Receive) -> bool:
        """The input has ended, at least for now. Returns whether that is inside a frame."""
        if self._framing is None:
            if not self._pending.strip():
                raise ReplayscopeError(f"it is empty; expected {EXPECTED}")
            if not self._recognise(at_end=True):
                raise self.refusal()
            self.feed(b"", receive)
        if not (self._framing and self._pending):
            return False
        rest = self.take_back()
        length, is_torn = self._framing.whole_at_end(rest)
        self._pending += rest[length:]
        if length:
            self.has_assumed_end = True
            self._split(self._framing, rest[:length], receive)
        return is_torn

    @property
    def unfinished(self) -> int:
        """The bytes that are not yet a whole frame."""
        return len(self._pending)

    def take_back(self) -> bytes:
        """Give up the unfinished frame at the end, to be fed again or left out."""
        rest = bytes(self._pending)
        self._pending.clear()
        return rest

    def refusal(self, *, torn: bool = False) -> ReplayscopeError:
        """Why nothing in it could be read."""
        opening = self._opening or bytes(self._pending[:_PATIENCE_BYTES])
        if why := why_unrecognised(opening, is_torn=torn):
            return ReplayscopeError(why)
        is_document = isinstance(self._framing, Documents) and self._blocks.getters and not torn
        if is_document and (why := why_not_json(self._blocks.getters[0]())):
            return ReplayscopeError(f"it is not valid JSON: {why}")
        what = "it ends inside its first frame" if torn else "it is not a transcript"
        return ReplayscopeError(f"{what}; expected {EXPECTED}")

    def _recognise(self, *, at_end: bool) -> bool:
        layout = recognise(self._pending, at_end=at_end)
        if layout is None:
            return False
        self._framing, self.header = layout.framing, layout.header
        self._opening = bytes(self._pending[: 2**14])
        self._blocks.skip(bytes(self._pending[: layout.skip]))
        del self._pending[: layout.skip]
        return True

    def _split(self, framing: Framing, block: bytes, receive: Receive) -> None:
        position = len(self._blocks.getters)
        is_document = isinstance(framing, Documents)
        get = self._blocks.add(block, keep=is_document)
        batch, locate = framing.split(block), partial(self._blocks.locate, framing, position)
        if is_document:
            # Splitting a document again would cost the whole file for each frame looked at.
            for start in range(0, len(batch), _SLICE):
                part = batch.select(range(start, min(start + _SLICE, len(batch))))
                receive(part, partial(_same, part), partial(locate, start))
        elif batch:
            receive(batch, partial(_split_again, framing, get), partial(locate, 0))


def _same(batch: Batch) -> Batch:
    return batch


def _split_again(framing: Framing, get: Callable[[], bytes]) -> Batch:
    return framing.split(get())
