"""Histories, snapshots, diffs and findings, which can show themselves."""

lazy import altair as alt
lazy import polars as pl

from replayscope.capture.files import StrPath, naming
from replayscope.core.diff import diff as core_diff
from replayscope.core.errors import ReplayscopeError
from replayscope.core.model.findings import Finding
from replayscope.core.model.traits import PATIENCE, Patience
from replayscope.core.query import history as core_history
from replayscope.core.query import snapshot as core_snapshot
from replayscope.core.query.moments import MomentSpec
from replayscope.core.query.search import Hit, Query, search
from replayscope.core.wording import count_of
from replayscope.ingest.loading import choose, read_sessions
from replayscope.present import overview
from replayscope.present.conversation.conversation import Conversation
from replayscope.present.media import plain
from replayscope.present.text import inert_line, joined
from replayscope.present.waterfall import waterfall
lazy from replayscope.analysis.charts import waterfall_chart
lazy from replayscope.analysis.tables import HistoryTables
lazy from replayscope.present.media import html


class Findings(list[Finding]):
    def _repr_html_(self) -> str:
        return html.styled(html.findings_html(self))


class Snapshot(core_snapshot.Snapshot):
    """The state at a moment: `messages`, `turns`, `previews`, `drafts` and `cursor`."""

    def __init__(self, history: History, moment: core_snapshot.Moment) -> None:
        super().__init__(history.moments, moment, history.present())
        self.history = history

    @property
    def findings(self) -> Findings:
        return Findings(self.history.auditor.findings_at(self))

    def search(self, query: str) -> list[Hit]:
        """Blocks, previews and drafts so far that match, such as `refund role:assistant`."""
        return search(self.history, self, Query(query))

    def __repr__(self) -> str:
        return f"<Snapshot {plain.title_line(self.history, self)}>"

    def __str__(self) -> str:
        return plain.as_text(plain.entry_lines(Conversation(self.history, self).entries()))

    def _repr_html_(self) -> str:
        return html.styled(html.conversation_html(self.history, Conversation(self.history, self)))


class History(core_history.History):
    """The frames of one session in arrival order, folded. `len` counts the frames."""

    _tables: HistoryTables | None = None

    def at(self, moment: MomentSpec = -1) -> Snapshot:
        """After N frames, at a time, or at `+90s`, `turn:3`, `message:7` or `cursor:VALUE`."""
        return Snapshot(self, self.moments.resolve(moment))

    @property
    def findings(self) -> Findings:
        return Findings(super().findings)

    def search(self, query: str) -> list[Hit]:
        return self.at().search(query)

    def table(self, name: str) -> pl.DataFrame:
        if self._tables is None or self._tables.frames != len(self):
            self._tables = HistoryTables(self)
        return self._tables.table(name)

    def waterfall(self, turn: int) -> alt.Chart:
        """A chart of the Nth turn: its queueing, attempts, previews and tool calls in time."""
        last = self.at()
        if not 1 <= turn <= len(last.turns):
            raise ReplayscopeError(f"there is no turn {turn}: there are {len(last.turns)}")
        return waterfall_chart(waterfall(self, last, last.turn_logs[turn - 1]), f"Turn {turn}")

    def _title(self) -> str:
        return inert_line(
            joined(self.name, count_of(len(self), "frame"), count_of(len(self.at().turns), "turn"))
        )

    def __repr__(self) -> str:
        return f"<History {self._title()}>"

    def _repr_html_(self) -> str:
        last, findings = self.at(), self.findings
        statuses, calls = [turn.status for turn in last.turns], last.model_calls
        facts = html.facts_html(overview.facts(statuses, calls, len(last.messages), findings))
        return html.styled(
            html.remark(self._title()), facts, html.findings_html(findings, 10) if findings else ""
        )


class Diff(core_diff.Diff):
    """`equal`, and `changes` in the order of the conversation."""

    def __str__(self) -> str:
        return plain.as_text(plain.diff_lines(self))

    def __repr__(self) -> str:
        return plain.as_text(plain.diff_lines(self, 50))

    def _repr_html_(self) -> str:
        return html.styled(html.diff_html(self, 50, 3000))


def load(
    path: StrPath,
    *,
    session: str | None = None,
    stall_after: float = PATIENCE.stall_after,
    stuck_after: float = PATIENCE.stuck_after,
) -> History:
    """Open a file in any format that we read, or `-` for standard input."""
    histories = read_sessions(path, Patience(stall_after, stuck_after))
    with naming(path):
        chosen = choose(histories, session)
    return History(chosen, chosen.source)


def load_all(
    path: StrPath,
    *,
    stall_after: float = PATIENCE.stall_after,
    stuck_after: float = PATIENCE.stuck_after,
) -> list[History]:
    """Every session in a file that may mix several."""
    histories = read_sessions(path, Patience(stall_after, stuck_after))
    return [History(each, each.source) for each in histories]


def as_history(source: core_history.History | StrPath) -> core_history.History:
    return source if isinstance(source, core_history.History) else load(source)


def diff(before: Snapshot | History | StrPath, after: Snapshot | History | StrPath) -> Diff:
    """Two moments of one history, two records of one session, or two different runs."""
    one, other = (
        side if isinstance(side, Snapshot) else as_history(side).at() for side in (before, after)
    )
    return Diff(one, other)
