"""The errors that a caller would handle differently."""


class ReplayscopeError(Exception):
    """Trouble that one sentence explains."""


class MixedSessionsError(ReplayscopeError):
    """The input holds several sessions, and none was chosen."""

    def __init__(self, message: str, sessions: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.sessions = sessions
