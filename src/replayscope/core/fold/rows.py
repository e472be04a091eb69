"""How saved rows enter the ledger: messages before changes, and each of them once."""

from datetime import datetime
from operator import attrgetter

from msgspec import structs

from replayscope.core.fold.ledger import Ledger, Stamped
from replayscope.core.fold.previews import Previews
from replayscope.core.json_values import field_changes
from replayscope.core.model.events import (
    CHANGE_DETAILS,
    FINAL_STATUSES,
    UNNUMBERED,
    Change,
    Message,
    Update,
    Withdrawal,
)
from replayscope.core.model.facts import TurnLog, Withdrawn
from replayscope.core.wording import clip, count_of


class Rows:
    def __init__(self, ledger: Ledger, previews: Previews) -> None:
        self._ledger = ledger
        self._previews = previews
        self.reread_at = 0
        """The last frame at which rows could rightly come out of their live order."""
        self._by_revision: dict[str, dict[int | None, Change]] = {}
        self._last_turn_with_message = -1
        self._by_id: dict[str, Message] = {}
        self._compactions: set[tuple[str, str | None]] = set()

    def apply(self, update: Update, frame: int) -> datetime | None:
        """Apply one frame's rows, and return the newest time among them."""
        ledger, streaming = self._ledger, self._previews.streaming
        turn_by_id = ledger.turn_by_id
        newest = None
        if update.source != "stream" or update.more:
            self.reread_at = frame + 1
            self._add_context(update, frame)

        for message in update.messages:
            time = message.created_at
            if time is not None and (newest is None or time > newest):
                newest = time
            message.frame = frame
            sequence = message.sequence
            if sequence == UNNUMBERED:
                sequence = message.sequence = ledger.highest_sequence + 1
                self._by_id[message.id] = message
                if message.place:
                    ledger.has_placed_messages = True
                    ledger.messages_unordered_from = min(ledger.messages_unordered_from, frame)
            if sequence > ledger.highest_sequence:
                ledger.highest_sequence = sequence
            elif not self._admit_earlier(message):
                continue
            ledger.message_by_sequence[sequence] = message
            ledger.messages.append(message)
            if message.turn_id is None:
                continue
            log = turn_by_id.get(message.turn_id) or ledger.turn(message.turn_id, frame)
            message.turn_id = log.id
            if not log.messages:
                if log.position < self._last_turn_with_message:
                    ledger.turns_unordered_from = min(ledger.turns_unordered_from, frame)
                self._last_turn_with_message = max(log.position, self._last_turn_with_message)
            log.messages.append(message)
            if log.final is not None:
                self._check_late(message, log.final)
            elif log.id in streaming and message.role == "assistant" and not update.saves:
                self._previews.save(log.id, message, message.id)

        if update.additions or update.model_calls:
            newest = self._add_to_earlier(update, frame) or newest
        if update.saves and update.saves[0] in streaming:
            turn_id, slot = update.saves
            self._previews.save(turn_id, (update.messages or update.additions)[0], slot)

        for change in update.changes:
            time = change.occurred_at
            if time is not None and (newest is None or time > newest):
                newest = time
            change.frame = frame
            log = turn_by_id.get(change.turn_id) or ledger.turn(change.turn_id, frame)
            change.turn_id = log.id
            revision = change.revision
            if change.reopens:
                log.has_reopened, log.final = True, None
            if revision is not None and revision > log.top_revision:
                log.top_revision = revision
                if change.attempt:
                    self._previews.claim(log, change.attempt, frame, change.occurred_at)
            elif not self._admit_unranked(change, log):
                continue
            log.changes.append(change)
            ledger.changes.append(change)
            if log.final is not None:
                self._check_after_final(change, log.final)
            elif change.status in FINAL_STATUSES or (change.is_terminal and change.is_final):
                log.final = change
                if log.id in streaming:
                    self._previews.finish(change)
        return newest

    def _add_to_earlier(self, update: Update, frame: int) -> datetime | None:
        ledger, time = self._ledger, None
        for addition in update.additions:
            first, time = self._by_id[addition.id], addition.created_at
            addition.frame, addition.sequence = frame, first.sequence
            addition.turn_id, addition.thread_id = first.turn_id, first.thread_id
            addition.place = first.place
            ledger.additions_by_sequence.setdefault(first.sequence, []).append(addition)
            ledger.additions.append(addition)
            if first.turn_id in self._previews.streaming and not update.saves:
                self._previews.save(first.turn_id, addition, addition.id)
        for call in update.model_calls:
            call.frame, log = frame, ledger.turn(call.turn_id, frame)
            if log.model_calls is None:
                log.model_calls = []
            log.model_calls.append(call)
            ledger.model_calls.append(call)
        return time

    def withdraw(self, withdrawal: Withdrawal, frame: int) -> None:
        ledger = self._ledger
        named = (self._by_id.get(each) for each in dict.fromkeys(withdrawal.message_ids))
        messages = [m for m in named if m and m.sequence not in ledger.withdrawal_by_sequence]
        if not messages:
            return
        messages.sort(key=attrgetter("order"))
        withdrawn = Withdrawn(frame, withdrawal.reason, messages, withdrawal.is_update)
        ledger.messages_unordered_from = min(ledger.messages_unordered_from, frame)
        ledger.withdrawal_by_sequence |= {message.sequence: withdrawn for message in messages}
        ledger.withdrawals.append(withdrawn)
        if withdrawal.is_update:
            return
        words = next(filter(None, (message.text for message in messages)), "")
        text = f"{withdrawal.reason.capitalize()} took back {count_of(len(messages), 'message')}"
        text += f", from “{clip(words)}”." if words else "."
        ledger.report(frame, "messages-withdrawn", text, messages[0].turn_id)

    def _add_context(self, update: Update, frame: int) -> None:
        if update.session is not None:
            self._ledger.sessions.append(Stamped(frame, update.session))
        for compaction in update.compactions:
            if (compaction.id, compaction.status) not in self._compactions:
                self._compactions.add((compaction.id, compaction.status))
                compaction.frame = frame
                if compaction.through_sequence == UNNUMBERED:
                    compaction.through_sequence = self._ledger.highest_sequence
                self._ledger.compactions.append(compaction)

    def _admit_earlier(self, message: Message) -> bool:
        """Whether a message that is not the newest is news."""
        ledger = self._ledger
        if ledger.messages and message.sequence <= ledger.messages[0].sequence:
            self.reread_at = max(self.reread_at, message.frame)
        first = ledger.message_by_sequence.get(message.sequence)
        if first is None:
            ledger.messages_unordered_from = min(ledger.messages_unordered_from, message.frame)
            ledger.turns_unordered_from = min(ledger.turns_unordered_from, message.frame)
        elif first != message:
            was, now = (
                {"id": m.id, "role": m.role, "content": m.content} for m in (first, message)
            )
            text = (
                f"Message {first.sequence}, saved at frame {first.frame}, came again changed: "
                f"{next(field_changes(was, now))}."
            )
            ledger.report(message.frame, "message-rewritten", text, first.turn_id)
        return first is None

    def _check_late(self, message: Message, final: Change) -> None:
        if final.revision is not None and self.reread_at <= final.frame < message.frame:
            text = (
                f"Message {message.sequence} came after its turn had ended as {final.status} "
                f"at frame {final.frame}."
            )
            self._ledger.report(message.frame, "settled-before-message", text, message.turn_id)

    def _admit_unranked(self, change: Change, log: TurnLog) -> bool:
        """Whether a turn object or an old revision is news. A repeat keeps only what it adds."""
        if change.attempt:
            self._previews.claim(log, change.attempt, change.frame, change.occurred_at)
        if change.revision is None:
            last = log.changes[-1] if log.changes else None
            if last is None or last.occurred_at != change.occurred_at:
                return True
            return structs.astuple(last)[:-1] != structs.astuple(change)[:-1]
        merged = self._by_revision.setdefault(log.id, {})
        if change.revision not in merged:
            for known in log.changes:
                merged.setdefault(known.revision, known)
        known_so_far = merged.get(change.revision)
        if known_so_far is None:
            merged[change.revision] = change
            return True
        added = {
            name: value
            for name in CHANGE_DETAILS
            if (value := getattr(change, name)) is not None and getattr(known_so_far, name) is None
        }
        if added:
            filled = structs.replace(known_so_far, frame=change.frame, **added)
            merged[change.revision] = filled
            log.changes.append(filled)
            self._ledger.changes.append(filled)
        return False

    def _check_after_final(self, change: Change, final: Change) -> None:
        if change.status == final.status:
            return
        if change.revision is not None and final.revision is not None:
            contradicts = change.revision > final.revision
        else:
            contradicts = change.is_final
        if contradicts:
            text = (
                f"The turn became {clip(change.status)} after it had ended as {final.status} "
                f"at frame {final.frame}."
            )
            self._ledger.report(change.frame, "status-after-terminal", text, change.turn_id)
