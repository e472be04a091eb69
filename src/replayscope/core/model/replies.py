"""The rules for snapshot replies. The fold, the public validator and the server all ask here."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from msgspec import Struct, field

from replayscope.core.json_values import Object, field_changes, same_json
from replayscope.core.model import blocks
from replayscope.core.model.events import Reply
from replayscope.core.wording import clip, excerpts_at_difference

PARTIAL_TYPES = ("text", "thinking", "tool_use", "tool_result", "intent")


class Problem(NamedTuple):
    code: str
    message: str


class Verdict(Struct, frozen=True):
    """What the platform does with a reply. Truthy if it is accepted."""

    outcome: Literal["accepted", "ignored", "rejected"]
    problems: tuple[Problem, ...] = ()

    def __bool__(self) -> bool:
        return self.outcome == "accepted"


_ACCEPTED = Verdict("accepted")


class _Block(Struct, gc=False):
    raw: bytes
    value: Object
    type: str
    identity: tuple[str, str] | None
    flaw: Problem | None


class Delivery(Struct):
    """What has been accepted for one delivery."""

    attempt: int | None = None
    seq: int | None = None
    held: list[_Block] = field(default_factory=list)
    raw_blocks: list[bytes] = field(default_factory=list)
    final: Reply | None = None

    def judge(self, reply: Reply, *, commit: bool = True) -> Verdict:
        """Rule on a reply. Only an accepted one changes anything, and only with `commit`."""
        if why := self._why_stale(reply):
            return Verdict("ignored", (Problem("stale-reply", why),))
        numbered = type(reply.dispatch_seq) is int
        attempt = reply.dispatch_seq if numbered else self.attempt
        held = self.held if attempt == self.attempt else []

        # Snapshots repeat their content, so blocks whose bytes have not changed are not read again.
        known = self.raw_blocks if held else []
        kept = 0
        for old, new in zip(known, reply.blocks, strict=False):
            if old != new:
                break
            kept += 1
        earlier = held[kept:]
        by_bytes = {block.raw: block for block in earlier}
        later = [by_bytes.get(raw) or _read(raw) for raw in reply.blocks[kept:]]

        problems = list(self._reuse_problems(reply))
        if reply.partial:
            problems += _partial_problems(reply, later, kept)
            problems += _completed_block_problems(earlier, later, held[:kept])
        else:
            problems += [
                Problem("intent-in-final", f"Block {number} is `intent`, valid only in a partial.")
                for number, block in enumerate(held[:kept] + later, 1)
                if block.type == "intent"
            ]
        if problems:
            return Verdict("rejected", tuple(problems))
        warning = _rewritten_text(earlier, later) if reply.partial else None
        if commit:
            self.attempt = attempt
            self.raw_blocks = known[:kept] + [block.raw for block in later]
            if reply.partial:
                self.seq, self.held = reply.seq, held[:kept] + later
            else:
                self.final, self.held = reply, []
        return Verdict("accepted", (warning,)) if warning else _ACCEPTED

    def grew_from(self, earlier: list[Any]) -> bool:
        """Whether the accepted draft holds all that these blocks do."""
        was, now = blocks.objects(earlier), [block.value for block in self.held]
        kept = {block.identity for block in self.held} | {None}
        return blocks.text_of(now).startswith(blocks.text_of(was)) and kept.issuperset(
            map(blocks.identity, was)
        )

    def _why_stale(self, reply: Reply) -> str | None:
        """Staleness comes first: a late snapshot lacks newer blocks, and that is no violation."""
        attempt = reply.dispatch_seq
        if type(attempt) is int and self.attempt is not None and attempt < self.attempt:
            return f"It is from attempt {attempt}, and attempt {self.attempt} has begun."
        if self.final is not None:
            if reply.partial:
                return "It is a partial, and the final has been accepted."
            if self._repeats(reply) and same_json(reply.stop_reason, self.final.stop_reason):
                return "It repeats the final."
        elif self._continues(reply):
            if reply.seq < self.seq:
                return f"Its seq is {reply.seq}, and {self.seq} has been accepted."
            if reply.seq == self.seq and self._repeats(reply):
                return f"It repeats seq {reply.seq}."
        return None

    def _reuse_problems(self, reply: Reply) -> Iterator[Problem]:
        if self.final is not None:
            yield Problem("reply-after-final", "It differs from the final, which is immutable.")
        elif reply.seq == self.seq and self._continues(reply):
            yield Problem("seq-reused", f"Seq {self.seq} was already accepted with other blocks.")

    def _continues(self, reply: Reply) -> bool:
        numbered = type(reply.dispatch_seq) is int and type(reply.seq) is int
        return reply.partial and numbered and reply.dispatch_seq == self.attempt

    def _repeats(self, reply: Reply) -> bool:
        return reply.blocks == self.raw_blocks or same_json(
            [_read(raw).value for raw in reply.blocks],
            [_read(raw).value for raw in self.raw_blocks],
        )


def _read(raw: bytes) -> _Block:
    (value,) = blocks.objects(blocks.decode_blocks(b"[" + raw + b"]"))
    kind = blocks.type_of(value)
    if kind == "text":
        return _Block(raw, value, kind, None, None)
    identity = blocks.identity(value)
    flaw = None
    if kind not in PARTIAL_TYPES:
        flaw = Problem("block-not-allowed", f"is `{clip(kind)}`, which a partial may not hold")
    elif (name := blocks.identity_field(value)) and identity is None:
        flaw = Problem("block-incomplete", f"is `{kind}` with no `{name}`")
    elif kind == "tool_use" and not isinstance(value.get("input"), dict):
        flaw = Problem("block-incomplete", "is `tool_use` whose `input` is not a whole JSON object")
    return _Block(raw, value, kind, identity, flaw)


def _partial_problems(reply: Reply, later: list[_Block], kept: int) -> Iterator[Problem]:
    if type(reply.dispatch_seq) is not int or type(reply.seq) is not int:
        numbers = {"`dispatch_seq`": reply.dispatch_seq, "`seq`": reply.seq}
        missing = " or ".join(name for name, value in numbers.items() if type(value) is not int)
        yield Problem("partial-missing-field", f"It is a partial with no integer {missing}.")
    if reply.stop_reason is not None:
        yield Problem("stop-reason-in-partial", "It is a partial with a `stop_reason`.")
    for number, block in enumerate(later, kept + 1):
        if block.flaw:
            yield Problem(block.flaw.code, f"Block {number} {block.flaw.message}.")


def _completed_block_problems(
    earlier: list[_Block], later: list[_Block], kept: list[_Block]
) -> Iterator[Problem]:
    if not any(block.identity for block in (*earlier, *later)):
        return
    first = {block.identity: block for block in reversed([*kept, *earlier, *later])}
    present = {block.identity for block in (*kept, *later)}
    for old in earlier:
        if old.identity and old.identity not in present:
            yield Problem("block-dropped", f"{_name(old)} is missing.")
    for new in later:
        old = first[new.identity]
        if new.identity and new is not old and not same_json(old.value, new.value):
            changes = "; ".join(map(str, field_changes(old.value, new.value)))
            yield Problem("block-mutated", f"{_name(old)} changed: {changes}.")


def _name(block: _Block) -> str:
    return f"The completed `{block.type}` block {clip(block.identity[1] if block.identity else '')}"


def _rewritten_text(earlier: list[_Block], later: list[_Block]) -> Problem | None:
    texts = (block for block in later if block.type == "text")
    for old in earlier:
        if old.type == "text":
            new = next(texts, None)
            before = blocks.string_field(old.value, "text") or ""
            after = (new and blocks.string_field(new.value, "text")) or ""
            if not after.startswith(before):
                was, now = excerpts_at_difference(before, after)
                return Problem("text-rewritten", f"The text “{was}” became “{now}”.")
    return None
