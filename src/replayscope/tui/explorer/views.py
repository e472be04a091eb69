"""Charts and lists for the detail pane: the waterfall, changed files and the context's size."""

from collections.abc import Sequence
from functools import partial

from replayscope.core.wording import count_of, span_text
from replayscope.present.explorer.context import ContextSize, context_sizes, largest_blocks
from replayscope.present.explorer.files import ChangedFile
from replayscope.present.explorer.model import ExplorerModel
from replayscope.present.parts.part import excerpt
from replayscope.present.text import Piece, Pieces, inert_line, joined, size_text
from replayscope.present.waterfall import waterfall
from replayscope.tui.lines import Indented, Joined, Lines, clipped, part_lines, wrapped

_EIGHTHS = " ▁▂▃▄▅▆▇█"
_CHART_ROWS, _LARGEST, _EDITS_SHOWN = 5, 8, 20


def waterfall_view(model: ExplorerModel, width: int) -> Lines:
    logs = model.snapshot.turn_logs
    bars = waterfall(model.history, model.snapshot, logs[-1]) if logs else []
    if not bars:
        return [[("muted italic", "There are no times to draw yet.")]]
    length, names = max(bar.end for bar in bars) or 1.0, max(20, width * 2 // 5)
    track = max(4, width - names - 9)
    title = joined(f"Turn {len(logs)}", span_text(length), count_of(len(bars), "span"))
    rows: list[Pieces] = [[("muted", title)]]
    for bar in bars:
        start = min(track - 1, int(track * bar.start / length))
        size = max(1, min(track - start, round(track * (bar.end - bar.start) / length)))
        rows.append(
            [
                (bar.tone, f"{inert_line(bar.label)[:names]:<{names + 1}}"),
                ("muted dim", "·" * start),
                (bar.tone, "■" * size),
                ("muted dim", "·" * (track - start - size)),
                ("muted", f"{span_text(bar.end - bar.start):>8}"),
            ]
        )
    return rows


class FilesView:
    """A row for each file, and under those that are open, their latest edits."""

    def __init__(self, model: ExplorerModel, width: int) -> None:
        self._model, self._width = model, width
        self.is_whole = model.files.read_until(model.snapshot.frame, 0.012)
        self._files = model.files.at(model.snapshot.frame)
        said = f"{count_of(len(self._files), 'file')} changed by edit tools"
        said += " · click or Enter for the edits" if self.is_whole else " · reading…"
        self._lines = Joined([[[("muted", said)]], *map(self._file_lines, self._files)])

    def __len__(self) -> int:
        return len(self._lines)

    def __getitem__(self, index: int) -> Sequence[Piece]:
        return self._lines[index]

    def toggle(self, row: int) -> None:
        if group := self._lines.group_of(min(row, len(self) - 1)):
            self._model.opened ^= {("file", self._files[group - 1].path)}

    def _file_lines(self, file: ChangedFile) -> Lines:
        is_open = ("file", file.path) in self._model.opened
        row = _Later(partial(self._file_row, file, is_open))
        if not is_open:
            return row
        files, groups = self._model.files, list[Lines]()
        if file.edits > _EDITS_SHOWN:
            groups.append(
                [[("muted", f"… {file.edits - _EDITS_SHOWN:,} earlier; step back for them")]]
            )
        for edit in files.edits_of(file)[-_EDITS_SHOWN:]:
            turn = self._model.snapshot.turn_number(edit.call.turn_id)
            head, left_out, _ = excerpt(files.diff_of(edit), 200)
            groups.append(
                [[("muted", joined(turn and f"turn {turn}", f"frame {edit.frame:,}", left_out))]]
            )
            groups.append(part_lines(head, "", self._width - 2) if head else [])
        return Joined([row, Indented(Joined(groups), ("", "  "), ("", "  "))])

    def _file_row(self, file: ChangedFile, is_open: bool) -> Pieces:
        mark, path = ("muted", "▾" if is_open else "▸"), ("", f" {inert_line(file.path)}")
        return clipped(mark, path, [("muted", f"  {file.counts}")], self._width)


class _Later:
    """One row, made if it comes on screen."""

    def __init__(self, make: partial[Pieces]) -> None:
        self._make = make

    def __len__(self) -> int:
        return 1

    def __getitem__(self, index: int) -> Pieces:
        return self._make()


def _chart(sizes: list[ContextSize], room: int) -> list[Pieces]:
    peak, wide = max(size.tokens for size in sizes), min(3, max(1, room // len(sizes)))
    rows: list[Pieces] = []
    for row in reversed(range(_CHART_ROWS)):
        levels = (-(-size.tokens * 8 * _CHART_ROWS // peak) - 8 * row for size in sizes)
        scale = {_CHART_ROWS - 1: f"{peak:,}", 0: "0"}.get(row, "")
        bars = "".join(_EIGHTHS[max(0, min(8, level))] * wide for level in levels)
        rows.append([("muted", f"{scale:>9} "), ("user", bars)])
    compacted = "".join(("≡" * size.follows_compaction).ljust(wide) for size in sizes)
    missed = "".join(("✗" * size.has_missed_cache).ljust(wide) for size in sizes)
    marks = (("compacted ", compacted), ("no cache  ", missed))
    return rows + [[("muted", name), ("warning bold", row)] for name, row in marks if row.strip()]


def context_view(model: ExplorerModel, width: int) -> Lines:
    history, snapshot = model.history, model.snapshot
    sizes, is_by_turn = context_sizes(history, snapshot, model.current_thread, width - 10)
    what = "Tokens in, summed for each turn" if is_by_turn else "Tokens in at each model call"
    what += f" of {model.current_thread}" if len(model.conversations()) > 1 else ""
    title = f"{what} · last {sizes[-1].tokens:,}" if sizes else "No token counts are known yet."
    rows = wrapped([[("muted", title)]], width) + (_chart(sizes, width - 10) if sizes else [])
    largest = largest_blocks(history, snapshot, model.current_thread, _LARGEST)
    rows += [[], [("muted", "The largest blocks in the context")]] if largest else []
    for message, size, name in largest:
        number = [("muted", f"  #{message.sequence}")]
        rows.append(
            clipped(("", f"{size_text(size):>9}"), ("", f" {inert_line(name)}"), number, width)
        )
    return rows
