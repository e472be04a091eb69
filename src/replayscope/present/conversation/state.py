"""The entry of the state that an agent shares with its client."""

from replayscope.core.json_values import pretty
from replayscope.core.query.snapshot import Snapshot
from replayscope.present.conversation.entry import Entry
from replayscope.present.parts.fields import fields
from replayscope.present.parts.part import Part

STATE = ("state",)
_GLANCE = 12


def state_entry(snapshot: Snapshot, *, source: bool) -> Entry | None:
    state = snapshot.state
    if state is None or state == {}:
        return None
    part = Part("json", pretty(state), glance=40) if source else fields(state, glance=_GLANCE)
    return Entry(STATE, "notice", "muted", "◈", "state", parts=(part,), anchors=STATE)
