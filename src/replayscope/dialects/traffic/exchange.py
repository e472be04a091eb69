"""One exchange as it is read. This kind holds no conversation, and only tells of trouble."""

from datetime import datetime

from xxhash import xxh32_hexdigest

from replayscope.core.json_values import Object
from replayscope.core.model.events import NOTHING, Event, Notice
from replayscope.core.model.frames import Batch
from replayscope.core.wording import clip
from replayscope.dialects.traffic.frames import End, RequestHead, ResponseHead
from replayscope.dialects.traffic.requests import NO_CONVERSATION, POLL, asks_a_model

_ENDINGS = {"cut": "the server cut the connection", "hangup": "the client hung up"}


def reason_of(end: End) -> str:
    return end.reason or _ENDINGS.get(end.how, "")


class Exchange:
    def __init__(self, head: RequestHead) -> None:
        self.head, self.response = head, ResponseHead()
        self.error: Object = {}
        self._name = f"{head.method} {head.address}"
        self._is_for_a_model = False

    def ask(self, request: Object, now: datetime | None) -> list[Event]:
        head = self.head
        is_poll = head.method == "GET" and bool(POLL.search(head.address))
        self._is_for_a_model = is_poll or asks_a_model(head.method, head.address, request)
        return []

    def answer(self, head: ResponseHead, now: datetime | None) -> list[Event]:
        self.response = head
        return []

    def read(self, batch: Batch, now: datetime | None) -> list[Event]:
        return [NOTHING] * len(batch)

    def end(self, end: End, now: datetime | None) -> list[Event]:
        if self.has_failed:
            return [self.failure(end)[1]]
        if self.head.address.endswith(NO_CONVERSATION):
            said = f"{self._name} is no conversation, and is not counted."
            return [Notice("unknown-frame", said)]
        return [self.unread()] if self._is_for_a_model else []

    def turn_name(self, number: int, now: datetime | None) -> str:
        return self.head.turn_id or f"request-{number}-{xxh32_hexdigest(str(now).encode())}"

    @property
    def has_failed(self) -> bool:
        return not 0 < self.response.status < 400

    def failure(self, end: End, turn_id: str | None = None) -> tuple[Object, Notice]:
        status = self.response.status
        what = f"HTTP {status}" if status else "no answer"
        error = {"code": f"http_{status or 'no_answer'}", "message": reason_of(end) or what}
        error |= self.error
        why = f": {clip(str(error['message']), 200)}" if error["message"] != what else "."
        return error, Notice("http-error", f"{self._name} got {what}{why}", turn_id)

    def cut_short(self, end: End, turn_id: str) -> Notice:
        why = reason_of(end) and f": {reason_of(end)}"
        return Notice("truncated", f"The reply to {self._name} stops before its end{why}.", turn_id)

    def missing_reply(self, end: End, turn_id: str) -> list[Notice]:
        if self.head.format:  # A HAR has said why.
            return []
        return [self.unread() if end.how == "whole" else self.cut_short(end, turn_id)]

    def unread(self) -> Notice:
        return Notice("exchange-unread", f"{self._name} has a reply that we cannot read.")
