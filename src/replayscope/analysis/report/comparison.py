"""The report's comparison with another run or record."""

from collections.abc import Iterator
from pathlib import Path

from replayscope.analysis.report.document import (
    Bullets,
    Element,
    Heading,
    Paragraph,
    Phrase,
    Sentence,
    Sides,
    kept,
    left_out,
)
from replayscope.analysis.report.postmortem import Postmortem
from replayscope.core.diff.diff import Diff
from replayscope.core.diff.runs import counterparts
from replayscope.core.query.history import History
from replayscope.core.query.window import SomeTurns, Window
from replayscope.core.wording import clip
from replayscope.present.changes import headline, shown_changes

_MOST_DIFFERENCES, _MOST_VANISHED = 200, 20


def _vanished(facts: Postmortem, name: str, turn_ids: set[str] | None) -> Iterator[Element]:
    lost = [v for v in facts.vanished if turn_ids is None or v.turn_id in turn_ids]
    shown = kept(lost, _MOST_VANISHED)
    said = (
        f"In {name}, turn {facts.last.turn_number(gone.turn_id)}, "
        f"“{clip(gone.shown, 300)}” was on screen and then vanished."
        for gone in shown
    )
    yield from [Bullets([[each] for each in said])] if shown else ()
    yield from left_out(len(lost), len(shown), "texts that vanished")


def comparison(facts: Postmortem, other: History) -> Iterator[Element]:
    history, window = facts.history, facts.window
    names = [Path(each.source).name for each in (history, other)]
    if names[0] == names[1]:
        names = [f"{names[0]} (this report)", f"{names[1]} (the other)"]
    yield Heading(f"Compared with {names[1]}", "comparison")
    diff, ours, theirs = Diff(history.at(), other.at()), None, None
    if not window.is_whole:
        # Of a turn that is cut, the other side would show what the window leaves out.
        ours = window.whole_turns
        theirs = counterparts(diff.before, diff.after, ours) if diff.mode == "runs" else ours
        yield Paragraph(["Only turns that lie wholly inside the window are compared."], "muted")
        if not ours:
            yield Paragraph(["There are none."])
            return
        diff = Diff(SomeTurns(history, ours), SomeTurns(other, theirs))

    def named(text: str) -> str:
        return text.replace("in the first", f"in {names[0]}").replace(
            "in the second", f"in {names[1]}"
        )

    yield Paragraph([Phrase(named(headline(diff)), look="bold")])
    yield from _vanished(facts, names[0], ours)
    yield from _vanished(Postmortem(Window(other)), names[1], theirs)
    for change in shown_changes(diff, _MOST_DIFFERENCES, longest=3000):
        yield Paragraph([Phrase(named(change.title), look=f"{change.tone} bold")], "caption")
        fields: list[Sentence] = [
            [
                f"{field.path}: ",
                Phrase(clip(field.sides[0], 200), look="code"),
                f" in {names[0]}, ",
                Phrase(clip(field.sides[1], 200), look="code"),
                f" in {names[1]}",
            ]
            for field in change.fields
        ]
        yield from [Bullets([*fields, *[[change.remark]] * bool(change.remark)])] if fields else ()
        yield from [Sides(change.words, *names)] if change.words else ()
