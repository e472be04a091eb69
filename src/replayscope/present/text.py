"""Makes transcript text inert, and writes numbers and times the same way everywhere."""

import re
from collections.abc import Iterator
from datetime import datetime
from typing import Literal

from replayscope.core.json_values import chunks, dumps
from replayscope.core.times import as_utc

Tone = Literal["plain", "muted", "user", "assistant", "good", "warning", "error", "provisional"]
Piece = tuple[str, str]
"""A look, which is tones and attributes joined by spaces, and inert text."""
Pieces = list[Piece]

_CONTROLS = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)
_STATUS_LOOKS: dict[str | None, tuple[str, Tone]] = {
    "completed": ("✓", "good"),
    "finished": ("✓", "good"),
    "failed": ("✗", "error"),
    "cancelled": ("⊘", "warning"),
    "incomplete": ("◔", "warning"),
    "unanswered": ("?", "warning"),
    "running": ("▶", "provisional"),
    None: ("·", "muted"),
}
SEVERITY_LOOKS: dict[str, tuple[str, Tone]] = {
    "error": ("✗", "error"),
    "warning": ("!", "warning"),
    "info": ("•", "muted"),
}


def _visible(found: re.Match[str]) -> str:
    code = ord(found[0])
    return chr(0x2400 + code) if code < 0x20 else f"<U+{code:04X}>"


def inert(text: str) -> str:
    """Text in which no control can act: each shows as a symbol. Line ends and tabs are kept."""
    return text if text.isprintable() else _CONTROLS.sub(_visible, text.replace("\r\n", "\n"))


def inert_line(text: str) -> str:
    return text if text.isprintable() else inert(text).replace("\n", "␊").replace("\t", " ")


def inert_json(value: object) -> Iterator[bytes]:
    """JSON in pieces, with the controls that it allows bare escaped too. An iterator is a list."""
    if isinstance(value, Iterator):
        yield b"["
        for number, items in enumerate(chunks(value, 16)):
            yield b"," * bool(number) + _escaped(items)[1:-1]
        yield b"]"
    elif isinstance(value, dict) and any(isinstance(each, Iterator) for each in value.values()):
        for number, (key, each) in enumerate(value.items()):
            yield b"%s%s:" % (b"," if number else b"{", _escaped(key))
            yield from inert_json(each)
        yield b"}"
    else:
        yield _escaped(value)


def _escaped(value: object) -> bytes:
    data = dumps(value)
    if data.isascii():
        return data.replace(b"\x7f", rb"\u007f")
    return _CONTROLS.sub(lambda found: f"\\u{ord(found[0]):04x}", data.decode()).encode()


def status_look(status: str | None) -> tuple[str, Tone]:
    """A glyph as well as a tone, so that colour is never the only sign."""
    return _STATUS_LOOKS.get(status, ("‖", "warning"))


def clock_text(time: datetime | None) -> str:
    return as_utc(time).time().isoformat("milliseconds") if time else ""


def size_text(size: float) -> str:
    for unit in ("B", "kB", "MB"):
        if size < 1000:
            return f"{size:.0f} {unit}"
        size /= 1000
    return f"{size:.1f} GB"


def joined(*parts: object) -> str:
    return " · ".join([str(part) for part in parts if part])
