"""What a wire format has to offer, and the handling of bad frames that all of them share."""

import re
from itertools import groupby
from typing import ClassVar

import msgspec

from replayscope.core.json_values import UNDECODABLE, Object, loads, repair
from replayscope.core.model.events import NOTHING, Event, Note, Notice, Unreadable
from replayscope.core.model.findings import CODES
from replayscope.core.model.frames import Batch, Payload
from replayscope.core.model.traits import Traits
from replayscope.core.wording import clip
from replayscope.framing.json_lines import NOTE_PREFIX

Paths = tuple[str, ...]
"""Places in a payload, such as `choices.delta.content`. A list stands for each of its items."""
_FIRST_HALF = re.compile(rb'\\u[dD][89abAB][0-9a-fA-F]{2}(?=")')
_SECOND_HALF = re.compile(rb'"(?=\\u[dD][c-fC-F])')


def paths(names: str) -> Paths:
    return tuple(names.split())


def within(places: str, inner: Paths) -> Paths:
    return tuple(f"{place}.{path}" for place in places.split() for path in inner)


NOTE_FIELDS = paths("code turn_id cursor format source.format source.session_id source.turn_id")
BLOCK_FIELDS = paths(
    "type id name tool_use_id signature media_type digest phase source.type source.media_type "
    "citations.type"
)


class Dialect:
    """Turns the frames of one session into events. A subclass fills in `recognises` and `read`."""

    name: ClassVar[str]
    request_event: ClassVar[str | None] = None
    """What a request body is called, if this dialect can recover prompts from one."""

    structure: ClassVar[Paths]
    """The ids, types, statuses and times, which redaction leaves alone. All else is content."""
    fragments: ClassVar[Paths]
    """Where text comes in pieces. If a piece of a secret is anywhere else, redaction refuses."""
    echoes: ClassVar[Paths] = ()
    """What spells a frame's text out again. It is emptied in a frame that held a secret."""
    opaque_event: ClassVar[str | None] = None
    """Such a frame may hold a piece of any secret, so redaction empties it."""
    heading: ClassVar[re.Pattern[bytes] | None] = None
    """How a text begins that states a status in words. Redaction leaves that much alone."""
    _half = b""

    @classmethod
    def recognises(cls, event: str, payload: Object) -> bool:
        raise NotImplementedError

    def read(self, event: str, data: Payload, out: list[Event]) -> None:
        """Append the frame's event, or lengthen the run of deltas that `out` ends with.

        Raise ValueError for a frame of the wrong shape, before changing anything.
        """
        raise NotImplementedError

    def traits(self) -> Traits:
        return Traits(self.name, self.name)

    def finish(self) -> Event:
        """What the end of the input settles."""
        return NOTHING

    def session_of(self, payload: Object) -> str | None:
        """Which session a frame is from. Asked only when an input turns out to mix them."""
        return None

    def decode(self, batch: Batch) -> list[Event]:
        out: list[Event] = []
        end = 0
        for event, alike in groupby(batch.events):
            start, end = end, end + len(list(alike))
            payloads = batch.payloads[start:end]
            if event.startswith(NOTE_PREFIX):
                out += (_note(event.removeprefix(NOTE_PREFIX), data) for data in payloads)
            else:
                self.read_many(event, payloads, out)
        return out

    def read_many(self, event: str, payloads: list[Payload], out: list[Event]) -> None:
        """Consecutive frames of one name. Override it where they can be read faster together."""
        for data in payloads:
            try:
                self.read(event, data, out)
            except UNDECODABLE:
                try:
                    self.read(event, repair(self._rejoined(bytes(data))), out)
                except UNDECODABLE as error:
                    out.append(Unreadable(explain(event, data, error)))

    def _rejoined(self, data: bytes) -> bytes:
        """A delta may end in the first half of a surrogate pair. It then moves to the next."""
        if b"delta" not in data:
            return data
        if self._half and (second := _SECOND_HALF.search(data)):
            data, self._half = data[: second.end()] + self._half + data[second.end() :], b""
        if first := _FIRST_HALF.search(data):
            data, self._half = data[: first.start()] + data[first.end() :], first[0]
        return data


def explain(event: str, data: Payload, error: Exception) -> str:
    name = f"The `{clip(event)}` frame" if event else "The frame"
    if b" bytes data]" in bytes(data):
        return f"{name} was broken by a line from `curl -v`: capture it without `2>&1`."
    if isinstance(error, RecursionError):
        return f"{name} is nested too deeply."
    if bytes(data).startswith(b'"'):  # How a recording holds a line that it could not parse.
        return f"{name} is not a JSON object."
    if type(error) is msgspec.DecodeError:
        return f"{name} is not JSON: {str(error).removeprefix('JSON is malformed: ')}."
    return f"{name} has the wrong shape: {clip(str(error), 200)}."


def _note(kind: str, data: Payload) -> Event:
    try:
        details = loads(data)
        if kind == "finding":  # Something that the reader of a capture had to say.
            notice = msgspec.convert(details, Notice)
            return notice if notice.code in CODES else Notice("unknown-frame", notice.message)
        known = details | {"kind": kind, "details": details} if type(details) is dict else details
        return msgspec.convert(known, Note)
    except UNDECODABLE as error:
        return Unreadable(explain(NOTE_PREFIX + kind, data, error))
