"""What differs between two snapshots: of one history, of one session, or of two runs."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

from msgspec import structs

from replayscope.core.diff.differences import (
    Difference,
    Verb,
    block_differences,
    one_sided,
    state_differences,
    turn_difference,
)
from replayscope.core.diff.runs import run_differences
from replayscope.core.json_values import Object, field_changes
from replayscope.core.model.events import Message
from replayscope.core.model.facts import Draft, PreviewLog, TurnLog, stamped_by
from replayscope.core.query.catch_up import rows_of
from replayscope.core.query.snapshot import Snapshot
from replayscope.core.query.steps import Steps

Mode = Literal["moments", "records", "runs"]
END_REASONS = {
    "saved": "its message was saved",
    "resync": "the server reset the stream",
    "attempt": "the agent started over",
    "gap": "a piece of it was lost",
    "final": "the turn ended",
    "cut-off": "it was cut off",
    "superseded": "a newer draft came",
}


class Diff:
    """`changes` are worked out when first read, and `first(n)` works out no more than it needs."""

    def __init__(self, before: Snapshot, after: Snapshot) -> None:
        self.before, self.after = before, after
        self._known: list[Difference] = []
        one, other = before.ledger, after.ledger
        self.mode: Mode
        if one is other:
            self.mode, self._rest = "moments", _between_moments(before, after)
        elif (one.session_id and one.session_id == other.session_id) or (
            not (one.session_id and other.session_id) and one.turn_by_id.keys() & other.turn_by_id
        ):
            self.mode, self._rest = "records", _between_records(before, after)
        else:
            self.mode, self._rest = "runs", run_differences(before, after)

    def first(self, limit: int) -> list[Difference]:
        while len(self._known) < limit and (found := next(self._rest, None)):
            self._known.append(found)
        return self._known[:limit]

    @property
    def changes(self) -> list[Difference]:
        self._known += self._rest
        return self._known

    @property
    def equal(self) -> bool:
        return not self.first(1)

    def to_json(self) -> Object:
        changes = [change.to_json() for change in self.changes]
        return {"equal": self.equal, "mode": self.mode, "changes": changes}


def _between_moments(a: Snapshot, b: Snapshot) -> Iterator[Difference]:
    ledger = a.ledger
    first, last = min(a.moment.frame, b.moment.frame) + 1, max(a.frame, b.frame)
    messages, changes = rows_of(ledger, first, last)
    steps = Steps(ledger)
    edited = steps.additions(first, last)
    edited += (message for each in steps.withdrawals(first, last) for message in each.messages)
    messages += [ledger.message_by_sequence[message.sequence] for message in edited]
    if edited or last >= ledger.messages_unordered_from:
        messages = [message for _, message in sorted({m.sequence: m for m in messages}.items())]
    spans = ledger.previews.all
    previews = spans[stamped_by(spans, first - 1) : stamped_by(spans, last)]

    def lasting() -> Iterator[Difference]:
        yield from _previews(a, b)
        yield from _drafts(a, b)
        drafted = {draft.turn_id for draft in a.drafts}
        for message in messages:
            was, now = (side.whole(message) if side.holds(message) else None for side in (a, b))
            if (gone := b.withdrawal_of(message)) and not a.withdrawal_of(message):
                how = f"was withdrawn at frame {gone.frame} by {gone.reason}"
                yield one_sided(b.whole(message), "removed", how)
            elif was or not (now and now.turn_id in drafted):
                yield from _message(was, now, "added", "is not saved yet")
        touched = {row.turn_id for row in messages} | {row.turn_id for row in changes}
        touched |= {span.turn_id for span in previews}
        touched |= {draft.turn_id for draft in a.drafts + b.drafts}
        touched |= {log.id for log in (*a.turn_logs[-8:], *b.turn_logs[-8:])}
        logs = (ledger.turn_by_id[turn_id] for turn_id in touched if turn_id is not None)
        yield from _turns(a, b, sorted(logs, key=lambda log: log.position), lenient=False)
        yield from state_differences(a, b)

    changed = False
    for difference in lasting():
        if not changed and a.moment < b.moment:
            # What came and went in between is often the whole story.
            for log in previews:
                if log.is_discarded_by(b.frame) and log.kind == "text":
                    yield _gone(log, log.text_at(), b)
        changed = True
        yield difference


def _between_records(a: Snapshot, b: Snapshot) -> Iterator[Difference]:
    old, new = ({message.sequence: message for message in side.messages} for side in (a, b))
    for sequence in sorted(old | new):
        was, now = old.get(sequence), new.get(sequence)
        yield from _message(was, now, "is only in the second", "is only in the first")
    yield from _drafts(a, b)
    yield from _turns(a, b, {log.id: log for log in (*a.turn_logs, *b.turn_logs)}.values())
    yield from state_differences(a, b)


def _message(
    was: Message | None, now: Message | None, added: str, removed: str
) -> Iterator[Difference]:
    if was and now:
        if was == now:
            return
        where = f"message {now.sequence}"
        heads = ({"id": message.id, "role": message.role} for message in (was, now))
        if fields := list(field_changes(*heads)):  # type: ignore[arg-type]
            summary = f"{where} changed"
            yield Difference(
                "message", "changed", summary, now.turn_id, "", "", fields, now.sequence
            )
        yield from block_differences(
            was.content,
            now.content,
            subject="message",
            where=where,
            turn_id=now.turn_id,
            sequence=now.sequence,
        )
    elif now:
        yield one_sided(now, "added", added)
    elif was:
        yield one_sided(was, "removed", removed)


def _turns(
    a: Snapshot, b: Snapshot, logs: Iterable[TurnLog], *, lenient: bool = True
) -> Iterator[Difference]:
    for log in logs:
        numbers = [side.turn_number(log.id) for side in (a, b)]
        was, now = (
            side.turn(side.ledger.turn_by_id[log.id]) if number else None
            for side, number in zip((a, b), numbers, strict=True)
        )
        name = f"turn {numbers[1] or numbers[0]}"
        if was and now:
            if lenient:
                # Only previews and turn objects carry the attempt, so records differ on it.
                was = structs.replace(was, attempt=None)
                if not (a.ledger.changes and b.ledger.changes):
                    was = structs.replace(was, status=now.status)
            if found := turn_difference(was, now, name, lenient=lenient):
                yield found
        elif turn := now or was:
            change: Verb = "added" if now else "removed"
            how = f"is only in the {'second' if now else 'first'}" if lenient else change
            summary = f"{name} {how} ({turn.status or 'no status'})"
            yield Difference("turn", change, summary, turn.id)


def _preview_name(log: PreviewLog) -> str:
    attempt = f" (attempt {log.attempt})" if log.attempt else ""
    return f"{log.kind.replace('_', ' ')} preview{attempt}"


def _gone(log: PreviewLog, shown: str, b: Snapshot) -> Difference:
    """A preview that has ended, set against the text that was saved in its place."""
    name = _preview_name(log)
    if not log.is_discarded_by(b.frame):
        return Difference(
            "preview",
            "saved",
            f"{name} gave way to its message",
            log.turn_id,
            shown,
            _instead(log, b) or shown,
        )
    summary = f"{name} was discarded at frame {log.ended}: {END_REASONS[log.end_reason or 'final']}"
    return Difference("preview", "discarded", summary, log.turn_id, shown, _instead(log, b))


def _instead(log: PreviewLog, b: Snapshot) -> str:
    if log.kind != "text":
        return ""
    if log.saved_as:
        return log.saved_as.text if b.sees(log.saved_as) else ""
    answer = answer_after(log, b)
    return answer.text if answer else ""


def answer_after(log: PreviewLog, snapshot: Snapshot) -> Message | None:
    """The last assistant message with any text that the preview's turn saved after it."""
    for message in reversed(snapshot.ledger.turn_by_id[log.turn_id].messages):
        later = message.sequence > log.after_sequence and snapshot.holds(message)
        if later and message.role == "assistant" and message.text:
            return message
    return None


