"""Jumps for a playhead, and the axis that a slider or a timeline lays its stops on."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable

from replayscope.core.model.facts import TurnLog, frame_of, stamped_by
from replayscope.core.query.catch_up import Stretch, rows_of
from replayscope.core.query.history import History
from replayscope.core.query.snapshot import Moment
from replayscope.core.query.tools import CallState

_LONGEST_PAUSE = 1.5
_EVEN_PAUSE = 0.05


def nearest(candidates: Iterable[Moment], moment: Moment, direction: int) -> Moment | None:
    if direction > 0:
        return min((each for each in candidates if each > moment), default=None)
    return max((each for each in candidates if each < moment), default=None)


def next_durable(history: History, moment: Moment, direction: int) -> Moment | None:
    """The nearest moment at which a row or a draft was saved."""
    moments, ledger = history.moments, history.ledger
    step = moments.after(moment) if direction > 0 else moments.before(moment)
    if step.row:
        return step
    frames = []
    for facts in (
        ledger.messages,
        ledger.changes,
        ledger.additions,
        ledger.withdrawals,
        ledger.drafts.all,
    ):
        known = stamped_by(facts, step.frame - (direction > 0))
        frames += [fact.frame for fact in facts[max(0, known - 1) : known + 1]]
    found = nearest((Moment(f) for f in frames if f <= ledger.count), moment, direction)
    return moments.after(Moment(found.frame - 1)) if found and found > step else found


def next_turn(history: History, moment: Moment, direction: int) -> Moment | None:
    """The nearest end of a turn."""
    logs, begun = history.at().turn_logs, len(history.at(moment).turn_logs)
    around = logs[max(0, begun - 3) : begun + 2]
    return nearest((end_of(history, log) for log in around), moment, direction)


def end_of(history: History, log: TurnLog) -> Moment:
    return history.moments.end_of(log, is_last=log is history.ledger.turns[-1])


def troubled_calls(history: History) -> list[tuple[Moment, CallState]]:
    """Where each call failed, or was made and has had no answer."""
    last, tools = history.at(), history.tools
    return [
        (history.moments.of_row((result or call).message), state)
        for call, result in tools.pairs(last)
        if (state := tools.state(last, call, result)) != "finished" and last.holds(call.message)
    ]


def pause_between(history: History, moment: Moment, following: Moment) -> float:
    """Seconds of recorded time, with idle gaps skipped and missing times made even."""
    before, after = history.at(moment).time, history.at(following).time
    if not before or not after:
        return _EVEN_PAUSE
    return min(max((after - before).total_seconds(), 0.0), _LONGEST_PAUSE)


class Axis:
    """Numbers the playhead's stops: one for each frame, and for each row of a catch-up."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._stretches: list[Stretch] = []
        self._starts: list[int] = []
        """The stop just before each stretch."""
        self._frames = 0
        self.last = 0

    def refresh(self) -> None:
        ledger, count = self._history.ledger, len(self._history)
        if count == self._frames:
            return
        stretches = self._stretches[:-1]
        since = self._stretches[-1].first if self._stretches else self._frames + 1
        messages, changes = rows_of(ledger, since, count)
        rows = Counter(map(frame_of, [*messages, *changes]))
        is_drained = ledger.has_drained_rows
        for frame in sorted(frame for frame, n in rows.items() if n > 1 or is_drained):
            is_new = not stretches or frame > stretches[-1].last
            if is_new and (stretch := self._history.moments.catch_ups.around(frame)):
                stretches.append(stretch)
        starts, gained = [], 0
        for stretch in stretches:
            starts.append(stretch.first - 1 + gained)
            gained += len(stretch.rows) - (stretch.last - stretch.first + 1)
        self._stretches, self._starts = stretches, starts
        self._frames, self.last = count, count + gained

    def stop_of(self, moment: Moment) -> int:
        index = bisect_right(self._stretches, moment.frame + 1, key=lambda s: s.first) - 1
        if index < 0:
            return moment.frame
        stretch, start = self._stretches[index], self._starts[index]
        if moment.frame >= stretch.last:
            return start + len(stretch.rows) + moment.frame - stretch.last
        return start + (moment.row or min(moment.frame - stretch.first + 1, len(stretch.rows)))

    def moment_at(self, stop: int) -> Moment:
        stop = max(0, min(stop, self.last))
        index = bisect_left(self._starts, stop) - 1
        if index < 0:
            return Moment(stop)
        stretch, rows = self._stretches[index], stop - self._starts[index]
        if rows < len(stretch.rows):
            return Moment(stretch.first - 1, rows)
        return Moment(stretch.last + rows - len(stretch.rows))
