"""The main screen: its panes, kept in step with the playhead and the feed."""

from typing import ClassVar

from textual import events, on
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Container
from textual.content import Content
from textual.message import Message
from textual.widget import Widget

from replayscope.core.model.facts import stamped_by
from replayscope.core.query.navigation import end_of
from replayscope.core.query.snapshot import Moment
from replayscope.core.wording import count_of
from replayscope.present import overview
from replayscope.present.conversation.conversation import Conversation
from replayscope.present.explorer.model import Playhead
from replayscope.present.media import plain
from replayscope.present.text import inert_line, joined
from replayscope.tui import panes
from replayscope.tui.actions import ACTIONS, Actions
from replayscope.tui.bars import Hints, StatusBar, Timeline
from replayscope.tui.feeds import Choices, Feed
from replayscope.tui.lists import RowList
from replayscope.tui.styles import StyledText

_TICK, _PLAYING_TICK = 0.1, 0.03
_HINTS = (
    ("?", "help"),
    ("←→", "step"),
    ("f", "finding"),
    ("t", "failed tool"),
    ("m", "mark"),
    ("d", "diff"),
    ("End", "live"),
    ("/", "search"),
    ("x", "discarded"),
    ("w", "waterfall"),
    ("Space", "play"),
    ("q", "quit"),
)
_DETAILS = {
    "frame": panes.frame_detail,
    "diff": panes.diff_detail,
    "waterfall": panes.waterfall_detail,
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
        self._titles: dict[Widget, str] = {}

    def compose(self) -> ComposeResult:
        with Container(id="body"):
            yield self.conversation
            with Container(id="side"):
                yield from (self._turns, self._frames, self.detail)
        yield from (self._timeline, self._status, Hints(*_HINTS))

    def on_mount(self) -> None:
        self.detail.add_class("-shown")
        self._turns.border_title, self._frames.border_title = "Turns", "Frames"
        self.set_interval(_TICK, self._tick)
        self._player = self.set_interval(_PLAYING_TICK, self._tick, pause=True)
        self.repaint()
        self.call_after_refresh(self._begin)

    def _begin(self) -> None:
        self.repaint()
        self.call_after_refresh(self.feed.start)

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
        if feed.history is not self.playhead.history:
            self.playhead, self.hits = Playhead(feed.history), []
        playhead = self.playhead
        if self._notes_of != (session := (playhead, playhead.history.session_id)):
            self._notes_of = session
            self.show_notes()
        has_moved = playhead.advance()
        if not feed.is_loading:
            playhead.survey()
        state = (playhead, playhead.history.version, playhead.landmarks.version)
        if has_moved or state != self._painted:
            self._painted = state
            self.repaint(to_end=playhead.is_playing, has_moved=has_moved or playhead.is_following)
        else:
            self._show_status()

    def repaint(self, *, to_end: bool = False, has_moved: bool = True) -> None:
        playhead = self.playhead
        history, snapshot = playhead.history, playhead.snapshot
        (self._player.resume if playhead.is_playing else self._player.pause)()
        if has_moved:
            conversation = Conversation(history, snapshot, discarded=self.shows_discarded)
            self.conversation.show(conversation, to_end=to_end)
        name = history.name
        title = joined(
            name,
            self.shows_discarded and "with discarded",
            snapshot.reconstructed and "reconstructed",
        )
        self._entitle(self.conversation, title)
        turns = len(history.at().turn_logs)
        self._turns.show(turns, lambda i: panes.turn_row(playhead, i), len(snapshot.turn_logs) - 1)
        steps = len(history.steps)
        self._frames.show(
            steps, lambda i: panes.frame_row(playhead, i), history.steps.of_frame(snapshot.frame)
        )
        if has_moved or self.detail_mode != "diff":
            self._show_detail(to_top=to_end)
        self._timeline.playhead = playhead
        self._timeline.refresh()
        self._show_status()

    def _show_detail(self, *, to_top: bool) -> None:
        playhead, mode = self.playhead, self.detail_mode
        findings = playhead.landmarks.findings
        if mode == "findings":
            current = stamped_by(findings, playhead.snapshot.frame) - 1
            self.detail.show(len(findings), lambda i: panes.finding_row(findings[i]), current)
            mode = f"findings: {overview.severity_counts(findings)}"
        else:
            self.detail.show_lines(_DETAILS[mode](playhead, max(20, self.detail.size.width - 1)))
            if to_top:
                self.detail.scroll_to(y=0, animate=False, immediate=True)
        self._entitle(self.detail, mode.capitalize())

    def _show_status(self) -> None:
        playhead = self.playhead
        history = playhead.history
        tone, state = self.feed.state()
        runs: list[StyledText] = [
            (f"{tone} bold", f"{'●' if tone == 'good' else '○'} {inert_line(state)}")
        ]
        if not playhead.is_following:
            news = len(history) - playhead.left_at
            doing = f"▶ playing ×{playhead.speed:g}" if playhead.is_playing else "‖ paused"
            doing += (
                f", {count_of(news, 'new frame')}" if news > 0 and not self.feed.is_loading else ""
            )
            runs = [("user bold", doing), *([("", " · "), *runs] if tone != "muted" else [])]
        runs.append(("", " · " + plain.moment_text(history, playhead.snapshot)))
        if self.search_text:
            runs.insert(0, ("warning bold", f"{self.search_text} · "))
        self._status.show(runs, inert_line(history.source))

    @on(Timeline.Picked)
    def _timeline_picked(self, event: Timeline.Picked) -> None:
        self.go(event.moment)

    @on(RowList.Chosen)
    def _row_chosen(self, event: RowList.Chosen) -> None:
        history = self.playhead.history
        if event.rows is self._turns:
            self.go(end_of(history, history.at().turn_logs[event.index]))
        elif event.rows is self._frames:
            self.go(Moment(history.steps.frames(event.index)[-1]))
        elif self.detail_mode == "findings":
            frames = [finding.frame for finding in self.playhead.landmarks.findings]
            index = min(event.index, len(frames) - 1)
            # Findings may share a frame, and going up must get past them all.
            while (
                index > 0
                and not event.clicked
                and frames[index] == self.playhead.snapshot.frame
                and index < (event.rows.current or 0)
            ):
                index -= 1
            self.go(history.moments.of_frame(frames[index]))

    def _entitle(self, widget: Widget, title: str) -> None:
        if self._titles.get(widget) != title:
            self._titles[widget] = title
            widget.border_title = Content(inert_line(title))
