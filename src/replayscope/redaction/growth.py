"""Text that arrives a piece at a time. It is judged whole, and each piece gets its share."""

import re
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, pairwise
from operator import attrgetter
from typing import NamedTuple

from replayscope.core.json_values import dumps
from replayscope.core.model import blocks
from replayscope.core.model.events import (
    Closing,
    Deltas,
    Event,
    Lost,
    Note,
    Reply,
    Resync,
    Several,
    State,
    Unreadable,
    frames_in,
)
from replayscope.core.query.history import History
from replayscope.core.query.snapshot import Snapshot
from replayscope.redaction.spans import Found
from replayscope.redaction.vault import Vault

Find = Callable[[bytes], list[Found]]
MaskedFragment = tuple[bytes, bytes]
"""A fragment, or a draft's text, and what it becomes."""
_INTERRUPTIONS = (Resync, Closing, Note, Lost, Unreadable)
_VERSIONS_COMPARED = 4
_MAY_PAIR = re.compile(rb'/(?:value|name)"|"(?:move|copy)"').search
"""A patch that may put a value beside a name that another frame brought."""


class _GrowingText:
    def __init__(self) -> None:
        self.whole = bytearray()
        self.cuts = [0]
        """Where some of it may be missing. Its end is such a place too, unless it was saved."""
        self.saved: Sequence[bytes] = ()
        """The texts that took its place."""
        self.masked: bytes | None = None
        self.interruptions = 0
        self.next_offset: int | None = 0


class _FrameRange(NamedTuple):
    """Consecutive frames that hold consecutive pieces of a text."""

    first: int
    last: int
    text: _GrowingText
    start: int
    end: int
    characters: Sequence[int] = ()
    """The length of each piece, if there are several."""

    def edges(self) -> list[int]:
        if self.first == self.last:
            return [self.start, self.end]
        joined = self.text.whole[self.start : self.end].decode()
        places = pairwise(accumulate(self.characters, initial=0))
        sizes = (len(joined[start:end].encode()) for start, end in places)
        return list(accumulate(self.characters if joined.isascii() else sizes, initial=self.start))


