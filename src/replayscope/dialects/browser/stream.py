"""One response to a browser: its turn, its growing text, and the rules that it broke."""

from datetime import datetime
from itertools import chain
from typing import Any, ClassVar

import msgspec
from msgspec import Struct, field, structs

from replayscope.core.json_values import MAX_DEPTH, UNDECODABLE, Object, load_object, loads
from replayscope.core.model.events import (
    NOTHING,
    Abandon,
    Change,
    Deltas,
    Event,
    ModelCall,
    Notice,
    Several,
    Update,
)
from replayscope.core.model.frames import Payload
from replayscope.core.model.traits import Traits
from replayscope.core.wording import clip
from replayscope.dialects.browser.chat import Chat, Held
from replayscope.dialects.dialect import Dialect
from replayscope.dialects.provider import call_block
from replayscope.dialects.usage import Spending
from replayscope.framing.json_lines import time_from
from replayscope.framing.sse import DONE


class Growing(Struct, eq=False):
    """Text, a thought or a call's arguments, on its way into a message."""

    held: Held
    kind: str
    turn_id: str
    slot: str
    name: str | None = None
    call_id: str | None = None
    runs: list[list[str]] = field(default_factory=list)

    def take(self) -> str:
        text, self.runs = "".join(chain.from_iterable(self.runs)), []
        return text


def event_in(data: Payload) -> Object | None:
    """None for the mark that ends a stream."""
    if len(data) < 12 and bytes(data).strip(b'" \n') == DONE:
        return None
    event: Object = msgspec.json.decode(data) if len(data) < 2 * MAX_DEPTH else loads(data)
    if type(event) is not dict or type(event.get("type")) is not str:
        raise ValueError("it is not an object with a `type`")
    return event


