"""Naming moments and moving between them."""

import re
from bisect import bisect_right
from datetime import datetime, timedelta
from typing import NamedTuple

from replayscope.core.errors import ReplayscopeError
from replayscope.core.fold.ledger import Ledger
from replayscope.core.model.facts import TurnLog
from replayscope.core.query.catch_up import CatchUps, Row, Stretch, saved_time
from replayscope.core.query.ordering import Ordering
from replayscope.core.query.snapshot import Moment, Snapshot
from replayscope.core.times import as_utc, iso, parse_span, parse_time
from replayscope.core.wording import clip, count_of

MomentSpec = int | str | datetime | timedelta | Moment
FORMS = "a frame number, an ISO time, +90s, cursor:VALUE, message:SEQ or turn:N"


class _Clock(NamedTuple):
    """The running maximum of time, at the end of each step or reconstructed row."""

    frames: int
    start: datetime | None
    times: list[datetime]
    moments: list[Moment]


class Moments:
    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self.catch_ups = CatchUps(ledger)
        self.ordering = Ordering(ledger)
        self._cached_clock: _Clock | None = None

    @property
    def last(self) -> Moment:
        return Moment(self.ledger.count)

    def snapshot(self, moment: Moment) -> Snapshot:
        return Snapshot(self, moment)

    def resolve(self, spec: MomentSpec) -> Moment:
        match spec:
            case Moment():
                return spec
            case int():
                return self._at_frame(spec)
        if time := self.time_in(spec):
            return self._at_time(time)
        text = str(spec).strip()
        name, _, value = text.partition(":")
        if re.fullmatch(r"-?[0-9]{1,18}", text):
            return self._at_frame(int(text))
        if name == "cursor":
            return self._at_cursor(value)
        if name in ("turn", "message") and re.fullmatch(r"[0-9]{1,18}", value):
            return self._at_turn(int(value)) if name == "turn" else self._at_message(int(value))
        raise ReplayscopeError(f"“{clip(text)}” is not a moment: use {FORMS}")

    def time_in(self, spec: MomentSpec) -> datetime | None:
        """The time that it names, if it is a time."""
        if isinstance(spec, datetime):
            return as_utc(spec)
        if isinstance(spec, timedelta):
            return self._span()[0] + spec
        text = str(spec).strip()
        if text.startswith("+") and (span := parse_span(text[1:])) is not None:
            return self.time_in(span)
        if re.fullmatch(r"[0-9]{2}:[0-9:.]+", text):
            return self._next_on_the_clock(text)
        return None if text.lstrip("-").isdigit() else parse_time(text)

    @property
    def first_time(self) -> datetime | None:
        """That of the first frame, or of a row that was saved before it."""
        ledger = self.ledger
        rows: list[Row] = [*ledger.messages[:1], *ledger.changes[:1]]
        times = [next(filter(None, ledger.times[:1000]), None), *map(saved_time, rows)]
        return min(filter(None, times), default=None)

    def _next_on_the_clock(self, clock: str) -> datetime | None:
        """A time of day in UTC, as screens show it, where the history first reaches it."""
        start, end = map(as_utc, self._span())
        time = parse_time(f"{start.date()}T{clock}")
        is_next_day = time and time < start and end.date() > start.date()
        return time + timedelta(days=1) if time and is_next_day else time

    def _at_frame(self, number: int) -> Moment:
        count = self.ledger.count
        frame = count + 1 + number if number < 0 else number
        if not 0 <= frame <= count:
            raise ReplayscopeError(
                f"moment {number} is out of range: the history has {count_of(count, 'frame')}"
            )
        return Moment(frame)

    def _at_cursor(self, cursor: str) -> Moment:
        try:
            return Moment(self.ledger.cursor_frames[self.ledger.cursors.index(cursor)])
        except ValueError:
            raise ReplayscopeError(f"no frame has the cursor “{clip(cursor)}”") from None

    def _at_message(self, sequence: int) -> Moment:
        message = self.ledger.message_by_sequence.get(sequence)
        if message is None or message.frame > self.ledger.count:
            highest = self.ledger.highest_sequence
            raise ReplayscopeError(f"there is no message {sequence}: the highest is {highest}")
        return self.of_row(self.ledger.additions_by_sequence.get(sequence, [message])[-1])

    def _at_turn(self, number: int) -> Moment:
        logs = self.snapshot(self.last).turn_logs
        if not 1 <= number <= len(logs):
            raise ReplayscopeError(
                f"turn:{number} is out of range: the history has {count_of(len(logs), 'turn')}"
            )
        return self.end_of(logs[number - 1], is_last=number == len(logs))

    def end_of(self, log: TurnLog, *, is_last: bool) -> Moment:
        if log.final:
            return self.of_row(log.final)
        if log.messages and not self.ledger.changes and not log.previews and not is_last:
            # A list of messages has no statuses, but the next turn shows that this one is over.
            return self.of_row(max(log.messages, key=lambda message: message.sequence))
        return self.last

    def of_frame(self, frame: int) -> Moment:
        """Where a stamped fact shows. One in a batch that is still being folded is at the end."""
        return Moment(min(frame, self.ledger.count))

    def of_row(self, row: Row) -> Moment:
        stretch = self.catch_ups.around(row.frame)
        if stretch is None or id(row) not in stretch.rank:
            return self.of_frame(row.frame)
        return self._in_stretch(stretch, stretch.rank[id(row)])

    @staticmethod
    def _in_stretch(stretch: Stretch, rows: int) -> Moment:
        whole = rows >= len(stretch.rows)
        return Moment(stretch.last) if whole else Moment(stretch.first - 1, rows)

    def after(self, moment: Moment) -> Moment:
        """One stop on: the next frame, or the next row of a page or catch-up."""
        stretch = self.catch_ups.around(moment.frame + 1)
        if stretch and stretch.first == moment.frame + 1:
            return self._in_stretch(stretch, moment.row + 1)
        return self.of_frame(moment.frame + 1)

    def before(self, moment: Moment) -> Moment:
        if moment.row:
            return Moment(moment.frame, moment.row - 1)
        stretch = self.catch_ups.around(moment.frame)
        if stretch and stretch.last == moment.frame:
            return Moment(stretch.first - 1, len(stretch.rows) - 1)
        return Moment(max(moment.frame - 1, 0))

    def _span(self) -> tuple[datetime, datetime]:
        clock = self._clock()
        if clock.start is None:
            raise ReplayscopeError("this history has no times: use a frame number or turn:N")
        return clock.start, clock.times[-1]

    def _at_time(self, time: datetime) -> Moment:
        start, end = self._span()
        if not start <= time <= end:
            raise ReplayscopeError(
                f"{iso(time)} is out of range: the history runs from {iso(start)} to {iso(end)}"
            )
        clock = self._clock()
        passed = bisect_right(clock.times, time)
        if passed == len(clock.moments):
            return clock.moments[-1]
        reached, upcoming = (
            clock.moments[passed - 1] if passed else Moment(0),
            clock.moments[passed],
        )
        if upcoming.row or self.ledger.kind_of(upcoming.frame) != "preview":
            return reached
        frame = reached.frame
        while (self.ledger.times[frame] or time) <= time:
            frame += 1
        return Moment(frame)

    def _clock(self) -> _Clock:
        ledger, count = self.ledger, self.ledger.count
        if self._cached_clock and self._cached_clock.frames == count:
            return self._cached_clock
        stops: list[tuple[datetime | None, Moment]] = []
        start, frame, notes = None, 1, 0
        while frame <= count:
            stretch = self.catch_ups.around(frame)
            if stretch:
                saved = [saved_time(row) for row in stretch.rows]
                # The notes that open a drain came long after its rows, and must not hide them.
                if earliest := next(filter(None, saved), None):
                    for index in range(len(stops) - notes, len(stops)):
                        stops[index] = (min(stops[index][0] or earliest, earliest), stops[index][1])
                stops += [(t, self._in_stretch(stretch, n)) for n, t in enumerate(saved, 1)]
                frame, notes = stretch.last + 1, 0
                continue
            step = ledger.step_of(frame)
            end = min(ledger.step_frames(step).stop - 1, count)
            times = list(filter(None, ledger.times[frame - 1 : end]))
            if ledger.step_kinds[step] == "preview" and times:
                start = start or times[0]
            notes = 0 if ledger.step_kinds[step] in ("preview", "saved", "reply") else notes + 1
            stops.append((max(times, default=None), Moment(end)))
            frame = end + 1
        running: list[datetime] = []
        for time, _ in stops:
            if time or running:
                running.append(max(filter(None, (time, *running[-1:]))))
        start = (running and min(start or running[0], running[0])) or None
        moments = [moment for _, moment in stops[len(stops) - len(running) :]]
        clock = self._cached_clock = _Clock(count, start, running, moments)
        return clock
