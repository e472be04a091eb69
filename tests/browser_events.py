"""Builders of AG-UI events, in capitals, and of the AI SDK's."""

RUN = {"type": "RUN_STARTED", "threadId": "thread-1", "runId": "run-1"}
FINISHED = RUN | {"type": "RUN_FINISHED"}
START, FINISH = {"type": "start"}, {"type": "finish"}
STEP, STEP_END = {"type": "start-step"}, {"type": "finish-step"}


def event(kind, **fields):
    return {"type": kind, **fields}


def said(name, *pieces, stem="TEXT_MESSAGE", **more):
    role = {"role": "reasoning"} if stem == "REASONING_MESSAGE" else {}
    return [
        event(f"{stem}_START", messageId=name, **more, **role),
        *(event(f"{stem}_CONTENT", messageId=name, delta=each, **more) for each in pieces),
        event(f"{stem}_END", messageId=name, **more),
    ]


def called(call_id, arguments="{}", **more):
    return [
        event("TOOL_CALL_START", toolCallId=call_id, toolCallName="lookup", **more),
        event("TOOL_CALL_ARGS", toolCallId=call_id, delta=arguments),
        event("TOOL_CALL_END", toolCallId=call_id),
    ]


def written(name, *pieces, stem="text"):
    deltas = (event(f"{stem}-delta", id=name, delta=each) for each in pieces)
    return [event(f"{stem}-start", id=name), *deltas, event(f"{stem}-end", id=name)]


def given(call_id, **arguments):
    return event("tool-input-available", toolCallId=call_id, toolName="lookup", input=arguments)


def ui_message(name, role, *parts):
    parts = [event("text", text=part) if isinstance(part, str) else part for part in parts]
    return {"id": name, "role": role, "parts": parts}
