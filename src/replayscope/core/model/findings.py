"""Every finding code: how serious it is, and what to look at next."""

from typing import Literal, NamedTuple

from msgspec import Struct

Severity = Literal["error", "warning", "info"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "info")


class Code(NamedTuple):
    severity: Severity
    advice: str
    advice_with_server: str | None = None


CODES = {
    "unreadable-frame": Code("error", "Read the raw frame, then look for a proxy that altered it."),
    "message-rewritten": Code(
        "error", "Compare this frame with the one that first saved the message, which stands."
    ),
    "status-after-terminal": Code(
        "error", "Look for a second worker on this turn. The first final status stands."
    ),
    "settled-before-message": Code(
        "error", "Check whether clients that stop at the final status ever showed this message."
    ),
    "event-out-of-order": Code("error", "Mend the backend: its client stops here, with an error."),
    "seq-reused": Code("error", "Raise `seq` for every new snapshot."),
    "reply-after-final": Code("error", "Post one final for each delivery."),
    "partial-missing-field": Code("error", "Send integer `dispatch_seq` and `seq` in a partial."),
    "block-not-allowed": Code("error", "Keep this block for the final."),
    "block-incomplete": Code("error", "Hold the block back until it is whole."),
    "block-mutated": Code("error", "Repeat a completed block unchanged in every later partial."),
    "block-dropped": Code("error", "Send the whole snapshot each time, not only what is new."),
    "stop-reason-in-partial": Code("error", "Send `stop_reason` only in the final."),
    "intent-in-final": Code("error", "Leave `intent` blocks out of the final."),
    "cursor-on-preview": Code(
        "warning", "Check that your clients resume only from the ids of durable frames."
    ),
    "foreign-frame": Code("warning", "Look for a proxy or a cache that mixes up sessions."),
    "preview-differs": Code("warning", "Diff the moment before this frame against this one."),
    "tool-call-unanswered": Code("warning", "Look for the call's id in the tool host's logs."),
    "orphan-tool-result": Code("warning", "Check which call the tool host meant to answer."),
    "tool-call-stuck": Code("warning", "Look for the call's id in the tool host's logs."),
    "tool-input-invalid": Code(
        "warning", "Read the call's text, and look at the server that streamed it."
    ),
    "http-error": Code("warning", "Read the response, and see whether the client tried again."),
    "sub-agent-failed": Code(
        "warning", "Read its last message. Its caller may not have been told."
    ),
    "exchange-unread": Code("warning", "Open that entry of the capture itself."),
    "streams-interleaved": Code("warning", "Capture each request apart from the others."),
    "patch-failed": Code(
        "warning", "Look at the value just before this frame. A snapshot puts the client right."
    ),
    "stall": Code("warning", "Look at the worker and the model provider during the silence."),
    "truncated": Code(
        "warning",
        "Look for a fuller copy, or take a new capture.",
        "Run the same follow or drain again, or take a new capture.",
    ),
    "text-rewritten": Code("warning", "Diff this draft against the one before it."),
    "preview-gap": Code("info", "Trust the saved message, not the preview."),
    "preview-discarded": Code("info", "To see it, go one frame back from this one."),
    "messages-withdrawn": Code("info", "The frame before this one still holds them."),
    "cache-missed": Code("info", "Keep the start of the prompt the same, and add at its end."),
    "sub-agent-missing": Code("info", "Copy the sub-agents' logs along with the session's."),
    "older-client-rejects": Code("info", "End the part before its step, for clients of version 6."),
    "stale-attempt": Code("info", "Check whether the earlier worker was still running."),
    "stale-reply": Code("info", "Look for retries or concurrent posts in the agent."),
    "sequence-gap": Code("info", "Drain the session again to see whether the server has them."),
    "unfinished-turn": Code(
        "info",
        "The agent was still at work when this was saved, or stopped without a word.",
        "Follow or drain the session again to learn how it ended.",
    ),
    "unknown-frame": Code("info", "Read the raw frame; the server may be newer than this tool."),
}


class Finding(Struct, frozen=True):
    """Something wrong or suspicious, tied to a frame."""

    frame: int
    code: str
    message: str
    turn_id: str | None = None
    has_server: bool = False
    """Whether there is a server to ask again."""
    is_ongoing: bool = False
    """It tells of a wait that has not ended."""

    @property
    def severity(self) -> Severity:
        return CODES[self.code].severity

    @property
    def advice(self) -> str:
        code = CODES[self.code]
        return (self.has_server and code.advice_with_server) or code.advice

    def is_at_least(self, severity: Severity) -> bool:
        return SEVERITIES.index(self.severity) <= SEVERITIES.index(severity)

    def to_json(self) -> dict[str, object]:
        names = ("frame", "code", "severity", "turn_id", "message", "advice")
        return {name: getattr(self, name) for name in names}
