"""A history in a few facts, and what its source could not have seen."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from replayscope.core.model.events import Message, ModelCall
from replayscope.core.model.findings import SEVERITIES, Finding
from replayscope.core.model.usage import prompt_tokens, tokens_in
from replayscope.core.query.history import History
from replayscope.core.query.snapshot import Snapshot
from replayscope.core.query.window import Window
from replayscope.core.times import as_utc
from replayscope.core.wording import count_of
from replayscope.present.prices import bill_of
from replayscope.present.text import joined

_IMAGE = re.compile(rb'"type"\s*:\s*"(?:input_)?image(?:_url)?"').search


def severity_counts(findings: Sequence[Finding]) -> str:
    counts = Counter(finding.severity for finding in findings)
    said = [
        f"{counts[name]:,} info" if name == "info" else count_of(counts[name], name)
        for name in SEVERITIES
        if counts[name]
    ]
    return ", ".join(said) or "no findings"


def total(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return sum(known) if known else None


def facts(
    statuses: Sequence[str | None],
    calls: Sequence[ModelCall],
    messages: int,
    findings: Sequence[Finding],
) -> list[tuple[str, str]]:
    """Of some turns."""
    counts = Counter(status or "with no status" for status in statuses)
    usages = [call.usage for call in calls]
    tokens = [
        total(list(map(prompt_tokens, usages))),
        total([tokens_in(usage, "output_tokens") for usage in usages]),
    ]
    return [
        ("Turns", ", ".join(f"{n:,} {status}" for status, n in counts.most_common()) or "none"),
        ("Messages", f"{messages:,}"),
        ("Tokens in / out", " / ".join("unknown" if n is None else f"{n:,}" for n in tokens)),
        ("Estimated cost", str(bill_of(calls)) or "unknown"),
        ("Findings", severity_counts(findings)),
    ]


def _has_image(message: Message) -> bool:
    return b"image" in message.raw_content and bool(_IMAGE(message.raw_content))


def _extent(window: Window) -> str:
    history, last, logs = window.history, window.last, list(window.turn_logs.values())
    first = history.at(history.moments.after(window.first.moment))
    began = history.moments.first_time if window.is_whole else first.time
    times = [f"{as_utc(time):%Y-%m-%d %H:%M:%S}" for time in (began, last.time) if time]
    period = f"{' to '.join(times)} UTC" if times else "no times recorded"
    if window.is_whole:
        return period
    numbers = [last.turn_number(log.id) for log in (*logs[:1], *logs[-1:])]
    turns = numbers and (
        f"turn {numbers[0]}" if len(set(numbers)) == 1 else "turns {} to {}".format(*numbers)
    )
    frames = f"frames {min(first.frame, last.frame):,} to {last.frame:,} of {len(history):,}"
    return f"only a window: {', '.join(filter(None, (turns or '', frames, period)))}"


def about(window: Window, redaction: str, *, images: bool) -> str:
    """What a shared page is of, and what it leaves out."""
    lacks_images = not images and any(map(_has_image, window.messages))
    file = Path(window.history.source).name
    return joined(file, _extent(window), redaction, lacks_images and "images are left out")


def blind_spots(history: History, last: Snapshot) -> list[str]:
    notes, is_drained = history.connections.notes(), history.has_drained_rows
    has_previews = bool(last.all_previews or last.all_drafts)
    has_results = history.traits.carries_tool_results or all(
        result for _, result in history.tools.pairs(last)
    )
    first = last.messages[0].sequence if last.messages else 1
    spots = {
        "It has no previews, so it cannot show what was on screen before a message was saved"
        + (": a drain reads only saved rows." if is_drained else "."): not has_previews,
        "Some rows were read after the fact, so any previews of those turns were not seen.": (
            has_previews and is_drained
        ),
        "It has no arrival times, so stalls and delays on the way to the client do not show.": (
            not history.has_arrival_times
        ),
        "It has no times at all.": last.time is None,
        "It has no record of the connection, so drops and reconnects do not show.": not notes,
        "A result shows only in the client's next request, so some are missing.": not has_results,
        f"It starts at message {first}; earlier messages are not in it.": first > 1
        and history.traits.has_server,
        "It ends inside a frame, or in the middle of a paged read.": (
            history.is_cut_short or last.is_mid_cut
        ),
        "It shows what one client received; others may have had other previews.": has_previews,
    }
    return [spot for spot, applies in spots.items() if applies]


def damage_in(history: History) -> list[str]:
    """A sentence for stderr, if the input holds anything that the conversation does not show."""
    what = _left_out(history)
    return [f"{history.source}: {what}; `replayscope check` says where"] if what else []


def _left_out(history: History) -> str:
    codes = Counter(finding.code for finding in history.steps.findings(1, len(history)))
    damaged, unknown = codes["unreadable-frame"], codes["unknown-frame"]
    return joined(
        damaged and count_of(damaged, "unreadable frame"),
        codes["foreign-frame"] and count_of(codes["foreign-frame"], "foreign frame"),
        codes["exchange-unread"] and count_of(codes["exchange-unread"], "unread exchange"),
        unknown and count_of(unknown, "unknown frame type"),
        history.is_cut_short and "it ends inside a frame",
    )


def mishaps(history: History) -> str:
    """What went badly in a session without breaking any rule."""
    last, tools = history.at(), history.tools
    states = Counter(tools.state(last, *pair) for pair in tools.pairs(last))
    failed = sum(turn.status == "failed" for turn in last.turns)
    return joined(
        failed and count_of(failed, "failed turn"),
        states["failed"] and count_of(states["failed"], "failed tool call"),
        states["running"] and count_of(states["running"], "open tool call"),
    )
