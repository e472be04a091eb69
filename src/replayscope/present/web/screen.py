"""What a browser's input does to the explorer model, and what the browser must then paint."""

from collections import Counter
from collections.abc import Callable, Hashable
from typing import Any

from replayscope.core.errors import ReplayscopeError
from replayscope.core.query.snapshot import Moment
from replayscope.core.wording import clip, count_of
from replayscope.present.explorer.model import JUMPS, ExplorerModel
from replayscope.present.media import plain
from replayscope.present.text import inert_line, joined
from replayscope.present.web.panes import PANE_HTML, marks_html, own_marks
from replayscope.present.web.viewport import Viewport

View = dict[str, Any]


class BrowserScreen:
    def __init__(self, model: ExplorerModel) -> None:
        self.model, self.viewport = model, Viewport()
        self.pane, self._pane_size, self._notice = "turns", 1, ""
        self._keys: dict[str, Hashable] = {}
        self._scroll_to: Hashable = "end"
        self._painted: View = {}
        self._painted_entries: dict[str, str] = {}

    def forget_what_was_painted(self) -> None:
        self._painted, self._painted_entries, self._scroll_to = {}, {}, "end"

    def moved(self) -> None:
        self.viewport.reset()
        self._scroll_to, self._pane_size = "end", 1

    def act(self, action: str, value: str, *, is_live: bool) -> None:
        model, before, self._notice = self.model, self.model.moment, ""
        try:
            if action in JUMPS:
                jump, nothing = JUMPS[action]
                self._notice = "" if jump(model, int(value)) else nothing
            elif action == "play":
                model.toggle_play(is_live=is_live)
            else:
                _ACTIONS[action](self, value)
        except ReplayscopeError as error:
            self._notice = str(error)
        if model.moment != before or action == "live":
            self.moved()
        if action in ("search", "hit") and not self._notice and (place := model.place_of_hit()):
            self.viewport.around(place[0])
            self._scroll_to = place[1]

    def _seek(self, value: str) -> None:
        if value == "end":
            self.model.follow()
        else:
            self.model.go(self.model.axis.moment_at(int(value)))

    def _search(self, text: str) -> None:
        if not text.strip():
            self.model.end_search()
        elif text == self.model.query:
            self.model.next_hit(1)
        else:
            self.model.search(text)

    def _mark(self, wanted: str) -> None:
        model = self.model
        is_wanted = wanted == "on" or (wanted == "toggle" and model.mark is None)
        model.mark = model.moment if is_wanted else None
        self._show("diff" if is_wanted else self.pane)

    def _show(self, pane: str) -> None:
        self.pane, self._pane_size = pane, 1

    def _more(self, _: str) -> None:
        self._pane_size += 1

    def _toggle(self, entry_id: str) -> None:
        self.model.opened ^= {self._keys.get(entry_id)}
        self.viewport.pin()

    def _toggle_file(self, number: str) -> None:
        for file in self.model.files.at(self.model.snapshot.frame)[int(number) :][:1]:
            self.model.opened ^= {("file", file.path)}

    def _scroll(self, where: str) -> None:
        if where == "first":
            self.viewport.around(0)
            self._scroll_to = "start"
        else:
            (self.viewport.earlier if where == "earlier" else self.viewport.later)()

    def _pick(self, number: str) -> None:
        threads = [None, *(thread.id for thread in self.model.conversations())]
        self.model.thread = threads[int(number)]
        self.moved()

    def _switch(self, name: str) -> None:
        setattr(self.model, name, not getattr(self.model, name))

    def news(self, *, is_live: bool, state: str) -> View:
        """What differs from the last time. `state` says how the following of a session goes."""
        model = self.model
        model.axis.refresh()
        view = self._view(is_live, state) | self._conversation()
        changed = {name: value for name, value in view.items() if self._painted.get(name) != value}
        self._painted = view
        if "entries" in changed:
            painted, self._painted_entries = self._painted_entries, dict(view["entries"])
            changed["entries"] = [
                (n, html if painted.get(n) != html else None) for n, html in view["entries"]
            ]
        scroll_to, self._scroll_to = self._scroll_to, None
        named = (name for name, key in self._keys.items() if key == scroll_to)
        return changed | ({"scroll": next(named, str(scroll_to))} if scroll_to else {})

    def _conversation(self) -> View:
        conversation, uses, entries = self.model.conversation(), Counter[Hashable](), []
        self._keys = {}
        for key, html in self.viewport.draw(conversation, self.model.opened):
            uses[key] += 1  # A turn's heading stands again where turns overlap.
            name = f"{hash((key, uses[key])):x}"
            self._keys[name] = key
            entries.append((name, html))
        shown = self.viewport.shown
        return {"entries": entries, "earlier": shown.start, "later": len(conversation) - shown.stop}

    def _view(self, is_live: bool, state: str) -> View:
        model, axis = self.model, self.model.axis
        news, threads = len(model.history) - model.left_at, model.conversations()
        back = f"{news:,} new, back to live" if news > 0 else "Back to live"
        playing = model.is_playing and f"playing ×{model.speed:g}"
        named = [f"{thread.id}: {clip(thread.title or '', 40)}" for thread in threads]
        pressed = {
            "play": model.is_playing,
            "live": model.is_following,
            "mark toggle": model.mark is not None,
            "discarded": model.shows_discarded,
            "source": model.shows_source,
            f"pane {self.pane}": True,
        }
        return {
            "stop": axis.last if model.is_following else axis.stop_of(model.moment),
            "last": axis.last,
            "marks": marks_html(model.landmarks, range(axis.last + 1), own_marks(model)),
            "status": inert_line(
                joined(plain.title_line(model.history, model.snapshot), playing, state)
            ),
            "notice": inert_line(self._notice),
            "matches": inert_line(model.search_status),
            "words": model.words,
            "live": ("● Following" if model.is_following else back) if is_live else "",
            "pressed": [name for name, is_pressed in pressed.items() if is_pressed],
            "threads": [f"All {count_of(len(named), 'conversation')}", *map(inert_line, named)]
            * (len(named) > 1),
            "thread": next((n for n, each in enumerate(threads, 1) if each.id == model.thread), 0),
            "side": PANE_HTML[self.pane](model, self._pane_size),
        }


_ACTIONS: dict[str, Callable[[BrowserScreen, str], object]] = {
    "seek": BrowserScreen._seek,
    "go": lambda screen, text: screen.model.go(screen.model.history.moments.resolve(text)),
    "go-turn": lambda screen, index: screen.model.go_to_turn(int(index)),
    "start": lambda screen, _: screen.model.go(Moment(0)),
    "live": lambda screen, _: screen.model.follow(),
    "speed": lambda screen, factor: screen.model.change_speed(float(factor)),
    "search": BrowserScreen._search,
    "hit": lambda screen, direction: screen.model.next_hit(int(direction)),
    "mark": BrowserScreen._mark,
    "pane": BrowserScreen._show,
    "more": BrowserScreen._more,
    "toggle": BrowserScreen._toggle,
    "file": BrowserScreen._toggle_file,
    "scroll": BrowserScreen._scroll,
    "thread": BrowserScreen._pick,
    "discarded": lambda screen, _: screen._switch("shows_discarded"),
    "source": lambda screen, _: screen._switch("shows_source"),
}
