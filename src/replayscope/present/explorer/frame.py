"""What the frame at the playhead did, and the frame itself."""

from functools import lru_cache

import msgspec

from replayscope.core.errors import ReplayscopeError
from replayscope.core.json_values import UNDECODABLE
from replayscope.present.explorer.model import ExplorerModel
from replayscope.present.media import plain
from replayscope.present.parts.part import Part
from replayscope.present.steps import effects
from replayscope.present.text import Pieces, inert_line, joined, size_text


@lru_cache(maxsize=4)
def _payload(data: bytes) -> Part:
    try:
        return Part("json", msgspec.json.format(data).decode(errors="replace"))
    except UNDECODABLE:
        return Part("text", data.decode(errors="replace"))


def frame_lines(model: ExplorerModel, *, is_raw: bool) -> tuple[list[Pieces], Part | None]:
    history, snapshot = model.history, model.snapshot
    lines: list[Pieces] = [[("user", f"✎ {inert_line(note.text)}")] for note in model.notes_here]
    if not snapshot.frame:
        return [*lines, [("muted", "Before the first frame.")]], None
    for tone, glyph, text in effects(history, snapshot):
        lines.append([(tone, f"{glyph} {inert_line(text)}")])
    for finding in model.findings_here[:20]:
        lines += [plain.finding_line(finding)[1:], [("muted", finding.advice)]]
    if snapshot.reconstructed:
        said = "This moment is rebuilt from saved order: no client saw it as such."
        return [*lines, [("muted", said)]], None
    try:
        frame = history.frame(snapshot.frame)
    except ReplayscopeError as error:
        return [*lines, [("error", inert_line(str(error)))]], None
    about = (frame.event or "payload", frame.id and f"id {frame.id}", size_text(len(frame.data)))
    lines += [[], [("muted", inert_line(joined(*about, not is_raw and "r shows it raw")))]]
    return lines, _payload(frame.data) if is_raw else None
