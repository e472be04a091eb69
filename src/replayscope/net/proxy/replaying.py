"""Answers requests as they were answered before, and goes live at the first that was not."""

import asyncio
import time
from collections.abc import AsyncGenerator, Callable

from replayscope.capture.exchanges import RecordedExchange
from replayscope.core.errors import ReplayscopeError
from replayscope.net.proxy.credentials import Keys, harmless
from replayscope.net.proxy.matching import Matcher
from replayscope.net.proxy.messages import Answerer, Answering, Asking, Unreachable
from replayscope.net.servers.faults import Dice, Faults
from replayscope.net.servers.hosting import Hangup, Refusal

FAULTS = frozenset({"cut", "stall", "429", "503"})
_GRACE = 1.0
"""A client that hung up is given as long again as it waited, and this many seconds."""


class Replayer:
    def __init__(
        self,
        matcher: Matcher,
        live: Answerer | None,
        speed: float,
        faults: Faults,
        complain: Callable[[str], None],
    ) -> None:
        if not speed >= 0:
            raise ReplayscopeError("the speed must be 0 or more")
        self.matcher, self._live, self._speed, self._faults = matcher, live, speed, faults
        self._complain = complain
        self._dice: dict[RecordedExchange, Dice] = {}
        self.mismatches: list[str] = []
        self.divergence: str | None = None

    async def answer(self, asking: Asking) -> Answering:
        if self._live and self.divergence:
            return await self._live(asking)
        began, keys = time.monotonic(), Keys(asking)
        try:
            body = keys.hidden_in(asking.plain_body())
        except ValueError:
            body = b""  # As it was recorded.
        url = "http://here" + keys.hidden_in(asking.target.encode("latin-1")).decode("latin-1")
        asked = self.matcher.question(asking.method, url, body)
        if exchange := self.matcher.find(asked):
            return await self._replay(exchange, began)
        why = self.matcher.why_not(asked)
        if self._live:
            self.divergence = why
            self._complain(f"going live: {why}")
            return await self._live(asking)
        self.mismatches.append(why)
        self._complain(why)
        raise Refusal(400, "replay_mismatch", why, x_should_retry="false")

    async def _wait(self, began: float, seconds: float) -> None:
        await asyncio.sleep(began + seconds / self._speed - time.monotonic() if self._speed else 0)

    async def _replay(self, exchange: RecordedExchange, began: float) -> Answering:
        """A fault does not use the exchange up, so that the client can try again."""
        dice = self._dice.setdefault(exchange, Dice(self._faults, str(exchange.number)))
        dice.refuse_by_chance()
        fault = next((kind for kind in ("cut", "stall") if dice.strikes(kind)), None)
        if not (fault and exchange.pieces):
            fault = None
            del self.matcher.unused[exchange]
        await self._wait(began, exchange.answered_after)
        if exchange.end.how == "unreachable":
            raise Unreachable(exchange.end.reason)
        if not exchange.status:
            await self._end(exchange, began, 0.0)
            raise Hangup
        named = [(k.encode(), v.encode("latin-1", "replace")) for k, v in exchange.headers.items()]
        headers = [
            (k.encode(), v.encode("latin-1")) for k, v in harmless(named).items() if v.isprintable()
        ]
        is_stream = "event-stream" in exchange.headers.get("content-type", "")
        if exchange.end.how == "whole" and not is_stream and exchange.method != "HEAD":
            headers.append((b"content-length", b"%d" % len(exchange.response)))
        return Answering(exchange.status, headers, self._chunks(exchange, began, fault, dice))

    async def _chunks(
        self, exchange: RecordedExchange, began: float, fault: str | None, dice: Dice
    ) -> AsyncGenerator[bytes]:
        last = dice.random.randrange(len(exchange.pieces)) if fault else None
        after = exchange.answered_after
        for number, (after, piece) in enumerate(exchange.pieces):
            await self._wait(began, after)
            if number == last:
                yield dice.torn(piece) if fault == "cut" else b""
                await asyncio.sleep(self._faults.stall_seconds * (fault == "stall"))
                raise Hangup
            yield piece
        await self._end(exchange, began, after)

    async def _end(self, exchange: RecordedExchange, began: float, last_heard: float) -> None:
        if exchange.end.how == "hangup":
            await asyncio.sleep(exchange.ended_after - last_heard + _GRACE)
        else:
            await self._wait(began, exchange.ended_after)
        if exchange.end.how != "whole":
            raise Hangup
