"""Gives each exchange a decoder of its own, and its place in a thread."""

from datetime import datetime
from itertools import groupby

import msgspec
from msgspec import Struct, structs

from replayscope.core.json_values import UNDECODABLE, Object, load_object
from replayscope.core.model.blocks import string_field, text_of
from replayscope.core.model.events import (
    NOTHING,
    Event,
    ModelCall,
    Notice,
    Several,
    Thread,
    Unknown,
    Unreadable,
    Update,
    Withdrawal,
)
from replayscope.core.model.frames import Batch, Payload
from replayscope.core.model.traits import Traits
from replayscope.core.wording import clip
from replayscope.dialects.anthropic import Anthropic
from replayscope.dialects.dialect import Dialect, explain, paths
from replayscope.dialects.openai.chat import OpenAIChat
from replayscope.dialects.openai.responses import OpenAIResponses
from replayscope.dialects.provider import Provider, Setting, failure
from replayscope.dialects.traffic.conversations import Asked, Conversations, Round, gist

PROVIDERS: dict[str, type[Provider]] = {
    provider.name: provider for provider in (OpenAIResponses, Anthropic, OpenAIChat)
}
REQUEST, RESPONSE, ERROR, END = "http.request", "http.response", "http.error", "http.end"
"""An exchange is these frames. The request's body follows the first, and a stream's the second."""


class RequestHead(Struct):
    format: str
    turn_id: str
    method: str = "POST"
    url: str = ""


class ResponseHead(Struct):
    status: int = 0
    """0 if there was no answer."""


class _Exchange(Struct):
    head: RequestHead
    decoder: Provider
    round: Round | None = None
    server_conversation: str | None = None
    error: Object | None = None


