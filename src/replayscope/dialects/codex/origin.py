"""Tells a file's own lines from those that a fork or a sub-agent copied from its parent."""

import re
from datetime import datetime, timedelta

from replayscope.dialects.codex.lines import Meta

_SORTS_BY_TIME = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-7").match
_LONGEST_PAUSE_IN_A_COPY = timedelta(seconds=1)


class CopiedLines:
    def __init__(self, meta: Meta, time: datetime | None) -> None:
        self._meta, self._time = meta, time
        self._own_from = meta.subagent_history_start_ordinal
        self.goes_on = bool(self._own_from)
        self._goes_by_time = False

    def meet_parent(self) -> None:
        """The parent's first line is here, so the rest of it follows."""
        self.goes_on, self._goes_by_time = True, self._own_from is None

    def meet_line(self, ordinal: int | None, time: datetime | None) -> None:
        if self._own_from is not None and ordinal is not None:
            self.goes_on = ordinal < self._own_from
        elif self._goes_by_time and time and self._time:
            self.goes_on, self._time = time - self._time < _LONGEST_PAUSE_IN_A_COPY, time

    def meet_turn(self, turn_id: str) -> None:
        own_id, has_parent = self._meta.id, self._meta.forked_from_id or self.goes_on
        if has_parent and _SORTS_BY_TIME(turn_id) and _SORTS_BY_TIME(own_id):
            self.goes_on, self._goes_by_time = turn_id < own_id, False
