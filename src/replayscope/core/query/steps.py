"""What each frame brought. A run of deltas for one preview is one step, any other frame its own."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from replayscope.core.fold.ledger import Ledger
from replayscope.core.model.events import Change, Message, ModelCall
from replayscope.core.model.facts import Draft, Mark, PreviewLog, StepKind, Withdrawn, stamped_by
from replayscope.core.model.findings import Finding


def _of[T](facts: Sequence[T], first: int, last: int) -> list[T]:
    return list(facts[stamped_by(facts, first - 1) : stamped_by(facts, last)])


class Steps:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    def __len__(self) -> int:
        return self.of_frame(self._ledger.count) + 1

    def of_frame(self, frame: int) -> int:
        return self._ledger.step_of(frame)

    def frames(self, step: int) -> range:
        return self._ledger.step_frames(step)

    def kind(self, step: int) -> StepKind:
        return self._ledger.step_kinds[step]

    def kind_at(self, frame: int) -> StepKind:
        return self._ledger.kind_of(frame)

    def time_at(self, frame: int) -> datetime | None:
        return self._ledger.time_of(frame)

    def messages(self, first: int, last: int) -> list[Message]:
        """The messages that these frames were the first to bring."""
        return _of(self._ledger.messages, first, last)

    def additions(self, first: int, last: int) -> list[Message]:
        """The blocks that they added to earlier messages."""
        return _of(self._ledger.additions, first, last)

    def changes(self, first: int, last: int) -> list[Change]:
        return _of(self._ledger.changes, first, last)

    def withdrawals(self, first: int, last: int) -> list[Withdrawn]:
        return _of(self._ledger.withdrawals, first, last)

    def model_calls(self, first: int, last: int) -> list[ModelCall]:
        return _of(self._ledger.model_calls, first, last)

    def changes_state(self, frame: int) -> bool:
        return bool(_of(self._ledger.states, frame, frame))

    def marks(self, first: int, last: int) -> list[Mark]:
        return _of(self._ledger.marks, first, last)

    def findings(self, first: int, last: int) -> list[Finding]:
        """Those that the fold noticed there, which no later frame can cure."""
        return _of(self._ledger.findings, first, last)

    def previews_at(self, frame: int) -> list[PreviewLog]:
        return self._ledger.previews.alive_at(frame)

    def drafts_at(self, frame: int) -> list[Draft]:
        return self._ledger.drafts.alive_at(frame)

    def previews_grown_at(self, frame: int) -> Iterator[PreviewLog]:
        for log in self.previews_at(frame):
            if log.fragments_by(frame) > log.fragments_by(frame - 1):
                yield log
