"""What a secret looks like. Every pattern is anchored or bounded, so a search stays linear."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from copy import copy
from itertools import accumulate
from typing import NamedTuple

from replayscope.core.errors import ReplayscopeError

_NAMES = (
    r"(?:pass(?:word|wd|phrase)|pwd|secret|(?:api|access|secret|private|signing|account)[_-]?key"
    r"|(?<!page_)token|authorization|cookie|credentials?)"
)
SECRET_FIELD = re.compile(_NAMES + "$", re.IGNORECASE)


_NAME_STEMS = {
    stem.encode(): re.compile(rf"""{stem}{ending}[\\"'\s]*[:=]""".encode())
    for stem, ending in {
        "pass": "(?:word|wd|phrase)",
        "key": "(?<!user_key)(?<!tenant_key)",
        "credential": "s?",
        **dict.fromkeys(("pwd", "secret", "token", "authorization", "cookie"), ""),
    }.items()
}
"""These words are everywhere in transcripts, so they hint only when something is assigned."""


def _find(lowered: bytes, hint: bytes, start: int = 0) -> int:
    found = lowered.find(hint, start)
    if found < 0 or hint not in _NAME_STEMS:
        return found
    assigned = _NAME_STEMS[hint].search(lowered, found)
    return assigned.start() if assigned else -1


def _decoded(text: bytes) -> str:
    return text.decode("utf-8", "surrogateescape")


class Pattern(NamedTuple):
    kind: str
    hints: tuple[bytes, ...]
    """One of these is in the lower-cased text of any match, which is far quicker to look for."""
    expression: re.Pattern[bytes]
    by_context: bool = False
    """Known by where it stands, so it must be remembered to be caught elsewhere."""


def _pattern(kind: str, hints: str, expression: str, *, by_context: bool = False) -> Pattern:
    return Pattern(kind, tuple(hints.encode().split()), re.compile(expression.encode()), by_context)


_EDGE = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt]))"
_PATTERNS = [
    _pattern(
        "private-key",
        "-----begin",
        r"(?s)-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
        r"(?:.*?-----END [A-Z ]{0,40}-----|.*)",
    ),
    _pattern(
        "key",
        "sk- nvk_ _live_ _test_ whsec_",
        _EDGE + r"(?:sk-|nvk_|[sr]k_(?:live|test)_|whsec_)[\w-]{12,}",
    ),
    _pattern(
        "key",
        "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat-",
        _EDGE + r"(?:gh[pousr]_|github_pat_|glpat-)[\w-]{16,}",
    ),
    _pattern(
        "key",
        "xox xapp- hf_ npm_ pypi- gsk_ xai-",
        _EDGE + r"(?:(?:xox[a-z]|xapp)-[\w-]{10,}"
        r"|(?:hf_|npm_|gsk_|xai-)[A-Za-z0-9]{24,}|pypi-[\w-]{40,})",
    ),
    _pattern(
        "key",
        "akia asia aiza ya29. sg.",
        _EDGE + r"(?:(?:AKIA|ASIA)[A-Z0-9]{16}|AIza[\w-]{30,}|ya29\.[\w-]{20,}"
        r"|SG\.[\w-]{16,99}\.[\w-]{16,})",
    ),
    _pattern("key", "hooks.slack.com", r"hooks\.slack\.com/services/(?P<secret>[\w/]{20,})"),
    _pattern("token", "eyj", r"(?:(?<![\w-])|(?<=\\n))eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*"),
    _pattern(
        "token",
        "bearer basic",
        r"\b(?:[Bb]earer|Basic) (?P<secret>(?=[\w.~+/-]{0,40}[0-9=_])[\w.~+/-]{12,}=*)",
        by_context=True,
    ),
    _pattern(
        "password", "://", r"://[^\s/:@\"']{0,200}:(?P<secret>[^\s/\"']{1,200})@", by_context=True
    ),
    _pattern(
        "secret",
        " ".join(stem.decode() for stem in _NAME_STEMS),
        r"(?i)"
        + _NAMES
        + r"""(?:\\?["']? ?[:=] ?\\?["'](?P<secret>(?:[^"'\\\n]|\\[^"']){3,4000})"""
        r"""|(?:=|: )(?P<bare>(?=\S{0,40}[0-9_!@#$%])[^\s"'&,;\\]{6,4000}))""",
        by_context=True,
    ),
    _pattern(
        "email",
        "@",
        r"(?:(?<![\w.%+\\\x80-\xff-])|(?<=\\[nrt]))[\w.%+\x80-\xff-]{1,64}+@"
        r"[A-Za-z0-9\x80-\xff-]{1,63}(?:\.[A-Za-z0-9-]{1,63}){0,8}\.[A-Za-z]{2,24}\b",
    ),
]


class Found(NamedTuple):
    start: int
    end: int
    kind: str
    by_context: bool


class Finder:
    def __init__(self, own_patterns: Sequence[str] = ()) -> None:
        self._patterns = _PATTERNS
        try:
            self._own = [re.compile(pattern) for pattern in own_patterns]
        except re.error as error:
            raise ReplayscopeError(f"the pattern {error.pattern!r} is not valid: {error}") from None

    def sift(self, texts: Sequence[bytes]) -> tuple[set[bytes], "Finder"]:
        """The texts that may hold a secret or name one, and a quicker finder for just those."""
        # The colon makes a field's name hint as an assignment does.
        lowered = b":\n".join([*texts, b""]).lower()
        narrowed = copy(self)
        narrowed._patterns = [
            pattern._replace(hints=hints)
            for pattern in self._patterns
            if (hints := tuple(hint for hint in pattern.hints if _find(lowered, hint) >= 0))
        ]
        suspects = set()
        ends = list(accumulate(len(text) + 2 for text in texts)) if narrowed._patterns else []
        for hint in (hint for pattern in narrowed._patterns for hint in pattern.hints):
            searched = 0
            while (found := _find(lowered, hint, searched)) >= 0:
                index = bisect_right(ends, found)
                suspects.add(texts[index])
                searched = ends[index]
        for own in self._own:
            suspects.update([text for text in texts if own.search(_decoded(text))])
        return suspects, narrowed

    def find(self, text: bytes) -> Iterator[Found]:
        lowered = text.lower() if self._patterns else b""
        for kind, hints, expression, by_context in self._patterns:
            if any(_find(lowered, hint) >= 0 for hint in hints):
                for match in expression.finditer(text):
                    yield Found(*match.span(match.lastgroup or 0), kind, by_context)
        decoded = _decoded(text) if self._own else ""
        for own in self._own:
            characters = length = 0
            for found in own.finditer(decoded):
                start = length + len(
                    decoded[characters : found.start()].encode(errors="surrogateescape")
                )
                characters, length = (
                    found.end(),
                    start + len(found[0].encode(errors="surrogateescape")),
                )
                if length > start:
                    yield Found(start, length, "redacted", False)
