"""What the keys of the main screen do."""

from collections.abc import Callable

from textual.binding import Binding
from textual.screen import Screen
from textual.widget import Widget

from replayscope.core.errors import ReplayscopeError
from replayscope.core.query.snapshot import Moment
from replayscope.present.explorer.model import JUMPS, ExplorerModel
from replayscope.present.text import inert
from replayscope.tui.bars import Hints
from replayscope.tui.dialogs import Help, InputDialog, Picker
from replayscope.tui.explorer.conversation import ConversationView
from replayscope.tui.feeds import Feed
from replayscope.tui.lists import RowList

ACTIONS = [
    Binding(keys, action, description, show=False, priority=True)
    for keys, action, description in [
        ("left", "jump('step', -1)", "Step back a frame"),
        ("right", "jump('step', 1)", "Step on a frame"),
        ("comma,shift+left", "jump('durable', -1)", "Previous durable frame"),
        ("full_stop,shift+right", "jump('durable', 1)", "Next durable frame"),
        ("left_square_bracket", "jump('turn', -1)", "Previous turn"),
        ("right_square_bracket", "jump('turn', 1)", "Next turn"),
        ("f", "jump('finding', 1)", "Next finding"),
        ("F", "jump('finding', -1)", "Previous finding"),
        ("t", "jump('tool', 1)", "Next failed or open tool call"),
        ("T", "jump('tool', -1)", "Previous failed or open tool call"),
        ("g", "go_to", "Go to a moment"),
        ("space", "play", "Play or pause"),
        ("plus,equals_sign", "speed(2)", "Play faster"),
        ("minus", "speed(0.5)", "Play slower"),
        ("home", "start", "Go to the start"),
        ("end", "live", "Go live"),
        ("m", "mark(True)", "Mark this moment"),
        ("M", "mark(False)", "Clear the mark"),
        ("d", "detail('diff')", "Diff against the mark"),
        ("r", "detail('raw frame')", "Show the raw frame"),
        ("w", "detail('waterfall')", "Show the waterfall"),
        ("i", "detail('findings')", "List the findings"),
        ("e", "detail('files')", "List the files that were changed"),
        ("o", "detail('context')", "Chart the size of the context"),
        ("x", "discarded", "Show or hide what was discarded or withdrawn"),
        ("s", "source", "Show the source, or render it"),
        ("p", "conversation", "Pick one of several conversations"),
        ("slash", "search", "Search"),
        ("n", "hit(1)", "Next match"),
        ("N", "hit(-1)", "Previous match"),
        ("y", "copy('block')", "Copy the block"),
        ("Y", "copy('frame')", "Copy the frame"),
        ("c", "copy('cursor')", "Copy the cursor"),
        ("a", "note", "Leave, change or remove a note at this moment"),
        ("A", "jump('note', 1)", "Next note"),
        ("tab", "pane(1)", "Next pane"),
        ("shift+tab", "pane(-1)", "Previous pane"),
        ("z", "zoom", "Zoom the pane"),
        ("escape", "back", "End the search or the zoom, close a pane, or go back"),
        ("question_mark", "help", "Help"),
        ("q", "app.quit", "Quit"),
    ]
]
_HINTS = (
    ("?", "help"),
    ("←→", "step"),
    ("f", "finding"),
    ("t", "failed tool"),
    ("/", "search"),
    ("End", "live"),
    ("Tab", "panes"),
    ("e", "files"),
    ("o", "context"),
    ("s", "source"),
    ("m", "mark"),
    ("d", "diff"),
    ("x", "discarded"),
    ("w", "waterfall"),
    ("Space", "play"),
    ("q", "quit"),
)


