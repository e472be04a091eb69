"""A history back to bytes: as a recording, as SSE, or as a reply log."""

from collections.abc import Iterator, Sequence
from itertools import chain, pairwise, repeat, starmap

from msgspec import Raw

from replayscope.capture.overwriting import REPLIES_ENDING, sse_ending
from replayscope.capture.recording import VERSION, Received, frame_lines, header_line
from replayscope.core.json_values import Object, dumps
from replayscope.core.model import blocks
from replayscope.core.model.events import Message
from replayscope.core.model.facts import NEVER, Draft, PreviewLog, TurnLog
from replayscope.core.model.frames import Batch
from replayscope.core.model.replies import PARTIAL_TYPES
from replayscope.core.query.history import History
from replayscope.dialects.provider import PLAIN_ENDINGS
from replayscope.framing import sse

_PARTIALS_PER_PREVIEW = 20


def as_recording(history: History) -> Iterator[bytes]:
    count = len(history)
    source = {"format": history.traits.dialect, "session_id": history.session_id}
    version = VERSION if history.has_origins else 1
    yield header_line(source | {"exported": True, "frames": count}, version)
    for _, batch in history.batches(count):
        yield frame_lines(_received(batch), batch.arrivals or repeat(None))
    if history.is_cut_short:
        yield b'{"event":"the source ended inside a frame'


def as_sse(history: History) -> Iterator[bytes]:
    size = 0
    for _, batch in history.batches():
        yield (data := b"".join(starmap(sse.encode, _received(batch))))
        size += len(data)
    yield sse_ending(size)


def _received(batch: Batch) -> Iterator[Received]:
    columns = (
        map(get, range(len(batch))) for get in (batch.data, batch.ids.get, batch.origins.get)
    )
    return map(Received, batch.events, *columns, strict=True)


def as_replies(history: History) -> Iterator[bytes]:
    for number, (line, following) in enumerate(pairwise(chain(_replies(history), [b""]))):
        yield line if number and following else line[:-1] + REPLIES_ENDING


def _replies(history: History) -> Iterator[bytes]:
    """Each turn as a delivery: partials as its output grew, then a final if it saved an answer."""
    last = history.at()
    drafts_by_turn: dict[str, list[Draft]] = {}
    for draft in last.all_drafts:
        drafts_by_turn.setdefault(draft.turn_id, []).append(draft)
    for log in last.turn_logs:
        delivery = _DeliveryWriter(log.id)
        output = (
            last.whole(m)
            for m in log.messages
            if m.role not in ("user", "system")
            and last.holds(m)
            and m.thread_id == log.messages[0].thread_id
        )
        messages = sorted(output, key=lambda message: message.sequence)
        drafts = drafts_by_turn.get(log.id, [])
        for draft in drafts:
            delivery.begin(draft.attempt)
            yield delivery.partial(draft.content)
        yield from () if drafts else delivery.partials(log, messages)
        turn = last.turn(log)
        if turn.is_final:
            content = [b for m in messages for b in blocks.objects(m.content)]
            clean = turn.status == "completed" and turn.stop_reason in PLAIN_ENDINGS
            ending = {} if clean else {"stop_reason": turn.stop_reason or turn.status}
            yield delivery.body([b for b in content if blocks.type_of(b) != "intent"], **ending)


class _DeliveryWriter:
    def __init__(self, turn_id: str) -> None:
        self._turn_id, self._attempt, self._seq = turn_id, 1, 0
        self._done: list[Raw] = []
        """Encoded once, since every later partial repeats them."""
        self._is_growing = False

    def begin(self, attempt: int) -> None:
        if attempt != self._attempt:
            self._attempt, self._seq, self._is_growing = attempt, 0, False

    def body(self, content: Sequence[Object | Raw], **fields: object) -> bytes:
        head = {"version": "1", "in_reply_to_delivery_id": self._turn_id}
        return dumps(head | {"dispatch_seq": self._attempt, **fields, "blocks": content}) + b"\n"

    def partial(self, content: Sequence[Object | Raw]) -> bytes:
        self._seq += 1
        return self.body(content, partial=True, seq=self._seq)

    def partials(self, log: TurnLog, messages: list[Message]) -> Iterator[bytes]:
        previews = [p for p in log.previews or () if p.kind == "text" and p.gap_frame == NEVER]
        for message in messages:
            while previews and previews[0].after_sequence < message.sequence:
                yield from self._growth(previews.pop(0), message)
            whole = [block for block in blocks.objects(message.content) if self._may_hold(block)]
            if whole:
                self._done += map(Raw, map(dumps, whole))
                self._is_growing = False
                yield self.partial(self._done)
        for preview in previews:
            yield from self._growth(preview, None)

    def _may_hold(self, block: Object) -> bool:
        if blocks.type_of(block) not in PARTIAL_TYPES:
            return False
        if blocks.type_of(block) == "tool_use" and not isinstance(block.get("input"), dict):
            return False
        return not blocks.identity_field(block) or blocks.identity(block) is not None

    def _growth(self, preview: PreviewLog, message: Message | None) -> Iterator[bytes]:
        shown, is_saved = preview.text_at(), preview.end_reason == "saved"
        if is_saved:
            # Only the message's first text block is sure to continue what was shown.
            content = blocks.objects(message.content) if message else []
            first = [block for block in content if blocks.type_of(block) == "text"][:1]
            if self._is_growing or not blocks.text_of(first).startswith(shown):
                return
        elif self._is_growing:
            self.begin(self._attempt + 1)
        self._is_growing = True
        ends = list(preview.fragment_ends)
        for end in ends[:: -len(ends) // _PARTIALS_PER_PREVIEW][::-1]:
            grown = {"type": "text", "text": preview.buffer[:end].decode()}
            yield self.partial([*self._done, grown])
        if message and not is_saved:
            self.begin(self._attempt + 1)  # Only a new attempt may take text back.
