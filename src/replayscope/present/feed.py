"""Lines for someone who follows a session without the TUI: each fact once, as it arrives."""

from collections.abc import Iterator

from replayscope.core.model import blocks
from replayscope.core.model.events import Change
from replayscope.core.model.facts import PreviewLog
from replayscope.core.query.catch_up import Row
from replayscope.core.query.history import History
from replayscope.core.query.snapshot import Moment
from replayscope.core.wording import clip
from replayscope.present.media.plain import finding_line
from replayscope.present.steps import Line, row_line, step_line
from replayscope.present.text import Pieces, clock_text, inert_line, joined


class Narrator:
    def __init__(self, history: History, after: int) -> None:
        self._history, self._told = history, after
        self._shown: dict[PreviewLog, int] = {}

    def news(self) -> Iterator[Pieces]:
        steps, count = self._history.steps, len(self._history)
        while self._told < count:
            first, step = self._told + 1, steps.of_frame(self._told + 1)
            last = self._told = min(count, steps.frames(step)[-1])
            stamp = clock_text(steps.time_at(last))
            for tone, glyph, text in self._lines(step, first, last):
                yield [("muted", f"{stamp} "), (tone, f"{glyph} {inert_line(text)}")]
            for frame in sorted({first, last}):
                yield from map(finding_line, steps.findings(frame, frame))

    def _lines(self, step: int, first: int, last: int) -> Iterator[Line]:
        steps = self._history.steps
        yield from self._previews(first, last, is_growing=steps.kind(step) == "preview")
        messages, changes = steps.messages(first, last), steps.changes(first, last)
        rows: list[Row] = [*messages, *changes]
        if stretch := self._history.moments.catch_ups.around(last):
            rows.sort(key=lambda row: stretch.rank.get(id(row), 0))
        if not rows or (isinstance(rows[0], Change) and not rows[0].occurred_at):  # An admission.
            if rows or steps.kind(step) not in ("preview", "saved", "other"):
                yield step_line(self._history, step)
            return
        snapshot = self._history.at(Moment(last))
        for row in rows:
            line = row_line(snapshot, row)
            if isinstance(row, Change):
                error = row.error and snapshot.turn(snapshot.turn_of(row.turn_id)).error_text
                yield line._replace(text=joined(line.text, row.stop_reason, error))
                continue
            said = [
                blocks.plain(each.text)
                if each.type == "text"
                else f"{each.name or each.type}{' (error)' * bool(each.is_error)} "
                + clip(blocks.plain(each.body), 200)
                for each in blocks.outlines(row.raw_content)
            ]
            yield line._replace(text=f"#{row.sequence} {row.role}: {joined(*said)}")

    def _previews(self, first: int, last: int, *, is_growing: bool) -> Iterator[Line]:
        """Preview text goes out a line's worth at a time, and the rest when anything else comes."""
        for log in self._history.steps.previews_at(last if is_growing else first - 1):
            text = log.text_between(self._shown.get(log, 0) + 1, last)
            if log.kind != "tool_arguments" and text and (len(text) > 80 or not is_growing):
                self._shown[log] = last
                what = "preview" if log.kind == "text" else "thinking"
                yield Line("provisional", "◌", f"{what}: {text}")
        self._shown = {log: frame for log, frame in self._shown.items() if log.ended > last}
