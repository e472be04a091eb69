"""The names by which a page links to the things in a conversation."""

from replayscope.core.model.events import Message
from replayscope.core.model.facts import Draft, PreviewLog
from replayscope.core.query.tools import ToolBlock


def of_turn(number: int | None) -> str:
    return f"turn-{number}"


def of_message(message: Message) -> str:
    return f"message-{message.sequence}"


def of_block(message: Message, position: int) -> str:
    return f"call-{message.sequence}-{position + 1}"


def of_call(call: ToolBlock) -> str:
    return of_block(call.message, call.place)


def of_unsaved(unsaved: PreviewLog | Draft) -> str:
    if isinstance(unsaved, Draft):
        return f"draft-{unsaved.frame}"
    return f"preview-{unsaved.frame}-{unsaved.index}"
