"""Aligns two sequences in close to linear time, however long and unlike they are."""

import re
from bisect import bisect_left
from collections.abc import Hashable, Iterator, Sequence
from typing import Literal, NamedTuple

lazy from rapidfuzz.distance import Indel, Postfix, Prefix

_EXACT_CELLS = 400_000_000
"""The largest table, in bits, that an exact alignment may use."""
_WORD = r"\s+|[^\W\u2e80-\ud7ff]+|\S"  # Compiling it would slow every command's start.
"""Scripts that are written without spaces go a character at a time."""
Items = Sequence[Hashable]


class SharedStretch(NamedTuple):
    """A stretch that the two sequences share."""

    left: int
    right: int
    length: int


class Words(NamedTuple):
    op: Literal["same", "removed", "added"]
    text: str


def shared_runs(left: Items, right: Items) -> list[SharedStretch]:
    """Items are told apart by their hashes."""
    return [run for run in _runs(left, right, 0, 0, may_anchor=True) if run.length]


def gaps(
    runs: list[SharedStretch], left_length: int, right_length: int
) -> Iterator[tuple[range, range, SharedStretch]]:
    """Each shared run, after what each side has before it. The last run is empty."""
    left = right = 0
    for run in [*runs, SharedStretch(left_length, right_length, 0)]:
        yield range(left, run.left), range(right, run.right), run
        left, right = run.left + run.length, run.right + run.length


def _runs(a: Items, b: Items, a0: int, b0: int, *, may_anchor: bool) -> Iterator[SharedStretch]:
    head = Prefix.similarity(a, b)
    tail = min(Postfix.similarity(a, b), len(a) - head, len(b) - head)
    yield SharedStretch(a0, b0, head)
    last = SharedStretch(a0 + len(a) - tail, b0 + len(b) - tail, tail)
    a, b, a0, b0 = a[head : len(a) - tail], b[head : len(b) - tail], a0 + head, b0 + head
    if a and b and len(a) * len(b) <= _EXACT_CELLS:
        for block in Indel.opcodes(a, b).as_matching_blocks():
            yield SharedStretch(a0 + block.a, b0 + block.b, block.size)
    elif a and b and may_anchor:
        i = j = 0
        for next_i, next_j in [*_anchors(a, b), (len(a), len(b))]:
            yield from _runs(a[i:next_i], b[j:next_j], a0 + i, b0 + j, may_anchor=False)
            i, j = next_i, next_j
    yield last


def _anchors(a: Items, b: Items, width: int = 16, apart: int = 512) -> list[tuple[int, int]]:
    """Places to cut both sides: samples of `a` found just once in `b`, and in the same order."""
    samples = {tuple(a[i : i + width]): i for i in range(0, len(a) - width, apart)}
    places: dict[int, int] = {}
    windows = zip(*(b[offset:] for offset in range(width)), strict=False)
    for j, i in enumerate(map(samples.get, windows)):
        if i is not None:
            places[i] = -1 if i in places else j
    ends: list[int] = []
    chains: list[tuple[int, int, int]] = []
    tips: list[int] = []
    for i, j in sorted(places.items()):
        if j >= 0:
            length = bisect_left(ends, j)
            chains.append((i, j, tips[length - 1] if length else -1))
            ends[length : length + 1], tips[length : length + 1] = [j], [len(chains) - 1]
    longest, link = [], tips[-1] if tips else -1
    while link >= 0:
        i, j, link = chains[link]
        longest.append((i, j))
    return longest[::-1]


def word_changes(before: str, after: str) -> list[Words]:
    if after.startswith(before):
        grown = [Words("same", before), Words("added", after[len(before) :])]
        return [words for words in grown if words.text]
    a, b = re.findall(_WORD, before), re.findall(_WORD, after)
    # Sharing a lone space or comma only chops a rewritten phrase into confetti.
    runs = [
        run
        for run in shared_runs(a, b)
        if run.length > 2 or any(map(str.isalnum, a[run.left : run.left + run.length]))
    ]
    changes = []
    for removed, added, run in gaps(runs, len(a), len(b)):
        if removed:
            changes.append(Words("removed", "".join(a[removed.start : removed.stop])))
        if added:
            changes.append(Words("added", "".join(b[added.start : added.stop])))
        if run.length:
            changes.append(Words("same", "".join(a[run.left : run.left + run.length])))
    return changes
