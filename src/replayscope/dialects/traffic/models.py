"""Exchanges with a model: each has a decoder of its own, and a place in a thread."""

from collections.abc import Hashable
from datetime import datetime

from msgspec import structs

from replayscope.core.json_values import Object, objects_in
from replayscope.core.model.blocks import string_field, text_of
from replayscope.core.model.events import Event, ModelCall, Notice, Thread, Update, Withdrawal
from replayscope.core.model.frames import Batch
from replayscope.core.wording import clip
from replayscope.dialects.anthropic import Anthropic
from replayscope.dialects.gemini.dialect import Gemini
from replayscope.dialects.names import Names
from replayscope.dialects.openai.chat import OpenAIChat
from replayscope.dialects.openai.responses import OpenAIResponses
from replayscope.dialects.provider import Prompt, Provider, Setting
from replayscope.dialects.traffic.changes import Sent, cache_miss, changes_between, tokens_cached
from replayscope.dialects.traffic.conversations import Asked, Conversations, Gist, Round, gist
from replayscope.dialects.traffic.exchange import Exchange
from replayscope.dialects.traffic.frames import End, RequestHead, ResponseHead
from replayscope.dialects.traffic.requests import model_in

PROVIDERS: dict[str, type[Provider]] = {
    provider.name: provider for provider in (OpenAIResponses, Anthropic, Gemini, OpenAIChat)
}


class Models:
    """What a session's exchanges with models share."""

    def __init__(self) -> None:
        self.conversations = Conversations()
        self.names = Names()
        self._prompts: dict[tuple[str, int], tuple[object, list[Prompt]]] = {}
        self._gists: dict[Hashable, Gist] = {}

    def asked(self, provider: type[Provider], request: Object, *, is_shared: bool) -> Asked:
        """A message that requests share is read once, or a tool loop would take squared time."""
        name = provider.history_field
        if not (is_shared and isinstance(request.get(name), list)):
            return Asked(provider.prompts_in(request))
        prompts = provider.prompts_in(request | {name: []})
        for row in objects_in(request[name]):
            key = (provider.name, id(row))
            if key not in self._prompts:
                self._prompts[key] = (row, provider.prompts_in({name: [row]}))
            prompts += self._prompts[key][1]
        return Asked(prompts, self._gists)


class ModelExchange(Exchange):
    _round: Round

    def __init__(
        self, head: RequestHead, provider: type[Provider], models: Models, number: int
    ) -> None:
        super().__init__(head)
        self._models, self._number = models, number
        self._decoder = provider(Setting(models.names))
        self._server_conversation: str | None = None

    def ask(self, request: Object, now: datetime | None) -> list[Event]:
        setting, held = self._decoder.setting, request.get("conversation")
        self._server_conversation = string_field(
            held if isinstance(held, dict) else {"id": held}, "id"
        )
        continues = string_field(request, "previous_response_id") or self._server_conversation
        asked = self._models.asked(type(self._decoder), request, is_shared=not self.head.format)
        placed = self._models.conversations.place(asked, continues)
        round = self._round = placed.round
        conversation = round.conversation
        if not placed.is_retry:
            name = self.turn_name(self._number, now)
            round.turn_id = setting.names.unique(f"turn {name}").removeprefix("turn ")
            round.is_rewind = bool(placed.withdrawn)
        if request and not placed.is_retry:
            named = {"model": model} if (model := model_in(self.head.address)) else {}
            sent = Sent(request | named, asked.instructions, () if continues else asked.history)
            round.changes = changes_between(conversation.last_sent, sent)
            conversation.last_sent = sent
        turn_id = setting.turn_id = round.turn_id
        setting.thread_id, setting.revision, setting.now = conversation.id, round.revision, now
        setting.call = ModelCall(
            f"exchange {self._number}",
            turn_id,
            conversation.id,
            model=model_in(self.head.address),
            sent_at=now,
            request_changes=round.changes,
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
        calls = conversation.rounds[-2].call_blocks if round.position else ()
        new = self._decoder.with_ids(placed.prompts, asked.history, calls)
        prompts = [
            setting.message(f"{turn_id}:prompt-{place}", turn_id, role, content)
            for place, (role, content) in enumerate(new, 1)
        ]
        round.prompt_ids += [message.id for message in prompts]
        running = setting.change(turn_id, "running", attempt=round.attempt, reopens=placed.is_retry)
        return [*events, Update(prompts, [running], model_calls=[structs.replace(setting.call)])]

    def answer(self, head: ResponseHead, now: datetime | None) -> list[Event]:
        super().answer(head, now)
        if call := self._decoder.setting.call:
            call.http_status = head.status or None
            call.first_byte_at = now if head.status else None
        return [Update(model_calls=[structs.replace(call)])] if call else []

    def read(self, batch: Batch, now: datetime | None) -> list[Event]:
        self._decoder.setting.now = now
        return self._decoder.decode(batch)

    def end(self, end: End, now: datetime | None) -> list[Event]:
        decoder, setting, round = self._decoder, self._decoder.setting, self._round
        setting.now = now
        events: list[Event] = [decoder.finish()]
        if setting.call and self.has_failed:
            error, notice = self.failure(end, round.turn_id)
            failed = setting.change(round.turn_id, "failed", error=error)
            call = structs.replace(setting.call, ended_at=now)
            events += [notice, Update((), [failed], model_calls=[call])]
        has_answered = decoder.final is not None and decoder.final.status != "failed"
        if cut := decoder.cut_off():
            events += [*cut, self.cut_short(end, round.turn_id)]
        elif not (self.has_failed or decoder.final or decoder.turn_id):
            unread = setting.change(round.turn_id, "incomplete", stop_reason="not_captured")
            events += [Update((), [unread]), *self.missing_reply(end, round.turn_id)]
        round.state, round.revision = "answered" if has_answered else "failed", setting.revision
        round.answer_ids = [message.id for message in decoder.saved]
        contents = [objects_in(message.content) for message in decoder.saved]
        round.call_blocks = [b for each in contents for b in each if b.get("type") == "tool_use"]
        answers = [gist("assistant", decoder.as_repeated(each)) for each in contents]
        self._models.conversations.answered(
            round, answers, [decoder.call.id, self._server_conversation]
        )
        return events + (self._judge_cache() if has_answered else [])

    def _judge_cache(self) -> list[Event]:
        round, call = self._round, self._decoder.model_calls()[-1]
        changes = [c for c in round.changes if not (round.is_rewind and c.part == "history")]
        missed = cache_miss(changes, round.conversation.tokens_cached, call.usage)
        round.conversation.tokens_cached = tokens_cached(call.usage)
        if not missed:
            return []
        marked = structs.replace(call, has_missed_cache=True)
        return [Notice("cache-missed", missed, round.turn_id), Update(model_calls=[marked])]
