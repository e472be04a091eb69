"""Finds new work from the list of turns, which is the only list that shows it in order."""

from collections.abc import Iterable
from itertools import islice

from replayscope.core.json_values import Object, objects_in
from replayscope.net.client import Client
from replayscope.net.nvoken import routes, scope
from replayscope.net.paging import pages

_PAGE, _REMEMBERED = 50, 1000
_ACTIVE = ["queued", "running", "waiting"]


class Discovery:
    def __init__(self, client: Client, params: Object, seen: Iterable[str] | None) -> None:
        """With nothing `seen` yet, the turns that are there at the first poll are no news."""
        self._client, self._params = client, params
        self._path = routes.turns_path(client.generation)
        self._has_begun = seen is not None
        self.seen = dict.fromkeys(seen or ())
        """The newest turns' ids, newest first. They hold our place with no use of a clock."""

    async def new_turns(self) -> list[Object]:
        """Those that began since the last poll, even if they have ended too."""
        listed: list[Object] = []
        async for page in pages(self._client, self._path, self._params, _PAGE):
            listed += (items := objects_in(page.get("items")))
            if not self._has_begun or any(str(turn["id"]) in self.seen for turn in items):
                break
        ids = [str(turn["id"]) for turn in listed]
        known = [place for place, each in enumerate(ids) if each in self.seen]
        # A turn may be listed late, among known ones. Those after the last known one are old.
        end = known[-1] if known else len(ids) * self._has_begun
        new = [turn for turn in listed[:end] if str(turn["id"]) not in self.seen]
        self.seen = dict.fromkeys(islice(dict.fromkeys([*ids, *self.seen]), _REMEMBERED))
        self._has_begun = True
        return self._in_scope(new)

    async def active_turns(self) -> list[Object]:
        """An old turn may come alive again, and no order shows that."""
        listed = pages(self._client, self._path, self._params | {"status": _ACTIVE})
        return self._in_scope([t async for page in listed for t in objects_in(page.get("items"))])

    def _in_scope(self, turns: list[Object]) -> list[Object]:
        return [turn for turn in turns if not scope.excludes(self._client, turn)]