class Growth:
    def __init__(self) -> None:
        self._previews: dict[object, _GrowingText] = {}
        self._drafts: dict[tuple[str, int], list[_GrowingText]] = {}
        self._runs: list[_FrameRange] = []
        self._edges: dict[int, list[int]] = {}
        self._interruptions = 0
        self._patched_at: list[int] = []

    def add(self, events: Sequence[Event], frame: int) -> None:
        """Take what these events bring. The first of them is this frame's."""
        for event in events:
            for inner in event.events if type(event) is Several else (event,):
                if type(inner) is Deltas:
                    self._add_deltas(inner, frame)
                elif type(inner) is Reply:
                    self._add_reply(inner, frame)
                elif type(inner) is State and inner.is_patch and _MAY_PAIR(dumps(inner.value)):
                    self._patched_at.append(frame)
                elif type(inner) in _INTERRUPTIONS:
                    self._interruptions += 1
            frame += frames_in(event)

    def _add_deltas(self, run: Deltas, frame: int) -> None:
        key = (run.turn_id, run.attempt, run.slot, run.index, run.kind)
        text = self._previews.get(key) or self._previews.setdefault(key, _GrowingText())
        if text.interruptions != self._interruptions:
            text.interruptions = self._interruptions
            text.cuts.append(len(text.whole))
        start, data = len(text.whole), "".join(run.fragments).encode()
        last_start = start + len(data) - len(run.fragments[-1].encode())
        if run.offsets is None or (run.offsets[0], run.offsets[-1]) == (start, last_start):
            text.whole += data
            text.next_offset = len(text.whole)
            last, sizes = frame + len(run.fragments) - 1, array("I", map(len, run.fragments))
            self._runs.append(_FrameRange(frame, last, text, start, len(text.whole), sizes))
            return
        for at, (fragment, offset) in enumerate(
            zip(run.fragments, run.offsets, strict=True), frame
        ):
            data, start = fragment.encode(), len(text.whole)
            if offset is not None and offset >= 0 and text.whole.startswith(data, offset):
                start = offset  # A repeat.
            else:
                text.cuts += [start] if offset != text.next_offset else []
                text.whole += data
                text.next_offset = None if offset is None else offset + len(data)
            self._runs.append(_FrameRange(at, at, text, start, start + len(data)))

    def _add_reply(self, reply: Reply, frame: int) -> None:
        """Each version of a block is the start of its longest version."""
        outlines = blocks.outlines(b"[" + b",".join(reply.blocks) + b"]")
        for place, outline in enumerate(each for each in outlines if each.text):
            data = blocks.plain(outline.text).encode()
            versions = self._drafts.setdefault((reply.turn_id, place), [])
            for text in reversed(versions[-_VERSIONS_COMPARED:]):
                if text.whole.startswith(data) or data.startswith(text.whole):
                    break
            else:
                versions.append(text := _GrowingText())
            text.whole += data[len(text.whole) :]
            if not reply.partial and len(data) == len(text.whole):
                text.saved = [data]
            self._runs.append(_FrameRange(frame, frame, text, 0, len(data)))

    def _texts(self) -> Iterator[_GrowingText]:
        yield from self._previews.values()
        for versions in self._drafts.values():
            yield from versions

    def learn(self, history: History, last: Snapshot, find: Find, vault: Vault) -> None:
        for frame in self._patched_at:
            vault.learn(find(dumps(history.at(frame).state)))
        for log in last.all_previews:
            if (
                log.kind == "tool_arguments"
                and log.saved_as
                and b'"value"' in log.saved_as.raw_content
            ):
                for call in blocks.outlines(log.saved_as.raw_content):  # It may have come by paths.
                    vault.learn(find(bytes(call.input)))
            text = self._previews.get((log.turn_id, log.attempt, log.slot, log.index, log.kind))
            if text and log.kind == "text" and log.saved_as and last.sees(log.saved_as):
                saved = [
                    blocks.plain(each.text).encode()
                    for each in blocks.outlines(log.saved_as.raw_content)
                    if each.text
                ]
                text.saved = saved
        for text in self._texts():
            # Cut short, even `os.environ.get(...)` may look like a secret.
            vault.learn(find(bytes(_holder(text) or text.whole)))

    def mask(self, find: Find, vault: Vault) -> None:
        for text in self._texts():
            whole = bytes(text.whole)
            if holder := _holder(text):
                start = holder.index(whole)
                masked = vault.mask(holder, find(holder))[start : start + len(whole)]
            else:
                masked = vault.mask(whole, [*find(whole), *_around_cuts(text, find, vault)])
            text.masked = None if masked == whole else masked

    def _edges_of(self, run: _FrameRange) -> list[int]:
        if id(run) not in self._edges:
            self._edges = {id(run): run.edges()}
        return self._edges[id(run)]

    def changed_frames(self) -> list[int]:
        return [
            frame
            for run in self._runs
            if (masked := run.text.masked)
            for frame, (start, end) in enumerate(pairwise(run.edges()), run.first)
            if masked[start:end] != run.text.whole[start:end]
        ]

    def pieces(self, frame: int) -> list[MaskedFragment]:
        first = bisect_left(self._runs, frame, key=attrgetter("last"))
        stop = bisect_right(self._runs, frame, first, key=attrgetter("first"))
        pieces = []
        for run in self._runs[first:stop]:
            place = slice(*self._edges_of(run)[frame - run.first : frame - run.first + 2])
            piece = bytes(run.text.whole[place])
            pieces.append((piece, run.text.masked[place] if run.text.masked else piece))
        return pieces


def _holder(text: _GrowingText) -> bytes | None:
    """The saved text that holds all of this one. Both must be masked alike."""
    holders = [bytes(saved) for saved in text.saved if text.whole in saved]
    return min(holders, key=lambda saved: (saved.index(text.whole), len(saved)), default=None)


def _around_cuts(text: _GrowingText, find: Find, vault: Vault) -> Iterator[Found]:
    """What is left of secrets where fragments were lost, which no finder would know."""
    whole, cuts = bytes(text.whole), sorted({*text.cuts, len(text.whole)})
    for cut in cuts:
        yield from vault.pieces_at(whole, cut)
    for saved in text.saved:
        secrets = find(saved)
        for start, end in pairwise(cuts) if secrets else ():
            place = saved.find(whole[start:end])
            for found in secrets if place >= 0 else ():
                first, last = found.start - place + start, found.end - place + start
                if first < end and last > start:
                    yield found._replace(start=max(first, start), end=min(last, end))
