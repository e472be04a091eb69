"""The text in raw frames, gathered in bulk so that redaction need not walk every frame."""

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from itertools import accumulate
from operator import attrgetter
from typing import NamedTuple

from replayscope.core.events import Deltas, Several, frames_in
from replayscope.core.frames import Payload
from replayscope.core.ledger import Ledger
from replayscope.core.values import UNDECODABLE, loads, skim
from replayscope.formats.dialects import DIALECTS

_BACKSLASH = ord("\\")


class Strings:
    """The different strings in some JSON payloads, keys included, and which payloads hold them."""

    def __init__(self, payloads: Sequence[Payload]) -> None:
        self.unsifted: set[int] = set()
        """Payloads that are not plain JSON, so that their strings cannot be told."""
        self._held: list[list[bytes]] = []
        for index, data in enumerate(map(bytes, payloads)):
            try:
                skim(data if data.isascii() else data.decode())
            except UNDECODABLE:
                data = b""
                self.unsifted.add(index)
            if _BACKSLASH in data:
                # Spelt this way, every quote mark that is left opens or closes a string.
                data = data.replace(rb"\\", rb"\u005c").replace(rb"\"", rb"\u0022")
            self._held.append(data.split(b'"')[1::2])
        self._spelt = list(set().union(*self._held))
        self.texts = [_unescaped(each) if _BACKSLASH in each else each for each in self._spelt]

    def holders(self, texts: set[bytes]) -> list[int]:
        if not texts:
            return list(self.unsifted)
        spelt = {raw for raw, text in zip(self._spelt, self.texts, strict=True) if text in texts}
        found = [index for index, held in enumerate(self._held) if not spelt.isdisjoint(held)]
        return [*found, *self.unsifted]


def _unescaped(spelt: bytes) -> bytes:
    text: str = loads(b'"%s"' % spelt)
    return text.encode()


class _Stream:
    """One preview's text, put together again."""

    def __init__(self) -> None:
        self.text = bytearray()
        self.changed: bytes | None = None

    def add(self, run: Deltas) -> tuple[Sequence[int], Sequence[int]]:
        """Returns where in the text each fragment starts, and its size."""
        fragments = list(map(str.encode, run.fragments))
        sizes = array("I", map(len, fragments))
        starts = list(accumulate(sizes, initial=len(self.text)))[:-1]
        if run.offsets is None or run.offsets == starts:
            self.text += b"".join(fragments)
            return array("I", starts), sizes
        for position, (data, offset) in enumerate(zip(fragments, run.offsets, strict=True)):
            if offset is not None and offset >= 0 and self.text.startswith(data, offset):
                starts[position] = offset
            else:
                starts[position] = len(self.text)
                self.text += data
        return array("I", starts), sizes


class _Run(NamedTuple):
    first: int
    last: int
    stream: _Stream
    starts: Sequence[int]
    sizes: Sequence[int]


class Streams:
    """Every preview's text, from the frames: a secret may be split across any of its deltas."""

    def __init__(self, ledger: Ledger, count: int) -> None:
        self._streams: dict[object, _Stream] = {}
        self._runs: list[_Run] = []
        dialect, frame = DIALECTS[ledger.format](), 1
        for _, batch in ledger.frames.batches(count):
            for event in dialect.decode(batch):
                for inner in event.events if type(event) is Several else (event,):
                    if type(inner) is Deltas:
                        self._add(inner, frame)
                frame += frames_in(event)

    def _add(self, run: Deltas, frame: int) -> None:
        key = (run.turn_id, run.attempt, run.slot, run.index, run.kind)
        stream = self._streams.get(key) or self._streams.setdefault(key, _Stream())
        self._runs.append(_Run(frame, frame + len(run.fragments) - 1, stream, *stream.add(run)))

    def texts(self) -> list[bytes]:
        return [bytes(stream.text) for stream in self._streams.values()]

    def change(self, change: Callable[[bytes], bytes]) -> None:
        """`change` must keep the length."""
        for stream in self._streams.values():
            changed = change(bytes(stream.text))
            stream.changed = None if changed == stream.text else changed

    def _among(self, first: int, last: int) -> list[_Run]:
        start = bisect_left(self._runs, first, key=attrgetter("last"))
        return self._runs[start : bisect_right(self._runs, last, start, key=attrgetter("first"))]

    def changed_among(self, first: int, last: int) -> list[int]:
        """Those of these frames whose fragments change."""
        return [
            frame
            for run in self._among(first, last)
            if (changed := run.stream.changed)
            for frame, (start, size) in enumerate(
                zip(run.starts, run.sizes, strict=True), run.first
            )
            if changed[start : start + size] != run.stream.text[start : start + size]
        ]

    def pieces(self, frame: int) -> dict[str, str]:
        """What each fragment in this frame becomes."""
        pieces = {}
        for first, _, stream, starts, sizes in self._among(frame, frame):
            place = slice(starts[frame - first], starts[frame - first] + sizes[frame - first])
            changed = (stream.changed or stream.text)[place]
            pieces[stream.text[place].decode()] = changed.decode(errors="replace")
        return pieces
