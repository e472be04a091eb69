"""The columns of every table. `docs/tables.md` describes them, and a test keeps the two alike."""

import polars as pl

from replayscope.core.errors import ReplayscopeError
from replayscope.core.model.usage import TOKEN_COUNTS

Text, Int, Float, Bool = pl.String(), pl.Int64(), pl.Float64(), pl.Boolean()
Time, Span = pl.Datetime("us", "UTC"), pl.Duration("us")


def _schema(**columns: pl.DataType) -> pl.Schema:
    return pl.Schema({"session_id": Text, **columns})


_TOKENS = dict.fromkeys(TOKEN_COUNTS, Int)
_PLACE = {"thread_id": Text, "withdrawn_frame": Int}
SPENT = (*TOKEN_COUNTS, "cost", "unpriced_tokens")
_COST = {"cost": Float, "unpriced_tokens": Int}

SCHEMAS = {
    "sessions": _schema(
        format=Text, files=pl.List(Text), agent=Text, user=Text, metadata=Text,
        started_at=Time, ended_at=Time, turns=Int, failed_turns=Int, messages=Int, tool_calls=Int,
        tool_errors=Int, retries=Int, resyncs=Int, reconnects=Int, discarded_chars=Int, **_TOKENS,
        **_COST, errors=Int, warnings=Int, project=Text, branch=Text,
    ),
    "turns": _schema(
        turn_id=Text, number=Int, frame=Int, status=Text, stop_reason=Text, error_code=Text,
        error_message=Text, agent=Text, served_model=Text, metadata=Text, first_sequence=Int,
        queued_at=Time, started_at=Time, ended_at=Time, queue_time=Span,
        time_to_first_preview=Span, duration=Span, attempts=Int, retries=Int, resyncs=Int,
        reconnects=Int, discarded_chars=Int, messages=Int, tool_calls=Int, tool_errors=Int,
        **_TOKENS, **_COST,
    ),
    "threads": _schema(
        thread_id=Text, parent_thread_id=Text, call_id=Text, title=Text, started_at=Time,
        ended_at=Time, messages=Int, tool_calls=Int, tool_errors=Int, model_calls=Int, **_TOKENS,
        **_COST,
    ),
    "model_calls": _schema(
        model_call_id=Text, thread_id=Text, turn_id=Text, frame=Int, served_model=Text,
        http_status=Int, stop_reason=Text, sent_at=Time, ended_at=Time, time_to_first_byte=Span,
        time_to_first_preview=Span, duration=Span, **_TOKENS, context_tokens=Int, **_COST,
    ),
    "changes": _schema(
        turn_id=Text, frame=Int, revision=Int, status=Text, occurred_at=Time,
        through_sequence=Int, stop_reason=Text, error_code=Text,
    ),
    "messages": _schema(
        turn_id=Text, frame=Int, sequence=Int, message_id=Text, role=Text, label=Text,
        created_at=Time, blocks=Int, text=Text, **_PLACE,
    ),
    "blocks": _schema(
        turn_id=Text, frame=Int, sequence=Int, position=Int, role=Text, type=Text, name=Text,
        call_id=Text, is_error=Bool, body=Text, **_PLACE,
    ),
    "tool_calls": _schema(
        turn_id=Text, frame=Int, sequence=Int, position=Int, call_id=Text, name=Text, status=Text,
        is_error=Bool, called_at=Time, answered_at=Time, latency=Span, input=Text,
        result_sequence=Int, result_bytes=Int, error=Text, **_PLACE,
    ),
    "previews": _schema(
        file=Text, turn_id=Text, frame=Int, attempt=Int, kind=Text, emitted_at=Time,
        fragments=Int, gap=Bool, ended_frame=Int, end_reason=Text, discarded=Bool, text=Text,
    ),
    "drafts": _schema(
        turn_id=Text, frame=Int, attempt=Int, seq=Int, time=Time, ended_frame=Int,
        end_reason=Text, blocks=Int, text=Text,
    ),
    "frames": _schema(
        file=Text, frame=Int, time=Time, arrived_at=Time, event=Text, kind=Text, id=Text, bytes=Int
    ),
    "connections": _schema(
        file=Text, turn_id=Text, frame=Int, opened_at=Time, closed_at=Time, duration=Span,
        frames=Int, cursor=Text, attempts=Int, end_reason=Text,
    ),
    "findings": _schema(file=Text, turn_id=Text, frame=Int, code=Text, severity=Text, message=Text),
}  # fmt: skip
TABLES = tuple(SCHEMAS)

ROW_SCHEMAS = SCHEMAS | {
    "sources": _schema(
        file=Text,
        format=Text,
        user=Text,
        metadata=Text,
        reconnects=Int,
        prompt=Text,
        project=Text,
        branch=Text,
    ),
    "message_keys": _schema(
        turn_id=Text, thread_id=Text, sequence=Int, agent=Text, created_at=Time
    ),
}
"""What one history gives, before histories are united."""


def check_table(name: str) -> None:
    if name not in SCHEMAS:
        raise ReplayscopeError(f"there is no table “{name}”: choose from {', '.join(TABLES)}")
