"""Excerpts, counts and lengths of time, for sentences."""

from datetime import timedelta


def clip(text: str, length: int = 60) -> str:
    """The start of `text`, on one line."""
    line = " ".join(text[: length * 4].split())
    return line if len(line) <= length and len(text) <= length * 4 else line[: length - 1] + "…"


def shared_start(one: str, other: str) -> int:
    """How many characters both begin with."""
    pairs = enumerate(zip(one, other, strict=False))
    return next((i for i, (a, b) in pairs if a != b), min(len(one), len(other)))


def excerpts_at_difference(one: str, other: str) -> tuple[str, str]:
    """A few words of each text, from shortly before the place where they part."""
    shared = shared_start(one, other)
    start = 0 if shared < 40 else one.find(" ", shared - 25, shared) + 1 or shared - 25
    lead = "…" if start else ""
    return lead + clip(one[start:]), lead + clip(other[start:])


def count_of(number: int, noun: str) -> str:
    if number == 1:
        return f"1 {noun}"
    return f"{number:,} {noun[:-1] + 'ies' if noun.endswith(('ry', 'ly')) else noun + 's'}"


def span_text(span: timedelta | float | None) -> str:
    if span is None:
        return ""
    seconds = span.total_seconds() if isinstance(span, timedelta) else span
    if abs(seconds) < 1:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 120:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"
