"""What the keys of the main screen do."""

from collections.abc import Callable, Iterable

from textual.binding import Binding
from textual.screen import Screen

from replayscope.capture.notes import Annotation, add_note, read_notes
from replayscope.core.errors import ReplayscopeError
from replayscope.core.query import navigation
from replayscope.core.query.search import Hit, Query
from replayscope.core.query.snapshot import Moment
from replayscope.core.wording import clip
from replayscope.present.explorer.model import Playhead
from replayscope.present.text import inert, inert_line
from replayscope.tui.conversation import ConversationView
from replayscope.tui.dialogs import Help, InputDialog
from replayscope.tui.feeds import Feed
from replayscope.tui.lists import RowList

ACTIONS = [
    Binding(keys, action, description, show=False, priority=True)
    for keys, action, description in [
        ("left", "step(-1)", "Step back a frame"),
        ("right", "step(1)", "Step on a frame"),
        ("comma,shift+left", "durable(-1)", "Previous durable frame"),
        ("full_stop,shift+right", "durable(1)", "Next durable frame"),
        ("left_square_bracket", "turn(-1)", "Previous turn"),
        ("right_square_bracket", "turn(1)", "Next turn"),
        ("f", "finding(1)", "Next finding"),
        ("F", "finding(-1)", "Previous finding"),
        ("t", "tool(1)", "Next failed or open tool call"),
        ("T", "tool(-1)", "Previous failed or open tool call"),
        ("g", "go_to", "Go to a moment"),
        ("space", "play", "Play or pause"),
        ("plus,equals_sign", "speed(2)", "Play faster"),
        ("minus", "speed(0.5)", "Play slower"),
        ("home", "start", "Go to the start"),
        ("end", "live", "Go live"),
        ("m", "mark(True)", "Mark this moment"),
        ("M", "mark(False)", "Clear the mark"),
        ("d", "detail('diff')", "Diff against the mark"),
        ("r", "detail('frame')", "Show the raw frame"),
        ("w", "detail('waterfall')", "Show the waterfall"),
        ("i", "detail('findings')", "List the findings"),
        ("x", "discarded", "Show or hide discarded previews"),
        ("slash", "search", "Search"),
        ("n", "hit(1)", "Next match"),
        ("N", "hit(-1)", "Previous match"),
        ("y", "copy('block')", "Copy the block"),
        ("Y", "copy('frame')", "Copy the frame"),
        ("c", "copy('cursor')", "Copy the cursor"),
        ("a", "note", "Leave a note at this moment"),
        ("tab", "pane(1)", "Next pane"),
        ("shift+tab", "pane(-1)", "Previous pane"),
        ("z", "zoom", "Zoom the pane"),
        ("escape", "back", "End the search or the zoom, or go back to the list"),
        ("question_mark", "help", "Help"),
        ("q", "app.quit", "Quit"),
    ]
]


