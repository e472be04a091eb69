"""What the core must know of a source, without knowing which format it is."""

from msgspec import Struct


class Traits(Struct, frozen=True):
    format: str = ""
    """What users call it."""
    dialect: str = ""
    """The decoder that its frames need, if they are read again."""
    carries_tool_results: bool = False
    has_server: bool = False
    """Its rows are numbered and kept by a server, so they may come in pages, or again."""
    starts_midway: bool = False
    """Earlier messages are missing, although the numbering starts at 1."""
    tools_that_ask: frozenset[str] = frozenset()
    """Calls of these names wait for a person, so they are never stuck."""
    names_turns: bool = False
    """People know its turns by their ids."""
    folder: str = ""
    """Where the agent worked."""
    branch: str = ""
    is_proxied: bool = False
    """It holds an app's own requests, as they passed."""


class Patience(Struct, frozen=True):
    """The seconds after which a wait is a finding."""

    stall_after: float = 60.0
    stuck_after: float = 120.0


PATIENCE = Patience()
