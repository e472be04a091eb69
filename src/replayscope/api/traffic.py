"""Recording an app's own traffic, and replaying it."""

import logging
import os
from collections.abc import Iterable
from dataclasses import replace

from replayscope.capture.exchanges import RecordedExchange
from replayscope.capture.files import StrPath
from replayscope.core.errors import ReplayscopeError
from replayscope.core.wording import count_of
from replayscope.ingest.exchanges import read_exchanges
from replayscope.net.proxy.matching import Matcher
from replayscope.net.proxy.recording import TrafficRecorder
from replayscope.net.proxy.replaying import FAULTS, Replayer
from replayscope.net.proxy.server import Proxy
from replayscope.net.proxy.upstream import Upstream
from replayscope.net.servers.faults import Faults
from replayscope.present.text import inert


class ReplayMismatchError(ReplayscopeError):
    """The app sent a request that the recording does not hold."""


def _complain(message: str) -> None:
    logging.getLogger("replayscope").warning("replayscope: %s", inert(message))


class Recording(Proxy):
    """Leaving its `with` block raises if the recording could not be written whole."""

    def check(self) -> None:
        if self.recorder and self.recorder.failure:
            raise ReplayscopeError(self.recorder.failure)

    def __exit__(self, *raised: object) -> None:
        self.stop()
        if raised[0] is None:
            self.check()


class Replay(Recording):
    """Leaving its `with` block raises if a request matched nothing."""

    def __init__(
        self, replayer: Replayer, upstream: Upstream | None, out: StrPath | None, port: int
    ) -> None:
        recorder = TrafficRecorder(out, upstream.url, _complain) if upstream and out else None
        super().__init__(replayer.answer, upstream, recorder, port, _complain)
        self._replayer, self.mismatches = replayer, replayer.mismatches

    @property
    def divergence(self) -> str | None:
        """Why it went live, if it has."""
        return self._replayer.divergence

    @property
    def unused(self) -> list[RecordedExchange]:
        return list(self._replayer.matcher.unused)

    def check(self) -> None:
        if self.mismatches:
            count = count_of(len(self.mismatches), "request")
            raise ReplayMismatchError(f"{count} matched nothing. {inert(self.mismatches[0])}")
        super().check()

    def __exit__(self, *raised: object) -> None:
        super().__exit__(*raised)
        if isinstance(raised[1], Exception) and self.mismatches:  # They are likely its cause.
            self.check()


def record(upstream: str, out: StrPath, *, port: int = 0) -> Recording:
    """A proxy to one server that records all that passes. Give its `url` to your client."""
    target = Upstream(upstream)
    recorder = TrafficRecorder(out, target.url, _complain)
    return Recording(target.answer, target, recorder, port, _complain)


def replay(
    source: StrPath,
    *,
    speed: float = 0.0,
    ignore: Iterable[str] = (),
    faults: Faults | Iterable[str] = (),
    seed: int = 0,
    upstream: str | None = None,
    out: StrPath | None = None,
    port: int = 0,
) -> Replay:
    """Answer requests from a recording or a HAR. `speed` 0 is no waiting, 1 as recorded."""
    if (upstream is None) != (out is None):
        raise ReplayscopeError("to go live, give both the upstream and a file for the fork")
    matcher = Matcher(read_exchanges(source), [ignore] if isinstance(ignore, str) else ignore)
    if out is not None and os.path.exists(out) and os.path.samefile(out, source):
        raise ReplayscopeError(f"{out}: it is an input, so it is left as it is")
    if not isinstance(faults, Faults):
        faults = Faults.named([faults] if isinstance(faults, str) else faults, seed=seed)
    if faults.kinds >= Faults.named(["all"]).kinds:
        faults = replace(faults, kinds=FAULTS)
    if others := faults.kinds - FAULTS:
        known = ", ".join(sorted(FAULTS))
        raise ReplayscopeError(f"the fault {min(others)} is only for `serve`: use all, {known}")
    target = None if upstream is None else Upstream(upstream)
    replayer = Replayer(matcher, target.answer if target else None, speed, faults, _complain)
    return Replay(replayer, target, out, port)


def exchanges(source: StrPath) -> list[RecordedExchange]:
    """Each has `method`, `url`, `status`, `headers`, and the bytes of `request` and `response`."""
    return read_exchanges(source)
