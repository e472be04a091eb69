"""Every format that we read. A new one is a module and a line here."""

from collections.abc import Callable

from replayscope.core.json_values import Object, load_object
from replayscope.core.model.frames import Batch
from replayscope.dialects.dialect import Dialect
lazy from replayscope.dialects.ag_ui.dialect import AgUi
lazy from replayscope.dialects.ai_sdk.dialect import AiSdk
lazy from replayscope.dialects.anthropic import Anthropic
lazy from replayscope.dialects.claude_code.dialect import ClaudeCode
lazy from replayscope.dialects.claude_code.headless import Headless
lazy from replayscope.dialects.codex.dialect import Codex
lazy from replayscope.dialects.gemini.dialect import Gemini
lazy from replayscope.dialects.nvoken.dialect import Nvoken
lazy from replayscope.dialects.openai.chat import OpenAIChat
lazy from replayscope.dialects.openai.responses import OpenAIResponses
lazy from replayscope.dialects.replies import Replies
lazy from replayscope.dialects.traffic.dialect import Traffic

DIALECTS: dict[str, Callable[[], type[Dialect]]] = {
    "nvoken": lambda: Nvoken,
    "replies": lambda: Replies,
    "claude-code-stream": lambda: Headless,
    "claude-code": lambda: ClaudeCode,
    "codex": lambda: Codex,
    "openai-responses": lambda: OpenAIResponses,
    "anthropic": lambda: Anthropic,
    "gemini": lambda: Gemini,
    "openai-chat": lambda: OpenAIChat,
    "ag-ui": lambda: AgUi,
    "ai-sdk": lambda: AiSdk,
    "traffic": lambda: Traffic,
}
"""They are asked in this order. Each is imported only then, so that a command starts quickly."""
EXPECTED = (
    "an nvoken stream or transcript page, a recording, a reply log, an Anthropic, OpenAI or Gemini "
    "reply, an AG-UI or AI SDK stream, a Claude Code or Codex log, or a HAR file"
)


def dialect_named(name: str) -> type[Dialect]:
    return DIALECTS[name]()


def dialect_for(event: str, payload: Object) -> type[Dialect] | None:
    for dialect in map(dialect_named, DIALECTS):
        if event == dialect.request_event or dialect.recognises(event, payload):
            return dialect
    return None


def dialect_of(batch: Batch) -> type[Dialect] | None:
    for event, data in zip(batch.events, batch.payloads, strict=True):
        if dialect := dialect_for(event, load_object(data) or {}):
            return dialect
    return None
