"""Follows drafts as a browser does: a notification is only a hint to fetch again."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import NamedTuple

from replayscope.capture.files import StrPath
from replayscope.capture.recording import Received, note
from replayscope.core.errors import ReplayscopeError
from replayscope.core.json_values import Object, dumps, load_object
from replayscope.core.model.blocks import string_field
from replayscope.core.model.replies import Delivery
from replayscope.dialects.replies import NOTIFICATION, REPLY
from replayscope.ingest.recorder import Recorder
from replayscope.net.client import Client, LinkError, segment
from replayscope.net.policy import Ending
from replayscope.net.settings import Settings
from replayscope.net.watcher import Watcher

PARTIAL_EVENT = "messagePartial"


@dataclass(frozen=True)
class DraftRoutes:
    """Paths under the base URL, or URLs that begin with it. The defaults are our own server's."""

    events_url: str = "/v1/events"
    draft_url: str = "/v1/drafts/{messageId}"
    message_url: str = "/v1/messages/{messageId}"
    final_event: str = "messageFinal"


class _Notified(NamedTuple):
    seq: int | None = None
    went_back: bool = False
    """Whether a number has fallen since the last fetch, as it does when the agent is retried."""


class DraftFollower(Watcher):
    def __init__(
        self,
        client: Client,
        recorder: Recorder,
        routes: DraftRoutes,
        message_id: str | None,
        *,
        until_idle: bool,
    ) -> None:
        super().__init__(client, recorder)
        self._final_event = routes.final_event
        self._events, self._draft, self._message = (
            _path(client.settings, url)
            for url in (routes.events_url, routes.draft_url, routes.message_url)
        )
        self._only, self._until_idle = message_id, until_idle or message_id is not None
        self._open = {log.id for log in self.history.at().turn_logs if not log.final}
        self._open |= {message_id} if message_id and not self._is_final(message_id) else set()
        self._to_fetch: dict[str, bool] = {}
        """By message, whether its final may exist."""
        self._notified: dict[str, _Notified] = {}
        self._unavailable: set[str] = set()
        self._woken = asyncio.Event()
        self.done = message_id is not None and not self._open

    def _is_final(self, message_id: str) -> bool:
        delivery = self.recorder.deliveries.get(message_id)
        return delivery is not None and delivery.final is not None

    async def connect(self) -> Ending:
        def opened() -> None:
            self.opened(previews=False)
            # Notifications are not replayed, so a final may have been missed in between.
            self._to_fetch |= dict.fromkeys(self._open, True)
            self._woken.set()

        streaming = asyncio.ensure_future(
            self.client.stream(self._events, None, opened, self._take)
        )
        streaming.add_done_callback(lambda _: self._woken.set())
        try:
            while not self.done and (self._woken.is_set() or not streaming.done()):
                await self._woken.wait()
                self._woken.clear()
                await self._fetch_all()
        finally:
            streaming.cancel()
            await asyncio.wait([streaming])
        if not streaming.cancelled():
            streaming.result()
        return Ending("dropped")

    def _take(self, frames: list[Received]) -> bool:
        self.heard()
        for event, data, *_ in frames:
            hint = load_object(data) or {}
            name = event or string_field(hint, "type")
            message_id = string_field(hint, "messageId")
            wanted = message_id and message_id.strip(".") and self._only in (None, message_id)
            if name not in (PARTIAL_EVENT, self._final_event) or not message_id or not wanted:
                continue
            if not self._is_final(message_id):
                self.record([Received(f"{NOTIFICATION}.{name}", data)])
                self._open.add(message_id)
                if type(seq := hint.get("seq")) is int:
                    last, went_back = self._notified.get(message_id, _Notified())
                    self._notified[message_id] = _Notified(seq, went_back or seq < (last or 0))
                is_final = name == self._final_event or self._to_fetch.get(message_id, False)
                self._to_fetch[message_id] = is_final
                self._woken.set()
        return False

    async def _fetch_all(self) -> None:
        while self._to_fetch:
            message_id = next(iter(self._to_fetch))
            may_be_final = self._to_fetch.pop(message_id)
            if self._is_final(message_id):
                continue
            if may_be_final and await self._fetch(self._message, message_id, partial=False):
                self._open.discard(message_id)
                self.done = self._until_idle and not self._open
            else:
                await self._fetch(self._draft, message_id, partial=True)

    async def _fetch(self, template: str, message_id: str, *, partial: bool) -> bool:
        notified = self._notified.get(message_id, _Notified())
        self._notified[message_id] = _Notified(notified.seq)
        try:
            found = await self.client.get(template.replace("{messageId}", segment(message_id)))
        except LinkError as error:
            if error.status not in (403, 404, 410):
                raise
            if partial and message_id not in self._unavailable:
                self._unavailable.add(message_id)
                self.record([note("unavailable", reason=f"draft {message_id}: {error}")])
            return False
        self._unavailable.discard(message_id)
        reply = {"blocks": found.get("content"), **found}
        reply |= {"in_reply_to_delivery_id": message_id, "partial": partial}
        delivery = self.recorder.deliveries.get(message_id) or Delivery()
        if not partial or _numbered(reply, delivery, notified):
            self.record([Received(REPLY, dumps(reply))])
            self.made_progress()
        return True


def _numbered(draft: Object, delivery: Delivery, notified: _Notified) -> bool:
    """Give a draft the numbers that it lacks. False if it is only a late copy of an earlier one."""
    held = delivery.seq or 0
    blocks = draft["blocks"] if isinstance(draft["blocks"], list) else []
    is_earlier = delivery.attempt is not None and delivery.grew_from(blocks)
    is_same = is_earlier and blocks == [block.value for block in delivery.held]
    if "seq" not in draft:
        if is_same or (is_earlier and not notified.went_back and (notified.seq or 0) <= held):
            return False
        # A draft may be newer than its notification, so the same number can come with more.
        draft["seq"] = notified.seq if notified.went_back else max(notified.seq or 0, held + 1)
    is_lower = type(draft["seq"]) is int and draft["seq"] < held
    is_repeat = is_same and draft["seq"] == held
    if "dispatch_seq" not in draft:
        has_restarted = is_lower and (notified.went_back or not is_earlier)
        draft["dispatch_seq"] = (delivery.attempt or 1) + has_restarted
    return draft["dispatch_seq"] != delivery.attempt or not (is_repeat or (is_lower and is_earlier))


def _path(settings: Settings, url: str) -> str:
    path = url.removeprefix(settings.base_url)
    if not path.startswith("/"):
        raise ReplayscopeError(f"{url} is not under the base URL, the only place the key goes")
    return path


@asynccontextmanager
async def following_drafts(
    settings: Settings,
    message_id: str | None,
    out: StrPath | None,
    routes: DraftRoutes,
    *,
    until_idle: bool = False,
) -> AsyncIterator[DraftFollower]:
    if settings.scope:
        raise ReplayscopeError("a reply platform has no tenant or user scope: leave those out")
    async with Client(settings) as client:
        path = settings.recording_path(out, message_id or "drafts")
        with client.recording(path, format="replies") as recorder:
            yield DraftFollower(client, recorder, routes, message_id, until_idle=until_idle)
