"""Lists a server's sessions."""

from datetime import datetime
from typing import NamedTuple

from replayscope.core.errors import ReplayscopeError
from replayscope.core.json_values import Object, objects_in
from replayscope.core.model.blocks import string_field
from replayscope.core.times import parse_time
from replayscope.dialects.nvoken.rows import user_of
from replayscope.net.client import Client
from replayscope.net.nvoken import routes, scope
from replayscope.net.paging import pages
from replayscope.net.settings import Settings


class Listed(NamedTuple):
    """A session as the server lists it. `details` is the whole object."""

    id: str
    created_at: datetime | None
    updated_at: datetime | None
    active_status: str | None
    agent: str | None
    user: str | None
    details: Object


def _listed(row: Object) -> Listed:
    created, updated = (parse_time(str(row.get(key))) for key in ("created_at", "updated_at"))
    return Listed(
        str(row.get("id")),
        created,
        updated,
        string_field(row, "active_turn_status") or string_field(row, "active_invocation_status"),
        string_field(row, "agent_id"),
        user_of(row),
        row,
    )


async def list_sessions(
    settings: Settings,
    *,
    since: datetime | None = None,
    until: datetime | None = None,
    agent: str | None = None,
    user: str | None = None,
) -> list[Listed]:
    """The sessions that were in use at some time between `since` and `until`, newest first."""
    async with Client(settings) as client:
        await routes.find_family(client)
        scope.require_tenant(client)
        params: Object = {"user_key": user} | settings.scope
        if user not in (None, params["user_key"]):
            raise ReplayscopeError("--user names someone outside --scope-user")
        wanted = None
        if agent and client.generation == 3:
            # Conversations have no agent in generation 3; their turns do.
            of_agent = {"agent_id": agent} | settings.scope
            wanted = {
                routes.session_of(turn)
                async for page in pages(client, routes.turns_path(3), of_agent)
                for turn in objects_in(page.get("items"))
            }
        elif agent:
            params["agent_id" if agent.startswith(("agent_", "agnt_")) else "agent_key"] = agent
        found = {
            session.id: session
            async for page in pages(client, routes.sessions_path(client.generation), params)
            for session in map(_listed, objects_in(page.get("items")))
            if not scope.excludes(client, session.details)
        }
    return [
        session
        for session in found.values()
        if (wanted is None or session.id in wanted)
        and not (since and session.updated_at and session.updated_at < since)
        and not (until and session.created_at and session.created_at > until)
    ]
