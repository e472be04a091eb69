"""Tells from its first lines how an input packs its frames. File names play no part."""

import re
from typing import NamedTuple

from replayscope.capture.recording import VERSION
from replayscope.core.errors import ReplayscopeError
from replayscope.core.json_values import Object, load_object
from replayscope.core.wording import clip
from replayscope.framing.documents import HTTP_HEAD
from replayscope.framing.framing import Framing
from replayscope.framing.json_lines import FORMAT, JsonLines, is_wrapper
from replayscope.framing.sse import CURL_REMARK, Sse
lazy from replayscope.capture.har import DocumentsOrHar

PATIENCE_LINES = 200
_COLON = ord(":")
_LINE = re.compile(rb"[^\r\n]+")
_SSE_FIELD = re.compile(rb"(?:data|event|id|retry):")
_CURL_VERBOSE = re.compile(rb"(?m)^(?:\* +(?:Trying|Connected)|< HTTP/|\{ \[\d+ bytes data\])")
_PREFIXED = re.compile(rb'(?!\s*(?:data:|[{"]))(?P<prefix>[^{]{1,200}?)(?:data: ?)?\{ ?".*\}\s*$')
_HAR = re.compile(rb'\s*\{\s*"log"\s*:')


class Layout(NamedTuple):
    framing: Framing
    skip: int = 0
    """Bytes at the start that hold no frame."""
    header: Object | None = None


def recognise(data: bytearray, *, at_end: bool) -> Layout | None:
    """The layout, or None if what has come so far does not show one."""
    skip = 0
    while head := HTTP_HEAD.match(data, skip):
        skip = head.end()
    uncommented = (found for found in _LINE.finditer(data, skip) if data[found.start()] != _COLON)
    for number, found in enumerate(uncommented):
        start, end = found.span()
        opening = bytes(data[start : start + 200]).strip()
        if number > PATIENCE_LINES:
            break
        if _SSE_FIELD.match(opening):
            return Layout(Sse(), skip)
        if not opening.startswith((b"{", b"[")) or CURL_REMARK.match(opening):
            continue
        if opening[:1] == b"[" and re.match(rb"\[\s*(?:\{|\]\s*$|$)", opening) is None:
            continue  # A log prefix such as `[info]`.
        if opening[:1] == b"[" or skip or opening == b"{" or _HAR.match(opening):
            return Layout(DocumentsOrHar(), start) if len(opening) > 8 or end < len(data) else None
        if end == len(data) and not at_end:
            return None
        return _json_layout(data, start, end)
    return None


def why_unrecognised(opening: bytes, *, is_torn: bool) -> str | None:
    """The cause, if it is one that people often meet."""
    if _HAR.match(opening) and is_torn:
        return "it is a HAR that was cut off; save it again"
    if _CURL_VERBOSE.search(opening):
        return "it holds the remarks of `curl -v` among its data; capture it again without `2>&1`"
    lines = [
        found for line in opening.splitlines()[:PATIENCE_LINES] if (found := _PREFIXED.match(line))
    ]
    if lines:
        prefix = clip(lines[0]["prefix"].decode(errors="replace"))
        return f"its lines have a prefix, such as “{prefix}”; cut that off, as `sed` or `cut` can"
    return None


def _json_layout(data: bytearray, start: int, end: int) -> Layout:
    first = load_object(bytes(data[start:end]))
    if first and first.get("format") == FORMAT:
        version = first.get("version")
        if type(version) is not int or not 1 <= version <= VERSION:
            raise ReplayscopeError(
                f"it is a recording of format version {version!r}, and this release reads up to "
                f"version {VERSION}: upgrade replayscope"
            )
        return Layout(JsonLines(recorded=True, has_origins=version > 1), end, first)
    if first is None:
        # Either a damaged first line, or values that do not keep to one line each.
        following = _LINE.search(data, end)
        first = load_object(following[0]) if following and following[0][:1] == b"{" else None
        if first is None or re.search(rb"\}\s*\{", data[start:end]):
            return Layout(DocumentsOrHar(), start)
    return Layout(JsonLines(wrapped=is_wrapper(first)))
