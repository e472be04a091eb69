"""One page that replays a session with no Python."""

from base64 import b64encode
from collections.abc import Callable
from hashlib import sha256
from itertools import pairwise

from markupsafe import Markup

from replayscope.core.errors import ReplayscopeError
from replayscope.core.json_values import Object, dumps
from replayscope.core.query.navigation import Axis, end_of, pause_between
from replayscope.core.query.snapshot import Moment
from replayscope.core.query.window import Window
from replayscope.present.explorer.landmarks import landmarks
from replayscope.present.media import html
from replayscope.present.media.html_entries import EntryWriter
from replayscope.present.text import clock_text, inert_line
from replayscope.present.web import component
from replayscope.present.web.panes import findings_html, marks_html, turn_row
from replayscope.present.web.stamps import Stamper

MOST_MESSAGES, MOST_FRAMES, MOST_CHARACTERS = 20_000, 500_000, 80_000_000


def _too_large(what: str) -> ReplayscopeError:
    return ReplayscopeError(
        f"the session is too large for one page ({what}); choose a part with --from and --to, "
        "or start= and end= in Python"
    )


def check_size(window: Window) -> None:
    frames = window.last.frame - window.first.moment.frame
    if len(window.messages) > MOST_MESSAGES:
        raise _too_large(f"{len(window.messages):,} messages, and the limit is {MOST_MESSAGES:,}")
    if frames > MOST_FRAMES:
        raise _too_large(f"{frames:,} frames, and the limit is {MOST_FRAMES:,}")


def _stops(window: Window, axis: Axis, stops: range) -> Object:
    """For each, its frame, its time of day, and the milliseconds until the next."""
    history, moments = window.history, list(map(axis.moment_at, stops))
    times = (
        history.at(moment).time if moment.row else history.steps.time_at(moment.frame)
        for moment in moments
    )
    return {
        "frames": [moment.frame for moment in moments],
        "rows": [moment.row for moment in moments],
        "times": [clock_text(time) for time in times],
        "pauses": [round(1000 * pause_between(history, *pair)) for pair in pairwise(moments)],
    }


def _lists(window: Window, axis: Axis, stops: range, tidy: Callable[[str], str]) -> Object:
    history, last, found = window.history, window.last, landmarks(window.history, axis)
    findings = [f for f in found.findings if window.holds_frame(f.frame, f.turn_id)]
    places = [axis.stop_of(Moment(each.frame)) for each in findings]
    ends, rows = [], []
    for number, log in enumerate(last.turn_logs):
        if log.id in window.turn_logs:
            tone, mark, words, numbers = turn_row(last, number, history.traits.names_turns)
            ends.append(min(stops[-1], axis.stop_of(end_of(history, log))))
            is_inside = all(map(window.holds, log.messages[:8]))  # Or its words may be outside.
            rows.append(
                (f"seek {ends[-1]}", 0.5, (tone, mark, tidy(words) if is_inside else "", numbers))
            )
    return {
        "marks": marks_html(found, stops, []),
        "panes": {
            "turns": html.macro("turns", rows, 0, 0, template="panes.html"),
            "findings": findings_html(findings, places),
        },
        "jumps": {
            "turn": ends,
            "finding": places,
            "tool": [s for s in map(axis.stop_of, found.troubled_calls) if s in stops],
        },
    }


def replay_page(
    window: Window, about: str, tidy: Callable[[str], str] | None, *, full: bool, images: bool
) -> str:
    history, axis = window.history, Axis(window.history)
    axis.refresh()
    stops = range(axis.stop_of(window.first.moment), axis.stop_of(window.last.moment) + 1)
    stamper = Stamper(window, axis, EntryWriter(full=full, images=images), tidy)
    for _ in stamper.stamp():
        if stamper.size > MOST_CHARACTERS:
            raise _too_large(f"over {MOST_CHARACTERS // 10**6} MB")
    data = {
        "name": inert_line(history.name),
        "total": len(history),
        "first": stops.start,
        "keys": component.KEYS,
        "no_match": "no match" + " (the middles of long results are not in this page)" * (not full),
        "entries": stamper.in_reading_order(),
        "growths": stamper.growths(),
        **_stops(window, axis, stops),
        **_lists(window, axis, stops, tidy or str),
    }
    driver = component.asset("replay.js").replace('import { mount } from "./explorer.js";', "")
    script = component.asset("explorer.js") + driver
    return (
        html.templates()
        .get_template("replay.html")
        .render(
            name=history.name,
            about=about,
            style=Markup(component.stylesheet()),
            skeleton=Markup(component.skeleton(has_python=False)),
            data=Markup(dumps(data).decode().replace("<", "\\u003c")),
            script=Markup(script),
            digest=b64encode(sha256(script.encode()).digest()).decode(),
        )
    )
