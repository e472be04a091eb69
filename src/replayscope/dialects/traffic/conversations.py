"""Works out which conversation a request belongs to, from the messages that it repeats."""

from collections.abc import Hashable, Iterator, Sequence, Set
from itertools import accumulate, groupby
from typing import Any, Literal, NamedTuple

from msgspec import Struct, field

from replayscope.core.json_values import Object, dumps
from replayscope.core.model import blocks
from replayscope.core.model.events import MAIN, RequestChange
from replayscope.dialects.provider import Prompt
from replayscope.dialects.traffic.changes import Sent

_INSTRUCTIONS = ("system", "developer")
_UNIQUE_ID = 12
"""A shorter id, such as `call_0`, may be given out in other conversations too."""


class Gist(NamedTuple):
    """What stays the same when a client sends a message back, or moves its cache marks."""

    role: str
    text: str
    calls: tuple[str, ...]
    others: int = 0

    def restates(self, answer: Gist) -> bool:
        """Clients drop an answer's thoughts, add its opening, or send its calls one by one."""
        if self.calls and answer.calls:
            return not set(self.calls).isdisjoint(answer.calls)
        return self.text.endswith(answer.text) or answer.text.endswith(self.text)


def gist(role: str, content: Sequence[Any]) -> Gist:
    parts = blocks.objects(list(content))
    text = "".join(blocks.text_of(parts).split())
    if role == "assistant":
        calls = (part for part in parts if part.get("type") == "tool_use")
        return Gist(role, text, tuple(str(call.get("id") or call.get("name")) for call in calls))
    others = [
        part.get("tool_use_id") or dumps({k: v for k, v in part.items() if k != "cache_control"})
        for part in parts
        if part.get("type") != "text"
    ]
    return Gist(role, text, (), hash(str(others)))


class Asked:
    """A request's messages. An answer that it repeats as several is one."""

    def __init__(self, prompts: list[Prompt], known: dict[Hashable, Gist] | None = None) -> None:
        """`known` keeps gists from request to request, of prompts that stay alive meanwhile."""
        opening = next(
            (n for n, (role, _) in enumerate(prompts) if role not in _INSTRUCTIONS), len(prompts)
        )
        self.instructions = prompts[:opening]
        self.groups: list[list[Prompt]] = []
        for is_answer, run in groupby(prompts[opening:], lambda prompt: prompt[0] == "assistant"):
            said = list(run)
            self.groups += [said] if is_answer else [[prompt] for prompt in said]
        known, self.gists = {} if known is None else known, list[Gist]()
        for group in self.groups:
            key = tuple(map(id, group))
            if key not in known:
                known[key] = gist(group[0][0], [b for _, content in group for b in content])
            self.gists.append(known[key])
        self.prefixes = list(accumulate(self.gists, lambda *pair: hash(pair), initial=0))
        """A hash of the first n of them, for each n."""
        is_prefilled = len(self.groups) > 1 and self.is_answer(len(self.groups) - 1)
        self.history = [p for group in self.groups[: -1 if is_prefilled else None] for p in group]
        self.prefix = self.prefixes[-2 if is_prefilled else -1]
        self.briefing = hash(tuple(gist(*prompt) for prompt in self.instructions))
        self.whole = hash((self.prefixes[-1], self.briefing))

    def after(self, count: int, known_calls: Set[str] = frozenset()) -> list[Prompt]:
        return [
            prompt
            for group, (_, _, calls, _) in zip(self.groups[count:], self.gists[count:], strict=True)
            if not (calls and known_calls >= set(calls))
            for prompt in group
        ]

    def is_answer(self, place: int) -> bool:
        return place < len(self.groups) and self.groups[place][0][0] == "assistant"


class Dialogue(Struct, eq=False):
    id: str
    rounds: list[Round] = field(default_factory=list)
    parent_id: str | None = None
    briefing: int = 0
    """A hash of its latest instructions."""
    last_sent: Sent | None = None
    tokens_cached: int = 0


class Round(Struct, eq=False):
    """One request of a conversation, however often it was tried."""

    conversation: Dialogue
    position: int
    prefix: int
    whole: int
    first_gist: Gist | None
    last_gist: Gist | None
    turn_id: str = ""
    attempt: int = 1
    revision: int = 0
    state: Literal["open", "failed", "answered"] = "open"
    prompt_ids: list[str] = field(default_factory=list)
    answer_ids: list[str] = field(default_factory=list)
    answers: list[Gist] = field(default_factory=list)
    call_blocks: Sequence[Object] = ()
    changes: tuple[RequestChange, ...] = ()
    is_rewind: bool = False

    @property
    def calls(self) -> set[str]:
        return {call for answer in self.answers for call in answer.calls}

    @property
    def is_live(self) -> bool:
        return self.conversation.rounds[self.position : self.position + 1] == [self]

    @property
    def is_latest(self) -> bool:
        return self.conversation.rounds[-1] is self


class Placement(NamedTuple):
    round: Round
    prompts: Sequence[Prompt] = ()
    """Those that its conversation does not hold yet."""
    withdrawn: Sequence[str] = ()
    is_retry: bool = False