def _previews(a: Snapshot, b: Snapshot) -> Iterator[Difference]:
    old, new = ({log: side.preview(log).text for log in side.preview_logs} for side in (a, b))
    for log in old | new:
        was, now = old.get(log, ""), new.get(log, "")
        if log not in new and log.ended <= b.frame:
            yield _gone(log, was, b)
        elif was != now:
            change: Verb = "grew" if len(now) > len(was) else "changed"
            change = "added" if log not in old else "removed" if log not in new else change
            summary = f"{_preview_name(log)} {change}"
            yield Difference("preview", change, summary, log.turn_id, was, now)


def _draft_name(draft: Draft) -> str:
    return f"draft {draft.seq} of attempt {draft.attempt}"


def _drafts(a: Snapshot, b: Snapshot) -> Iterator[Difference]:
    old, new = ({draft.turn_id: draft for draft in side.drafts} for side in (a, b))
    for turn_id in old | new:
        was, now = old.get(turn_id), new.get(turn_id)
        after: Sequence[object] = now.content if now else []
        where = " → ".join(_draft_name(draft) for draft in (was, now) if draft)
        log = b.ledger.turn_by_id.get(turn_id)
        if not now and log and (final := next(filter(b.sees, log.messages), None)):
            after, where = final.content, f"{where} → final"
            summary = f"{where}, saved as message {final.sequence}"
            yield Difference("message", "added", summary, turn_id, sequence=final.sequence)
        elif not (was and now):
            change: Verb = "added" if now else "removed"
            yield Difference("draft", change, f"{where} {change}", turn_id)
        yield from block_differences(
            was.content if was else [], list(after), subject="draft", where=where, turn_id=turn_id
        )
