"""The one way into the fold from outside the core."""

from replayscope.core.fold.fold import Fold
from replayscope.core.model.traits import PATIENCE, Patience, Traits
from replayscope.core.query.history import History


class Writer(Fold):
    """Takes batches of frames with their events. `history` grows as it does."""

    def __init__(self, patience: Patience = PATIENCE) -> None:
        super().__init__(patience)
        self.history = History(self.ledger)

    def describe(self, traits: Traits) -> None:
        self.ledger.traits = traits

    def name_session(self, session_id: str | None) -> None:
        self.ledger.session_id = session_id

    def mark_cut_short(self, is_cut_short: bool) -> None:
        """Whether the input, as it stands, ends inside a frame."""
        self.ledger.is_cut_short = is_cut_short
