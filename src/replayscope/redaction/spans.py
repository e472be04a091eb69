"""A secret's place in a text, and how to search texts quickly."""

import re
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import re2


class Found(NamedTuple):
    start: int
    end: int
    kind: str
    secret: bytes
    """Its own bytes, with no escapes or colours. For a piece of a secret, the whole."""
    is_named: bool = False
    """Known only by where it stands, so it must be remembered to be caught elsewhere."""
    is_quoted: bool = False


def found_in(match: re.Match[bytes], kind: str, *, is_named: bool = False) -> Found:
    """The match's last named group or, if it has none, all of it."""
    group = match.lastgroup or 0
    return Found(*match.span(group), kind, match[group], is_named)


Search = Callable[[bytes, int], Any]
"""The first match in a text from a position on."""


def any_of(expressions: Iterable[bytes]) -> Search:
    """RE2 looks for thousands of expressions in one pass, where `re` would try each in turn."""
    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1
    options.never_capture, options.log_errors, options.max_mem = True, False, 2**30
    search: Search = re2.compile(b"|".join(expressions), options).search
    return search
