"""Comparing two sets of sessions."""

from collections.abc import Sequence
from concurrent.futures import Executor
from datetime import datetime

import polars as pl

from replayscope.analysis.deploys import (
    FEWEST_SESSIONS,
    Measure,
    Side,
    compare_sides,
    unpriced_turns,
)
from replayscope.analysis.stats import BEGAN_AT, TURN, with_group
from replayscope.api.scanning import Scan, scan
from replayscope.api.times import instant
from replayscope.capture.files import StrPath
from replayscope.core.errors import ReplayscopeError
from replayscope.core.json_values import Object
from replayscope.core.times import iso
from replayscope.core.wording import clip, count_of, span_text
lazy from replayscope.present.media import html

Sessions = Scan | StrPath | Sequence[StrPath]
_TONES = {"worse": "error", "better": "good", "unclear": "muted"}


def _shown(value: float | None, unit: str, *, is_change: bool = False) -> str:
    if value is None:
        return ""
    size, sign = abs(value), ("−" if value < 0 else "+") * is_change
    if unit == "share" and is_change:
        return f"{sign}{100 * size:.1f} pts"
    if unit == "seconds":
        return sign + span_text(size)
    return sign + {"share": f"{size:.1%}", "dollars": f"{size:,.4f} USD"}.get(unit, f"{size:,.1f}")


class SetComparison:
    def __init__(
        self, labels: Sequence[str], before: Side, after: Side, scans: list[Scan], timeless: int
    ) -> None:
        self.timeless = timeless
        """How many sessions were left out of a split by time, since they have no times."""
        self.measures: list[Measure] = compare_sides(before, after)
        self.labels, self.scans = labels, scans
        self.unpriced_turns = [unpriced_turns(side) for side in (before, after)]
        self.sessions = [side.turns["session_id"].n_unique() for side in (before, after)]

    def __getitem__(self, name: str) -> Measure:
        return {measure.name: measure for measure in self.measures}[name]

    @property
    def worse(self) -> list[Measure]:
        return [measure for measure in self.measures if measure.verdict == "worse"]

    @property
    def title(self) -> str:
        sides = (
            f"{label} ({count_of(n, 'session')})"
            for label, n in zip(self.labels, self.sessions, strict=True)
        )
        was, now = self.unpriced_turns
        sentences = (
            self._verdict,
            f"This compares {' with '.join(sides)}.",
            self.timeless and f"It leaves out {count_of(self.timeless, 'session')} with no times.",
            (was or now) and f"Cost leaves out {count_of(was + now, 'turn')} with no price.",
        )
        return " ".join(each for each in sentences if each)

    @property
    def _verdict(self) -> str:
        if min(self.sessions) < FEWEST_SESSIONS:
            return f"There is too little data: it takes {FEWEST_SESSIONS} sessions on each side."
        worse = [each.name for each in self.worse]
        return f"Worse: {', '.join(worse)}." if worse else "Nothing is shown to be worse."

    def rows(self) -> list[tuple[str, list[str]]]:
        """Each with its tone, after the headings. Regressions come first."""
        rows = [("", ["measure", "before", "after", "change", "interval", "verdict"])]
        for each in sorted(self.measures, key=lambda measure: list(_TONES).index(measure.verdict)):
            is_shown = each.low is not None or ":" not in each.name  # A rare tool tells nothing.
            if is_shown and (each.before is not None or each.after is not None):
                change = (
                    None if each.before is None or each.after is None else each.after - each.before
                )
                moved, *ends = (
                    _shown(v, each.unit, is_change=True) for v in (change, each.low, each.high)
                )
                interval = "too little data" if each.low is None else " to ".join(ends)
                sides = (_shown(value, each.unit) for value in (each.before, each.after))
                rows.append(
                    (_TONES[each.verdict], [each.name, *sides, moved, interval, each.verdict])
                )
        return rows

    def to_json(self) -> Object:
        return {
            "sessions": self.sessions,
            "unpriced_turns": self.unpriced_turns,
            "measures": [each._asdict() for each in self.measures],
        }

    def __repr__(self) -> str:
        return f"<Comparison. {self.title}>"

    def _repr_html_(self) -> str:
        (_, heads), *rows = self.rows()
        drawn = [
            (tone, cells, _bar(self[cells[0]]), self[cells[0]].examples) for tone, cells in rows
        ]
        return html.styled(
            html.remark(self.title), html.macro("measures", heads, drawn, template="panes.html")
        )


def _bar(measure: Measure) -> tuple[float, float] | None:
    """The interval's left end and width, in percent of a track whose middle is no change."""
    if measure.low is None or measure.high is None:
        return None
    scale = max(abs(measure.before or 0), abs(measure.after or 0)) or 1
    left, right = (50 + 50 * max(-1, min(1, end / scale)) for end in (measure.low, measure.high))
    return left, max(1, right - left)


def _whole(found: Scan) -> Side:
    return Side(*pl.collect_all([found.table("turns"), found.table("tool_calls")]))


def _split(found: Scan, at: datetime | None, by: str) -> tuple[list[str], list[Side], int]:
    turns, calls = _whole(found)
    (column, _, named), timeless = by.partition("="), 0
    if at:
        values = [f"before {iso(at).replace(':00.000Z', 'Z')}", "after it"]
        began = BEGAN_AT.min().over("session_id")
        turns = turns.with_columns(
            group=pl.when(began < at)
            .then(pl.lit(values[0]))
            .when(began >= at)
            .then(pl.lit(values[1]))
        )
        timeless = turns.filter(pl.col("group").is_null())["session_id"].n_unique()
    else:
        turns = with_group(found, turns.lazy(), column).collect()
        firsts = turns.group_by("group").agg(first=BEGAN_AT.min()).sort("first", "group")["group"]
        values = named.split(",") if named else [each for each in firsts if each != "(none)"]
        if len(values) != 2 or not set(values) <= set(firsts):
            held = clip(", ".join(firsts), 300)
            raise ReplayscopeError(f"choose two values, as {column}=OLD,NEW; there are: {held}")
    parts = [turns.filter(pl.col("group") == value) for value in values]
    return values, [Side(part, calls.join(part, TURN, "semi")) for part in parts], timeless


def compare(
    before: Sessions,
    after: Sessions | None = None,
    *,
    at: datetime | str | None = None,
    by: str | None = None,
    executor: Executor | None = None,
) -> SetComparison:
    """Two sets of sessions, or one that is split `at` a time or `by` a column of `stats`."""
    if sum(each is not None for each in (after, at, by)) != 1:
        raise ReplayscopeError("give a second set, or a time to split at, or a column to split by")
    given = [each for each in (before, after) if each is not None]
    scans = [each if isinstance(each, Scan) else scan(each, executor=executor) for each in given]
    labels, sides, timeless = (
        (["before", "after"], list(map(_whole, scans)), 0)
        if scans[1:]
        else _split(scans[0], instant(at), by or "")
    )
    return SetComparison(labels, sides[0], sides[1], scans, timeless)
