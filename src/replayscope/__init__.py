"""A flight recorder and time-travel debugger for AI agent sessions.

Each name is imported when it is first used, so nobody waits for a library that they do not need.
"""

lazy from replayscope.analysis import charts
lazy from replayscope.api.comparing import compare
lazy from replayscope.api.fleet import LiveSessions, afollow_all, follow_all
lazy from replayscope.api.history import Diff, History, Snapshot, diff, load, load_all
lazy from replayscope.api.live import (
    LiveHistory,
    adrain,
    adrain_all,
    afollow,
    afollow_drafts,
    ainvoke,
    asessions,
    awatch,
    drain,
    drain_all,
    follow,
    follow_drafts,
    invoke,
    sessions,
    watch,
)
lazy from replayscope.api.replies import ReplyValidator
lazy from replayscope.api.scanning import Scan, scan
lazy from replayscope.api.serving import serve
lazy from replayscope.api.sharing import export, redact, report
lazy from replayscope.api.traffic import ReplayMismatchError, exchanges, record, replay
lazy from replayscope.core.errors import MixedSessionsError, ReplayscopeError
lazy from replayscope.core.model.findings import Finding
lazy from replayscope.net.drafts import DraftRoutes
lazy from replayscope.net.policy import Policy
lazy from replayscope.net.servers.faults import Faults
lazy from replayscope.net.servers.platform import ReplyPlatform
lazy from replayscope.notebook.sessions import explore

__version__ = "0.1.0"


__all__ = [
    "Diff", "DraftRoutes", "Faults", "Finding", "History", "LiveHistory", "LiveSessions",
    "MixedSessionsError", "Policy", "ReplayMismatchError", "ReplayscopeError", "ReplyPlatform",
    "ReplyValidator", "Scan", "Snapshot", "adrain", "adrain_all", "afollow", "afollow_all",
    "afollow_drafts", "ainvoke", "asessions", "awatch", "charts", "compare", "diff", "drain",
    "drain_all", "exchanges", "explore", "export", "follow", "follow_all", "follow_drafts",
    "invoke", "load", "load_all", "record", "redact", "replay", "report", "scan", "serve",
    "sessions", "watch",
]  # fmt: skip
