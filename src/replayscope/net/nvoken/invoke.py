"""Admits a turn exactly once: the request is on disk before it is sent, and is never rebuilt."""

import asyncio
import shlex
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from replayscope.capture.files import StrPath, naming
from replayscope.capture.recording import Received, note, safe_name
from replayscope.core.errors import ReplayscopeError
from replayscope.core.json_values import Object, dumps, load_object, objects_in
from replayscope.core.model.blocks import string_field
from replayscope.core.model.events import FINAL_STATUSES
from replayscope.core.query.history import History
from replayscope.ingest.recorder import Recorder
from replayscope.net.client import Answer, Client, LinkError, notices
from replayscope.net.nvoken import routes, scope
from replayscope.net.nvoken.admission import Request
from replayscope.net.nvoken.follow import Follower, Start
from replayscope.net.policy import Ending
from replayscope.net.settings import Settings

ACCEPTED = "invocation.accepted"
_WRONG_GENERATION = (400, 403, 404, 405)
"""How a server may refuse another generation's route or body. None of them admits a turn."""


class Invoker(Follower):
    """A follower whose first connection is the admission."""

    def __init__(
        self, client: Client, recorder: Recorder, sent: Object, doubt: Path | None, previews: bool
    ) -> None:
        self._sent, self._doubt = sent, doubt
        self._joins_by_key = "session_key" in (load_object(str(sent.get("body")).encode()) or {})
        self._admitted = self._is_in_doubt = False
        super().__init__(client, recorder, None, None, Start(), previews=previews, until_idle=False)

    def admitted(self, accepted: Object) -> None:
        self._admitted, self._is_in_doubt = True, False
        self.client.generation = accepted.get("generation") or self._sent.get("generation")
        self.aim(routes.session_of(accepted), string_field(accepted, "invocation_id"), Start())
        self.turn_had_ended = string_field(accepted, "status") in FINAL_STATUSES
        if self._doubt:
            self._doubt.unlink(missing_ok=True)

    async def connect(self) -> Ending:
        if not self._admitted:
            self._accept(*await self._admit())
        if self._joins_by_key:  # Only now is it known which session that was.
            await scope.check_session(self.client, self._session_id)
            self._joins_by_key = False
        return await super().connect()

    @property
    def _how_to_resume(self) -> str:
        command = f"replayscope invoke -o {shlex.quote(str(self.recorder.path))}"
        return f"The turn may have been admitted. `{command}` resumes it, and never admits a second"

    def explain(self, error: LinkError) -> ReplayscopeError:
        if self._is_in_doubt:
            return ReplayscopeError(f"{error}. {self._how_to_resume}")
        return super().explain(error)

    async def _admit(self) -> tuple[Answer, int]:
        """Try each generation that the server may be of. It takes the body of at most one."""
        refusals = []
        for form in (self._sent, *objects_in(self._sent.get("otherwise"))):
            try:
                if "body" not in form:
                    raise LinkError(form["problem"], Ending("http", status=404))
                return await self._post(form), form["generation"]
            except LinkError as error:
                if error.status not in _WRONG_GENERATION:
                    raise
                refusals.append(error)
        telling = [error for error in refusals if error.status != 404] or refusals
        said = "; asked as another generation, ".join(dict.fromkeys(map(str, telling)))
        raise LinkError(said, telling[0].ending)

    async def _post(self, form: Object) -> Answer:
        path = routes.turns_path(form["generation"])
        try:
            return await self.client.ask(path, body=str(form["body"]).encode())
        except asyncio.CancelledError:
            self._begin_doubt()
            raise
        except LinkError as error:
            cause, status = error.ending.cause, error.status or 0
            if cause in ("dropped", "stalled", "garbled") or status >= 500 or status == 408:
                self._begin_doubt()
            if cause in ("dropped", "stalled"):
                self.begin()
            raise

    def _begin_doubt(self) -> None:
        if not self._is_in_doubt:
            self._is_in_doubt = True
            notices.warning("no sure answer to the admission. %s", self._how_to_resume)
            if self._doubt:
                with naming(self._doubt):
                    self._doubt.write_text(self._sent["idempotency_key"])

    def _accept(self, turn: Answer, generation: int) -> None:
        turn_id = string_field(turn, "id") or string_field(turn, "invocation_id")
        if not turn_id:
            self._begin_doubt()
            raise LinkError("the answer to the admission names no turn", Ending("garbled"))
        accepted = {
            "type": ACCEPTED,
            "local": True,
            "generation": generation,
            "session_id": routes.session_of(turn),
            "invocation_id": turn_id,
            "status": string_field(turn, "status") or "queued",
            "deduplicated": turn.get("deduplicated", False),
        }
        self.recorder.append([Received(ACCEPTED, dumps(accepted))])
        self.recorder.sync()
        self.admitted(accepted)


