"""Edits, writes and patches as diffs."""

import re
from collections.abc import Iterator

from replayscope.core.diff.align import gaps, shared_runs
from replayscope.present.parts.part import Part

_CONTEXT, _GLANCE = 3, 14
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
        yield from (f"-{old[n]}" for n in removed)
        yield from (f"+{new[n]}" for n in added)
        same = [f" {line}" for line in old[shared.left : shared.left + shared.length]]
        is_long = len(same) > 2 * _CONTEXT + 1
        yield from [*same[:_CONTEXT], "⋮", *same[-_CONTEXT:]] if is_long else same


def diff_part(path: str, text: str) -> Part:
    return Part("diff", text, glance=_GLANCE, name=path)


def replacement(path: str, pairs: list[tuple[str, str]]) -> Part:
    """Each pair is an old text and the new."""
    hunks = ("\n".join(_diff_lines(_split(old), _split(new))) for old, new in pairs)
    return diff_part(path, "\n⋮\n".join(hunks))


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
