"""Where each generation keeps things, and the reads that several jobs share."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

from replayscope.capture.recording import Received
from replayscope.core.json_values import Object
from replayscope.core.model.blocks import string_field
from replayscope.core.wording import clip
from replayscope.dialects.nvoken.dialect import TURN_READ
from replayscope.net.client import Answer, Client, LinkError, segment


class Route(NamedTuple):
    generation: int
    path: str
    params: Object


def sessions_path(generation: int | None) -> str:
    return "/v1/conversations" if generation == 3 else "/v1/sessions"


def turns_path(generation: int | None) -> str:
    return "/v1/turns" if generation == 3 else "/v1/invocations"


def session_path(generation: int | None, session_id: str) -> str:
    return f"{sessions_path(generation)}/{segment(session_id)}"


def turn_path(generation: int | None, turn_id: str) -> str:
    return f"{turns_path(generation)}/{segment(turn_id)}"


def likely_families(client: Client, identifier: str = "_") -> tuple[int, ...]:
    """Generations 1 and 2 share their JSON routes. Only generation 3's ids have no prefix."""
    if client.generation:
        return (client.generation,)
    return (1, 3) if "_" in identifier else (3, 1)


def stream_routes(client: Client, session_id: str | None, turn_id: str | None) -> list[Route]:
    routes = []
    for family in likely_families(client, turn_id or session_id or ""):
        session = session_path(family, session_id) if session_id else None
        if family == 3:
            routes.append(Route(3, f"{turn_path(3, turn_id) if turn_id else session}/stream", {}))
        elif turn_id:
            routes.append(Route(1, f"{turn_path(1, turn_id)}/stream", {}))
            routes.append(Route(2, f"{session}/stream", {"invocation_id": turn_id}))
        else:
            routes += [
                Route(1, f"{session}/transcript/stream", {}),
                Route(2, f"{session}/stream", {}),
            ]
    return routes


async def find(client: Client, paths: dict[int, str], params: Object, what: str) -> Answer:
    """Read from whichever family of routes the server has, and remember which that was."""

    async def read(family: int) -> Answer:
        answer = await client.get(paths[family], params)
        client.generation = client.generation or family
        return answer

    return await client.first_found([partial(read, family) for family in paths], what)


async def find_turn(client: Client, turn_id: str) -> Answer:
    paths = {family: turn_path(family, turn_id) for family in likely_families(client, turn_id)}
    return await find(client, paths, {}, f"turn {clip(turn_id)}")


async def find_session(client: Client, session_id: str) -> Answer:
    families = likely_families(client, session_id)
    paths = {family: session_path(family, session_id) for family in families}
    return await find(client, paths, {}, f"session {clip(session_id)}")


@contextmanager
def if_allowed() -> Iterator[None]:
    """For a read that the server may lack, or the key have no right to."""
    try:
        yield
    except LinkError as error:
        if error.status not in (403, 404, 405, 501):
            raise


async def find_family(client: Client) -> None:
    paths = {family: sessions_path(family) for family in likely_families(client)}
    await find(client, paths, {"limit": 1, **client.settings.scope}, "list of sessions")


def session_of(turn: Object) -> str | None:
    return string_field(turn, "session_id") or string_field(turn, "conversation_id")


async def read_turn(client: Client, turn_id: str) -> tuple[Received, object]:
    """The turn and its result as one frame, and a value that changes only if they hold news."""
    path = turn_path(client.generation, turn_id)
    turn, result = await client.ask(path), await client.ask(f"{path}/result")
    frame = Received(TURN_READ, b'{"turn":%s,"result":%s}' % (turn.raw, result.raw))
    latest = result.get("turn") or result.get("invocation")
    states = [(t.get("status"), t.get("attempt")) for t in (turn, latest) if isinstance(t, dict)]
    return frame, (states, newest_sequence(result))


def newest_sequence(page: Object) -> int:
    rows = page.get("messages")
    sequences = (row.get("sequence") for row in rows or () if isinstance(row, dict))
    return max((number for number in sequences if type(number) is int), default=0)


def active_turn(session: object) -> str | None:
    if not isinstance(session, dict):
        return None
    return string_field(session, "active_turn_id") or string_field(session, "active_invocation_id")
