"""Checks snapshot replies before they are posted."""

from collections.abc import Mapping
from typing import Any

from replayscope.core.json_values import UNDECODABLE, dumps
from replayscope.core.model.replies import Delivery, Problem, Verdict
from replayscope.dialects.replies import decode_reply


class ReplyValidator:
    """Give it the replies in the order in which you post them; it remembers the accepted ones."""

    def __init__(self) -> None:
        self._deliveries: dict[str, Delivery] = {}

    def check(self, body: Mapping[str, Any] | str | bytes, *, remember: bool = True) -> Verdict:
        try:
            data = body.encode() if isinstance(body, str) else body
            reply = decode_reply(data if isinstance(data, bytes) else dumps(dict(data)))
        except (*UNDECODABLE, TypeError) as error:
            return Verdict(
                "rejected", (Problem("unreadable-frame", f"It is not a reply: {error}."),)
            )
        return self._deliveries.setdefault(reply.turn_id, Delivery()).judge(reply, commit=remember)
