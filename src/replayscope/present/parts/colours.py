"""The text of a part as inert pieces, each with its look."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby

lazy from pygments.lexer import Lexer
lazy from pygments.lexers import find_lexer_class, get_all_lexers
lazy from rich.ansi import AnsiDecoder
lazy from rich.color import ColorSystem
lazy from rich.style import Style

from replayscope.core.wording import shared_start
from replayscope.present.parts.part import Part
from replayscope.present.text import Piece, Pieces, inert

_JSON_TOKEN = re.compile(r'("(?:[^"\\\n]|\\.)*"?)(:)?|\b(?:true|false|null)\b|-?\b\d[\d.eE+-]*')
_FIELD_NAME = re.compile(r"( *(?:- )?[^\s:]{1,60}:)(?= |$)")
_CODE_TONES = {
    "Keyword": "assistant",
    "String": "good",
    "Number": "warning",
    "Comment": "muted",
    "Function": "user",
    "Class": "user",
    "Tag": "user",
    "Inserted": "good",
    "Deleted": "error",
}
_LONGEST_LEXED_LINE = 500
_ANSI_TONES = ("muted", "error", "good", "warning", "user", "assistant", "provisional", "")
_NO_COLOUR_CODE = re.compile(
    r"\x1b\[[0-?]*[ -/]*[@-ln-~]|\x1b[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)"
    r"|\x1b[ -/]*[0-Z\\`-~]"
)
COLOUR_CODE = re.compile(r"\x1b\[[0-?]*m")
_STEP_LOOKS = {"☑": "muted", "▶": "provisional bold"}


def pieces_of(part: Part, *, colour: bool = True) -> Pieces:
    """For any kind but Markdown."""
    if part.kind == "output":
        return _output(part.text.rstrip("\n"), colour=colour)
    text = inert(part.text.rstrip("\n"))
    if not colour:
        return [("", text)]
    match part.kind:
        case "code":
            return highlighted(text, part.name)
        case "json":
            return list(_json(text))
        case "diff":
            return _lines(_diff(text.split("\n")))
        case "fields":
            return _lines(map(_field, text.split("\n")))
        case "checklist":
            return _lines([(_STEP_LOOKS.get(line[:1], ""), line)] for line in text.split("\n"))
    return [("muted" if part.kind in ("file", "sources") else "", text)]


def _lines(lines: Iterator[Pieces]) -> Pieces:
    return [piece for line in lines for piece in (*line, ("", "\n"))][:-1]


@lru_cache(maxsize=64)
def _lexer(language: str) -> Lexer | None:
    for name, aliases, patterns, _ in get_all_lexers(plugins=False):
        if language in aliases or (
            language not in ("", "txt") and patterns[:1] == (f"*.{language}",)
        ):
            found = find_lexer_class(name)
            return found() if found else None
    return None


def language_of(name: str) -> str:
    """From a path, or the name of a language."""
    return re.sub(r"[^\w+#-]", "", re.split(r"[./\\]", name)[-1].lower())[:30]


def highlighted(code: str, name: str) -> Pieces:
    lexer = _lexer(language_of(name))
    # Some lexers take quadratic time on a long line.
    if lexer is None or max(map(len, code.split("\n"))) > _LONGEST_LEXED_LINE:
        return [("", code)]
    tokens = groupby(lexer.get_tokens_unprocessed(f"{code}\n"), lambda token: _tone(token[1]))
    pieces = [(tone, "".join(token[2] for token in alike)) for tone, alike in tokens]
    is_whole = "".join(text for _, text in pieces) == f"{code}\n"
    return [*pieces[:-1], (pieces[-1][0], pieces[-1][1][:-1])] if is_whole else [("", code)]


@lru_cache(maxsize=256)
def _tone(token_type: tuple[str, ...]) -> str:
    return next((_CODE_TONES[name] for name in token_type if name in _CODE_TONES), "")


def _json(text: str) -> Iterator[Piece]:
    done = 0
    for token in _JSON_TOKEN.finditer(text):
        yield "", text[done : token.start()]
        yield "user" if token[2] else "good" if token[1] else "warning", token[0]
        done = token.end()
    yield "", text[done:]


def _field(line: str) -> Pieces:
    name = _FIELD_NAME.match(line)
    return [("muted", name[0]), ("", line[name.end() :])] if name else [("", line)]


def _diff(lines: list[str]) -> Iterator[Pieces]:
    """Where lines replace as many others, what differs in each stands out."""
    runs = [(sign, list(alike)) for sign, alike in groupby(lines, lambda line: line[:1])]
    for place, (sign, run) in enumerate(runs):
        tone = {"+": "good", "-": "error"}.get(sign, "muted")
        beside = place + (1 if sign == "-" else -1)
        other_sign, other = runs[beside] if 0 <= beside < len(runs) else ("", [])
        if {sign, other_sign} != {"+", "-"} or len(other) != len(run):
            yield from ([(tone, line)] for line in run)
            continue
        for line, twin in zip(run, other, strict=True):
            start = 1 + shared_start(line[1:], twin[1:])
            end = len(line) - shared_start(line[start:][::-1], twin[start:][::-1])
            middle = f"{tone} bold" if 2 * (end - start) < len(line) else tone
            yield [(tone, line[:start]), (middle, line[start:end]), (tone, line[end:])]


def _rubbed_out(text: str) -> str:
    kept: list[str] = []
    for character in text:
        if character != "\x08":
            kept.append(character)
        elif kept and kept[-1] != "\n":
            kept.pop()
    return "".join(kept)


def _output(text: str, *, colour: bool) -> Pieces:
    """As a terminal would have left it. Colours become our tones, and other controls go."""
    if "\x1b" in text:
        text = _NO_COLOUR_CODE.sub("", text)
    if "\x08" in text:
        text = _rubbed_out(text)
    text = text.replace("\x07", "")
    if "\r" in text:
        text = "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n"))
    if "\x1b[" not in text or not colour:
        return [("", inert(COLOUR_CODE.sub("", text)))]
    first, *rest = COLOUR_CODE.split(text)
    pieces, style = [("", inert(first))], ""
    for code, words in zip(COLOUR_CODE.findall(text), rest, strict=True):
        style, look = _after(style, code if len(code) < 60 else "")
        pieces.append((look, inert(words)))
    return pieces


@lru_cache(maxsize=1024)
def _after(style_before: str, code: str) -> tuple[str, str]:
    """The style that a colour code leaves, and its look."""
    decoder = AnsiDecoder()
    decoder.style = Style.parse(style_before)
    decoder.decode_line(code)
    return str(decoder.style), _ansi_look(decoder.style)


def _ansi_look(style: Style) -> str:
    colour = style.bgcolor or style.color
    number = colour.downgrade(ColorSystem.STANDARD).number if colour else None
    tone = "muted" if style.dim else "" if number is None else _ANSI_TONES[number % 8]
    return f"{tone} bold".strip() if style.bold or style.bgcolor else tone
