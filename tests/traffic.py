"""Builders of providers' replies, and of HAR files that hold them."""

import json

from helpers import at, sse, text

USAGE = {"input_tokens": 10, "output_tokens": 5}


def anthropic_whole(*content, id="msg_1", stop="end_turn", usage=USAGE, model="model-a"):
    blocks = [text(block) if isinstance(block, str) else block for block in content]
    head = {"id": id, "type": "message", "role": "assistant", "model": model}
    return head | {"content": blocks, "stop_reason": stop, "usage": usage}


def anthropic_stream(*content, closing=None, **details):
    """`closing` is added to the stop of each block."""
    whole = anthropic_whole(*content, **details)
    start = whole | {"content": [], "stop_reason": None, "usage": {"output_tokens": 1}}
    events = [{"type": "message_start", "message": start}]
    for index, block in enumerate(whole["content"]):
        pieces = []
        if block["type"] == "text":
            pieces = [{"type": "text_delta", "text": piece} for piece in block["text"]]
            block = text("")
        elif "input" in block:
            pieces = [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}]
            block = block | {"input": {}}
        events.append({"type": "content_block_start", "index": index, "content_block": block})
        events += ({"type": "content_block_delta", "index": index, "delta": p} for p in pieces)
        events.append({"type": "content_block_stop", "index": index, **(closing or {})})
    ending = {"delta": {"stop_reason": whole["stop_reason"]}, "usage": whole["usage"]}
    return sse(*events, {"type": "message_delta", **ending}, {"type": "message_stop"})


def chunk(finish=None, id="chat_1", usage=None, **delta):
    choice = {"index": 0, "delta": delta, "finish_reason": finish}
    return {"id": id, "model": "model-c", "choices": [choice], "usage": usage}


def responses_stream(*items, id="resp_1"):
    events = [{"type": "response.created", "response": {"id": id, "model": "model-r"}}]
    for index, item in enumerate(items):
        events += (
            {"type": f"response.output_item.{when}", "output_index": index, "item": item}
            for when in ("added", "done")
        )
    done = {"id": id, "status": "completed", "output": items, "usage": USAGE}
    return sse(*events, {"type": "response.completed", "response": done})


def gemini_chunk(*parts, finish=None, id="g1", usage=None, index=None):
    parts = [{"text": part} if isinstance(part, str) else part for part in parts]
    candidate = {
        "content": {"role": "model", "parts": parts},
        "finishReason": finish,
        "index": index,
    }
    counts = usage and {f"{name}TokenCount": count for name, count in usage.items()}
    candidates = [{name: value for name, value in candidate.items() if value}]
    whole = {"candidates": candidates, "usageMetadata": counts, "responseId": id}
    return {name: value for name, value in whole.items() if value} | {"modelVersion": "model-g"}


def streamed_call(name, *values):
    """Gemini's parts for a call whose arguments come as pairs of a path and a value."""
    kinds = {str: "stringValue", int: "numberValue", bool: "boolValue", type(None): "nullValue"}
    partials = ([{"jsonPath": path, kinds[type(value)]: value}] for path, value in values)
    calls = [{"name": name}, *({"partialArgs": each} for each in partials)]
    return [
        *({"functionCall": each | {"willContinue": True}} for each in calls),
        {"functionCall": {}},
    ]


def exchange(asked, body, second=0, *, took=0.5, status=200, path="/v1/messages", kind=None):
    """`asked` is a request, or what the user and the assistant said by turns."""
    if isinstance(asked, list):
        roles = ("user", "assistant")
        asked = {"messages": [{"role": roles[n % 2], "content": s} for n, s in enumerate(asked)]}
    body = body.decode() if isinstance(body, bytes) else json.dumps(body)
    return {
        "startedDateTime": at(second),
        "time": took * 1000,
        "timings": {"wait": took * 200},
        "request": {
            "method": "POST",
            "url": f"https://models.example{path}",
            "postData": {"text": json.dumps(asked)},
        },
        "response": {"status": status, "content": {"mimeType": kind, "text": body}},
    }


def har(*entries):
    return json.dumps({"log": {"entries": entries}}).encode()
