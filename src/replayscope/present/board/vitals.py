"""How a session is doing, in the few numbers that a board shows."""

from collections import Counter
from collections.abc import Hashable, Iterator
from datetime import datetime, timedelta

from msgspec import Struct, structs

from replayscope.core.model.findings import Finding
from replayscope.core.model.usage import prompt_tokens, tokens_in
from replayscope.core.query.history import History
from replayscope.core.query.vanished import vanished_chars
from replayscope.present.conversation.turns import first_words


class Vitals(Struct, frozen=True):
    """It holds nothing of the history, so that can be let go."""

    key: str
    """What opens it."""
    name: str
    prompt: str = ""
    status: str = ""
    remark: str = ""
    """How the recording of it goes, unless that is well."""
    has_failed: bool = False
    """It cannot be recorded or read, and `remark` says why."""
    is_active: bool = False
    is_hanging: bool = False
    heard_at: datetime | None = None
    call_since: datetime | None = None
    """When the oldest open tool call began."""
    frozen_at: datetime | None = None
    """The time at which its ages stand, if nothing is recording it."""
    retries: int = 0
    vanished: int = 0
    failed_tools: int = 0
    failed_turns: int = 0
    errors: int = 0
    warnings: int = 0
    tokens: int | None = None
    words: str = ""
    """More that a filter finds it by."""


def vitals_of(history: History, key: str) -> Vitals:
    last, tools = history.at(), history.tools
    logs, pairs = last.turn_logs, list(tools.pairs(last))
    turns = [last.turn(log) for log in logs]
    running = (call for call, result in pairs if tools.state(last, call, result) == "running")
    began = [time for call in running if (time := history.steps.time_at(call.message.frame))]
    failed = [call.name or "" for call, result in pairs if result and result.is_error]
    findings = [each for each in history.findings if each.severity != "info"]
    severities = Counter(each.severity for each in findings)
    counts = [
        n for t in turns for n in (prompt_tokens(t.usage), tokens_in(t.usage, "output_tokens"))
    ]
    is_active = bool(turns) and not turns[-1].is_final
    is_hanging = is_active and any(each.is_ongoing for each in findings)
    return Vitals(
        key,
        history.session_id or key,
        next(filter(None, map(first_words, reversed(logs[-3:]))), ""),
        (turns[-1].status or "") if turns else "",
        is_active=is_active,
        is_hanging=is_hanging,
        heard_at=last.time,
        call_since=min(began, default=None),
        frozen_at=None if history.present() else last.time,
        retries=sum(len(last.retries_of(log)) for log in logs),
        vanished=sum(vanished_chars(last, log) for log in logs),
        failed_tools=len(failed),
        failed_turns=sum(turn.status == "failed" for turn in turns),
        errors=severities["error"],
        warnings=severities["warning"],
        tokens=sum(filter(None, counts)) if any(n is not None for n in counts) else None,
        words=" ".join({*failed, *(each.code for each in findings)}),
    )


class Observer:
    """Looks at a growing history again only when its vitals can have changed."""

    def __init__(self, history: History, key: str) -> None:
        self.history, self._key = history, key
        self._seen: object = None
        self._vitals = Vitals(key, key)
        self._findings: list[Finding] = []
        self._told: set[Hashable] = set()

    def _is_overdue(self, since: datetime | None, seconds: float) -> int:
        """It goes on counting, since a wait is judged only by the time that was watched."""
        now = self.history.present()
        late = now - since - timedelta(seconds=seconds) if now and since else timedelta(-1)
        return max(-1, late // timedelta(seconds=0.5 if late.total_seconds() < 5 else 5))

    def vitals(self) -> Vitals:
        history, known = self.history, self._vitals
        heard_at = history.steps.time_at(len(history))
        state = (
            len(history.steps),
            known.is_hanging and len(history),
            history.present() is None,
            known.is_active and self._is_overdue(heard_at, history.patience.stall_after),
            self._is_overdue(known.call_since, history.patience.stuck_after),
        )
        if state != self._seen:
            self._seen, self._vitals = state, vitals_of(history, self._key)
            self._findings = history.findings
        return structs.replace(self._vitals, heard_at=heard_at)

    def pass_over_the_past(self) -> None:
        """What a recording already held has been told. A wait that goes on may not have been."""
        self._findings = [each for each in self._findings if not each.is_ongoing]
        list(self.news())
        self._seen = None

    def news(self) -> Iterator[Finding]:
        """Each finding once, though a wait's words and frame change when it ends."""
        findings, self._findings = self._findings, []
        for finding in findings:
            subject = finding.message.partition(") ")[0] * (finding.code != "stall")
            frame = finding.frame + (finding.code == "stall" and finding.is_ongoing)
            identity = (finding.code, frame, finding.turn_id, hash(subject))
            if finding.code != "unfinished-turn" and identity not in self._told:
                self._told.add(identity)
                yield finding
