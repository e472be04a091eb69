"""What a diff shows, for every medium to paint."""

from collections.abc import Iterator
from typing import NamedTuple

from replayscope.core.diff.align import Words
from replayscope.core.diff.diff import Diff
from replayscope.core.diff.differences import Difference
from replayscope.core.json_values import FieldChange
from replayscope.core.wording import count_of
from replayscope.present.text import Tone

_CONTEXT, _MOST_FIELDS = 60, 50
_LOOKS: dict[str, tuple[str, Tone]] = {
    "added": ("+", "good"),
    "grew": ("+", "good"),
    "removed": ("-", "error"),
    "discarded": ("✗", "warning"),
    "changed": ("~", "warning"),
    "saved": ("✓", "muted"),
}


class ShownChange(NamedTuple):
    tone: Tone
    title: str
    fields: list[FieldChange]
    words: list[Words]
    remark: str = ""
    """On what is left out."""

    @property
    def has_both_sides(self) -> bool:
        return len({op for op, _ in self.words}) > 1

    def side(self, own: str) -> list[Words]:
        """The words that stay, with the `removed` or the `added` ones."""
        return [words for words in self.words if words.op in ("same", own)]


def in_context(words: list[Words], longest: int = 4000) -> list[Words]:
    """Word changes with long unchanged stretches cut down to their edges."""
    shown: list[Words] = []
    room = longest
    for op, text in words:
        if op == "same" and len(text) > 3 * _CONTEXT:
            text = f"{text[:_CONTEXT]} … {text[-_CONTEXT:]}"
        if len(text) > room:
            return [*shown, Words(op, text[:room]), Words("same", " … (cut short)")]
        shown.append(Words(op, text))
        room -= len(text)
    return shown


def headline(diff: Diff) -> str:
    if diff.equal:
        return "No differences."
    if diff.mode == "runs":
        return f"Two different runs. First divergence: {diff.first(1)[0].summary}."
    if diff.mode == "records":
        return "Two records of one session."
    before, after = (
        f"frame {side.frame:,}" + (f", row {side.moment.row:,}" if side.reconstructed else "")
        for side in (diff.before, diff.after)
    )
    return f"From {before} to {after}:"


def _shown(difference: Difference, longest: int) -> ShownChange:
    glyph, tone = _LOOKS[difference.change]
    words = [] if difference.before == difference.after else in_context(difference.words, longest)
    more = len(difference.fields) - _MOST_FIELDS
    remark = f"… and {count_of(more, 'more field')}" if more > 0 else ""
    fields = list(difference.fields[:_MOST_FIELDS])
    return ShownChange(tone, f"{glyph} {difference.summary}", fields, words, remark)


def shown_changes(
    diff: Diff, limit: int | None = None, *, start: int = 0, longest: int = 4000
) -> Iterator[ShownChange]:
    for difference in (diff.changes if limit is None else diff.first(limit))[start:]:
        yield _shown(difference, longest)
    if limit is not None and len(diff.first(limit + 1)) > limit:
        yield ShownChange("muted", f"… more differences follow the first {limit:,}", [], [])
