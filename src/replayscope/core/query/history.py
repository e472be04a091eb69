"""A ledger with the indexes that its readers share."""

from replayscope.core.errors import ReplayscopeError
from replayscope.core.findings.audit import findings_at
from replayscope.core.fold.ledger import Ledger
from replayscope.core.model.findings import Finding
from replayscope.core.model.frames import Frame
from replayscope.core.query.moments import Moments, MomentSpec
from replayscope.core.query.snapshot import Snapshot
from replayscope.core.query.tools import Tools


class History:
    """The frames of one session in arrival order, folded. `len` counts the frames."""

    may_grow = False

    def __init__(self, ledger: Ledger, source: str = "") -> None:
        self.ledger = ledger
        self.source = source
        """The file that it came from."""
        self.moments = Moments(ledger)
        self.tools = Tools(ledger)
        self._judged: tuple[object, list[Finding]] = (None, [])

    def __len__(self) -> int:
        return self.ledger.count

    @property
    def session_id(self) -> str | None:
        return self.ledger.session_id

    @property
    def version(self) -> object:
        """Changes whenever there is news: a frame, or what the end of the input settled."""
        return (self.ledger.count, self.ledger.truncation, len(self.ledger.changes))

    def at(self, moment: MomentSpec = -1) -> Snapshot:
        return self.moments.snapshot(self.moments.resolve(moment))

    def frame(self, number: int) -> Frame:
        """A raw frame. They count from 1."""
        if not 1 <= number <= len(self):
            raise ReplayscopeError(f"there is no frame {number}: they run from 1 to {len(self)}")
        return self.ledger.frames.get(number)

    @property
    def findings(self) -> list[Finding]:
        """The findings at the last moment."""
        version = self.version
        if self._judged[0] != version:
            self._judged = (version, findings_at(self.at(), self.tools))
        return self._judged[1]
