"""What a request changed since its thread's last one, and whether that cost the cache."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from replayscope.core.json_values import Object, compact, objects_in, pretty
from replayscope.core.model.blocks import text_of
from replayscope.core.model.events import RequestChange
from replayscope.core.model.usage import prompt_tokens, tokens_in
from replayscope.core.wording import clip
from replayscope.dialects.provider import Prompt
from replayscope.dialects.traffic.requests import CONVERSATION_FIELDS

_NO_SETTINGS = CONVERSATION_FIELDS | {"tools", "model", "previous_response_id"}
_SMALLEST_CACHED = 1024


class Sent(NamedTuple):
    request: Object
    instructions: Sequence[Prompt] = ()
    history: Sequence[Prompt] = ()
    """Empty if the server holds it."""


def _unmarked(value: Any) -> Any:
    """Clients move their cache marks with every request, and that is no change."""
    if isinstance(value, list):
        return list(map(_unmarked, value))
    if isinstance(value, dict):
        return {k: _unmarked(v) for k, v in value.items() if k != "cache_control"}
    return value


def _as_text(prompts: Sequence[Prompt]) -> str:
    parts = (part for _, content in prompts for part in objects_in(_unmarked(content)))
    return "\n".join(text_of([part]) or pretty(part) for part in parts)


def _tools(request: Object) -> dict[str, Any]:
    tools = [
        tool
        for listed in objects_in(_unmarked(request.get("tools")))
        for tool in objects_in(
            listed.get("functionDeclarations") or listed.get("function_declarations") or [listed]
        )
    ]
    named = (objects_in([tool.get("function"), tool])[0] for tool in tools)
    return {
        str(n.get("name") or n.get("type") or next(iter(n), "")): t
        for n, t in zip(named, tools, strict=True)
    }


def _tool_changes(before: Object, after: Object) -> Iterator[RequestChange]:
    if before.get("tools") == after.get("tools"):
        return
    old, new = _tools(before), _tools(after)
    for name in old | new:
        if old.get(name) != new.get(name):
            how = "added" if name not in old else "changed" if name in new else "removed"
            sides = (pretty(side[name]) if name in side else "" for side in (old, new))
            yield RequestChange("tools", f"tool {clip(name)} {how}", *sides)
    if [name for name in old if name in new] != [name for name in new if name in old]:
        yield RequestChange("tools", "tools reordered", "\n".join(old), "\n".join(new))


def _first_edit(old: Sequence[Prompt], new: Sequence[Prompt]) -> Iterator[RequestChange]:
    for place, was in enumerate(old if new else ()):
        now = new[place : place + 1]
        if not now or (was != now[0] and _unmarked(list(was)) != _unmarked(list(now[0]))):
            what = f"history edited at message {place + 1}"
            yield RequestChange("history", what, _as_text([was]), _as_text(now))
            return


def _settings(request: Object) -> str:
    names = sorted(request.keys() - _NO_SETTINGS)
    return "\n".join(f"{name}: {compact(request[name])}" for name in names)


def changes_between(before: Sent | None, after: Sent) -> tuple[RequestChange, ...]:
    """In the order in which a cache sees them. A first request only tells what it sets."""
    old, new = before.request if before else {}, after.request
    if before is None:
        tools = [RequestChange("tools", n, None, pretty(t)) for n, t in _tools(new).items()]
        told = _settings(new)
        return (*tools, *[RequestChange("settings", "settings", None, told)] * bool(told))
    found: list[RequestChange] = []
    if old.get("model") != new.get("model"):
        found += [
            RequestChange("model", "model changed", *(str(e.get("model")) for e in (old, new)))
        ]
    found += _tool_changes(old, new)
    if before.instructions != after.instructions:
        was, now = _as_text(before.instructions), _as_text(after.instructions)
        found += [RequestChange("system", "system prompt changed", was, now)] * (was != now)
    found += _first_edit(before.history, after.history)
    was, now = _settings(old), _settings(new)
    return (*found, *[RequestChange("settings", "settings changed", was, now)] * (was != now))


def tokens_cached(usage: Object | None) -> int:
    """What the next request can expect to find."""
    read = tokens_in(usage, "cache_read_input_tokens")
    written = tokens_in(usage, "cache_creation_input_tokens")
    if read is None or written is not None:
        return (read or 0) + (written or 0)
    whole = prompt_tokens(usage) or 0  # This provider caches by itself, 128 tokens at a time.
    return whole // 128 * 128 if whole >= _SMALLEST_CACHED else 0


def cache_miss(changes: Sequence[RequestChange], cached: int, usage: Object | None) -> str | None:
    """A sentence, if a change to the start of the prompt had cached tokens paid for again."""
    read = tokens_in(usage, "cache_read_input_tokens")
    first = next((each for each in changes if each.part != "settings"), None)
    if first is None or read is None or read >= cached:
        return None
    return f"Only {read:,} of {cached:,} cached tokens were read. The first change: {first.what}."
