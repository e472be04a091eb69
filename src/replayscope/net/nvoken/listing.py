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


def as_listed(row: Object) -> Listed:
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


class Filters(NamedTuple):
    """Sessions that were in use at some time between `since` and `until`."""

    since: datetime | None = None
    until: datetime | None = None
    agent: str | None = None
    user: str | None = None

    def of_turns(self, client: Client) -> Object:
        """As a list of turns takes them."""
        scope.require_tenant(client)
        params: Object = {"user_key": self.user} | client.settings.scope
        if self.user not in (None, params["user_key"]):
            raise ReplayscopeError("--user names someone outside --scope-user")
        if self.agent:
            is_id = client.generation == 3 or self.agent.startswith(("agent_", "agnt_"))
            params["agent_id" if is_id else "agent_key"] = self.agent
        return params

    def admits(self, session: Listed) -> bool:
        return not (self.since and session.updated_at and session.updated_at < self.since) and not (
            self.until and session.created_at and session.created_at > self.until
        )


async def list_sessions(settings: Settings, filters: Filters) -> list[Listed]:
    async with Client(settings) as client:
        await routes.find_family(client)
        return await listed_by(client, filters)


async def listed_by(client: Client, filters: Filters) -> list[Listed]:
    """Newest first."""
    params, wanted = filters.of_turns(client), None
    if filters.agent and client.generation == 3:
        # Conversations have no agent in generation 3; their turns do.
        of_agent = {"agent_id": params.pop("agent_id")} | client.settings.scope
        wanted = {
            routes.session_of(turn)
            async for page in pages(client, routes.turns_path(3), of_agent)
            for turn in objects_in(page.get("items"))
        }
    found = {
        session.id: session
        async for page in pages(client, routes.sessions_path(client.generation), params)
        for session in map(as_listed, objects_in(page.get("items")))
        if not scope.excludes(client, session.details)
    }
    return [s for s in found.values() if (wanted is None or s.id in wanted) and filters.admits(s)]
