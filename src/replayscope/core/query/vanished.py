"""How much text a reader was shown and then lost."""

from replayscope.core.model.facts import PreviewLog, TurnLog
from replayscope.core.query.snapshot import Snapshot


def vanished_chars(snapshot: Snapshot, log: TurnLog) -> int:
    """Those of previews that were never saved, or whose answer was taken back."""
    texts = (each for each in log.previews or () if each.kind == "text")
    return sum(len(each.text_at()) for each in texts if _has_vanished(snapshot, each))


def _has_vanished(snapshot: Snapshot, preview: PreviewLog) -> bool:
    gone = preview.saved_as and snapshot.withdrawal_of(preview.saved_as)
    return preview.is_discarded_by(snapshot.frame) or bool(
        gone and not (gone.is_update or gone.has_prompt)
    )
