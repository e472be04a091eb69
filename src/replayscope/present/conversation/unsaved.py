"""The entries of previews and drafts."""

from collections.abc import Iterator

from replayscope.core.diff.diff import END_REASONS
from replayscope.core.model import blocks
from replayscope.core.model.blocks import Body, Outline
from replayscope.core.model.facts import Draft, PreviewLog
from replayscope.core.query.snapshot import Snapshot
from replayscope.present.conversation import anchors
from replayscope.present.conversation.entry import Entry
from replayscope.present.conversation.saved import call_at, plain_block
from replayscope.present.parts import content, prose
from replayscope.present.parts.part import Part, source_of
from replayscope.present.parts.tools import OUTPUT, closed_arguments, present_call
from replayscope.present.text import joined

_LONGEST_PREVIEW = 8000


def _growing(text: str, *, whole: bool) -> Part:
    """Of a long one, the newest words are those to watch."""
    cut = len(text) - _LONGEST_PREVIEW
    if cut > 0 and not whole:
        cut -= cut % 1000  # So that it does not shift with every word.
        is_in_code = text.count("```", 0, cut) % 2
        text = f"…\n\n{'```' * is_in_code}\n{text[cut:]}"
    return Part("markdown", prose.finished(text), glance=1000)


def preview_entry(
    snapshot: Snapshot, log: PreviewLog, folder: str, *, source: bool, whole: bool
) -> Entry:
    preview, is_open = snapshot.preview(log), log.ended > snapshot.frame
    subject, parts = "", [Part("text", preview.text, glance=40)]
    if source:
        pass
    elif log.kind != "tool_arguments":
        parts = [
            _growing(preview.text, whole=whole)
            if is_open
            else content.said(preview.text, by_model=True)
        ]
    elif arguments := closed_arguments(preview.text):
        subject, shown, _ = present_call(
            log.tool_name or "", Body(Outline(), arguments, True), folder
        )
        parts = list(shown)
    what = {"text": "", "thinking": "thinking "}.get(log.kind, f"{log.tool_name or 'tool'} ")
    attempt = log.attempt and log.attempt > 1 and f"attempt {log.attempt}"
    detail = joined("not saved", attempt, preview.gap and "fragments may be missing")
    key, title = ("preview", id(log)), f"{what}preview"
    entry = Entry(
        key, "preview", "provisional", "◌", title, detail, tuple(parts), log.turn_id, subject
    )
    entry = entry._replace(anchors=(anchors.of_unsaved(log),))
    why = joined(END_REASONS[log.end_reason or "final"], f"frame {log.ended}")
    return entry if is_open else struck_out(entry, "discarded", why)


def struck_out(entry: Entry, how: str, detail: str) -> Entry:
    title = f"{how} {entry.title}"
    return entry._replace(kind="discarded", tone="warning", glyph="✗", title=title, detail=detail)


def draft_entries(
    draft: Draft, folder: str, *, is_open: bool, source: bool, whole: bool
) -> Iterator[Entry]:
    detail = f"attempt {draft.attempt} · seq {draft.seq}"
    for position, block in enumerate(draft.raw_blocks):
        raw = b"[" + block + b"]"
        (body,) = blocks.bodies(raw)
        kind, subject = body.outline.type, ""
        if source:
            parts = [source_of(body)]
        elif kind == "text":
            parts = [_growing(body.text, whole=whole)]
        elif blocks.is_call(kind):
            subject, shown, _ = call_at(raw, 0, folder)
            parts = list(shown)
        elif blocks.is_result(kind):
            parts = content.result_parts(body, OUTPUT)
        else:
            other = plain_block(raw, range(1), "assistant", None)
            subject, parts = other.subject, list(other.parts)
        title = joined("draft", kind != "text" and kind, body.outline.name)
        key = ("draft", draft.turn_id if is_open else id(draft), position)
        entry = Entry(
            key, "preview", "provisional", "◌", title, detail, tuple(parts), draft.turn_id, subject
        )
        entry = entry._replace(anchors=(anchors.of_unsaved(draft),))
        why = joined(detail, END_REASONS["attempt"])
        yield entry if is_open else struck_out(entry, "discarded", why)
