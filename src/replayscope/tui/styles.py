"""Looks as colours. Nothing here parses markup: transcript text stays text."""

from collections.abc import Iterable
from functools import cache, lru_cache

from rich.segment import Segment
from rich.style import Style
from textual.strip import Strip

from replayscope.present.text import Piece

_COLOURS = {  # Dark, then light.
    "muted": ("#8b949e", "#6b7280"),
    "user": ("#6cb6ff", "#0b5cc4"),
    "assistant": ("#c9a7ff", "#7038c9"),
    "good": ("#5fd07f", "#12753a"),
    "warning": ("#f0b34a", "#955c00"),
    "error": ("#ff7b72", "#c4241f"),
    "provisional": ("#56d4dd", "#08747f"),
}


@cache
def style_of(look: str, dark: bool) -> Style:
    aliases = {
        "added": "good underline",
        "removed": "error strike",
        "plain": "none",
        "code": "provisional",
    }
    words = " ".join(aliases.get(word, word) for word in look.split()).split()
    return Style.combine(
        [Style(), *(Style.parse(_COLOURS[w][not dark] if w in _COLOURS else w) for w in words)]
    )


@lru_cache(maxsize=1024)
def _on(base: Style, look: str, extra: str, dark: bool) -> Style:
    return base + style_of(f"{look} {extra}", dark)


def strip_of(runs: Iterable[Piece], dark: bool, base: Style, width: int, extra: str = "") -> Strip:
    segments = [Segment(text, _on(base, look, extra, dark)) for look, text in runs if text]
    return Strip(Segment.simplify(segments)).adjust_cell_length(width, base + style_of(extra, dark))
