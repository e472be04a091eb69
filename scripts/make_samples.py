"""Writes `sample_logs/` afresh. Everything in it is invented."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import agent_samples
from coding_session import coding_session

from replayscope.capture.recording import Received, frame_lines, header_line, note
from replayscope.core.json_values import pretty
from replayscope.framing import sse
from replayscope.net.servers.faults import Faults
from replayscope.net.servers.nvoken.author import Author, text
from replayscope.net.servers.nvoken.demo import incident
from replayscope.net.servers.nvoken.playback import Playback
from replayscope.net.servers.nvoken.wire import capture

FOLDER = Path(__file__).parent.parent / "sample_logs"
START = datetime(2026, 11, 3, 15, 30, tzinfo=UTC)


def recording(script):
    first = script.steps[0].time
    yield header_line({"session_id": script.session_id})
    yield frame_lines([note("connected", generation=1, previews=True)], [first])
    cursor = None
    for time, frame in capture(script, 1):
        if batch := sse.Sse().split(frame):
            cursor = batch.ids.get(0, cursor)
            received = Received(batch.events[0], bytes(batch.payloads[0]).strip(), batch.ids.get(0))
            yield frame_lines([received], [time + timedelta(milliseconds=20)])
            if received.event == "stream.end":
                again = note("connected", generation=1, cursor=cursor, previews=True, attempts=1)
                yield frame_lines([again], [time + timedelta(milliseconds=90)])
    yield frame_lines([note("stopped", reason="finished")], [time + timedelta(seconds=1)])


def stream(script, generation):
    return [b"retry: 1000\n\n", *(frame for _, frame in capture(script, generation))]


def good_refund():
    author = Author("good", START, session_id="sess_refund_good")
    author.prompt("My kettle arrived cracked. It was order 7731.")
    lookup = author.call("find_order", {"order": 7731})
    author.answer(text("Sorry about that. Let me find the order."), lookup)
    author.wait(0.6)
    author.result(lookup, {"order": 7731, "item": "Glass kettle", "paid": "$84.00", "card": "4242"})
    author.answer(text("Found it: one glass kettle, $84.00. Would you like a refund or a new one?"))
    author.end("completed", (1180, 64), "acme/reed-1", stop_reason="end_turn")
    author.wait(2)
    author.prompt("A refund, please.")
    refund = author.call("refund_order", {"order": 7731, "amount": 84.0})
    author.answer(text("One moment while I start the refund."), refund)
    author.wait(0.9)
    author.result(refund, "refunded")
    author.answer(text("Your refund was issued: it will be on your card within three days."))
    author.end("completed", (1420, 58), "acme/reed-1", stop_reason="end_turn")
    return author.script


def hung_tool():
    author = Author("hung", START, session_id="sess_hung_tool")
    author.prompt("Has my parcel left the depot?")
    author.wait(0.4)
    author.stream([text("Yes, it left this morning and arrives today.")])
    author.signal("resync")
    author.recover(1.5)
    author.answer(
        text("Let me check with the courier."), author.call("track_parcel", {"id": "P-19"})
    )
    return author.script


def as_lines(rows):
    return [json.dumps(row).encode() + b"\n" for row in rows]


def replies():
    thought = {"type": "thinking", "thinking": "Look the parcel up first.", "signature": "sig_1"}
    asked = {"type": "tool_use", "id": "call_1", "name": "track_parcel", "input": {"id": "P-19"}}
    told = {"type": "tool_result", "tool_use_id": "call_1", "content": "at the depot"}
    intent, said = {"type": "intent", "text": "Tracking"}, text("Let me check.")

    def post(seq, *blocks, **more):
        partial = {"partial": True, "seq": seq} if seq else {}
        head = {"version": "1", "in_reply_to_delivery_id": "dlv_1", "dispatch_seq": 1}
        return head | partial | {"blocks": blocks} | more

    final = post(None, said, text("Your parcel is at the depot."))
    clean = [post(1, intent), post(2, thought, text("Let me")), post(3, thought, said, asked)]
    clean += [post(5, thought, said, asked, told, text("Your parcel")), final]
    broken = [
        post(2, said, asked),
        post(1, text("Let")),
        post(2, text("Let me check. Wait"), asked),
        post(3, said, asked, dispatch_seq=None),
        post(3, said, asked, {"type": "image", "url": "map.png"}),
        post(3, said, asked, {"type": "thinking", "thinking": "Still going"}),
        post(3, said, asked | {"input": {"id": "P-20"}}),
        post(3, said),
        post(3, said, asked, stop_reason="max_tokens"),
        post(3, text("Checking."), asked),
        post(None, said, intent),
        final,
        post(None, text("Your parcel has left.")),
        post(1, text("And the invoice"), in_reply_to_delivery_id="dlv_2"),
    ]
    return as_lines(clean), as_lines(broken)


def as_sse(events):
    return [sse.encode(event.get("type", ""), json.dumps(event).encode()) for event in events]


def anthropic():
    def block(kind, index, **fields):
        return {"type": f"content_block_{kind}", "index": index, **fields}

    start = {
        "id": "msg_1",
        "model": "acme/reed-1",
        "usage": {"input_tokens": 52, "output_tokens": 1},
    }
    asked = {"type": "tool_use", "id": "call_1", "name": "write_label", "input": {}}
    return as_sse(
        [
            {"type": "message_start", "message": start},
            block("start", 0, content_block=text("")),
            *(
                block("delta", 0, delta={"type": "text_delta", "text": t})
                for t in ("I will ", "print it.")
            ),
            block("stop", 0),
            block("start", 1, content_block=asked),
            block("delta", 1, delta={"type": "input_json_delta", "partial_json": '{"to": "Depot'}),
            {
                "type": "message_delta",
                "delta": {"stop_reason": "max_tokens"},
                "usage": {"output_tokens": 16},
            },
            {"type": "message_stop"},
        ]
    )


def openai_chat():
    asked = {
        "index": 0,
        "id": "call_1",
        "function": {"name": "find_order", "arguments": '{"order"'},
    }
    deltas = [
        {"role": "assistant", "content": "One "},
        {"content": "moment."},
        {"tool_calls": [asked]},
    ]
    deltas.append({"tool_calls": [{"index": 0, "function": {"arguments": ": 7731}"}}]})
    choices = [[{"index": 0, "delta": delta}] for delta in deltas]
    choices.append([{"index": 0, "delta": {}, "finish_reason": "tool_calls"}])
    head = {"id": "chat_1", "object": "chat.completion.chunk", "model": "acme/reed-1"}
    usage = {"choices": [], "usage": {"prompt_tokens": 40, "completion_tokens": 12}}
    return [
        *as_sse([*(head | {"choices": each} for each in choices), head | usage]),
        b"data: [DONE]\n\n",
    ]


def openai_responses():
    item = {"type": "message", "content": [{"type": "output_text", "text": "It ships today."}]}
    done = {
        "status": "completed",
        "output": [item],
        "usage": {"input_tokens": 30, "output_tokens": 5},
    }
    events = [
        {"type": "response.created", "response": {"id": "resp_1", "model": "acme/reed-1"}},
        *(
            {"type": "response.output_text.delta", "output_index": 0, "delta": t}
            for t in ("It ships", " today.")
        ),
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": done},
    ]
    return as_sse(event | {"sequence_number": number} for number, event in enumerate(events))


def har():
    asked = {"messages": [{"role": "user", "content": "Print a label for the depot."}]}
    content = {"mimeType": "text/event-stream", "text": b"".join(anthropic()).decode()}
    entry = {"request": {"postData": {"text": json.dumps(asked)}}, "response": {"content": content}}
    return [pretty({"log": {"version": "1.2", "entries": [entry]}}).encode()]


def claude_code():
    asked = {"type": "tool_use", "id": "call_1", "name": "Bash", "input": {"command": "make test"}}
    told = {"type": "tool_result", "tool_use_id": "call_1", "content": "1 failed", "is_error": True}
    answer = text("One test fails. The fix:\n```python\ntotal = round(price * 1.2, 2)\n```")
    said = [
        ("user", {"content": "Run the tests."}),
        (
            "assistant",
            {"id": "msg_1", "content": [text("Running them.")], "usage": {"output_tokens": 3}},
        ),
        ("assistant", {"id": "msg_1", "content": [asked], "usage": {"output_tokens": 41}}),
        ("user", {"content": [told]}),
        (
            "assistant",
            {
                "id": "msg_2",
                "content": [answer],
                "stop_reason": "end_turn",
                "usage": {"output_tokens": 25},
            },
        ),
    ]
    return as_lines(
        {
            "type": role,
            "sessionId": "coding-1",
            "uuid": f"u{n}",
            "parentUuid": f"u{n - 1}" if n else None,
        }
        | {
            "timestamp": (START + timedelta(seconds=2 * n)).isoformat(),
            "message": {"role": role, **message},
        }
        for n, (role, message) in enumerate(said)
    )


def main():
    cut = Playback(incident(), 1, 0, Faults()).transcript(None, None, 200)
    files = {
        "refund-incident.jsonl": recording(incident()),
        "drained.json": [pretty(cut).encode(), b"\n"],
        "refund-good.sse": stream(good_refund(), 3),
        "hung-tool.sse": stream(hung_tool(), 2),
        "replies-clean.jsonl": replies()[0],
        "replies-broken.jsonl": replies()[1],
        "anthropic-cut-off.sse": anthropic(),
        "openai-chat.sse": openai_chat(),
        "openai-responses.sse": openai_responses(),
        "browser.har": har(),
        "ag-ui.sse": agent_samples.ag_ui(),
        "ai-sdk.sse": agent_samples.ai_sdk(),
        "gemini.sse": agent_samples.gemini(),
        "codex.jsonl": as_lines(agent_samples.codex()),
        "claude-code.jsonl": claude_code(),
        "coding-session.jsonl": as_lines(coding_session()),
    }
    for name, pieces in files.items():
        (FOLDER / name).write_bytes(b"".join(pieces))


if __name__ == "__main__":
    main()
