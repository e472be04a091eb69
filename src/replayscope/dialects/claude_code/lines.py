"""The shape of a line, in a log or in `stream-json`, and who is speaking in it."""

import re
from typing import Any, Literal

import msgspec
from msgspec import Raw, Struct, field

from replayscope.core.json_values import Object
from replayscope.core.model.frames import Payload

LineKind = Literal[
    "prompt", "result", "command", "notification", "note", "interruption", "compaction summary"
]
TALK = ("user", "assistant")
MADE_UP = "<synthetic>"
"""The model of a line that the client wrote itself."""
BOOKKEEPING = frozenset(
    [
        "system",
        "attachment",
        "progress",
        "summary",
        "queue-operation",
        "file-history-snapshot",
        "file-history-delta",
        "last-prompt",
        "custom-title",
        "ai-title",
        "tag",
        "agent-name",
        "agent-color",
        "agent-setting",
        "mode",
        "permission-mode",
        "pr-link",
        "frame-link",
        "bridge-session",
        "worktree-state",
        "relocated",
        "continued-in",
        "content-replacement",
        "fork-context-ref",
        "cost-state",
        "atis-latch",
        "session-owner",
        "tools-used",
        "api-request",
        "api-request-resumed",
        "api-request-shape",
        "api-request-blob",
        "attribution-snapshot",
        "started",
        "result",
    ]
)
_COMMANDS = (b'"<command-', b'"<local-command-', b'"<bash-')
_NOTIFICATIONS = (b'"<task-notification', b'"<bash-notification', b'"<teammate-message')
_RESULT_OPENING = re.compile(rb'\[\{(?:"tool_use_id":"[\w-]*",)?"type":"tool_result"').match
"""How Claude Code itself writes a result, which spares most of a log a second decoding."""
_BRACKET = ord("[")


class Spoken(Struct, gc=False, kw_only=True):
    model: str | None = None
    id: str | None = None
    content: Raw
    stop_reason: str | None = None
    usage: Raw = Raw()


class _Outcome(Struct, gc=False, rename="camel"):
    agent_id: str | None = None


class LogLine(Struct, gc=False, rename="camel", kw_only=True):
    parent_uuid: str | None = ""
    """Empty where the line says nothing of a parent."""
    is_sidechain: bool | None = None
    session_id: str | None = None
    message: Spoken | None = None
    type: str
    uuid: str | None = None
    timestamp: Any = None
    subtype: str | None = None
    is_meta: bool | None = None
    is_compact_summary: bool | None = None
    is_api_error_message: bool | None = None
    agent_id: str | None = None
    tool_use_result: Raw = Raw()
    origin: Any = None
    version: Any = None
    stream_session: str | None = field(default=None, name="session_id")
    parent_call: str | None = field(default=None, name="parent_tool_use_id")

    @property
    def started_agent(self) -> str | None:
        """The sub-agent whose result this line is."""
        if bytes(memoryview(self.tool_use_result)[:1]) != b"{":
            return None
        try:
            return _decode_outcome(self.tool_use_result).agent_id
        except ValueError:
            return None


class _OddLine(LogLine, kw_only=True):
    """Lines that are not talk may hold anything under `message`."""

    message: Any = None


class _FirstBlock(Struct, gc=False):
    type: str = ""
    text: Raw = Raw()


_decode_line = msgspec.json.Decoder(LogLine, strict=False).decode
_decode_odd_line = msgspec.json.Decoder(_OddLine, strict=False).decode
_decode_outcome = msgspec.json.Decoder(_Outcome).decode
_decode_blocks = msgspec.json.Decoder(list[_FirstBlock]).decode


def decode_line(data: Payload) -> LogLine:
    try:
        line = _decode_line(data)
    except msgspec.ValidationError:
        line = _decode_odd_line(data)
        if line.type in TALK:
            raise
    if line.message is None and line.type in TALK:
        raise ValueError("it has no `message`")
    return line


def content_of(raw: Raw | bytes) -> bytes:
    content = bytes(raw)
    if content[0] == _BRACKET:
        return content
    if not content.startswith(b'"'):
        raise ValueError("its content is neither text nor a list of blocks")
    return b'[{"type":"text","text":%s}]' % content


def kind_of(content: bytes, line: LogLine | None = None) -> LineKind:
    """Most `user` lines are not a person's prompt."""
    if _RESULT_OPENING(content):
        return "result"
    openings = _decode_blocks(content)
    if any(opening.type == "tool_result" for opening in openings):
        return "result"
    text = bytes(openings[0].text) if openings else b""
    if line and line.is_compact_summary:
        return "compaction summary"
    if text.startswith(b'"[Request interrupted by user'):
        return "interruption"
    if text.startswith(_NOTIFICATIONS) or (line and is_from_a_program({"origin": line.origin})):
        return "notification"
    if line and line.is_meta:
        return "note"
    return "command" if text.startswith(_COMMANDS) else "prompt"


def is_from_a_program(holder: Object) -> bool:
    origin = holder.get("origin")
    return isinstance(origin, dict) and origin.get("kind") in ("task-notification", "peer")
