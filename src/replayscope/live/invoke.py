"""Admits a turn exactly once: the request is on disk before it is sent, and is never rebuilt."""

import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import astuple, dataclass
from hashlib import sha256

from replayscope.core.blocks import string_field
from replayscope.core.errors import ReplayscopeError
from replayscope.core.events import FINAL_STATUSES, Note
from replayscope.core.ledger import Ledger
from replayscope.core.values import Object, dumps, load_object
from replayscope.formats.files import StrPath
from replayscope.formats.recording import Received, Recorder, note
from replayscope.live import routes
from replayscope.live.client import Answer, Client, LinkError
from replayscope.live.follow import Follower, Start
from replayscope.live.policy import Ending
from replayscope.live.settings import Settings

ACCEPTED = "invocation.accepted"


@dataclass(frozen=True)
class Request:
    """What to ask: text with the few fields around it, or a whole JSON body."""

    text: str | None = None
    body: bytes | None = None
    agent: str | None = None
    session_id: str | None = None
    model: str | None = None
    idempotency_key: str | None = None

    def __post_init__(self) -> None:
        if self.text is not None and self.body is not None:
            raise ReplayscopeError("give text or a JSON body, not both")
        if self.body is not None and load_object(self.body) is None:
            raise ReplayscopeError("the body is not a JSON object")
        own = self._own_key
        if own and self.idempotency_key and own != self.idempotency_key:
            raise ReplayscopeError("the body already has another idempotency key")

    @property
    def _own_key(self) -> str | None:
        return string_field(load_object(self.body or b"") or {}, "idempotency_key")

    @property
    def is_empty(self) -> bool:
        return self.text is None and self.body is None

    @property
    def fingerprint(self) -> str:
        return sha256(repr(astuple(self)).encode()).hexdigest()[:16]

    def key(self) -> str:
        return self.idempotency_key or self._own_key or str(uuid.uuid4())

    def build(self, key: str, generation: int | None, tenant: str | None) -> bytes:
        if self.body is not None:
            given = load_object(self.body) or {}
            return self.body if self._own_key else dumps(given | {"idempotency_key": key})
        if not self.agent:
            raise ReplayscopeError("say which agent to invoke, with --agent")
        body: Object = {"idempotency_key": key, "input": self.text}
        if generation != 3:
            body["agent_key"] = self.agent
            body |= {"session_id": self.session_id} if self.session_id else {}
            return dumps(body | ({"agent_definition": {"model": self.model}} if self.model else {}))
        if not tenant:
            raise ReplayscopeError("this server admits a turn only for a tenant: pass --tenant")
        agent = {"owner_kind": "app", "agent_key": self.agent, "revision": "current"}
        body |= {"tenant_key": tenant, "behavior": {"kind": "agent", "agent": agent}}
        body["conversation"] = (
            {"mode": "continue", "conversation_id": self.session_id}
            if self.session_id
            else {"mode": "new", "owner": {"kind": "tenant"}}
        )
        return dumps(body)


class Invoker(Follower):
    """A follower whose first connection is the admission."""

    def __init__(self, client: Client, recorder: Recorder, sent: Object, previews: bool) -> None:
        self._sent = sent
        self._admitted = False
        client.generation = sent.get("generation")
        super().__init__(client, recorder, None, None, Start(), previews=previews, until_idle=False)

    def admitted(self, accepted: Object) -> None:
        self._admitted = True
        self.aim(routes.session_of(accepted), string_field(accepted, "invocation_id"), Start())
        self.turn_had_ended = string_field(accepted, "status") in FINAL_STATUSES

    async def connect(self) -> Ending:
        if not self._admitted:
            self._accept(await self._post())
        return await super().connect()

    async def _post(self) -> Answer:
        path = routes.turns_path(self.client.generation)
        try:
            return await self.client.ask(path, body=str(self._sent["body"]).encode())
        except LinkError as error:
            if error.ending.cause in ("dropped", "stalled"):
                self.begin()  # The turn may exist now, so giving up would lose it.
            raise

    def _accept(self, turn: Answer) -> None:
        turn_id = string_field(turn, "id") or string_field(turn, "invocation_id")
        if not turn_id:
            raise ReplayscopeError("the server's answer to the admission names no turn")
        accepted = {
            "type": ACCEPTED,
            "local": True,
            "session_id": routes.session_of(turn),
            "invocation_id": turn_id,
            "status": string_field(turn, "status") or "queued",
            "deduplicated": turn.get("deduplicated", False),
        }
        self.recorder.append([Received(ACCEPTED, dumps(accepted))])
        self.recorder.sync()
        self.admitted(accepted)


def _earlier_request(ledger: Ledger) -> tuple[Object | None, Object | None]:
    """The request in a recording, and the acceptance that followed it."""
    for frame, event in ledger.marks:
        if isinstance(event, Note) and event.kind == "request":
            later = map(ledger.frames.get, range(frame + 1, ledger.count + 1))
            return event.details, next((f.payload for f in later if f.event == ACCEPTED), None)
    return None, None


@asynccontextmanager
async def invoking(
    settings: Settings, request: Request, out: StrPath | None, *, previews: bool = True
) -> AsyncIterator[Invoker]:
    key = request.key()
    async with Client(settings) as client:
        path = settings.recording_path(out, f"invoke-{key}")
        with client.recording(path, session_id=request.session_id) as recorder:
            sent, accepted = _earlier_request(recorder.ledger)
            if sent is None:
                if request.is_empty:
                    raise ReplayscopeError("give the text to send, or --body")
                if recorder.ledger.count and not request.session_id:
                    raise ReplayscopeError(f"{path}: it records another session; use a new file")
                await routes.find_family(client)
                sent = {
                    "idempotency_key": key,
                    "generation": client.generation,
                    "fingerprint": request.fingerprint,
                    "body": request.build(key, client.generation, settings.tenant).decode(),
                }
                recorder.append([note("request", **sent)])
                recorder.sync()
            elif not request.is_empty and sent.get("fingerprint") != request.fingerprint:
                raise ReplayscopeError(f"{path}: it holds another request; use a new file")
            invoker = Invoker(client, recorder, sent, previews)
            if accepted:
                invoker.admitted(accepted)
            yield invoker
