"""A playhead over a history, of which only a window goes to the browser."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import ipywidgets as w
import traitlets

from replayscope.api.history import History, Snapshot
from replayscope.core.errors import ReplayscopeError
from replayscope.core.model.facts import stamped_by
from replayscope.core.query.snapshot import Moment
from replayscope.core.wording import clip
from replayscope.present.conversation.conversation import Conversation
from replayscope.present.explorer.model import ExplorerModel
from replayscope.present.media import html, plain
from replayscope.present.text import inert_line, joined

_POLL_SECONDS = 0.2
_MOST_OPTIONS = 100


class Explorer(w.VBox):  # type: ignore[misc]
    """`moment` is a trait: set it to anything that `history.at` takes, or observe it."""

    moment = traitlets.Any(0)
    mark = traitlets.Any(None)

    def __init__(self, history: History) -> None:
        super().__init__()
        self.history = history
        self._model, self._lock = ExplorerModel(history), threading.RLock()
        self._is_drawing = self._is_closed = False
        self._findings = history.findings
        self._build()
        self._model.axis.refresh()
        self._frames = len(history)
        self.moment = -1
        self._draw()
        self.observe(lambda _: self._draw(), ["moment", "mark"])
        if getattr(history, "running", False):
            self._stop.layout.display = None
            threading.Thread(target=self._keep_up, daemon=True).start()

    def _build(self) -> None:
        def narrow(width: str) -> Any:
            return w.Layout(width=width)

        self.slider = w.IntSlider(readout=False, layout=w.Layout(flex="1", width="auto"))
        self.play = w.Play(interval=120, show_repeat=False)
        w.jslink((self.play, "value"), (self.slider, "value"))
        self.turns, self.findings = (
            w.Dropdown(layout=narrow("190px")),
            w.Dropdown(layout=narrow("240px")),
        )
        self.query = w.Text(
            placeholder="Search, then Enter", continuous_update=False, layout=narrow("190px")
        )
        self._next = w.Button(description="Next match", layout=narrow("100px"))
        self._mark = w.ToggleButton(
            description="Mark", tooltip="Diff against this moment", layout=narrow("70px")
        )
        self.discarded = w.ToggleButton(
            description="Discarded",
            tooltip="Show previews that were never saved",
            layout=narrow("95px"),
        )
        self._stop = w.Button(
            description="Stop following", layout=w.Layout(display="none", width="120px")
        )
        self.status, self.transcript, self.changes = w.HTML(), w.HTML(), w.HTML()
        # In a reversed column the browser keeps the end in view as the text changes.
        scroller = w.Box(
            [self.transcript],
            layout=w.Layout(
                flex="1 1 0", height="440px", overflow="auto", flex_flow="column-reverse"
            ),
        )
        self.transcript.layout = w.Layout(flex="1 0 auto")
        self.changes.layout = w.Layout(
            flex="1 1 0", height="440px", overflow="auto", display="none", margin="0 0 0 16px"
        )
        tools = [
            self.turns,
            self.findings,
            self.query,
            self._next,
            self._mark,
            self.discarded,
            self._stop,
        ]
        self.children = [
            w.HTML(html.stylesheet(), layout=w.Layout(display="none")),
            w.HBox([self.play, self.slider]),
            w.HBox(tools, layout=w.Layout(flex_flow="row wrap")),
            self.status,
            w.HBox([scroller, self.changes]),
        ]
        handlers = {
            self.slider: lambda stop: self._go(self._model.axis.moment_at(stop)),
            self.turns: self._pick_turn,
            self.findings: self._pick_finding,
            self.query: self._search,
            self._mark: lambda on: setattr(self, "mark", self.moment if on else None),
            self.discarded: lambda _: self._draw(),
        }
        for widget, handler in handlers.items():
            widget.observe(lambda change, act=handler: self._from_user(act, change["new"]), "value")
        self._next.on_click(lambda _: self._from_user(self._show_hit, 1))
        self._stop.on_click(lambda _: self.stop())

    def _from_user(self, act: Any, value: Any) -> None:
        with self._lock:
            if not self._is_drawing:
                act(value)

    @traitlets.validate("moment", "mark")
    def _resolve(self, proposal: Any) -> int | Moment | None:
        """A frame number, or a `Moment` where that is reconstructed."""
        if proposal["value"] is None and proposal["trait"].name == "mark":
            return None
        moment = self.history.moments.resolve(proposal["value"])
        return moment if moment.row else moment.frame

    @property
    def snapshot(self) -> Snapshot:
        return self.history.at(self.moment)

    def _go(self, moment: Moment) -> None:
        self.moment = moment

    def _pick_turn(self, number: int) -> None:
        if number:
            self._model.go_to_turn(number - 1)
            self._go(self._model.moment)

    def _pick_finding(self, number: int) -> None:
        if number:
            self._go(self.history.moments.of_frame(self._findings[number - 1].frame))

    def _search(self, text: str) -> None:
        try:
            self._model.go(Moment(0))
            self._model.search(text) if text.strip() else self._model.end_search()
        except ReplayscopeError as error:
            self.status.value = html.boxed(html.remark(str(error)))
            return
        self._show_hit(0)

    def _show_hit(self, direction: int) -> None:
        if self._model.next_hit(direction):
            self._go(self._model.moment)
        self._draw()

    @contextmanager
    def _drawing(self) -> Iterator[None]:
        with self._lock:
            self._is_drawing = True
            try:
                yield
            finally:
                self._is_drawing = False

    def _draw(self) -> None:
        with self._drawing():
            model, snapshot = self._model, self.snapshot
            model.go(snapshot.moment)
            model.mark = None if self.mark is None else self.history.moments.resolve(self.mark)
            model.shows_discarded = self.discarded.value
            self._model.axis.refresh()
            self.slider.max = self.play.max = self._model.axis.last
            if self._model.axis.moment_at(self.slider.value) != snapshot.moment:
                self.play.value = self.slider.value = self._model.axis.stop_of(snapshot.moment)
            self._mark.value = self.mark is not None
            self._offer_choices(snapshot)
            conversation = Conversation(self.history, snapshot, discarded=model.shows_discarded)
            chosen = (model.place_of_hit() or (0, None))[1]
            self.transcript.value = html.boxed(html.window(conversation, chosen=chosen))
            self.changes.layout.display = "none" if self.mark is None else None
            if self.mark is not None:
                self.changes.value = html.boxed(html.diff_html(model.diff(), 10, 400))
            self._show_status()

    def _show_status(self) -> None:
        line = joined(
            plain.title_line(self.history, self.snapshot),
            getattr(self.history, "status", None),
            self._model.search_status,
        )
        self.status.value = html.boxed(html.remark(line))

    def _offer_choices(self, snapshot: Snapshot) -> None:
        """Long lists are offered around the playhead."""
        last = self.history.at()
        turns = _around(len(snapshot.turn_logs), len(last.turn_logs))
        findings = _around(stamped_by(self._findings, snapshot.frame), len(self._findings))
        named = [(f"Turn {n + 1} · {last.turn(last.turn_logs[n]).status}", n + 1) for n in turns]
        coded = [
            (f"{f.frame}: {f.code} · {clip(f.message, 40)}", n + 1)
            for n in findings
            for f in [self._findings[n]]
        ]
        for picker, title, options in (
            (self.turns, "Go to a turn…", named),
            (self.findings, "Go to a finding…" if coded else "No findings", coded),
        ):
            offered = ((title, 0), *((inert_line(label), value) for label, value in options))
            if tuple(picker.options) != offered:
                picker.options = offered
            picker.value = 0

    def _keep_up(self) -> None:
        judged = time.monotonic()
        while not self._is_closed:
            is_running = getattr(self.history, "running", False)
            with self._lock:
                if len(self.history) != self._frames:
                    was_at_end, self._frames = self.moment == self._frames, len(self.history)
                    if time.monotonic() > judged + 2 or not is_running:
                        self._findings, judged = self.history.findings, time.monotonic()
                    if was_at_end:
                        self.moment = self._frames
                    else:
                        self._draw()
                self._show_status()
                if not is_running:
                    self._findings, self._stop.layout.display = self.history.findings, "none"
                    self._draw()
                    return
            time.sleep(_POLL_SECONDS)

    def stop(self) -> None:
        """Stop following, if the history is live. The widget stays."""
        getattr(self.history, "stop", lambda: None)()

    def close(self) -> None:
        self._is_closed = True
        super().close()

    def _repr_mimebundle_(self, **kwargs: Any) -> Any:
        """With HTML beside it, for a saved notebook that is read with no kernel."""
        bundle = super()._repr_mimebundle_(**kwargs)
        return bundle | {"text/plain": repr(self.history), "text/html": self.snapshot._repr_html_()}


def _around(position: int, length: int) -> range:
    start = max(0, position // (_MOST_OPTIONS // 2) - 1) * (_MOST_OPTIONS // 2)
    return range(start, min(length, start + _MOST_OPTIONS + _MOST_OPTIONS // 2))
