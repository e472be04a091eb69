"""A flight recorder and time-travel debugger for AI agent sessions."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from replayscope.analysis import charts
    from replayscope.api.comparing import compare
    from replayscope.api.fleet import LiveSessions, afollow_all, follow_all
    from replayscope.api.history import Diff, History, Snapshot, diff, load, load_all
    from replayscope.api.live import (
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
    from replayscope.api.replies import ReplyValidator
    from replayscope.api.scanning import Scan, scan
    from replayscope.api.serving import serve
    from replayscope.api.sharing import export, redact, report
    from replayscope.api.traffic import ReplayMismatchError, exchanges, record, replay
    from replayscope.core.errors import MixedSessionsError, ReplayscopeError
    from replayscope.core.model.findings import Finding
    from replayscope.net.drafts import DraftRoutes
    from replayscope.net.policy import Policy
    from replayscope.net.servers.faults import Faults
    from replayscope.net.servers.platform import ReplyPlatform
    from replayscope.notebook.sessions import explore

# Names are imported when first used, so that no command pays for libraries that it does not need.
_HOMES = {
    "api.comparing": "compare",
    "api.fleet": "LiveSessions afollow_all follow_all",
    "api.history": "Diff History Snapshot diff load load_all",
    "api.live": "LiveHistory adrain adrain_all afollow afollow_drafts ainvoke asessions awatch "
    "drain drain_all follow follow_drafts invoke sessions watch",
    "api.replies": "ReplyValidator",
    "api.scanning": "Scan scan",
    "api.serving": "serve",
    "api.sharing": "export redact report",
    "api.traffic": "ReplayMismatchError exchanges record replay",
    "core.errors": "MixedSessionsError ReplayscopeError",
    "core.model.findings": "Finding",
    "net.drafts": "DraftRoutes",
    "net.policy": "Policy",
    "notebook.sessions": "explore",
    "net.servers.faults": "Faults",
    "net.servers.platform": "ReplyPlatform",
}

__all__ = [
    "Diff", "DraftRoutes", "Faults", "Finding", "History", "LiveHistory", "LiveSessions",
    "MixedSessionsError", "Policy", "ReplayMismatchError", "ReplayscopeError", "ReplyPlatform",
    "ReplyValidator", "Scan", "Snapshot", "adrain", "adrain_all", "afollow", "afollow_all",
    "afollow_drafts", "ainvoke", "asessions", "awatch", "charts", "compare", "diff", "drain",
    "drain_all", "exchanges", "explore", "export", "follow", "follow_all", "follow_drafts",
    "invoke", "load", "load_all", "record", "redact", "replay", "report", "scan", "serve",
    "sessions", "watch",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    if name == "charts":
        return import_module("replayscope.analysis.charts")
    for module, names in _HOMES.items():
        if name in names.split():
            value = globals()[name] = getattr(import_module(f"replayscope.{module}"), name)
            return value
    raise AttributeError(f"module 'replayscope' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
