"""Local servers, for use in a `with` block."""

from collections.abc import Iterable, Sequence
from itertools import chain

from replayscope.api.history import load_all
from replayscope.capture.files import StrPath
from replayscope.capture.folders import expand
from replayscope.core.errors import ReplayscopeError
from replayscope.core.query.history import History
from replayscope.core.wording import clip
from replayscope.net.servers.faults import Faults
from replayscope.net.servers.nvoken.replay import ReplayServer
from replayscope.net.servers.nvoken.script import Script, script_of

Servable = StrPath | History | Script


def _script_of(history: History) -> Script:
    if history.traits.is_proxied and not history.traits.has_server:
        raise ReplayscopeError(
            f"{history.source}: it holds an app's own traffic; answer that app with `replay`"
        )
    return script_of(history)


def _named_scripts(source: Servable) -> list[tuple[str, Script]]:
    if isinstance(source, Script):
        return [("a script", source)]
    if isinstance(source, History):
        return [(source.source or "a history", _script_of(source))]
    return [(file, _script_of(each)) for file in expand([source]) for each in load_all(file)]


def _scripts(sources: Iterable[Servable]) -> list[Script]:
    found: dict[str, tuple[str, Script]] = {}
    for name, script in chain.from_iterable(map(_named_scripts, sources)):
        if script.session_id in found:
            raise ReplayscopeError(
                f"{found[script.session_id][0]} and {name} would both be the same session, "
                f"{clip(script.session_id)}; serve one of them"
            )
        found[script.session_id] = name, script
    return [script for _, script in found.values()]


def serve(
    source: Servable | Sequence[Servable],
    *,
    generation: int | None = None,
    speed: float = 0.0,
    faults: Faults | Iterable[str] = (),
    seed: int = 0,
    api_key: str | None = None,
    host: str = "127.0.0.1",
    port: int = 0,
    retry_ms: int = 1000,
    keepalive: float = 15.0,
) -> ReplayServer:
    """Serve files, folders or histories as the real API. `speed` 0 is no waiting, 1 as recorded."""
    sources = source if isinstance(source, Sequence) and not isinstance(source, str) else [source]
    if not isinstance(faults, Faults):
        faults = Faults.named([faults] if isinstance(faults, str) else faults, seed=seed)
    return ReplayServer(
        _scripts(sources),
        generation=generation,
        speed=speed,
        faults=faults,
        api_key=api_key,
        host=host,
        port=port,
        retry_ms=retry_ms,
        keepalive=keepalive,
    )
