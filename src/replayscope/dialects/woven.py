"""A format whose session may be several files, woven into one line of frames."""

from replayscope.core.model.events import Event
from replayscope.core.model.frames import Batch
from replayscope.dialects.dialect import Dialect

SIDECAR = "sub-agent.sidecar"
"""The frame that holds what is kept beside a sub-agent's own file."""


class Woven(Dialect):
    told_thread: str | None = None
    """The thread whose own file holds the frame that is being read."""

    def decode(self, batch: Batch) -> list[Event]:
        if not batch.origins:
            return super().decode(batch)
        out: list[Event] = []
        for index, (event, data) in enumerate(zip(batch.events, batch.payloads, strict=True)):
            origin = batch.origins.get(index)
            self.told_thread = origin.thread if origin else None
            self.read_many(event, [data], out)
        self.told_thread = None
        return out