class Conversations:
    def __init__(self) -> None:
        self._all: list[Dialogue] = []
        self._by_prefix: dict[int, list[Round]] = {}
        self._by_answer: dict[Hashable, Round] = {}
        self._by_name: dict[str, Round] = {}
        """By the id of a response, or of a conversation that the server keeps."""

    def answered(self, round: Round, answers: list[Gist], names: list[str | None]) -> None:
        round.answers = answers
        for answer in answers:
            self._by_answer |= dict.fromkeys(
                _keys(round.first_gist, round.last_gist, answer), round
            )
        self._by_name |= {name: round for name in names if name}

    def place(self, asked: Asked, continues: str | None) -> Placement:
        """`continues` names an earlier response, if the server holds the messages before."""
        whole = hash((asked.whole, continues))
        for round in self._by_prefix.get(asked.prefix, ()):
            if round.state == "failed" and round.whole == whole and round.is_latest:
                round.state, round.attempt = "open", round.attempt + 1
                withdrawn, round.answer_ids = round.answer_ids, []
                return Placement(round, (), withdrawn, is_retry=True)
        named = self._by_name.get(continues or "")
        earlier, held = (named, 0) if named and named.is_live else self._extended(asked)
        if earlier is None:
            conversation = self._begin(None)
            return self._add(conversation, asked, whole, [*asked.instructions, *asked.after(0)])
        conversation, undone = (
            earlier.conversation,
            earlier.conversation.rounds[earlier.position + 1 :],
        )
        if any(round.state == "open" for round in undone):  # Both go on from here, side by side.
            return self._add(self._begin(conversation.id), asked, whole, asked.after(held))
        del conversation.rounds[earlier.position + 1 :]
        kept = undone[0].prompt_ids if undone and undone[0].whole == whole else []
        gone = [each for round in undone for each in round.prompt_ids + round.answer_ids]
        if earlier is not named and _is_replaced(earlier, asked, held):
            gone, earlier.answer_ids = [*gone, *earlier.answer_ids], []
            earlier.answers, held = [asked.gists[held - 1]], held - 1
            new = asked.after(held)
        else:
            new = [] if kept else asked.after(held, earlier.calls)
        if asked.briefing != conversation.briefing:
            new = [*asked.instructions, *new]
        placed = self._add(conversation, asked, whole, new)
        placed.round.prompt_ids += kept
        return placed._replace(withdrawn=gone[len(kept) :])

    def _begin(self, parent_id: str | None) -> Dialogue:
        name = f"thread-{len(self._all) + 1}" if self._all else MAIN
        self._all.append(Dialogue(name, [], parent_id))
        return self._all[-1]

    def _add(
        self, conversation: Dialogue, asked: Asked, whole: int, new: list[Prompt]
    ) -> Placement:
        first, last = (asked.gists[0], asked.gists[-1]) if asked.gists else (None, None)
        round = Round(conversation, len(conversation.rounds), asked.prefix, whole, first, last)
        if asked.instructions:
            conversation.briefing = asked.briefing
        conversation.rounds.append(round)
        self._by_prefix.setdefault(round.prefix, []).append(round)
        return Placement(round, new)

    def _extended(self, asked: Asked) -> tuple[Round | None, int]:
        """The request that this one goes on from, and how many of its messages are known."""
        if not asked.gists and self._all:  # Its body was not saved.
            return self._all[-1].rounds[-1], 0
        candidates = list(self._candidates(asked))
        repeated = [(r, held + 1) for r, held in candidates if asked.gists[held] in r.answers]
        latest = [(round, held) for round, held in repeated if round.is_latest]
        if not latest and (found := self._by_last_answer(asked)):
            return found
        # An answer that comes back changed still has its place.
        reworded = [
            (
                round,
                held + (asked.is_answer(held) and bool(round.answer_ids or round.state == "open")),
            )
            for round, held in candidates
            if round.is_latest
        ]
        return max(latest or [*reworded, *repeated], key=lambda pair: pair[1], default=(None, 0))

    def _candidates(self, asked: Asked) -> Iterator[tuple[Round, int]]:
        for held, prefix in enumerate(asked.prefixes[1:-1], 1):
            yield from ((round, held) for round in self._by_prefix.get(prefix, ()) if round.is_live)

    def _by_last_answer(self, asked: Asked) -> tuple[Round, int] | None:
        """A client that trims, edits or adds to its messages still ends with the latest answer."""
        gists = asked.gists
        places = [n for n in reversed(range(1, len(gists))) if asked.is_answer(n)]
        keys = _keys(gists[0], gists[places[0] - 1], gists[places[0]]) if places else ()
        found = (self._by_answer.get(key) for key in keys)
        round = next((each for each in found if each and each.is_latest), None)
        if round is None:
            return None
        place, unmet = places[0], round.calls - set(gists[places[0]].calls)
        for earlier in places[1:]:
            if unmet.isdisjoint(gists[earlier].calls):
                break
            place = earlier
            unmet -= set(gists[earlier].calls)
        return round, place + 1


def _keys(first: Gist | None, before: Gist | None, answer: Gist) -> list[Hashable]:
    """What an answer is known by when it comes back."""
    calls = [call if len(call) >= _UNIQUE_ID else (first, call) for call in answer.calls]
    return [(before, answer), *calls, (first, answer)]


def _is_replaced(earlier: Round, asked: Asked, held: int) -> bool:
    """Whether the request holds another answer than the one that the model last gave."""
    if not (held and earlier.answers and asked.is_answer(held - 1)):
        return False
    return not any(map(asked.gists[held - 1].restates, earlier.answers))
