"""The app: which screen comes first, and the command palette."""

import asyncio
from collections.abc import Iterable
from functools import partial
from typing import Any, ClassVar

from textual import on
from textual.app import App, SystemCommand
from textual.binding import Binding, BindingType
from textual.screen import Screen

from replayscope.core.errors import ReplayscopeError
from replayscope.tui.board import BoardScreen, Watching
from replayscope.tui.comparison import Comparison, ComparisonScreen
from replayscope.tui.dialogs import SessionPicker
from replayscope.tui.explorer.actions import ACTIONS
from replayscope.tui.explorer.screen import ExplorerScreen
from replayscope.tui.feeds import Choices, Feed

Opening = Feed | Choices | Comparison | Watching


class ReplayscopeApp(App[None]):
    TITLE = "replayscope"
    CSS_PATH = "app.tcss"
    ALLOW_SELECT = False
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (110, "-wide")]  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+c", "quit", show=False, priority=True)]

    def __init__(self, opening: Opening) -> None:
        super().__init__()
        self._opening = opening
        self._feeds: list[Feed] = []

    def on_mount(self) -> None:
        self._open(self._opening)

    def on_unmount(self) -> None:
        for feed in self._feeds:
            feed.stop()

    def _open(self, opening: Opening) -> None:
        if isinstance(opening, Choices):
            self.push_screen(SessionPicker(opening))
        elif isinstance(opening, Watching):
            self.push_screen(BoardScreen(opening))
        elif isinstance(opening, Comparison):
            self.push_screen(ComparisonScreen(opening))
        elif opening in self._feeds:
            self.pop_screen()
        else:
            self._feeds = [opening]  # Leaving an explorer has stopped its feed.
            self.push_screen(ExplorerScreen(opening))

    @on(ExplorerScreen.Mixed)
    def _mixed(self, event: ExplorerScreen.Mixed) -> None:
        self._open(event.choices)

    @on(SessionPicker.Opened)
    async def _picked(self, event: SessionPicker.Opened) -> None:
        try:
            self._open(await asyncio.to_thread(event.choice.open))
        except ReplayscopeError as error:
            event.hints.tell(error, is_error=True)

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        if isinstance(screen, ExplorerScreen):
            for binding in ACTIONS:
                key = self.get_key_display(binding.with_key(binding.key.split(",")[0]))
                run = partial(screen.run_action, binding.action)
                yield SystemCommand(binding.description, key.replace("[", "\\["), run)
        yield SystemCommand("Theme", "Light, dark and others", self.action_change_theme)
        yield SystemCommand("Screenshot", "Save the screen as SVG", self.deliver_screenshot)
