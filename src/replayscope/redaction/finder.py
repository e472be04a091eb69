"""Finds the secrets in one text, with no knowledge of any other."""

import re
from collections.abc import Iterator, Sequence
from functools import cache

from replayscope.core.errors import ReplayscopeError
from replayscope.redaction import assignments, shapes, strings
from replayscope.redaction.spans import Found, Search, any_of

_NAME_HINT = re.compile(b"|".join(assignments.HINTS))
_SHAPE_HINT = re.compile(b"|".join(b"(%s)" % shape.hint for shape in shapes.SHAPES))
_TOKEN = re.compile(strings.STRING.pattern + rb'"?|(?P<number>-?\d[\d.eE+-]*)')
_JSON_OPENING = re.compile(rb'\s*(?:\{\s*"|\[\s*["{\[\d])')


@cache
def _hint() -> Search:
    of_shapes = (shape.hint for shape in shapes.SHAPES)
    return any_of(
        [*assignments.HINTS, *of_shapes, shapes.KEY_HINT, shapes.ARGUMENT_HINT, *strings.DISGUISES]
    )


def is_json(text: bytes) -> bool:
    """Whether it begins as JSON does. Placeholders must then leave it as valid as it was."""
    return _JSON_OPENING.match(text) is not None


class Finder:
    def __init__(self, own_patterns: Sequence[str] = ()) -> None:
        self.hint = _hint()
        try:
            self._own = [re.compile(pattern) for pattern in own_patterns]
        except re.error as error:
            raise ReplayscopeError(f"the pattern {error.pattern!r} is not valid: {error}") from None

    @property
    def has_own_patterns(self) -> bool:
        return bool(self._own)

    def find(self, text: bytes) -> list[Found]:
        found = list(strings.search(text, self))
        found += shapes.private_keys(text)
        if self._own:
            found += self._own_in_json(text) if is_json(text) else self._own_in(text)
        return found

    def at(self, text: bytes, start: int, end: int) -> Iterator[Found]:
        shaped = _SHAPE_HINT.match(text, start)
        if shaped and (found := shapes.SHAPES[(shaped.lastindex or 1) - 1].find(text, start)):
            yield found
        elif named := _NAME_HINT.match(text, start):
            yield from assignments.values_named(text, start + named[0].lower().find(b" key") + 1)

    def after_string(self, text: bytes, start: int, end: int, value: bytes) -> Iterator[Found]:
        yield from shapes.in_argument_list(text, start - 1)
        if len(value) <= 80 and re.fullmatch(rb"(?!---)[\w.:/-]+(?: [\w.-]+){0,3}", value):
            for found in assignments.values_after(text, value, start, end):
                yield found._replace(secret=strings.unescaped(found.secret))

    def matches_own(self, text: bytes) -> bool:
        decoded = text.decode(errors="surrogateescape")
        return any(own.search(decoded) for own in self._own)

    def _own_in(self, text: bytes) -> Iterator[Found]:
        decoded = text.decode(errors="surrogateescape")
        for own in self._own:
            characters = end = 0
            for match in own.finditer(decoded):
                between = decoded[characters : match.start()]
                start = end + len(between.encode(errors="surrogateescape"))
                characters, end = (
                    match.end(),
                    start + len(match[0].encode(errors="surrogateescape")),
                )
                if end > start:
                    yield Found(start, end, "redacted", text[start:end])

    def _own_in_json(self, text: bytes) -> Iterator[Found]:
        """A match that takes in JSON's own marks takes the whole strings and numbers it touches."""
        across = sorted(self._own_in(text), reverse=True)
        for token in _TOKEN.finditer(text):
            start, end = token.span("number" if token["number"] else 1)
            while across and across[-1].end <= start:
                across.pop()
            touching = across[-1] if across and across[-1].start < end else None
            if touching and (token["number"] or touching.start < start or touching.end > end):
                yield Found(start, end, "redacted", text[start:end])
            elif not token["number"]:
                yield from strings.in_string(token, self._own_in_value)

    def _own_in_value(self, value: bytes) -> Iterator[Found]:
        return self._own_in_json(value) if is_json(value) else self._own_in(value)