class Traffic(Dialect):
    name = "traffic"
    structure = paths("format turn_id method") + tuple(
        path for provider in PROVIDERS.values() for path in provider.structure
    )
    fragments = tuple(path for provider in PROVIDERS.values() for path in provider.fragments)
    echoes = tuple(path for provider in PROVIDERS.values() for path in provider.echoes)

    def __init__(self) -> None:
        self._exchanges: dict[int, _Exchange] = {}
        self._conversations = Conversations()
        self._uses: dict[str, int] = {}
        self._format: str | None = None

    @classmethod
    def recognises(cls, event: str, payload: Object) -> bool:
        return event == REQUEST

    def traits(self) -> Traits:
        return Traits(self._format or self.name, self.name, starts_midway=True)

    def decode(self, batch: Batch) -> list[Event]:
        def place(index: int) -> tuple[int | None, str, datetime | None]:
            origin, time = batch.origins.get(index), arrivals[index] if arrivals else None
            return origin.exchange if origin else None, batch.events[index], time

        arrivals = batch.arrivals
        out: list[Event] = []
        for (number, event, time), indexes in groupby(range(len(batch)), place):
            payloads = [batch.payloads[index] for index in indexes]
            exchange = self._exchanges.get(number or 0)
            if exchange:
                exchange.decoder.setting.now = time
            if exchange and exchange.round and event not in (REQUEST, RESPONSE, ERROR, END):
                out += exchange.decoder.decode(Batch([event] * len(payloads), payloads))
            elif number is None:
                out += super().decode(Batch([event] * len(payloads), payloads))
            else:
                out += (self._own_frame(number, event, data, time) for data in payloads)
        return out

    def read(self, event: str, data: Payload, out: list[Event]) -> None:
        out.append(Unknown(event or "outside any exchange"))

    def _own_frame(self, number: int, event: str, data: Payload, time: datetime | None) -> Event:
        exchange = self._exchanges.get(number)
        try:
            if event == REQUEST:
                head = msgspec.json.decode(data, type=RequestHead)
                if head.format not in PROVIDERS:
                    raise ValueError(f"its format, {clip(head.format)}, is unknown")
                self._format = self._format or head.format
                decoder = PROVIDERS[head.format](Setting(self._uses, now=time))
                self._exchanges[number] = _Exchange(head, decoder)
                return NOTHING
            if exchange is None:
                raise ValueError("its exchange has no request")
            if exchange.round is None:
                return Several(self._ask(number, exchange, load_object(data) or {}))
            if event == RESPONSE:
                return self._answer(exchange, msgspec.json.decode(data, type=ResponseHead))
        except UNDECODABLE as error:
            return Unreadable(explain(event, data, error))
        if event == ERROR:
            body = load_object(data) or {"message": clip(bytes(data).decode(errors="replace"), 300)}
            exchange.error = failure(body.get("error") or body)
            return NOTHING
        return Several(self._end(self._exchanges.pop(number), exchange.round))

    def _ask(self, number: int, exchange: _Exchange, request: Object) -> list[Event]:
        decoder, setting = exchange.decoder, exchange.decoder.setting
        held = request.get("conversation")
        exchange.server_conversation = string_field(
            held if isinstance(held, dict) else {"id": held}, "id"
        )
        continues = string_field(request, "previous_response_id") or exchange.server_conversation
        placed = self._conversations.place(Asked(decoder.prompts_in(request)), continues)
        round = exchange.round = placed.round
        if not placed.is_retry:
            round.turn_id = setting.unique(f"turn {exchange.head.turn_id}").removeprefix("turn ")
        turn_id, conversation = round.turn_id, round.conversation
        setting.turn_id, setting.thread_id, setting.revision = (
            turn_id,
            conversation.id,
            round.revision,
        )
        setting.call = ModelCall(
            f"exchange {number}", turn_id, conversation.id, sent_at=setting.now
        )
        events: list[Event] = []
        if round.position == 0 and not placed.is_retry:
            first = next((text_of(said) for role, said in placed.prompts if role == "user"), "")
            events.append(
                Thread(conversation.id, conversation.parent_id, None, clip(first, 200) or None)
            )
        if placed.withdrawn:
            events.append(
                Withdrawal(placed.withdrawn, "a retry" if placed.is_retry else "a rewind")
            )
        prompts = [
            setting.message(f"{turn_id}:prompt-{place}", turn_id, role, content)
            for place, (role, content) in enumerate(placed.prompts, 1)
        ]
        round.prompt_ids += [message.id for message in prompts]
        running = setting.change(turn_id, "running", attempt=round.attempt, reopens=placed.is_retry)
        return [*events, Update(prompts, [running], model_calls=[structs.replace(setting.call)])]

    @staticmethod
    def _answer(exchange: _Exchange, head: ResponseHead) -> Event:
        setting = exchange.decoder.setting
        if call := setting.call:
            call.http_status = head.status or None
            call.first_byte_at = setting.now if head.status else None
        return Update(model_calls=[structs.replace(call)]) if call else NOTHING

    def _end(self, exchange: _Exchange, round: Round) -> list[Event]:
        decoder, setting = exchange.decoder, exchange.decoder.setting
        status = setting.call.http_status if setting.call else None
        events: list[Event] = [decoder.finish()]
        if setting.call and (status is None or status >= 400):
            what = f"HTTP {status}" if status else "no answer"
            error = {"code": f"http_{status or 'no_answer'}", "message": what} | (
                exchange.error or {}
            )
            why = f": {clip(str(error['message']), 200)}" if error["message"] != what else "."
            said = f"{exchange.head.method} {exchange.head.url} got {what}{why}"
            failed = setting.change(round.turn_id, "failed", error=error)
            call = structs.replace(setting.call, ended_at=setting.now)
            events += [
                Notice("http-error", said, round.turn_id),
                Update((), [failed], model_calls=[call]),
            ]
        has_answered = decoder.final is not None and decoder.final.status != "failed"
        if cut := decoder.cut_off():
            said = f"The reply to {exchange.head.method} {exchange.head.url} stops before its end."
            events += [*cut, Notice("truncated", said, round.turn_id)]
        elif status and status < 400 and not (decoder.final or decoder.turn_id):
            unread = setting.change(round.turn_id, "incomplete", stop_reason="not_captured")
            events.append(Update((), [unread]))
        round.state, round.revision = "answered" if has_answered else "failed", setting.revision
        round.answer_ids = [message.id for message in decoder.saved]
        answers = [gist("assistant", message.content) for message in decoder.saved]
        self._conversations.answered(
            round, answers, [decoder.call.id, exchange.server_conversation]
        )
        return events
