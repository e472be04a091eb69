"""Edits, writes and patches as diffs."""

import re
from collections.abc import Iterator

from replayscope.core.diff.align import gaps, shared_runs
from replayscope.present.parts.part import Part

_CONTEXT, _GLANCE = 3, 14
_VISIBLE_SPACE = str.maketrans(" \t\r", "·→␍")
"""For lines that differ in nothing else."""
_FILE_HEAD = re.compile(
    r"^\*\*\* (?:Add|Update|Delete) File: (.*)\n?"
    r"|^(?:diff --git .*\n(?:[a-z].*\n){0,6})?"
    r"--- (?:a/)?([^\t\n]*).*\n\+\+\+ (?:b/)?([^\t\n]*).*\n",
    re.MULTILINE,
)
_ENVELOPE = re.compile(r"^\*\*\* (?:Begin Patch|End Patch|End of File)\n?", re.MULTILINE)


def _split(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []


def _diff_lines(old: list[str], new: list[str]) -> Iterator[str]:
    for removed, added, shared in gaps(shared_runs(old, new), len(old), len(new)):
        was, now = old[removed.start : removed.stop], new[added.start : added.stop]
        if was and ["".join(line.split()) for line in was] == [
            "".join(line.split()) for line in now
        ]:
            was, now = ([line.translate(_VISIBLE_SPACE) for line in side] for side in (was, now))
        yield from (*(f"-{line}" for line in was), *(f"+{line}" for line in now))
        same = [f" {line}" for line in old[shared.left : shared.left + shared.length]]
        is_long = len(same) > 2 * _CONTEXT + 1
        yield from [*same[:_CONTEXT], "⋮", *same[-_CONTEXT:]] if is_long else same


def _hunk(old: str, new: str) -> str:
    if old != new and _split(old) == _split(new):  # Only the last line's end differs.
        old, new = (text[:-1] + "␊" if text.endswith("\n") else text for text in (old, new))
    return "\n".join(_diff_lines(_split(old), _split(new)))


def diff_part(path: str, text: str) -> Part:
    return Part("diff", text, glance=_GLANCE, name=path)


def replacement(path: str, pairs: list[tuple[str, str]]) -> Part:
    """Each pair is an old text and the new."""
    return diff_part(path, "\n⋮\n".join(_hunk(*pair) for pair in pairs))


def patch(text: str) -> list[Part]:
    """A part for each file of a unified diff, or of the patches that OpenAI's models write."""
    before, *rest = _FILE_HEAD.split(_ENVELOPE.sub("", text))
    if before.strip():
        return []
    found = zip(*(rest[n::4] for n in range(4)), strict=True)
    return [
        diff_part(named or (old if new == "/dev/null" else new), body.removeprefix("@@\n"))
        for named, old, new, body in found
    ]


def lines_changed(part: Part) -> tuple[int, int]:
    text = f"\n{part.text}"
    return text.count("\n+"), text.count("\n-")


def changes_text(added: int, removed: int) -> str:
    return f"+{added:,} −{removed:,}"
