"""When a turn begins and ends. It is a spell of the model's work, whatever set that off."""

from datetime import datetime

from replayscope.core.json_values import Object
from replayscope.core.model.events import Change
from replayscope.dialects.names import Names

Cause = tuple[str | None, datetime | None]
"""A line's id and its time."""


class Turns:
    def __init__(self, names: Names) -> None:
        self._names = names
        self.id: str | None = None
        self.is_running = False
        self.open_calls = False
        """Whether the last line of work leaves the model with more to do."""
        self.awaits_model = False
        """Whether that line is a result."""
        self.worked_at: datetime | None = None
        self.cause: Cause | None = None
        """The command or notification that will have begun a turn, if the model answers it."""
        self.changes: list[Change] = []

    def take(self) -> list[Change]:
        changes, self.changes = self.changes, []
        return changes

    def begin(self, uuid: str | None, time: datetime | None) -> None:
        self.end("completed", "interrupted" if self.awaits_model else None, self.worked_at)
        self.id = self._names.unique(uuid or "turn")
        self.is_running, self.cause, self.worked_at = True, None, time
        self.changes.append(Change(self.id, "running", None, time))

    def work(self, uuid: str | None, time: datetime | None) -> None:
        """The model is at work, so some turn must be running."""
        if self.is_running:
            return
        if self.cause or self.id is None:
            self.begin(*(self.cause or (uuid, time)))
        else:
            self.is_running = True
            self.changes.append(Change(self.id, "running", None, time, reopens=True))

    def end(
        self, status: str, reason: str | None, time: datetime | None, error: Object | None = None
    ) -> None:
        if self.is_running:
            self.is_running = self.open_calls = False
            self.changes.append(Change(str(self.id), status, None, time, None, reason, error))
