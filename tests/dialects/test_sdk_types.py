"""Whatever the official SDKs' types name is read, or is listed here as ignored."""

import json
import typing

import pytest
from anthropic import types as anthropic
from anthropic.types import beta
from helpers import codes, read, sse
from openai.types import CompletionUsage, responses
from openai.types.chat import ChatCompletionMessage
from openai.types.chat import chat_completion_chunk as chat
from pydantic import BaseModel
from traffic import USAGE, anthropic_stream, chunk, responses_stream

from replayscope.dialects.openai.chat_frames import ChoiceDelta


def members(union):
    while hasattr(union, "__value__"):
        union = union.__value__
    inner = typing.get_args(union)
    if typing.get_origin(union) is typing.Annotated:
        return members(inner[0])
    is_union = typing.get_origin(union) in (typing.Union, type(int | str))
    return [each for part in inner for each in members(part)] if is_union else [union]


def literals(*annotations):
    found = (typing.get_args(each) for annotation in annotations for each in members(annotation))
    return sorted({value for values in found for value in values if isinstance(value, str)})


def types_in(*unions):
    return literals(*(each.model_fields["type"].annotation for u in unions for each in members(u)))


def leaves(model, above=""):
    for name, field in model.model_fields.items():
        inner = [
            m for m in members(field.annotation) if isinstance(m, type) and issubclass(m, BaseModel)
        ]
        yield from leaves(inner[0], f"{above}{name}.") if inner else [above + name]


def nested(path, value):
    for name in reversed(path.split(".")):
        value = {name: value}
    return value


def anthropic_with(event):
    start = {"type": "content_block_start", "index": 0, "content_block": {"type": "text"}}
    return read(sse({"type": "message_start", "message": {"id": "m"}}, start, event))


@pytest.mark.parametrize(
    "kind", types_in(beta.BetaRawMessageStreamEvent, anthropic.RawMessageStreamEvent)
)
def test_anthropic_events(kind):
    bodies = {"message": {}, "delta": {}, "content_block": {"type": "text"}}
    assert "unknown-frame" not in codes(anthropic_with({"type": kind, **bodies}))
    assert "unknown-frame" in codes(anthropic_with({"type": f"new_{kind}", **bodies}))


@pytest.mark.parametrize(
    "model", members(beta.BetaRawContentBlockDelta) + members(anthropic.RawContentBlockDelta)
)
def test_anthropic_deltas(model):
    delta = dict.fromkeys(model.model_fields, "x") | {"type": types_in(model)[0]}
    history = anthropic_with({"type": "content_block_delta", "index": 0, "delta": delta})
    assert codes(history) == ["unfinished-turn"]


@pytest.mark.parametrize("kind", types_in(beta.BetaContentBlock, anthropic.ContentBlock))
def test_anthropic_blocks_are_saved(kind):
    block = {"type": kind, "text": "x", "thinking": "x"}
    assert read(anthropic_stream(block)).at().messages[0].content[0]["type"] == kind


STATUS_BY_STOP = {
    reason: status
    for status, reasons in {
        "completed": "end_turn stop_sequence tool_use pause_turn compaction stop tool_calls function_call",
        "incomplete": "max_tokens refusal model_context_window_exceeded server_timeout "
        "schema_enforcement_failed length content_filter",
    }.items()
    for reason in reasons.split()
}


@pytest.mark.parametrize("reason", literals(beta.BetaStopReason, anthropic.StopReason))
def test_anthropic_stop_reasons(reason):
    (turn,) = read(anthropic_stream("Hi", stop=reason)).at().turns
    assert (turn.status, turn.stop_reason) == (STATUS_BY_STOP[reason], reason)


@pytest.mark.parametrize("reason", literals(chat.Choice.model_fields["finish_reason"].annotation))
def test_chat_finish_reasons(reason):
    (turn,) = read(sse(chunk(reason, content="Hi"))).at().turns
    assert (turn.status, turn.stop_reason) == (STATUS_BY_STOP[reason], reason)


def test_chat_delta_fields():
    theirs = {*chat.ChoiceDelta.model_fields, *ChatCompletionMessage.model_fields}
    assert theirs <= set(ChoiceDelta.__struct_fields__)


def responses_with(*events):
    return read(sse({"type": "response.created", "response": {"id": "r"}}, *events))


@pytest.mark.parametrize("kind", types_in(responses.ResponseStreamEvent))
def test_responses_events(kind):
    assert not {"unknown-frame", "unreadable-frame"} & set(
        codes(responses_with({"type": kind, "delta": "x"}))
    )


@pytest.mark.parametrize(
    "status", sorted({*literals(responses.ResponseStatus)} - {"queued", "in_progress"})
)
def test_responses_statuses(status):
    ending = {"type": "response.completed", "response": {"status": status}}
    assert responses_with(ending).at().turns[0].status == status


NEITHER_CALL_NOR_RESULT = (
    "reasoning_deadline current_time_reminder additional_tools compaction mcp_list_tools "
    "mcp_approval_request mcp_approval_response configuration_update"
)


@pytest.mark.parametrize("kind", types_in(responses.ResponseOutputItem))
def test_responses_items(kind):
    item = {"type": kind, "id": "i", "call_id": "c", "content": [{"text": "x"}]}
    (block,) = read(responses_stream(item)).at().messages[0].content
    if kind in NEITHER_CALL_NOR_RESULT.split():
        assert block == item
    else:
        assert block["type"].endswith(("text", "thinking", "tool_use", "tool_result"))


IGNORED_USAGE = (
    # Parts of a count that we read.
    "cache_creation.", "input_tokens_details.cache_write_tokens_details",
    "prompt_tokens_details.audio", "prompt_tokens_details.image", "prompt_tokens_details.text",
    "completion_tokens_details.audio", "completion_tokens_details.text",
    "completion_tokens_details.accepted", "completion_tokens_details.rejected",
    # Not tokens.
    "server_tool_use.", "fallback_credit", "inference_geo", "service_tier", "speed",
)  # fmt: skip
USAGES = {
    beta.BetaUsage: lambda usage: anthropic_stream(usage=usage),
    anthropic.Usage: lambda usage: anthropic_stream(usage=usage),
    CompletionUsage: lambda usage: sse(chunk("stop", usage=usage)),
    responses.ResponseUsage: lambda usage: sse(
        {"type": "response.completed", "response": {"usage": usage}}
    ),
}


@pytest.mark.parametrize(
    ("model", "path"),
    [
        (model, path)
        for model in USAGES
        for path in leaves(model)
        if not path.startswith(IGNORED_USAGE)
    ],
)
def test_usage_fields_count(model, path):
    value = [{"type": "compaction", **USAGE}] if path == "iterations" else 77
    before, after = (
        json.dumps(read(USAGES[model](usage)).at().turns[0].usage)
        for usage in (USAGE, USAGE | nested(path, value))
    )
    assert before != after


def test_the_kinds_of_iteration():
    (listed,) = (
        each
        for each in members(beta.BetaUsage.model_fields["iterations"].annotation)
        if typing.get_args(each)
    )
    assert types_in(typing.get_args(listed)[0]) == [
        "advisor_message",
        "compaction",
        "fallback_message",
        "message",
    ]
