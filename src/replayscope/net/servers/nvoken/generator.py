"""Seeded, healthy sessions for tests, benchmarks and the notebooks."""

from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple

from replayscope.net.servers.nvoken.author import Author, text, thinking
from replayscope.net.servers.nvoken.script import Script

_WORDS = (
    "the a your we it is was for on with order parcel refund card warehouse label address depot "
    "delayed shipped charged confirmed tracking invoice today Friday courier replacement stock "
    "façade über 配送 注文 ✓"
)
_TOOLS = ("find_order", "track_parcel", "refund_order", "search_help")


@dataclass(frozen=True)
class Shape:
    """Ranges are per turn; `*_rate` is a chance."""

    previews: bool = True
    tool_rounds: tuple[int, int] = (0, 2)
    result_rows: tuple[int, int] = (1, 14)
    answer_words: tuple[int, int] = (20, 230)
    retry_rate: float = 0.1
    failure_rate: float = 0.05
    tool_error_rate: float = 0.08
    tool_seconds: float = 0.6
    model: str = "acme/reed-1"
    words: str = _WORDS


SHAPES = {
    "chat": Shape(answer_words=(20, 350)),
    "tools": Shape(tool_rounds=(2, 6), result_rows=(30, 210), answer_words=(60, 340)),
    "durable": Shape(previews=False, result_rows=(1, 22), answer_words=(20, 350)),
    "brief": Shape(result_rows=(1, 3), answer_words=(4, 25), retry_rate=0.2, failure_rate=0.1),
}


class Generated(NamedTuple):
    script: Script
    totals: Counter[str]
    """The generator's own counts, to check readers against."""


def generate(
    seed: int,
    turns: int = 6,
    shape: Shape | str = "brief",
    *,
    start: datetime = datetime(2026, 11, 3, 9, tzinfo=UTC),
) -> Generated:
    form = SHAPES[shape] if isinstance(shape, str) else shape
    author = Author(seed, start)
    author.previews = form.previews
    random, vocabulary = author.random, form.words.split()
    totals = Counter(turns=turns)

    def words(fewest: int, most: int) -> str:
        return " ".join(random.choices(vocabulary, k=random.randint(fewest, most)))

    for _ in range(turns):
        author.wait(random.uniform(1, 9))
        author.prompt(words(3, 25), queued_for=random.uniform(0.02, 0.3))
        author.wait(random.uniform(0.1, 0.6))
        if random.random() < form.retry_rate:
            author.stream([text(words(3, 20))])
            if random.random() < 0.4:
                author.signal("resync")
            author.recover(random.uniform(0.2, 2))
            totals["retries"] += 1
        for _ in range(random.randint(*form.tool_rounds)):
            call = author.call(random.choice(_TOOLS), {"query": words(1, 5)})
            author.answer(text(words(4, 20)), call)
            is_parked = random.random() < 0.1
            if is_parked:
                author.status("waiting")
            author.wait(form.tool_seconds * random.lognormvariate(0, 0.5))
            failed = random.random() < form.tool_error_rate
            count = 0 if failed else random.randint(*form.result_rows)
            rows = [{"line": line, "note": words(3, 12)} for line in range(count)]
            author.result(call, "upstream timed out" if failed else {"rows": rows}, is_error=failed)
            if is_parked:
                author.status("queued")
                author.wait(0.05)
                author.status("running")
            totals.update(tool_calls=1, tool_errors=failed)
        tokens = (random.randint(400, 6000), random.randint(40, 900))
        totals.update(input_tokens=tokens[0], output_tokens=tokens[1])
        luck = random.random()
        if luck < form.failure_rate * 1.5:
            author.stream([text(words(2, 15))])
            author.wait(0.1)
            if luck < form.failure_rate:
                error = {"code": "provider_error", "message": "the model is overloaded"}
                author.end("failed", tokens, form.model, error=error)
                totals["failed"] += 1
            else:
                author.end("cancelled", tokens, form.model)
            continue
        thought = [thinking(words(5, 30))] if random.random() < 0.4 else []
        author.answer(*thought, text(words(*form.answer_words)))
        if random.random() < 0.5:
            author.wait(0.02)
        outcome = ("incomplete", "max_output_tokens") if luck > 0.97 else ("completed", "end_turn")
        author.end(outcome[0], tokens, form.model, stop_reason=outcome[1])
    totals["messages"] = author.sequence
    return Generated(author.script, totals)
