"""The facts of one session, each stamped with the frame at which it became true.

Only the fold writes here, and it only appends. `count` is raised last, so a reader on another
thread that looks no further than `count` needs no lock and never sees half a frame.
"""

from array import array
from bisect import bisect_right, insort
from datetime import datetime
from typing import Any, NamedTuple

from replayscope.core.json_values import Object
from replayscope.core.model.events import Change, Compaction, Message, ModelCall, Thread
from replayscope.core.model.facts import (
    NEVER,
    Draft,
    Mark,
    PreviewLog,
    StepKind,
    TurnLog,
    Withdrawn,
    frame_of,
    stamped_by,
)
from replayscope.core.model.findings import Finding
from replayscope.core.model.frames import FrameStore
from replayscope.core.model.state import StateVersion
from replayscope.core.model.traits import Patience, Traits


class Spans[Span: (PreviewLog, Draft)]:
    """Facts that begin and end. Finds those alive at a frame without a scan from the start."""

    def __init__(self) -> None:
        self.all: list[Span] = []
        self._listed_before = [0]
        self._alive: list[list[Span]] = [[]]

    def add(self, span: Span) -> None:
        # Listing the living once per that many additions keeps both memory and lookups linear.
        since = self._listed_before[-1]
        if len(self.all) - since >= max(16, len(self._alive[-1])):
            candidates = self._alive[-1] + self.all[since:]
            self._alive.append([old for old in candidates if old.ended >= span.frame])
            self._listed_before.append(len(self.all))
        self.all.append(span)

    def alive_at(self, frame: int) -> list[Span]:
        begun = stamped_by(self.all, frame)
        listing = max(0, bisect_right(self._listed_before, begun - 1) - 1)
        candidates = self._alive[listing] + self.all[self._listed_before[listing] : begun]
        return [span for span in candidates if span.ended > frame]


class Stamped(NamedTuple):
    frame: int
    value: Any


class Ledger:
    def __init__(self, patience: Patience) -> None:
        self.patience = patience
        self.traits = Traits()
        self.count = 0
        self.frames = FrameStore()
        self.session_id: str | None = None
        self.is_cut_short = False
        self.has_origins = False
        self.has_arrival_times = False
        self.has_deltas = False
        self.times: list[datetime | None] = []
        """Each frame's time: its arrival, else its payload's newest, else the previous frame's."""

        self.messages: list[Message] = []
        self.message_by_sequence: dict[int, Message] = {}
        self.additions: list[Message] = []
        self.additions_by_sequence: dict[int, list[Message]] = {}
        self.withdrawals: list[Withdrawn] = []
        self.withdrawal_by_sequence: dict[int, Withdrawn] = {}
        self.threads: list[Thread] = []
        self.model_calls: list[ModelCall] = []
        self.changes: list[Change] = []
        self.turns: list[TurnLog] = []
        self.turn_by_id: dict[str, TurnLog] = {}
        self.previews: Spans[PreviewLog] = Spans()
        self.drafts: Spans[Draft] = Spans()
        self.compactions: list[Compaction] = []
        self.states: list[StateVersion] = []
        self.findings: list[Finding] = []
        self.marks: list[Mark] = []
        self.sessions: list[Stamped] = []
        self.silences: list[Stamped] = []
        """Long waits between arrivals, in seconds, stamped where they ended."""
        self.mid_cut: list[Stamped] = []
        self.draining: list[Stamped] = []

        self.cursor_frames = array("Q")
        self.cursors: list[str] = []
        self.cursor_by_scope: dict[str | None, str] = {}
        """The newest cursor of the session (None) and of each turn followed alone."""

        self.step_starts = array("Q")
        self.step_kinds: list[StepKind] = []
        """Frames in steps: a run of deltas for one preview is one step, any other frame its own."""

        self.messages_unordered_from = NEVER
        self.turns_unordered_from = NEVER
        self.has_placed_messages = False
        self.one_turn_from = NEVER
        self.whole_session_from = NEVER
        self.highest_sequence = 0

    def turn(self, turn_id: str, frame: int) -> TurnLog:
        log = self.turn_by_id.get(turn_id)
        if log is None:
            log = TurnLog(turn_id, frame, len(self.turns), [], [], self.highest_sequence)
            self.turn_by_id[turn_id] = log
            self.turns.append(log)
        return log

    def report(self, frame: int, code: str, message: str, turn_id: str | None = None) -> None:
        insort(self.findings, Finding(frame, code, message, turn_id), key=frame_of)

    def time_of(self, frame: int) -> datetime | None:
        return self.times[frame - 1] if frame else None

    def step_of(self, frame: int) -> int:
        return bisect_right(self.step_starts, frame) - 1

    def kind_of(self, frame: int) -> StepKind:
        return self.step_kinds[self.step_of(frame)]

    def step_frames(self, step: int) -> range:
        following = step + 1
        end = self.step_starts[following] if following < len(self.step_starts) else NEVER
        return range(self.step_starts[step], min(end, self.count + 1))

    def is_mid_cut(self, frame: int) -> bool:
        return bool(_value_at(self.mid_cut, frame))

    def is_draining(self, frame: int) -> bool:
        return bool(_value_at(self.draining, frame))

    @property
    def has_drained_rows(self) -> bool:
        return "page" in self.step_kinds or any(value for _, value in self.draining)

    def session_at(self, frame: int) -> Object:
        return _value_at(self.sessions, frame) or {}


def _value_at(values: list[Stamped], frame: int) -> Any:
    known = stamped_by(values, frame)
    return values[known - 1].value if known else None
