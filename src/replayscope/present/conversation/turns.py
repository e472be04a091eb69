"""A turn in a few words."""

from replayscope.core.model import blocks
from replayscope.core.model.facts import TurnLog
from replayscope.core.query.snapshot import Snapshot
from replayscope.core.wording import clip, count_of, span_text
from replayscope.dialects.provider import PLAIN_ENDINGS
from replayscope.present.parts.content import is_injected, plain_opening
from replayscope.present.text import joined


def turn_detail(snapshot: Snapshot, log: TurnLog, *, ages: bool = True) -> str:
    turn, retries = snapshot.turn(log), len(snapshot.retries_of(log))
    tokens = turn.tokens("output_tokens")
    return joined(
        turn.status or "no status",
        turn.stop_reason not in PLAIN_ENDINGS and turn.stop_reason,
        turn.attempt and turn.attempt > 1 and f"attempt {turn.attempt}",
        retries and count_of(retries, "retry"),
        (ages or turn.is_final) and span_text(turn.duration),
        tokens is not None and f"{count_of(tokens, 'token')} out",
    )


def first_words(log: TurnLog, length: int = 80) -> str:
    """Of its prompt or, if it has none, of its answer."""
    for role in ("user", "assistant"):
        for message in (each for each in log.messages[:8] if each.role == role):
            for outline, text, _ in blocks.bodies(message.raw_content):
                if outline.type == "text" and text and not is_injected(text):
                    return "→ " * (role != "user") + clip(plain_opening(text), length)
                if blocks.is_call(outline.type):
                    return f"→ {clip(outline.name or 'tool', length)}"
    return ""