class Actions(Screen[None]):
    def __init__(self, feed: Feed) -> None:
        super().__init__()
        self.feed, self.playhead = feed, Playhead(feed.history)
        self.conversation, self.detail = ConversationView(), RowList(id="detail")
        self.detail_mode = "frame"
        self.shows_discarded = False
        self.hits: list[Hit] = []
        self.search_text = ""
        self._hit = 0
        self._query = ""

    def repaint(self, *, to_end: bool = False, has_moved: bool = True) -> None:
        raise NotImplementedError

    def tell(self, message: object, *, is_error: bool = False) -> None:
        severity = "error" if is_error else "information"
        self.notify(inert_line(str(message)), severity=severity, markup=False, timeout=4)  # type: ignore[arg-type]

    def go(self, moment: Moment | None) -> None:
        if moment is not None:
            self.playhead.go(moment)
            self.repaint(to_end=True)

    def bring_up(self, pane: RowList) -> None:
        """On a narrow screen, the side panes share one place."""
        if not pane.has_class("-shown"):
            for each in self.query("#side RowList"):
                each.set_class(each is pane, "-shown")
            self.call_after_refresh(self.repaint)

    def _ask(self, title: str, hint: str, then: Callable[[str], None]) -> None:
        def answered(text: str | None) -> None:
            try:
                if text:
                    then(text)
            except ReplayscopeError as error:
                self.tell(error, is_error=True)

        self.app.push_screen(InputDialog(title, hint), answered)

    def action_step(self, direction: int) -> None:
        moments = self.playhead.history.moments
        self.go((moments.after if direction > 0 else moments.before)(self.playhead.moment))

    def action_durable(self, direction: int) -> None:
        self.go(navigation.next_durable(self.playhead.history, self.playhead.moment, direction))

    def action_turn(self, direction: int) -> None:
        self.go(navigation.next_turn(self.playhead.history, self.playhead.moment, direction))

    def _cycle(self, moments: Iterable[Moment], direction: int, nothing: str) -> None:
        found = sorted(moments)
        if found:
            wrapped = found[0 if direction > 0 else -1]
            self.go(navigation.nearest(found, self.playhead.moment, direction) or wrapped)
        else:
            self.tell(nothing)

    def action_finding(self, direction: int) -> None:
        self.playhead.survey(now=True)
        moments, findings = self.playhead.history.moments, self.playhead.landmarks.findings
        self._cycle(
            (moments.of_frame(each.frame) for each in findings), direction, "There are no findings."
        )

    def action_tool(self, direction: int) -> None:
        self.playhead.survey(now=True)
        self._cycle(
            self.playhead.landmarks.failed_tools, direction, "No tool call failed or is open."
        )

    def action_go_to(self) -> None:
        hint = "120, +90s, turn:2, message:7, cursor:VALUE or an ISO time"
        self._ask("Go to", hint, lambda text: self.go(self.playhead.history.moments.resolve(text)))

    def action_play(self) -> None:
        self.playhead.toggle_play(is_live=self.feed.is_live)
        self.repaint(to_end=True)

    def action_speed(self, factor: float) -> None:
        self.playhead.speed = min(64.0, max(0.125, self.playhead.speed * factor))
        if not self.playhead.is_playing:
            self.tell(f"Space plays at ×{self.playhead.speed:g}.")

    def action_start(self) -> None:
        self.go(Moment(0))

    def action_live(self) -> None:
        self.playhead.follow()
        self.repaint(to_end=True)

    def action_mark(self, wanted: bool) -> None:
        self.playhead.mark = self.playhead.moment if wanted else None
        self.action_detail("diff" if wanted else "frame")

    def action_detail(self, mode: str) -> None:
        self.detail_mode = mode
        self.bring_up(self.detail)
        self.detail.scroll_to(y=0, animate=False, immediate=True)
        self.repaint()

    def action_discarded(self) -> None:
        self.shows_discarded = not self.shows_discarded
        self.repaint()

    def action_search(self) -> None:
        def search(text: str) -> None:
            self.hits, self._query = self.feed.history.search(text), text
            self.conversation.words = Query(text).words
            here = 0 if self.playhead.is_following else self.playhead.snapshot.frame
            self._hit = next((n for n, hit in enumerate(self.hits) if hit.frame >= here), 0)
            self.search_text = f"no match for “{inert_line(clip(text, 24))}”"
            self.action_hit(0)

        self._ask("Search", 'words "a phrase" role: tool: status: turn: type: -not', search)

    def action_hit(self, direction: int) -> None:
        if not self.hits:
            self.repaint()
            return
        self._hit = (self._hit + direction) % len(self.hits)
        hit = self.hits[self._hit]
        self.search_text = (
            f"{self._hit + 1:,} of {len(self.hits):,} “{inert_line(clip(self._query, 24))}”"
        )
        self.go(hit.moment(self.playhead.history))
        self.conversation.reveal_hit(hit)

    def action_copy(self, what: str) -> None:
        snapshot = self.playhead.snapshot
        text = snapshot.cursor if what == "cursor" else self.conversation.current_text
        try:
            if what == "frame":
                text = self.playhead.history.frame(snapshot.frame).data.decode(errors="replace")
        except ReplayscopeError as error:
            self.tell(error, is_error=True)
            return
        if text:
            self.app.copy_to_clipboard(inert(text))  # It may well be pasted into a terminal.
        self.tell(f"Copied the {what}." if text else f"There is no {what} here.")

    def show_notes(self) -> None:
        history = self.playhead.history
        try:
            self.playhead.notes = read_notes(history)
        except ReplayscopeError as error:
            self.tell(error, is_error=True)
        self.repaint(has_moved=False)

    def action_note(self) -> None:
        history, (frame, row) = self.playhead.history, self.playhead.moment

        def keep(text: str) -> None:
            add_note(history.source, Annotation(frame, text, row, history.session_id))
            self.show_notes()
            self.tell("The note is kept beside the recording, and will be in its report.")

        self._ask(f"Note at frame {self.playhead.snapshot.frame}", "What happened here?", keep)

    def action_pane(self, direction: int) -> None:
        order = [self.conversation, *self.query("#side RowList").results(RowList)]
        place = order.index(self.focused) if self.focused in order else 0
        chosen = order[(place + direction) % len(order)]
        if isinstance(chosen, RowList):
            self.bring_up(chosen)
        self.minimize()
        self.set_focus(chosen)

    def action_zoom(self) -> None:
        if self.maximized:
            self.minimize()
        elif self.focused:
            self.maximize(self.focused, container=False)
        self.call_after_refresh(self.repaint)

    def action_back(self) -> None:
        if self.maximized:
            self.action_zoom()
        elif self.search_text:
            self.search_text, self.hits, self.conversation.words = "", [], ()
            self.repaint()
        elif len(self.app.screen_stack) > 2:
            self.feed.stop()
            self.app.pop_screen()

    def action_help(self) -> None:
        self.app.push_screen(Help())
