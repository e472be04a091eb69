"""Short scripts for a server with many sessions."""

from datetime import UTC, datetime

from replayscope.net.servers.nvoken.author import Author, text


def _begun(name, begins_after):
    author = Author(name, datetime(2026, 11, 3, tzinfo=UTC), session_id=name)
    author.script.begins_after = begins_after
    return author


def _ended(author):
    author.answer(text("That is all that I know."))
    author.end("completed", (100, 20), "reed-1", stop_reason="end_turn")
    return author.script


def healthy(name, begins_after=None, turns=1):
    author = _begun(name, begins_after)
    for _ in range(turns):
        author.prompt(f"Question of {name}")
        author.delta_seconds = 0.3
        author.answer(text("A long and thoughtful answer. " * 7))
        _ended(author)
        author.wait(0.1)
    return author.script


def hung(name, seconds, begins_after=0):
    author = _begun(name, begins_after)
    author.prompt("Has my parcel left?")
    author.answer(call := author.call("track_parcel", {}))
    author.wait(seconds)
    author.result(call, "yes")
    return _ended(author)


def silent(name, seconds):
    author = _begun(name, 0)
    author.prompt("Are you there?")
    author.wait(seconds)
    return _ended(author)
