"""What a turn's request set up, or changed since the one before."""

from collections.abc import Iterator

from replayscope.core.model.facts import TurnLog
from replayscope.core.query.snapshot import Snapshot
from replayscope.core.wording import clip, count_of
from replayscope.present.conversation.entry import Entry
from replayscope.present.parts.edits import replacement
from replayscope.present.parts.part import Part
from replayscope.present.text import joined

_GLANCE = 6


def request_entries(snapshot: Snapshot, log: TurnLog, *, is_windowed: bool) -> Iterator[Entry]:
    """A window shows no text of them, since it may quote what came before the window."""
    call = log.model_calls[0] if log.model_calls else None
    if not (call and call.request_changes and call.frame <= snapshot.frame):
        return
    changes, key = call.request_changes, ("request", log.id)
    if changes[0].before is None:
        tools = [each.what for each in changes if each.part == "tools"]
        named = tools and f"{count_of(len(tools), 'tool')} ({clip(', '.join(tools))})"
        settings = (each.after.replace("\n", ", ") for each in changes if each.part == "settings")
        subject = joined(named, *map(clip, settings))
        parts = [Part("json" if c.part == "tools" else "text", c.after, c.what) for c in changes]
    else:
        subject = ", ".join(each.what for each in changes)
        parts = [
            replacement("", [(each.before or "", each.after)])._replace(
                label=each.what, glance=_GLANCE
            )
            for each in changes
            if each.before or each.after
        ]
    shown = () if is_windowed else tuple(parts)
    yield Entry(key, "aside", "muted", "◇", "request", "", shown, log.id, subject)
