"""The shapes of a rollout's lines. Only the fields that bear on the fold are decoded."""

from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Raw, Struct

from replayscope.core.json_values import UNDECODABLE, Object, decode_repairing, loads, objects_in
from replayscope.core.model.blocks import string_field
from replayscope.core.model.frames import Payload
from replayscope.dialects.usage import CodexUsage


class _Marks(Struct, gc=False):
    compaction_output: Any = None


class _Base(Struct, gc=False):
    end_ordinal_exclusive: int | None = None


class Meta(Struct, gc=False):
    id: str
    timestamp: Any = None
    cwd: str | None = None
    git: Any = None
    source: Any = None
    forked_from_id: str | None = None
    parent_thread_id: str | None = None
    history_base: _Base | None = None
    subagent_history_start_ordinal: int | None = None
    agent_path: str | None = None
    agent_nickname: str | None = None

    @property
    def parent_id(self) -> str | None:
        holder = self.source
        for name in ("subagent", "thread_spawn"):
            holder = holder.get(name) if isinstance(holder, dict) else None
        told = (string_field(each, "parent_thread_id") for each in objects_in([holder]))
        return next(told, None) or self.parent_thread_id


class Counts(Struct, gc=False):
    total_token_usage: CodexUsage | None = None
    last_token_usage: CodexUsage | None = None


class _Item(Struct, gc=False):
    type: str = ""


class _Summary(Struct, gc=False):
    text: str = ""


class Told(Struct, gc=False):
    """What the common lines hold. The others are decoded again, by `payload_of`."""

    type: str = ""
    turn_id: str | None = None
    info: Counts | None = None
    item: _Item | None = None
    model: str | None = None
    response_id: str | None = None
    usage: CodexUsage | None = None
    id: Any = None
    call_id: str | None = None
    name: str | None = None
    arguments: Any = None
    output: Any = None
    summary: list[_Summary] | str | None = None


class Line(Struct, gc=False):
    type: str | None = None
    timestamp: Any = None
    ordinal: int | None = None
    payload: Told | None = None
    metadata: _Marks | None = None


class _Unread(Struct, gc=False):
    type: str | None = None
    payload: Raw = Raw()


decode_line = msgspec.json.Decoder(Line).decode
decode_told = msgspec.json.Decoder(Told).decode
_decode_unread = msgspec.json.Decoder(_Unread).decode
_decode_meta = msgspec.json.Decoder(Meta).decode


def payload_of(data: Payload) -> Object:
    """The oldest logs have no envelopes, so there it is the whole line."""
    line = loads(data)
    payload: Object = line.get("payload") or line
    return payload


def meta_of(data: Payload) -> Meta:
    return _decode_meta(_decode_unread(data).payload or data)


def meta_in(head: bytes) -> Meta | None:
    """What the first line of a file says, if it is a rollout's."""
    if b'"payload"' in head[:1000]:
        with suppress(*UNDECODABLE):
            first = head.lstrip().partition(b"\n")[0]
            if decode_repairing(_decode_unread, first).type == "session_meta":
                return decode_repairing(meta_of, first)
    return None
