"""The routes of the replay server: scripts, served as the API of one generation."""

from collections.abc import AsyncIterator, Callable, Sequence
from typing import Any

from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from replayscope.core.errors import ReplayscopeError
from replayscope.core.json_values import Object, load_object, objects_in, same_json
from replayscope.core.model.blocks import string_field
from replayscope.core.model.events import FINAL_STATUSES
from replayscope.net.nvoken import routes
from replayscope.net.servers.faults import Dice, Faults
from replayscope.net.servers.hosting import (
    Handler,
    Hangup,
    Hosted,
    Refusal,
    as_json,
    event_stream,
    invalid,
    not_found,
    read_body,
)
from replayscope.net.servers.nvoken.playback import Playback, PlayedTurn
from replayscope.net.servers.nvoken.script import Script
from replayscope.net.servers.nvoken.streams import Stream


class ReplayServer(Hosted):
    """Use it in a `with` block; `url` is its base URL, and `session_id` its first session."""

    def __init__(
        self,
        scripts: Sequence[Script],
        *,
        generation: int | None = None,
        speed: float = 0.0,
        faults: Faults | None = None,
        api_key: str | None = None,
        host: str = "127.0.0.1",
        port: int = 0,
        retry_ms: int = 1000,
        keepalive: float = 15.0,
    ) -> None:
        super().__init__(host, port, api_key)
        self.generation = generation or scripts[0].generation
        if self.generation not in (1, 2, 3) or not speed >= 0:
            raise ReplayscopeError("the generation must be 1, 2 or 3, and the speed 0 or more")
        self._retry_ms, self._keepalive = retry_ms, keepalive
        self._dice = Dice(faults or Faults(), "server")
        self._sessions = {
            script.session_id: Playback(script, self.generation, speed, self._dice.faults)
            for script in scripts
        }
        self._turns = {
            turn.id: (playback, turn)
            for playback in self._sessions.values()
            for turn in playback.turns.values()
        }
        self.session_ids = list(self._sessions)
        self.session_id = self.session_ids[0]
        self.turn_ids = list(self._turns)
        self.admitted: dict[str, tuple[Object, str]] = {}
        """By idempotency key, each body that was admitted and the turn that it got."""

    def routes(self) -> list[tuple[str, str, Handler]]:
        sessions, turns = routes.sessions_path(self.generation), routes.turns_path(self.generation)
        session, turn = sessions + "/{session}", turns + "/{turn}"
        stream = f"{session}/transcript/stream" if self.generation == 1 else f"{session}/stream"
        found: list[tuple[str, str, Handler]] = [
            ("GET", sessions, self._list_sessions),
            ("GET", session, self._read_session),
            ("GET", f"{session}/transcript", self._transcript),
            ("GET", f"{session}/messages", self._messages),
            ("GET", f"{session}/compactions", self._compactions),
            ("GET", stream, self._session_stream),
            ("GET", turns, self._list_turns),
            ("POST", turns, self._admit_turn),
            ("GET", turn, self._read_turn),
            ("GET", f"{turn}/result", self._result),
        ]
        if self.generation > 1:
            found.append(("GET", "/health", self._health))
        if self.generation != 2:
            found.append(("GET", f"{turn}/stream", self._turn_stream))
        return found

    def _session(self, request: Request) -> Playback:
        playback = self._sessions.get(request.path_params["session"])
        if playback is None:
            raise not_found("session")
        playback.dice.refuse_by_chance()
        return playback

    def _turn(self, request: Request) -> tuple[Playback, PlayedTurn]:
        found = self._turns.get(request.path_params["turn"])
        if found is None:
            raise not_found("turn")
        found[0].dice.refuse_by_chance()
        return found

    async def _health(self, request: Request) -> Object:
        return {"status": "ok"}

    async def _list_sessions(self, request: Request) -> Object:
        self._dice.refuse_by_chance()
        wanted = [playback for playback in self._sessions.values() if _passes(playback, request)]
        wanted.sort(key=lambda playback: playback.opening, reverse=True)
        return _listing(request, wanted, Playback.session_object)

    async def _read_session(self, request: Request) -> Object:
        return self._session(request).session_object()

    async def _transcript(self, request: Request) -> Object:
        playback, query = self._session(request), request.query_params
        if self.generation == 3 and "cursor" in query:
            raise invalid("this read takes no cursor")
        playback.start()
        return playback.transcript(query.get("cursor"), query.get("page_token"), _limit(request))

    async def _messages(self, request: Request) -> Object:
        playback = self._session(request)
        messages = playback.messages(playback.position())
        newest_first = self.generation == 2 and request.query_params.get("order") == "desc"
        return _listing(
            request, messages[::-1] if newest_first else messages, playback.wire.message
        )

    async def _compactions(self, request: Request) -> Object:
        return _listing(request, self._session(request).compactions(), dict)

    async def _list_turns(self, request: Request) -> Object:
        self._dice.refuse_by_chance()
        query = request.query_params
        only = query.get("conversation_id") or query.get("session_id")
        statuses = set(query.getlist("status"))
        sessions = (
            [self._sessions[only]]
            if only in self._sessions
            else []
            if only
            else self._sessions.values()
        )
        turns = [
            (playback, turn, position)
            for playback in sessions
            if _passes(playback, request)
            for position in [playback.position()]
            for turn in playback.turns.values()
            if turn.begins_at <= position
            and (statuses & FINAL_STATUSES or not (statuses and turn.has_ended(position)))
            and (not statuses or playback.turn_object(turn, position)["status"] in statuses)
        ]
        turns.sort(key=lambda each: each[0].newness(each[1]))
        return _listing(request, turns[::-1], lambda each: each[0].turn_object(*each[1:]))

    async def _read_turn(self, request: Request) -> Object:
        playback, turn = self._turn(request)
        playback.start()
        return playback.turn_object(turn, playback.position())

    async def _result(self, request: Request) -> Object:
        playback, turn = self._turn(request)
        playback.start()
        return playback.result(turn, playback.position())

    async def _session_stream(self, request: Request) -> Response:
        playback = self._session(request)
        only = request.query_params.get("invocation_id") if self.generation == 2 else None
        if only is not None and only not in playback.turns:
            raise not_found("turn")
        return self._stream(request, playback, playback.turns.get(only or ""))

    async def _turn_stream(self, request: Request) -> Response:
        return self._stream(request, *self._turn(request))

    def _stream(self, request: Request, playback: Playback, turn: PlayedTurn | None) -> Response:
        query = request.query_params
        position = playback.position_of(query.get("cursor", request.headers.get("last-event-id")))
        stream = Stream(playback, position, turn, deltas=query.get("deltas", "").lower() != "false")
        return event_stream(stream.chunks(self._retry_ms, self._keepalive))

    async def _admit_turn(self, request: Request) -> Response:
        """Each new key is given the next turn of the script."""
        self._dice.refuse_by_chance()
        body = load_object(await read_body(request)) or {}
        key = string_field(body, "idempotency_key")
        if not key or len(key) > 255 or "input" not in body:
            raise invalid("the body needs `input` and an `idempotency_key` of 1 to 255 characters")
        for name, generation in (("agent_definition", 1), ("overrides", 2), ("behavior", 3)):
            if name in body and generation != self.generation:
                raise invalid(f"the body may not have `{name}`")
        is_repeat = key in self.admitted
        if not is_repeat:
            self.admitted[key] = (body, self._next_turn(body))
        first_body, turn_id = self.admitted[key]
        if not same_json(first_body, body):
            raise Refusal(409, "idempotency_conflict", "this key was used with another body")
        playback, turn = self._turns[turn_id]
        playback.start()
        if self._dice.strikes("admission", 5 if is_repeat else float("inf")):
            return StreamingResponse(_hang_up(), 202, media_type="application/json")
        position = playback.position() if is_repeat else 0
        return as_json(playback.turn_object(turn, position) | {"deduplicated": is_repeat}, 202)

    def _next_turn(self, body: Object) -> str:
        session_id = routes.session_of(objects_in([body.get("conversation"), body])[0])
        if session_id and session_id not in self._sessions:
            raise not_found("session")
        taken = {turn_id for _, turn_id in self.admitted.values()}
        for turn_id in self._sessions[session_id].turns if session_id else self._turns:
            if turn_id not in taken:
                return turn_id
        raise invalid("every turn of this history has been admitted")


async def _hang_up() -> AsyncIterator[bytes]:
    yield b"{"
    raise Hangup


def _passes(playback: Playback, request: Request) -> bool:
    query, script = request.query_params, playback.script
    agent = query.get("agent_id") or query.get("agent_key")
    keys = (None, script.agent, script.agent.removeprefix("agent_"))
    return playback.has_begun and agent in keys and query.get("user_key") in (None, script.user)


def _limit(request: Request) -> int | None:
    given = request.query_params.get("limit")
    if given is not None and given not in map(str, range(1, 201)):
        raise invalid("`limit` must be from 1 to 200")
    return None if given is None else int(given)


def _listing[T](request: Request, rows: Sequence[T], spell: Callable[[T], Any]) -> Object:
    cursor = request.query_params.get("cursor", "list-0").removeprefix("list-")
    if not (cursor.isascii() and cursor.isdigit() and len(cursor) < 12):
        raise invalid("the cursor is not one of this list's")
    start = int(cursor)
    end = start + (_limit(request) or 100)
    more = end < len(rows)
    items = [spell(row) for row in rows[start:end]]
    return {"items": items, "has_more": more, "next_cursor": f"list-{end}" if more else None}
