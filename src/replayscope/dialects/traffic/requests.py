"""What a request is for, as far as can be told without its reply."""

import re

from replayscope.core.json_values import Object, objects_in

AGENT_PATH = re.compile(r"/v1/(?:sessions|conversations|invocations|turns)\b")
POLL = re.compile(r"/responses/([^/]+)$")
NO_CONVERSATION = (
    "/embeddings", "/moderations", "/audio/speech", "/images/generations", "/cachedContents",
    ":embedContent", ":batchEmbedContents",
)  # fmt: skip
CONVERSATION_FIELDS = frozenset({
    "messages", "input", "contents", "system", "instructions", "systemInstruction",
    "system_instruction",
})  # fmt: skip
_MODEL_IN_PATH = re.compile(r"/models/([^/:]+):\w+$")
_NO_MODEL_WORK = ("/count_tokens", "/input_tokens", ":countTokens")
_MODEL_PATH = re.compile(r"/chat/completions$|/v1/(?:messages|responses)$|[gG]enerateContent$")
_FORMATS_BY_PATH = {
    "/messages": "anthropic",
    "/completions": "openai-chat",
    "/responses": "openai-responses",
    ":generateContent": "gemini",
    ":streamGenerateContent": "gemini",
}


def asks_a_model(method: str, url: str, request: Object) -> bool:
    if method in ("OPTIONS", "HEAD") or url.endswith(_NO_MODEL_WORK):
        return False
    lists = (objects_in(request.get(key)) for key in ("messages", "input", "contents"))
    return (
        (method == "POST" and bool(_MODEL_PATH.search(url)))
        or any("role" in row or "parts" in row for rows in lists for row in rows)
        or ("model" in request and bool({"input", "prompt"} & request.keys()))
    )


def certain_format(url: str, request: Object) -> str | None:
    by_path = (name for end, name in _FORMATS_BY_PATH.items() if url.endswith(end))
    return "anthropic" if "anthropic_version" in request else next(by_path, None)


def likely_format(url: str, request: Object) -> str | None:
    by_shape = "messages" in request and ("anthropic" if "system" in request else "openai-chat")
    return certain_format(url, request) or by_shape or None


def model_in(url: str) -> str | None:
    found = _MODEL_IN_PATH.search(url)
    return found[1] if found else None
