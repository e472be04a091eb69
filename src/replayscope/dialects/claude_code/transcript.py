"""What logs and `stream-json` share: lines of talk become messages and model calls."""

from datetime import datetime
from sys import intern

from replayscope.core.json_values import load_object
from replayscope.core.model.events import UNNUMBERED, Message, ModelCall, Update
from replayscope.core.model.usage import tokens_in
from replayscope.dialects.claude_code.lines import MADE_UP, Spoken
from replayscope.dialects.usage import anthropic_spending

_OUT = "output_tokens"


class Transcript:
    def __init__(self) -> None:
        self.first: dict[str | None, Message] = {}
        """The first line of each message, by its id."""
        self._pieces: set[tuple[str, int]] = set()
        self._usage: dict[str, tuple[bytes, str | None]] = {}
        self.calls: dict[str, ModelCall] = {}
        self._unnamed = 0

    def is_copy(self, said: Spoken, content: bytes, thread_id: str) -> bool:
        """Resumes, forks and side questions write earlier replies again, with their ids."""
        first = self.first.get(said.id)
        if first is None:
            return False
        is_same = first.raw_content == content or (first.id, hash(content)) in self._pieces
        return is_same or first.thread_id != thread_id

    def name(self, wanted: str | None) -> str:
        if wanted is None or wanted in self.first:
            self._unnamed += 1
            return f"{wanted or 'line'}#{self._unnamed}"
        return wanted

    def add(self, message: Message, update: Update) -> None:
        """One reply is written as a line for each of its blocks."""
        first = self.first.setdefault(message.id, message)
        if first is message:
            update.messages = [*update.messages, message]
        else:
            message.turn_id = first.turn_id
            self._pieces.add((message.id, hash(message.raw_content)))
            update.additions = (message,)

    def count(self, said: Spoken, message_id: str, update: Update) -> None:
        """Each line of a reply repeats its usage, and may have more of it than the last."""
        told = (bytes(said.usage), said.stop_reason)
        if said.model == MADE_UP or self._usage.get(message_id) == told:
            return
        self._usage[message_id] = told
        message, known = self.first[message_id], self.calls.get(message_id)
        own, *others = anthropic_spending(load_object(told[0]) or {}, said.model)
        usage = own.usage
        if known and (tokens_in(known.usage, _OUT) or 0) > (tokens_in(usage, _OUT) or -1):
            usage = known.usage
        call = self.calls[message_id] = ModelCall(
            message_id,
            str(message.turn_id),
            message.thread_id,
            said.id,
            said.model and intern(said.model),
            usage,
            said.stop_reason or (known.stop_reason if known else None),
            own.context_tokens,
            ended_at=message.created_at,
        )
        update.model_calls = [*(each.beside(call) for each in others), call] if others else [call]


def new_message(
    message_id: str, role: str, content: bytes, time: datetime | None, thread_id: str
) -> Message:
    return Message(message_id, UNNUMBERED, role, content, None, time, None, None, thread_id)