class BrowserStream(Dialect):
    """A subclass fills in `read` and `take_history`, which gather what they mean in `events`."""

    chat_type: ClassVar[type[Chat]]
    decode_fragment: ClassVar[Any]
    """From a payload to a struct with `delta`, `timestamp`, and all else that bears on a delta."""

    def __init__(self, chat: Chat | None = None) -> None:
        self.chat: Any = chat or self.chat_type()
        self.events: list[Event] = []
        self.turn_id: str | None = None
        self.status: str | None = None
        self.call = ModelCall("", "")
        self.has_request = False
        self.is_exchange = False
        """Then times are those of arrival, and the stream's own are left alone."""
        self._complaints: set[str] = set()
        self._times: tuple[Any, datetime | None] = (None, None)

    @classmethod
    def input_in(cls, request: Object) -> Object | None:
        """The part of a request that the protocol defines, if the request is of this protocol."""
        raise NotImplementedError

    @classmethod
    def session_in(cls, request: Object) -> str | None:
        raise NotImplementedError

    def take_history(self, request: Object, name: str) -> None:
        """Begin the request's turn, under `name` unless the request gives it one."""
        raise NotImplementedError

    def keep_unended(self) -> None:
        """Save what is still open as it stands, since the client keeps it."""
        raise NotImplementedError

    def traits(self) -> Traits:
        # A call may be the client's to answer, so one with no result is no fault.
        return Traits(self.name, self.name, starts_midway=True)

    def read_many(self, event: str, payloads: list[Payload], out: list[Event]) -> None:
        """Nearly every frame differs from the one before it only in its text and its time."""
        decode, previous = type(self).decode_fragment, None
        fragments: list[str] = []
        emitted: list[datetime | None] = []
        stamp, time = self._times
        for data in payloads:
            try:
                frame = decode(data)
            except UNDECODABLE:
                frame = text = None
            else:
                text, own_stamp = frame.delta, frame.timestamp
                frame.delta = frame.timestamp = None
                if text and frame == previous:
                    if own_stamp != stamp and not self.is_exchange:
                        stamp, time = own_stamp, time_from(own_stamp)
                    fragments.append(text)
                    emitted.append(time)
                    continue
            super().read_many(event, [data], out)
            run, previous = out[-1], None
            if type(run) is Deltas:
                previous, fragments, emitted = frame, run.fragments, run.emitted
                stamp, time = self._times

    def tell_time(self, stamp: Any) -> None:
        if not self.is_exchange:
            if stamp != self._times[0]:
                self._times = (stamp, time_from(stamp))
            self.chat.now = self._times[1]

    def take(self) -> list[Event]:
        events, self.events = self.events, []
        return events

    def as_one(self, session_id: str | None = None) -> Event:
        """What the frame meant."""
        events, time = self.take(), self._times[1]
        if len(events) == 1 and type(events[0]) is Deltas:
            return events[0]
        return Several(events, session_id, time) if events or time else NOTHING

    def begin_turn(self, name: str) -> str:
        turn_id = self.turn_id = self.chat.turn_names.unique(name)
        self.call, self.status = ModelCall(turn_id, turn_id), None
        self.become("running")
        return str(turn_id)

    def become(self, status: str, reason: str | None = None, error: Object | None = None) -> None:
        change = Change(str(self.turn_id), status, None, self.chat.now, None, reason, error)
        change.reopens, self.status = self.status not in (None, "running"), status
        self.events.append(Update((), (change,)))
        if status != "running":
            self.call.stop_reason, self.call.ended_at = reason, self.chat.now
            self.tell_call()

    def tell_call(self) -> None:
        if self.is_exchange or self.call.usage or self.call.model:
            self.events.append(Update(model_calls=[structs.replace(self.call)]))

    def spend(self, spending: list[Spending]) -> None:
        """The first model is taken for the one that answered."""
        own, *others = spending
        self.call.model, self.call.usage = own.model, own.usage
        self.events.append(Update(model_calls=[each.beside(self.call) for each in others]))
        self.tell_call()

    def complain(self, text: str) -> None:
        self.events.append(Notice("event-out-of-order", text, self.turn_id))

    def complain_once(self, text: str | None) -> None:
        """A backend that spells a field wrongly does so in every event."""
        if text and text not in self._complaints:
            self._complaints.add(text)
            self.complain(text)

    def grow(self, part: Growing, text: str) -> None:
        if text:
            place = (part.turn_id, None, part.slot, 0, part.kind)
            run = Deltas(
                *place, [text], [self._times[1]], None, None, part.name, part.call_id, True
            )
            part.runs.append(run.fragments)
            self.events.append(run)

    def unshown(self, place: object, text: Any) -> None:
        """A fragment that builds nothing. Redaction must still see it with its neighbours."""
        if isinstance(text, str):
            turn_id = self.turn_id or self.begin_turn("response")
            held = self.chat.begin("", "", turn_id)
            self.grow(Growing(held, "unshown", turn_id, str(place)), text)

    def save(self, part: Growing, saving: list[Event]) -> None:
        """`saving` ends in the update that takes the place of the part's preview."""
        if saving and isinstance(saving[-1], Update):
            saving[-1].saves = (part.turn_id, part.slot)
        self.events += saving

    def save_text(self, part: Growing, **more: Any) -> None:
        if text := part.take():
            block = {"type": part.kind, part.kind: text, **more}
            self.save(part, [self.chat.add(part.held, [block])])

    def call_from_text(self, part: Growing, *, takes_json: bool = True) -> Object:
        text = part.take()
        if takes_json and text.strip() and load_object(text.encode()) is None:
            said = f"The arguments of `{clip(str(part.name))}` are not a JSON object: {clip(text)}"
            self.events.append(Notice("tool-input-invalid", said, part.turn_id))
        return call_block(part.call_id, part.name, text.strip() and text)

    def save_call(self, part: Growing, block: Object) -> None:
        """A call that its message holds already is written anew."""
        held = part.held
        blocks = [block if each.get("id") == part.call_id else each for each in held.blocks]
        if all(each is not block for each in blocks):
            self.save(part, [self.chat.add(held, [block])])
        elif blocks != held.blocks:
            self.save(part, self.chat.rewrite(held, blocks))
        else:
            self.abandon(part)

    def abandon(self, part: Growing) -> None:
        self.events.append(Abandon(part.turn_id, part.slot, 0))

    def cut_off(self, *, is_whole: bool) -> bool:
        """The response is over. Returns whether that was before its end."""
        is_cut = self.status == "running"
        self.keep_unended()
        if is_cut:
            self.become("incomplete")
        return is_cut

    def finish(self) -> Event:
        if self.status not in (None, "running"):  # Text may have come after the end.
            self.keep_unended()
        return Several(self.take()) if self.events else NOTHING
