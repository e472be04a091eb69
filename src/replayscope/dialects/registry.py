"""Every wire format that we read. A new one is a module and a line here."""

from replayscope.core.json_values import Object, load_object
from replayscope.core.model.frames import Batch
from replayscope.dialects.claude_code.dialect import ClaudeCode
from replayscope.dialects.claude_code.headless import Headless
from replayscope.dialects.codex.dialect import Codex
from replayscope.dialects.dialect import Dialect
from replayscope.dialects.nvoken.dialect import Nvoken
from replayscope.dialects.replies import Replies
from replayscope.dialects.traffic.dialect import FORMATS, Traffic

_ALL: list[type[Dialect]] = [
    Traffic,
    Nvoken,
    Replies,
    *FORMATS.values(),
    Headless,
    ClaudeCode,
    Codex,
]
DIALECTS = {dialect.name: dialect for dialect in _ALL}
EXPECTED = (
    "an nvoken stream or transcript page, a recording, a reply log, an Anthropic, OpenAI or Gemini "
    "reply, an AG-UI or AI SDK stream, a Claude Code or Codex log, or a HAR file"
)


def dialect_for(event: str, payload: Object) -> type[Dialect] | None:
    for dialect in DIALECTS.values():
        if event == dialect.request_event or dialect.recognises(event, payload):
            return dialect
    return None


def dialect_of(batch: Batch) -> type[Dialect] | None:
    for event, data in zip(batch.events, batch.payloads, strict=True):
        if dialect := dialect_for(event, load_object(data) or {}):
            return dialect
    return None
