"""Local servers, for use in a `with` block."""

from collections.abc import Iterable, Sequence

from replayscope.api.history import load_all
from replayscope.core.history import History
from replayscope.formats.files import StrPath, collector_paused, expand
from replayscope.server.faults import Faults
from replayscope.server.replay import ReplayServer
from replayscope.server.script import Script, script_of

Servable = StrPath | History | Script


def _scripts(source: Servable) -> list[Script]:
    if isinstance(source, Script):
        return [source]
    if isinstance(source, History):
        return [script_of(source.ledger)]
    return [script_of(history.ledger) for file in expand([source]) for history in load_all(file)]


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
    with collector_paused():
        return ReplayServer(
            [script for each in sources for script in _scripts(each)],
            generation=generation,
            speed=speed,
            faults=faults,
            api_key=api_key,
            host=host,
            port=port,
            retry_ms=retry_ms,
            keepalive=keepalive,
        )
