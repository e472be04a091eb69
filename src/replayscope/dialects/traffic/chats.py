"""Exchanges between a browser and its backend. Each has a decoder, and they share one chat."""

from datetime import datetime

from replayscope.core.json_values import Object
from replayscope.core.model.events import Event
from replayscope.core.model.frames import Batch
from replayscope.dialects.ag_ui.dialect import AgUi
from replayscope.dialects.ai_sdk.dialect import AiSdk
from replayscope.dialects.browser.chat import Chat
from replayscope.dialects.browser.stream import BrowserStream
from replayscope.dialects.traffic.changes import Sent, changes_between
from replayscope.dialects.traffic.exchange import Exchange
from replayscope.dialects.traffic.frames import End, RequestHead, ResponseHead

STREAMS: dict[str, type[BrowserStream]] = {stream.name: stream for stream in (AgUi, AiSdk)}
NAMES_A_CHAT = frozenset({"threadId", "id", "chatId", "body"})
"""A request with none of these fields names no chat."""
_TOLD_ELSEWHERE = frozenset(
    {
        "threadId",
        "runId",
        "parentRunId",
        "state",
        "id",
        "message",
        "messageId",
        "trigger",
        "protocolVersion",
    }
)


def stream_asked_by(request: Object) -> type[BrowserStream] | None:
    return next((each for each in STREAMS.values() if each.input_in(request)), None)


def chat_named_in(request: Object) -> str | None:
    stream = stream_asked_by(request)
    return stream.session_in(stream.input_in(request) or {}) if stream else None


class Chats:
    """What a session's exchanges with a backend share."""

    def __init__(self) -> None:
        self.by_format: dict[str, Chat] = {name: s.chat_type() for name, s in STREAMS.items()}
        self.last_sent: Sent | None = None


class ChatExchange(Exchange):
    def __init__(
        self, head: RequestHead, stream: type[BrowserStream], chats: Chats, number: int
    ) -> None:
        super().__init__(head)
        self._chats, self._number = chats, number
        self._decoder = stream(chats.by_format[stream.name])
        self._decoder.is_exchange = True
        self._has_read = False

    def ask(self, request: Object, now: datetime | None) -> list[Event]:
        decoder, chats = self._decoder, self._chats
        request, decoder.chat.now = decoder.input_in(request) or request, now
        decoder.take_history(request, self.turn_name(self._number, now))
        if request:
            sent = Sent({k: v for k, v in request.items() if v and k not in _TOLD_ELSEWHERE})
            decoder.call.request_changes += changes_between(chats.last_sent, sent)
            chats.last_sent = sent
        decoder.call.sent_at = now
        decoder.tell_call()
        return decoder.take()

    def answer(self, head: ResponseHead, now: datetime | None) -> list[Event]:
        super().answer(head, now)
        call = self._decoder.call
        call.http_status, call.first_byte_at = head.status or None, now if head.status else None
        self._decoder.tell_call()
        return self._decoder.take()

    def read(self, batch: Batch, now: datetime | None) -> list[Event]:
        self._decoder.chat.now, self._has_read = now, True
        return self._decoder.decode(batch)

    def end(self, end: End, now: datetime | None) -> list[Event]:
        decoder, turn_id = self._decoder, str(self._decoder.turn_id)
        decoder.chat.now = now
        if self.has_failed:
            error, notice = self.failure(end, turn_id)
            decoder.become("failed", None, error)
            return [notice, *decoder.take()]
        if not self._has_read:
            decoder.become("incomplete", "not_captured")
            return [*decoder.take(), *self.missing_reply(end, turn_id)]
        is_cut = decoder.cut_off(is_whole=end.how == "whole")
        return [*decoder.take(), *[self.cut_short(end, turn_id)] * is_cut]
