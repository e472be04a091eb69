"""The messages and model calls of each thread."""

import threading
from bisect import bisect_left
from collections.abc import Sequence

from replayscope.core.fold.ledger import Ledger
from replayscope.core.model.events import MAIN, Message, ModelCall
from replayscope.core.model.facts import TurnLog, stamped_by
from replayscope.core.query.snapshot import Snapshot, View


class Threads:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._messages: dict[str | None, list[Message]] = {}
        self._calls: dict[str, list[ModelCall]] = {}
        self._with_parent: set[str] = set()
        self._indexed = (0, 0, 0)
        self._lock = threading.Lock()

    def _catch_up(self) -> None:
        ledger = self._ledger
        with self._lock:
            # A thread is told before its first message, so its count is taken last.
            known = (len(ledger.messages), len(ledger.model_calls), len(ledger.threads))
            (messages, calls, threads), self._indexed = self._indexed, known
            self._with_parent.update(
                t.id for t in ledger.threads[threads : known[2]] if t.parent_id
            )
            for message in ledger.messages[messages : known[0]]:
                self._messages.setdefault(message.thread_id, []).append(message)
                if message.thread_id not in self._with_parent:
                    self._messages.setdefault(None, []).append(message)
            for call in ledger.model_calls[calls : known[1]]:
                self._calls.setdefault(call.thread_id, []).append(call)

    def messages(self, snapshot: Snapshot, thread_id: str | None) -> Sequence[Message]:
        """Withdrawn ones too. With no id, those of every thread that has no parent."""
        is_one_line = len(snapshot.threads) == 1 and not self._ledger.withdrawals
        if is_one_line or self._ledger.traits.has_server:
            return snapshot.messages if thread_id in (None, MAIN) else ()
        self._catch_up()
        own = self._messages.get(thread_id, [])
        if self._ledger.has_placed_messages:
            standing = snapshot.ordering.among(thread_id, own, snapshot.frame)
            return View(standing, len(standing), snapshot.whole)
        return View(own, bisect_left(own, True, key=lambda m: not snapshot.sees(m)), snapshot.whole)

    def reports(self, snapshot: Snapshot, thread_id: str) -> Sequence[ModelCall]:
        """Each thing that has been told of its model calls. A later one replaces one of its key."""
        if self._ledger.model_calls:
            self._catch_up()
        own = self._calls.get(thread_id, [])
        return View(own, stamped_by(own, snapshot.frame), None)

    def model_calls(self, snapshot: Snapshot, thread_id: str) -> list[ModelCall]:
        return list({call.key: call for call in self.reports(snapshot, thread_id)}.values())


def thread_of_turn(log: TurnLog) -> str:
    first = log.messages[:1] or (log.model_calls or [])[:1]
    return first[0].thread_id if first else MAIN
