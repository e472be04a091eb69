"""What to ask of an agent, spelt as each generation takes it."""

import re
from dataclasses import astuple, dataclass
from hashlib import sha256

from replayscope.core.errors import ReplayscopeError
from replayscope.core.json_values import Object, dumps, load_object, objects_in
from replayscope.core.model.blocks import string_field
from replayscope.net.nvoken import routes


@dataclass(frozen=True)
class Request:
    """Text with the few fields around it, or a whole JSON body."""

    text: str | None = None
    body: bytes | None = None
    agent: str | None = None
    session_id: str | None = None
    model: str | None = None
    idempotency_key: str | None = None

    def __post_init__(self) -> None:
        if self.model is not None and not re.fullmatch(r"[^/]+/.+", self.model):
            raise ReplayscopeError("--model must be a provider and an id, such as acme/m1")
        if self.body is None:
            return
        if self.text is not None:
            raise ReplayscopeError("give text or a JSON body, not both")
        if load_object(self.body) is None:
            raise ReplayscopeError("the body is not a JSON object")
        if self.agent or self.model:
            raise ReplayscopeError("a body is sent as it is: name the agent and the model in it")
        if self.session_id not in (None, self.continues):
            raise ReplayscopeError("a body is sent as it is, and this one names no such session")
        if self.idempotency_key and self._own_key not in (None, self.idempotency_key):
            raise ReplayscopeError("the body already has another idempotency key")

    @property
    def _given(self) -> Object:
        return load_object(self.body or b"") or {}

    @property
    def _own_key(self) -> str | None:
        return string_field(self._given, "idempotency_key")

    @property
    def key(self) -> str | None:
        return self.idempotency_key or self._own_key

    @property
    def continues(self) -> str | None:
        """The session that the turn is to join."""
        if self.body is None:
            return self.session_id
        return routes.session_of(objects_in([self._given.get("conversation"), self._given])[0])

    @property
    def is_empty(self) -> bool:
        return self.text is None and self.body is None

    @property
    def fingerprint(self) -> str:
        return sha256(repr(astuple(self)).encode()).hexdigest()[:16]

    def build(self, key: str, generation: int, scope: Object) -> bytes:
        """Raises if that generation cannot be asked for all of it."""
        if self.body is not None:
            given = self._given
            for name in scope.keys() & given.keys():
                if given[name] != scope[name]:
                    raise ReplayscopeError(f"the body's `{name}` is outside the given scope")
            whole = given | scope | {"idempotency_key": key}
            return self.body if whole == given else dumps(whole)
        if not self.agent:
            raise ReplayscopeError("say which agent to invoke, with --agent")
        body = {"idempotency_key": key, "input": self.text, **scope}
        return dumps(body | (self._newest(scope) if generation == 3 else self._older(generation)))

    def _older(self, generation: int) -> Object:
        body: Object = {"agent_key": self.agent}
        if self.session_id:
            body["session_id"] = self.session_id
        if self.model:
            body["agent_definition" if generation == 1 else "overrides"] = {"model": self.model}
        return body

    def _newest(self, scope: Object) -> Object:
        if self.model:
            raise ReplayscopeError("this server takes no --model for an agent's turn: leave it out")
        if "tenant_key" not in scope:
            raise ReplayscopeError("this server admits a turn only for a tenant: pass --tenant")
        agent = {"owner_kind": "app", "agent_key": self.agent, "revision": "current"}
        user = scope.get("user_key")
        owner = {"kind": "user", "user_key": user} if user else {"kind": "tenant"}
        conversation = (
            {"mode": "continue", "conversation_id": self.session_id}
            if self.session_id
            else {"mode": "new", "owner": owner}
        )
        return {"behavior": {"kind": "agent", "agent": agent}, "conversation": conversation}
