"""nvoken's deltas, gathered into runs so that the fold takes many in one step."""

from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter
from sys import intern

import msgspec
from msgspec import Struct

from replayscope.core.json_values import UNDECODABLE
from replayscope.core.model.events import Deltas
from replayscope.core.model.frames import Payload
from replayscope.dialects.nvoken.rows import Time


class _DeltaTail(Struct, gc=False, kw_only=True):
    """The fields that do not say which preview a delta is for."""

    delta: str
    tool_call_id: str | None = None
    name: str | None = None
    offset: int | None = None
    emitted_at: Time | None = None
    type: str | None = None


class _Delta(_DeltaTail, kw_only=True):
    session_id: str | None = None
    invocation_id: str | None = None
    turn_id: str | None = None
    attempt: int | None = None
    iteration: int = 1
    message_id: str | None = None
    content_index: int = 0
    kind: str | None = None


_preview_of = attrgetter(
    "turn_id", "invocation_id", "attempt", "iteration", "message_id", "content_index", "kind"
)


class DeltaReader:
    """Reads one type of delta frame, whose text is under `key`."""

    def __init__(self, key: str, default_kind: str) -> None:
        self._key, self._default_kind = b'"%s":' % key.encode(), default_kind
        text = [("delta", str, msgspec.field(name=key))]
        whole = msgspec.defstruct("Delta", text, bases=(_Delta,), kw_only=True)
        tail = msgspec.defstruct(
            "Tail", text, bases=(_DeltaTail,), kw_only=True, forbid_unknown_fields=True
        )
        self._decode = msgspec.json.Decoder[_Delta](whole).decode
        self._decode_tails = msgspec.json.Decoder[_DeltaTail](tail).decode_lines

    def runs(self, payloads: list[Payload]) -> list[Deltas]:
        if len(payloads) > 2:
            try:
                return self._by_heads(payloads)
            except UNDECODABLE:
                pass
        runs = (list(run) for _, run in groupby(map(self._decode, payloads), _preview_of))
        return [self._run(run[0], run) for run in runs]

    def _by_heads(self, payloads: list[Payload]) -> list[Deltas]:
        """Servers name the preview first, so a run repeats its head, which is decoded once.

        Raises ValueError if the fields come in another order.
        """
        runs, head, tails = [], b"", [b""]
        for payload in map(bytes, payloads):
            tail = payload.removeprefix(head)
            if tail is payload:
                if head:
                    runs.append(self._from_tails(head, tails))
                cut = payload.index(self._key, 1)
                head, tail, tails = payload[:cut], payload[cut:], [b""]
            tails.append(tail)
        return [*runs, self._from_tails(head, tails)]

    def _from_tails(self, head: bytes, tails: list[bytes]) -> Deltas:
        first, rest = self._decode(head + tails[1]), self._decode_tails(b"{".join(tails))
        is_whole = first.offset == rest[0].offset and first.emitted_at == rest[0].emitted_at
        if not is_whole or len(rest) != len(tails) - 1:
            raise ValueError("the tails are not the whole of each fragment")
        return self._run(first, rest)

    def _run(self, first: _Delta, fragments: Sequence[_DeltaTail]) -> Deltas:
        turn_id = first.turn_id or first.invocation_id
        if turn_id is None:
            raise ValueError("it names no turn")
        return Deltas(
            turn_id,
            first.attempt,
            first.message_id or first.iteration,
            first.content_index,
            intern(first.kind or self._default_kind),
            [each.delta for each in fragments],
            [each.emitted_at for each in fragments],
            None if first.offset is None else [each.offset for each in fragments],
            first.session_id,
            first.name,
            first.tool_call_id,
        )


DELTAS = {
    "output_text.delta": DeltaReader("text", "text"),
    "thinking.delta": DeltaReader("thinking", "thinking"),
    "message.delta": DeltaReader("delta", "text"),
}
