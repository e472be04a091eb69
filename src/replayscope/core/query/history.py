"""A ledger with the indexes that its readers share."""

from collections.abc import Iterator
from datetime import datetime

from replayscope.core.errors import ReplayscopeError
from replayscope.core.findings.audit import Auditor
from replayscope.core.fold.ledger import Ledger
from replayscope.core.model.findings import Finding
from replayscope.core.model.frames import Batch, Frame, Stored
from replayscope.core.model.traits import Patience, Traits
from replayscope.core.query.connections import Connections
from replayscope.core.query.moments import Moments, MomentSpec
from replayscope.core.query.snapshot import Snapshot
from replayscope.core.query.steps import Steps
from replayscope.core.query.threads import Threads
from replayscope.core.query.tools import Tools


class History:
    """The frames of one session in arrival order, folded. `len` counts the frames."""

    may_grow = False

    def __init__(self, facts: Ledger | History, source: str = "") -> None:
        """Given another history, this is a second view of the same frames."""
        self.ledger: Ledger = facts.ledger if isinstance(facts, History) else facts
        ledger = self.ledger
        self.source = source
        """The file that it came from."""
        self.moments, self.steps = Moments(ledger), Steps(ledger)
        self.tools, self.connections = Tools(ledger), Connections(ledger)
        self.threads = Threads(ledger)
        self.auditor = Auditor(self.moments, self.tools, self.connections)
        self._judged: tuple[object, list[Finding]] = (None, [])

    def __len__(self) -> int:
        return self.ledger.count

    @property
    def session_id(self) -> str | None:
        return self.ledger.session_id

    @property
    def traits(self) -> Traits:
        return self.ledger.traits

    @property
    def patience(self) -> Patience:
        return self.ledger.patience

    @property
    def name(self) -> str:
        """What to call it: its id or, where the format has none, the format."""
        return self.session_id or self.traits.format

    @property
    def is_cut_short(self) -> bool:
        return self.ledger.is_cut_short

    @property
    def has_arrival_times(self) -> bool:
        return self.ledger.has_arrival_times

    @property
    def has_drained_rows(self) -> bool:
        return self.ledger.has_drained_rows

    @property
    def has_growing_text(self) -> bool:
        """Whether any frame is a delta or a snapshot reply, applied or not."""
        return self.ledger.has_deltas or "reply" in self.ledger.step_kinds

    @property
    def has_origins(self) -> bool:
        return self.ledger.has_origins

    def present(self) -> datetime | None:
        """The time now, while frames are being recorded. The core has no clock of its own."""
        return None

    @property
    def version(self) -> object:
        """Changes whenever there is news: a frame, the input's end, or another live second."""
        ledger, now = self.ledger, self.present()
        return (
            ledger.count,
            ledger.is_cut_short,
            len(ledger.changes),
            now and int(now.timestamp()),
        )

    def at(self, moment: MomentSpec = -1) -> Snapshot:
        return Snapshot(self.moments, self.moments.resolve(moment), self.present())

    def frame(self, number: int) -> Frame:
        """A raw frame. They count from 1."""
        if not 1 <= number <= len(self):
            raise ReplayscopeError(f"there is no frame {number}: they run from 1 to {len(self)}")
        return self.ledger.frames.get(number)

    def batches(self, count: int | None = None) -> Iterator[tuple[Stored, Batch]]:
        """The raw frames, or those that there were when the history had this length."""
        return self.ledger.frames.batches(len(self) if count is None else count)

    @property
    def findings(self) -> list[Finding]:
        """The findings at the last moment."""
        version = self.version
        if self._judged[0] != version:
            self._judged = (version, self.auditor.findings_at(self.at()))
        return self._judged[1]
