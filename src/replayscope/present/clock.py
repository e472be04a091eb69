"""When things happened, on one clock wherever a history has it."""

from datetime import datetime

from replayscope.core.model.facts import TurnLog
from replayscope.core.query.catch_up import Row, saved_time
from replayscope.core.query.history import History
from replayscope.core.times import as_utc
from replayscope.present.text import clock_text


class Clock:
    def __init__(self, history: History) -> None:
        self._history = history
        first, last = history.moments.first_time, history.steps.time_at(len(history))
        self._has_dates = bool(first and last and as_utc(first).date() != as_utc(last).date())

    @property
    def statement(self) -> str:
        if not self._history.has_arrival_times:
            return "Times are UTC, as the source itself gives them."
        return (
            "Times are UTC, and say when the recorder received each thing. Those marked “server” "
            "were read later and are on the server's clock, as are all durations."
            if self._history.traits.has_server
            else "Times are UTC, on the client's clock."
        )

    def text(self, time: datetime | None, *, brief: bool = False) -> str:
        date = f"{as_utc(time).date()} " if time and self._has_dates else ""
        return date + clock_text(time)[: 8 if brief else None]

    def of_frame(self, frame: int, *, brief: bool = False) -> str:
        history = self._history
        return self.text(history.steps.time_at(min(frame, len(history))), brief=brief)

    def of_row(self, row: Row, *, brief: bool = False) -> str:
        history = self._history
        if history.moments.catch_ups.around(row.frame) is None or not saved_time(row):
            return self.of_frame(row.frame, brief=brief)
        return self.text(saved_time(row), brief=brief) + " (server)" * history.has_arrival_times

    def of_turn(self, log: TurnLog) -> str:
        rows: list[Row] = [*log.messages[:1], *log.changes[:1]]
        first = next((row for row in rows if row.frame == log.frame), None)
        return self.of_row(first, brief=True) if first else self.of_frame(log.frame, brief=True)
