"""Where a screen's history comes from, and the truth about whether more is coming."""

import io
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from typing import NamedTuple

from replayscope.api.history import History
from replayscope.api.tailing import Tail
from replayscope.capture.files import naming
from replayscope.core.query.snapshot import Moment
from replayscope.core.wording import count_of, span_text
from replayscope.ingest.loading import choose
from replayscope.present.text import Tone
lazy from replayscope.api.live import LiveHistory


class Feed:
    """A history that is already whole."""

    is_loading = is_live = should_leave = False
    opens_at: Moment | None = None

    def __init__(self, history: History) -> None:
        self.history = history

    def start(self) -> None:
        pass

    def stop(self) -> None:
        pass

    def state(self) -> tuple[Tone, str]:
        return "muted", "end"

    def choices(self) -> Choices | None:
        """Sessions to choose between, once the input has turned out to hold several."""
        return None


class Choice(NamedTuple):
    name: str
    detail: str
    open: Callable[[], Feed]


class Choices(NamedTuple):
    title: str
    items: list[Choice]


class FileFeed(Feed):
    def __init__(
        self,
        path: str,
        session: str | None,
        pipe: io.BufferedReader | None = None,
        *,
        opens_at: str | None = None,
    ):
        self._tail, self._session = Tail(path, pipe), session
        self._asked = session is not None
        if (session is not None or opens_at) and pipe is None:
            self._tail.load()
            with naming(path):
                history = choose(self._tail.histories, session)
                self.opens_at = history.moments.resolve(opens_at) if opens_at else None

    @property
    def history(self) -> History:  # type: ignore[override]
        histories = self._tail.histories
        named = (each for each in histories if each.name == self._session)
        return next(named, histories[0])

    @property
    def is_loading(self) -> bool:  # type: ignore[override]
        return self._tail.is_loading and not self._tail.is_pipe

    @property
    def is_live(self) -> bool:  # type: ignore[override]
        return self._tail.is_loading and self._tail.is_pipe

    def start(self) -> None:
        self._tail.start()

    def stop(self) -> None:
        self._tail.stop()

    def state(self) -> tuple[Tone, str]:
        if self._tail.error:
            return "error", self._tail.error
        if self.is_loading:
            return "warning", f"loading {self._tail.progress or 0:.0%}"
        if self._tail.is_pipe:
            return ("good", "live") if self.is_live else ("muted", "the pipe has closed")
        return (
            ("good", "being recorded") if self.history.present() else ("muted", "watching the file")
        )

    def choices(self) -> Choices | None:
        if self._asked or self.is_loading or len(self._tail.histories) < 2:
            return None
        self._asked = True

        def pick(name: str) -> Feed:
            self._session = name
            return self

        names = [(each.name, len(each)) for each in self._tail.histories]
        items = [Choice(name, count_of(size, "frame"), partial(pick, name)) for name, size in names]
        return Choices(f"{self._tail.name} holds several sessions", items)


class LiveFeed(Feed):
    def __init__(self, live: LiveHistory, *, leave_when_done: bool = False) -> None:
        super().__init__(live)
        self._live, self._leave_when_done = live, leave_when_done

    @property
    def is_live(self) -> bool:  # type: ignore[override]
        return self._live.running

    @property
    def should_leave(self) -> bool:  # type: ignore[override]
        return self._leave_when_done and not self._live.running

    def stop(self) -> None:
        self._live.stop()

    def state(self) -> tuple[Tone, str]:
        status, last = self._live.status, self._live.at()
        if status.state in ("finished", "idle", "connecting"):
            return "muted", str(status)
        if status.state != "live":
            return "error" if status.state == "stopped" else "warning", str(status)
        logs = last.turn_logs
        if not logs or last.final_of(logs[-1]):
            return "muted", "idle"
        silence = (datetime.now(UTC) - last.time).total_seconds() if last.time else 0
        if self._live.auditor.is_stalled(last, silence):
            return "warning", f"stalled: no output for {span_text(silence // 1)}"
        return "good", "live" if silence < 5 else f"live, quiet for {silence:.0f} s"
