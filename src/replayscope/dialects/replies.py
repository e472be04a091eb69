"""Reply logs: the bodies that a streaming agent posted, in arrival order."""

from typing import Any

import msgspec

from replayscope.core.json_values import Object, decode_repairing
from replayscope.core.model.events import NOTHING, Event, Reply
from replayscope.core.model.frames import Payload
from replayscope.core.model.traits import Traits
from replayscope.dialects.dialect import BLOCK_FIELDS, Dialect, paths, within

REPLY = "reply"
NOTIFICATION = "notification"


class _PostedReply(msgspec.Struct, gc=False):
    in_reply_to_delivery_id: str
    blocks: list[msgspec.Raw]
    partial: Any = None
    dispatch_seq: Any = None
    seq: Any = None
    stop_reason: Any = None


_decode = msgspec.json.Decoder(_PostedReply).decode


def decode_reply(data: Payload) -> Reply:
    body = decode_repairing(_decode, data)
    return Reply(
        body.in_reply_to_delivery_id,
        body.partial is True,
        list(map(bytes, body.blocks)),
        body.dispatch_seq,
        body.seq,
        body.stop_reason,
    )


class Replies(Dialect):
    name = "replies"
    structure = paths("type version in_reply_to_delivery_id messageId stop_reason") + within(
        "blocks", BLOCK_FIELDS
    )
    fragments = paths("blocks.text")
    echoes = paths("content")  # A fetched draft that has no `blocks` is recorded with both.

    @classmethod
    def recognises(cls, event: str, payload: Object) -> bool:
        return "in_reply_to_delivery_id" in payload

    def traits(self) -> Traits:
        return Traits(self.name, self.name, names_turns=True)

    def read(self, event: str, data: Payload, out: list[Event]) -> None:
        out.append(NOTHING if event.startswith(NOTIFICATION) else decode_reply(data))