class Actions(Screen[None]):
    def __init__(self, feed: Feed) -> None:
        super().__init__()
        self.feed, self.model = feed, ExplorerModel(feed.history)
        self.conversation, self.detail = ConversationView(self.model), RowList(id="detail")
        self.hints = Hints(*_HINTS)
        self.detail_mode = "frame"

    def repaint(self, *, to_end: bool = False, has_moved: bool = True) -> None:
        raise NotImplementedError

    def tell(self, message: object, *, is_error: bool = False) -> None:
        self.hints.tell(message, is_error=is_error)

    def go(self, moment: Moment) -> None:
        self.model.go(moment)
        self.repaint(to_end=True)

    def bring_up(self, pane: Widget) -> None:
        """On a narrow screen, the side panes share one place, and only when asked for."""
        if pane.has_class("-shown") or not (isinstance(pane, RowList) or self.has_class("-side")):
            return
        for each in self.query("#side RowList"):
            each.set_class(each is pane, "-shown")
        self.set_class(isinstance(pane, RowList), "-side")
        self.call_after_refresh(self.repaint)

    def _ask(self, title: str, hint: str, then: Callable[[str], None], text: str = "") -> None:
        def answered(answer: str | None) -> None:
            try:
                if answer or (answer == "" and text):
                    then(answer)
            except ReplayscopeError as error:
                self.tell(error, is_error=True)

        self.app.push_screen(InputDialog(title, hint, text), answered)

    def action_jump(self, what: str, direction: int) -> None:
        jump, nothing = JUMPS[what]
        if jump(self.model, direction):
            self.repaint(to_end=True)
        elif nothing:
            self.tell(nothing)

    def action_go_to(self) -> None:
        hint = "120, +90s, turn:2, message:7, cursor:VALUE or an ISO time"
        self._ask("Go to", hint, lambda text: self.go(self.model.history.moments.resolve(text)))

    def action_play(self) -> None:
        self.model.toggle_play(is_live=self.feed.is_live)
        self.repaint(to_end=True)

    def action_speed(self, factor: float) -> None:
        self.model.change_speed(factor)
        if not self.model.is_playing:
            self.tell(f"Space plays at ×{self.model.speed:g}.")

    def action_start(self) -> None:
        self.go(Moment(0))

    def action_live(self) -> None:
        self.model.follow()
        self.repaint(to_end=True)

    def action_mark(self, wanted: bool) -> None:
        self.model.mark = self.model.moment if wanted else None
        self.action_detail("diff" if wanted else "frame")

    def action_detail(self, mode: str) -> None:
        self.detail_mode = mode
        self.bring_up(self.detail)
        if mode == "files":
            self.set_focus(self.detail)
        self.detail.scroll_to(y=0, animate=False, immediate=True)
        self.repaint()

    def action_discarded(self) -> None:
        self.model.shows_discarded = not self.model.shows_discarded
        self.repaint()

    def action_source(self) -> None:
        self.model.shows_source = not self.model.shows_source
        self.repaint()

    def action_conversation(self) -> None:
        threads = self.model.conversations()

        def pick(index: int | None) -> None:
            if index is not None:
                self.model.thread = threads[index - 1].id if index else None
                self.repaint(to_end=True)

        if len(threads) < 2:
            self.tell("This session has one conversation.")
            return
        named = [
            ("all", "every conversation, in time order"),
            *((t.id, t.title or "") for t in threads),
        ]
        self.app.push_screen(Picker("Choose a conversation", named, way_out="back"), pick)

    def action_search(self) -> None:
        def search(text: str) -> None:
            self.model.search(text)
            self.action_hit(0)

        self._ask("Search", 'words "a phrase" role: tool: status: turn: type: -not', search)

    def action_hit(self, direction: int) -> None:
        self.repaint(to_end=self.model.next_hit(direction))
        self.conversation.reveal_hit()

    def action_copy(self, what: str) -> None:
        snapshot = self.model.snapshot
        text = snapshot.cursor if what == "cursor" else self.conversation.current_text
        try:
            if what == "frame":
                text = self.model.history.frame(snapshot.frame).data.decode(errors="replace")
        except ReplayscopeError as error:
            self.tell(error, is_error=True)
            return
        if text:
            self.app.copy_to_clipboard(inert(text))  # It may well be pasted into a terminal.
        self.tell(f"Copied the {what}." if text else f"There is no {what} here.")

    def show_notes(self) -> None:
        try:
            self.model.read_notes()
        except ReplayscopeError as error:
            self.tell(error, is_error=True)
        self.repaint(has_moved=False)

    def action_note(self) -> None:
        def keep(text: str) -> None:
            self.model.write_note(text)
            self.repaint(has_moved=False)
            self.tell(
                "The note is kept, and will be in the report." if text else "The note is gone."
            )

        if self.feed.is_live:  # Or the note would be left at a later frame.
            self.go(self.model.moment)
        here = self.model.notes_here
        hint = "Enter removes the note" if here else "What happened here?"
        self._ask(
            f"Note at frame {self.model.snapshot.frame}", hint, keep, here[-1].text if here else ""
        )

    def action_pane(self, direction: int) -> None:
        order: list[Widget] = [self.conversation, *self.query("#side RowList")]
        place = order.index(self.focused) if self.focused in order else 0
        chosen = order[(place + direction) % len(order)]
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
        is_side_up = self.has_class("-side") and self.has_class("-narrow")
        if self.maximized:
            self.action_zoom()
        elif self.model.query:
            self.model.end_search()
            self.repaint()
        elif is_side_up or self.detail_mode != "frame":
            self.detail_mode = "frame"
            self.bring_up(self.conversation)
            self.set_focus(self.conversation)
            self.repaint()
        elif len(self.app.screen_stack) > 2:
            self.feed.stop()
            self.app.pop_screen()

    def action_help(self) -> None:
        self.app.push_screen(Help())
