"""The main screen: its panes, kept in step with the playhead and the feed."""

from collections.abc import Callable
from functools import partial
from typing import ClassVar

from textual import events, on
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Container
from textual.content import Content
from textual.message import Message
from textual.widget import Widget

from replayscope.core.model.events import MAIN
from replayscope.core.model.facts import stamped_by
from replayscope.core.query.snapshot import Moment
from replayscope.core.wording import count_of
from replayscope.present import overview
from replayscope.present.explorer.model import ExplorerModel
from replayscope.present.media import plain
from replayscope.present.text import Piece, inert_line, joined
from replayscope.tui.bars import StatusBar, Timeline
from replayscope.tui.explorer import panes, views
from replayscope.tui.explorer.actions import ACTIONS, Actions
from replayscope.tui.feeds import Choices, Feed
from replayscope.tui.lines import Lines
from replayscope.tui.lists import RowList

_TICK, _PLAYING_TICK = 0.1, 0.03
_DETAILS: dict[str, Callable[[ExplorerModel, int], Lines]] = {
    "frame": panes.frame_detail,
    "raw frame": partial(panes.frame_detail, is_raw=True),
    "diff": panes.diff_detail,
    "waterfall": views.waterfall_view,
    "context": views.context_view,
}


class ExplorerScreen(Actions):
    BINDINGS: ClassVar[list[BindingType]] = list(ACTIONS)
    AUTO_FOCUS = "#conversation"

    class Mixed(Message):
        def __init__(self, choices: Choices) -> None:
            super().__init__()
            self.choices = choices

    def __init__(self, feed: Feed) -> None:
        super().__init__(feed)
        self._turns, self._frames = RowList(id="turns"), RowList(id="frames")
        self._timeline, self._status = Timeline(), StatusBar(id="status")
        self._painted: object = None
        self._notes_of: object = None
        self._files: views.FilesView | None = None
        self._titles: dict[Widget, str] = {}
        if feed.opens_at is not None:
            self.model.go(feed.opens_at)

    def compose(self) -> ComposeResult:
        with Container(id="body"):
            yield self.conversation
            with Container(id="side"):
                yield from (self._turns, self._frames, self.detail)
        yield from (self._timeline, self._status, self.hints)

    def on_mount(self) -> None:
        self._turns.border_title, self._frames.border_title = "Turns", "Frames"
        self._turns.border_subtitle = "⚑ findings · took · tokens out"
        self.set_interval(_TICK, self._tick)
        self._player = self.set_interval(_PLAYING_TICK, self._tick, pause=True)
        self.repaint()
        self.call_after_refresh(self._begin)

    def _begin(self) -> None:
        self.repaint()
        self.call_after_refresh(self._start)

    def _start(self) -> None:
        self.feed.start()
        self.conversation.has_colour = True

    def on_resize(self) -> None:
        self.call_after_refresh(self.repaint)

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        if isinstance(event.widget, RowList):
            self.bring_up(event.widget)

    def _tick(self) -> None:
        feed = self.feed
        if feed.should_leave:
            self.app.exit()
        if choices := feed.choices():
            self.post_message(self.Mixed(choices))
        if feed.history is not self.model.history:
            self.model = self.conversation.model = ExplorerModel(feed.history)
        model = self.model
        if self._notes_of != (session := (model, model.history.session_id)):
            self._notes_of = session
            self.show_notes()
        has_moved = model.advance()
        if not feed.is_loading:
            model.survey()
        state = (
            model,
            model.history.version,
            model.landmarks.version,
            self.conversation.has_colour,
        )
        if has_moved or state != self._painted:
            self._painted = state
            self.repaint(to_end=model.is_playing, has_moved=has_moved or model.is_following)
        elif self.detail_mode == "files" and self._files and not self._files.is_whole:
            self._show_detail(to_top=False)
        else:
            self._show_status()

    def repaint(self, *, to_end: bool = False, has_moved: bool = True) -> None:
        model = self.model
        history, snapshot = model.history, model.snapshot
        (
            self._player.resume
            if model.is_playing or self.detail_mode == "files"
            else self._player.pause
        )()
        if has_moved:
            self.conversation.show(to_end=to_end)
        if to_end and not model.is_following:
            for message in history.steps.messages(snapshot.frame, snapshot.frame)[-1:]:
                if message.thread_id != MAIN:
                    self.conversation.reveal_message(message)
        several = len(model.conversations()) if snapshot.threads[1:] else 1
        title = joined(
            history.name,
            several > 1 and f"{model.thread or 'all'} of {several} conversations (p picks)",
            model.shows_source and "source",
            model.shows_discarded and "with discarded",
            snapshot.reconstructed and "reconstructed",
        )
        self._entitle(self.conversation, title)
        turns = len(history.at().turn_logs)
        self._turns.show(
            turns,
            lambda i: panes.turn_row(model, i, self._turns.width),
            len(snapshot.turn_logs) - 1,
        )
        steps = len(history.steps)
        self._frames.show(
            steps, lambda i: panes.frame_row(model, i), history.steps.of_frame(snapshot.frame)
        )
        if has_moved or self.detail_mode != "diff":
            self._show_detail(to_top=to_end)
        if to_end and not self.detail.region:
            self._tell_what_is_here()
        self._timeline.model = model
        self._timeline.refresh()
        self._show_status()

    def _tell_what_is_here(self) -> None:
        """With the side panes put away, a note or a finding would go unseen."""
        said = [f"✎ {note.text}" for note in self.model.notes_here]
        said += (f"{each.code}: {each.message}" for each in self.model.findings_here[:1])
        if said:
            self.tell(joined(*said))
        else:
            self.hints.show_keys()

    def _show_detail(self, *, to_top: bool) -> None:
        model, mode = self.model, self.detail_mode
        findings = model.landmarks.findings
        if mode == "findings":
            current = stamped_by(findings, model.snapshot.frame) - 1
            self.detail.show(len(findings), lambda i: panes.finding_row(findings[i]), current)
            mode = f"findings: {overview.severity_counts(findings)}"
        elif mode == "files":
            self._files = files = views.FilesView(model, max(20, self.detail.size.width - 1))
            self.detail.show(
                len(files), files.__getitem__, min(self.detail.current or 1, len(files) - 1)
            )
        else:
            self.detail.show_lines(_DETAILS[mode](model, max(20, self.detail.size.width - 1)))
            if to_top:
                self.detail.scroll_to(y=0, animate=False, immediate=True)
        self._entitle(self.detail, mode.capitalize())

    def _show_status(self) -> None:
        model = self.model
        history = model.history
        tone, state = self.feed.state()
        runs: list[Piece] = [
            (f"{tone} bold", f"{'●' if tone == 'good' else '○'} {inert_line(state)}")
        ]
        if not model.is_following:
            news = len(history) - model.left_at
            doing = f"▶ playing ×{model.speed:g}" if model.is_playing else "‖ paused"
            doing += (
                f", {count_of(news, 'new frame')}" if news > 0 and not self.feed.is_loading else ""
            )
            runs = [("user bold", doing), *([("", " · "), *runs] if tone != "muted" else [])]
        runs.append(("", " · " + plain.moment_text(history, model.snapshot)))
        if model.query:
            runs.insert(0, ("warning bold", f"{inert_line(model.search_status)} · "))
        self._status.show(runs, inert_line(history.source))

    @on(Timeline.Picked)
    def _timeline_picked(self, event: Timeline.Picked) -> None:
        self.go(event.moment)

    @on(RowList.Chosen)
    def _row_chosen(self, event: RowList.Chosen) -> None:
        history = self.model.history
        if event.rows is self._turns:
            self.model.go_to_turn(event.index)
            self.repaint(to_end=True)
        elif event.rows is self._frames:
            self.go(Moment(history.steps.frames(event.index)[-1]))
        elif self.detail_mode == "files" and self._files:
            self.detail.current = event.index
            if event.clicked:
                self._files.toggle(event.index)
            self._show_detail(to_top=False)
            self.detail.reveal()
        elif self.detail_mode == "findings":
            frames = [finding.frame for finding in self.model.landmarks.findings]
            index = min(event.index, len(frames) - 1)
            # Findings may share a frame, and going up must get past them all.
            while (
                index > 0
                and not event.clicked
                and frames[index] == self.model.snapshot.frame
                and index < (event.rows.current or 0)
            ):
                index -= 1
            self.go(history.moments.of_frame(frames[index]))

    def _entitle(self, widget: Widget, title: str) -> None:
        if self._titles.get(widget) != title:
            self._titles[widget] = title
            widget.border_title = Content(inert_line(title))
