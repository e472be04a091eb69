"""Search over many files. The catalog's word lists rule most of them out unread."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from msgspec import Struct

from replayscope.analysis.workers import Failure, Files, Workers
from replayscope.capture import catalog
from replayscope.capture.catalog import Stamp, stamp_of
from replayscope.capture.folders import is_stream
from replayscope.core.errors import ReplayscopeError
from replayscope.core.model import blocks
from replayscope.core.model.events import Message
from replayscope.core.model.facts import PreviewLog
from replayscope.core.query.history import History
from replayscope.core.query.search import Hit, Query, may_match, search, vocabulary
from replayscope.core.query.threads import thread_of_turn
lazy from replayscope.ingest.loading import read_sessions
lazy from replayscope.present.overview import damage_in

_KIND = "words"
_BEFORE, _LENGTH = 40, 140


class Match(Struct, frozen=True):
    """A hit, with no history behind it."""

    file: str
    session_id: str | None
    thread_id: str
    turn_id: str | None
    frame: int
    role: str
    type: str
    excerpt: str
    moment: str
    is_mixed: bool = False
    """Its file holds other sessions too."""

    @property
    def place(self) -> str:
        """What `view` and `show` open."""
        return f"{self.file}@{self.moment}"


class Searched(NamedTuple):
    matches: list[Match]
    errors: list[Failure]
    damage: list[str]


def _excerpt(text: str, words: list[str]) -> str:
    lowered = text.lower()
    places = (lowered.find(each) for each in (*words, *" ".join(words).split()))
    start = max(0, next((place for place in places if place >= 0), 0) - _BEFORE)
    shown = " ".join(text[start : start + _LENGTH].split())
    return "…" * bool(start) + shown + "…" * (start + _LENGTH < len(text))


def _match(history: History, hit: Hit, query: Query, shown: str, is_mixed: bool) -> Match:
    item, log = hit.item, history.at().turn_log(hit.turn_id)
    if isinstance(item, PreviewLog):
        kind, text = "preview", hit.text
    else:
        body = blocks.bodies(item.raw_content)[hit.position]
        kind, text = body.outline.type, f"{body.outline.name or ''} {body.text}"
    thread = item.thread_id if isinstance(item, Message) else thread_of_turn(log) if log else "main"
    role, moment = item.role if isinstance(item, Message) else "assistant", hit.moment(history)
    name = (
        f"message:{item.sequence}" if moment.row and isinstance(item, Message) else str(hit.frame)
    )
    excerpt = _excerpt(text, query.words)
    return Match(
        shown,
        history.session_id,
        thread,
        hit.turn_id,
        hit.frame,
        role,
        kind,
        excerpt,
        name,
        is_mixed,
    )


_Done = tuple[Searched, list[tuple[list[Stamp | None], bytes]]]


def _work(task: Files, text: str, known: frozenset[str]) -> _Done:
    query, found, entries = (
        Query(text),
        Searched([], [], []),
        list[tuple[list[Stamp | None], bytes]](),
    )
    for shown, path in task:
        stamp = None if shown in known or is_stream(shown) else stamp_of(path, shown)
        try:
            histories = [
                History(each, shown) for each in read_sessions("-" if shown == "-" else path)
            ]
        except ReplayscopeError as error:
            found.errors.append(Failure(shown, str(error).replace(path, shown, 1)))
            continue
        damage = [sentence for history in histories for sentence in damage_in(history)]
        found.damage.extend(damage)
        for history in histories:
            hits = search(history, history.at(), query)
            found.matches.extend(_match(history, h, query, shown, len(histories) > 1) for h in hits)
        if (
            stamp and not damage
        ):  # A damaged file is read each time, so that this is said each time.
            words = " ".join(map(vocabulary, histories)).encode(errors="surrogatepass")
            entries.append(([stamp], words))
    return found, entries


def search_files(
    text: str, files: Sequence[str], roots: Sequence[str], workers: Workers
) -> Searched:
    query = Query(text)
    if not query.terms:
        raise ReplayscopeError("there is nothing to search for")
    entries = catalog.find(_KIND, files, roots)
    known = frozenset(entry.shown[0] for entry in entries)
    ruled_out = {
        e.shown[0] for e in entries if not may_match(query, e.data.decode(errors="surrogatepass"))
    }
    if any(map(is_stream, set(files) - known)):
        workers = Workers(None, 1, workers.progress)
    done = workers.run(
        partial(_work, text=text, known=known), [f for f in files if f not in ruled_out]
    )
    catalog.keep(_KIND, [entry for _, made in done for entry in made])
    return Searched(
        [match for found, _ in done for match in found.matches],
        [error for found, _ in done for error in found.errors],
        [sentence for found, _ in done for sentence in found.damage],
    )


def sessions_holding(text: str, files: Sequence[str]) -> set[tuple[str, str | None, bool]]:
    """Each one's file, its id, and whether the file holds others. It starts no process."""
    found = search_files(text, files, (), Workers(None, 1, False))
    return {(each.file, each.session_id, each.is_mixed) for each in found.matches}
