"""Every format that we read. A new one is a module and a line here."""

from functools import cache
from importlib import import_module

from replayscope.core.json_values import Object, load_object
from replayscope.core.model.frames import Batch
from replayscope.dialects.dialect import Dialect

DIALECTS = {
    "nvoken": "nvoken.dialect.Nvoken",
    "replies": "replies.Replies",
    "claude-code-stream": "claude_code.headless.Headless",
    "claude-code": "claude_code.dialect.ClaudeCode",
    "codex": "codex.dialect.Codex",
    "openai-responses": "openai.responses.OpenAIResponses",
    "anthropic": "anthropic.Anthropic",
    "gemini": "gemini.dialect.Gemini",
    "openai-chat": "openai.chat.OpenAIChat",
    "ag-ui": "ag_ui.dialect.AgUi",
    "ai-sdk": "ai_sdk.dialect.AiSdk",
    "traffic": "traffic.dialect.Traffic",
}
"""They are asked in this order. Each is imported only then, so that a command starts quickly."""
EXPECTED = (
    "an nvoken stream or transcript page, a recording, a reply log, an Anthropic, OpenAI or Gemini "
    "reply, an AG-UI or AI SDK stream, a Claude Code or Codex log, or a HAR file"
)


@cache
def dialect_named(name: str) -> type[Dialect]:
    module, _, its_class = DIALECTS[name].rpartition(".")
    dialect: type[Dialect] = getattr(import_module(f"{__package__}.{module}"), its_class)
    return dialect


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
