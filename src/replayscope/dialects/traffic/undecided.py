"""An exchange whose request does not say what it is. The first frame of its reply does."""

from collections.abc import Callable
from datetime import datetime

from replayscope.core.json_values import Object, load_object
from replayscope.core.model.events import Event, Several
from replayscope.core.model.frames import Batch
from replayscope.dialects.traffic.exchange import Exchange
from replayscope.dialects.traffic.frames import End, RequestHead, ResponseHead


class Undecided(Exchange):
    def __init__(self, head: RequestHead, choose: Callable[[Object], Exchange]) -> None:
        super().__init__(head)
        self._choose = choose
        self._chosen: Exchange | None = None
        self._request: Object = {}
        self._asked_at: datetime | None = None
        self._answered_at: datetime | None = None

    def ask(self, request: Object, now: datetime | None) -> list[Event]:
        self._request, self._asked_at = request, now
        return []

    def answer(self, head: ResponseHead, now: datetime | None) -> list[Event]:
        self._answered_at = now
        return super().answer(head, now)

    def _decide(self, first: Object) -> tuple[Exchange, list[Event]]:
        if self._chosen:
            return self._chosen, []
        chosen = self._chosen = self._choose(first)
        events = chosen.ask(self._request, self._asked_at)
        return chosen, events + chosen.answer(self.response, self._answered_at)

    def read(self, batch: Batch, now: datetime | None) -> list[Event]:
        if self._chosen:
            return self._chosen.read(batch, now)
        chosen, late = self._decide(load_object(batch.payloads[0]) or {})
        (first,) = chosen.read(batch.select([0]), now)
        late += first.events if isinstance(first, Several) else [first]
        return [Several(late), *chosen.read(batch.select(range(1, len(batch))), now)]

    def end(self, end: End, now: datetime | None) -> list[Event]:
        chosen, late = self._decide({})
        chosen.error = self.error
        return late + chosen.end(end, now)
