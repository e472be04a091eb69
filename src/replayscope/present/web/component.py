"""The files of the explorer's component, and the keys that it forwards."""

from functools import cache
from importlib.resources import files

from replayscope.present.media.html import templates

KEYS = {
    "ArrowLeft": "step -1", "ArrowRight": "step 1", ",": "durable -1", ".": "durable 1",
    "[": "turn -1", "]": "turn 1", "f": "finding 1", "F": "finding -1", "t": "tool 1",
    "T": "tool -1", " ": "play", "+": "speed 2", "=": "speed 2", "-": "speed 0.5", "Home": "start",
    "End": "live", "m": "mark on", "M": "mark", "d": "pane diff", "r": "pane frame",
    "w": "pane waterfall", "i": "pane findings", "e": "pane files", "o": "pane context",
    "x": "discarded", "s": "source", "n": "hit 1", "N": "hit -1", "Escape": "search",
}  # fmt: skip
"""Each is an action and its value."""
PANES = ("turns", "findings", "frame", "diff", "waterfall", "files", "context")


@cache
def asset(name: str) -> str:
    return files("replayscope.present").joinpath("templates", name).read_text("utf-8")


def stylesheet() -> str:
    return asset("style.css") + asset("explorer.css")


def skeleton(*, has_python: bool) -> str:
    panes = PANES if has_python else PANES[:2]
    return templates().get_template("explorer.html").render(has_python=has_python, panes=panes)
