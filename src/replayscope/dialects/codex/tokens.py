"""Finds each model call once, among running counts that repeat, restart and are inherited."""

from msgspec import structs

from replayscope.dialects.codex.lines import Counts
from replayscope.dialects.usage import CodexUsage

_NONE, _UNKNOWN = CodexUsage(), CodexUsage(-1)


class Tokens:
    def __init__(self) -> None:
        self.may_be_inherited = False
        """Whether the counts so far can only be a parent's, as no model has answered here."""
        self.has_overflowed = False
        self.total = _UNKNOWN
        self._is_recorded = False

    def record(self) -> None:
        """A line of its own has told of the call that the next count will add."""
        self._is_recorded, self.may_be_inherited = True, False

    def new_call(self, counts: Counts) -> CodexUsage | None:
        """Given counts whose total has changed."""
        total, last, before = counts.total_token_usage, counts.last_token_usage, self.total
        self.total, was_recorded, self._is_recorded = total or before, self._is_recorded, False
        self.has_overflowed = total == _NONE and before is not _UNKNOWN
        if was_recorded or (before is _UNKNOWN and self.may_be_inherited):
            return None
        if last is None and total:
            pairs = zip(
                structs.astuple(total),
                structs.astuple(_NONE if before is _UNKNOWN else before),
                strict=True,
            )
            last = CodexUsage(*((now or 0) - (then or 0) for now, then in pairs))
        return None if last == _NONE else last
