"""Keeps to a tenant and a user. Servers before 0.22 ignore the headers that ask for it."""

from replayscope.core.errors import ReplayscopeError
from replayscope.core.json_values import Object
from replayscope.core.wording import clip
from replayscope.net.client import Client
from replayscope.net.nvoken import routes


def require_tenant(client: Client) -> None:
    if client.generation == 3 and client.settings.user and not client.settings.tenant:
        raise ReplayscopeError("this server takes --scope-user only together with --tenant")


def excludes(client: Client, session: Object) -> bool:
    """Whether the session itself says that it is someone else's."""
    return any(session.get(name, value) != value for name, value in client.settings.scope.items())


async def check_session(client: Client, session_id: str | None) -> None:
    """Make sure that a session is within the scope, before any of it is read."""
    wanted = client.settings.scope
    if not wanted:
        return
    session = await routes.find_session(client, session_id) if session_id else {}
    require_tenant(client)
    name = clip(session_id or "of this turn")
    if excludes(client, session):
        raise ReplayscopeError(f"session {name} is outside the given --tenant or --scope-user")
    if client.generation != 3 and (unsaid := wanted.keys() - session.keys()):
        raise ReplayscopeError(
            f"the server does not give the `{min(unsaid)}` of session {name}, so the scope cannot "
            "be kept; leave out --tenant and --scope-user if your key already sets it"
        )