def _earlier_request(history: History) -> tuple[Object | None, Object | None]:
    """The request in a recording, and the acceptance that followed it."""
    for frame, request in history.connections.notes("request"):
        later = map(history.frame, range(frame + 1, len(history) + 1))
        return request.details, next((f.payload for f in later if f.event == ACCEPTED), None)
    return None, None


async def _generations(client: Client, request: Request) -> list[int]:
    """Those that the server may be of, likeliest first. The key may not be allowed to ask."""
    if request.continues:
        await scope.check_session(client, request.continues)
    with routes.if_allowed():
        await routes.find_family(client)
    if client.generation == 3:
        scope.require_tenant(client)
        return [3]
    older = [1]
    if request.model:  # Only there do generations 1 and 2 differ, and only 2 has this route.
        older = [1, 2]
        with suppress(LinkError):
            await client.touch("/health")
            older = [2, 1]
    return older if client.generation else [*older, 3]


async def _forms(client: Client, request: Request, key: str) -> Object:
    forms: list[Object] = []
    for generation in await _generations(client, request):
        try:
            body = request.build(key, generation, client.settings.scope)
            forms.append({"generation": generation, "body": body.decode()})
        except ReplayscopeError as error:
            if not forms:
                raise
            forms.append({"generation": generation, "problem": str(error)})
    return forms[0] | {"otherwise": forms[1:] or None}


@asynccontextmanager
async def invoking(
    settings: Settings, request: Request, out: StrPath | None, *, previews: bool = True
) -> AsyncIterator[Invoker]:
    key, doubt, asked_for = request.key, None, settings.scope
    if key is None and settings.recording_path(out, "") != Path(out or ""):
        # Nothing else would tell a rerun that this very request is still in doubt.
        name = safe_name(f"{request.fingerprint} {asked_for}")
        doubt = settings.recording_path(out, name).with_name(f".in-doubt-{name}")
        key = doubt.read_text() if doubt.is_file() else None
    key = key or str(uuid.uuid4())
    async with Client(settings) as client:
        path = settings.recording_path(out, f"invoke-{key}")
        with client.recording(path, session_id=request.continues) as recorder:
            sent, accepted = _earlier_request(recorder.history)
            if sent is None:
                if request.is_empty:
                    raise ReplayscopeError("give the text to send, or --body")
                if len(recorder.history) and not request.continues:
                    raise ReplayscopeError(f"{path}: it records another session; use a new file")
                sent = {"idempotency_key": key, "fingerprint": request.fingerprint}
                sent |= {"scope": asked_for} | await _forms(client, request, key)
                recorder.append([note("request", **sent)])
                recorder.sync()
            elif (not request.is_empty and sent.get("fingerprint") != request.fingerprint) or (
                asked_for and sent.get("scope", asked_for) != asked_for
            ):
                raise ReplayscopeError(f"{path}: it holds another request; use a new file")
            invoker = Invoker(client, recorder, sent, doubt, previews)
            if accepted:
                invoker.admitted(accepted)
            yield invoker
