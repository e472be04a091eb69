"""Walks a server's pages, and refuses what is no page or would never end."""

from collections.abc import AsyncIterator

from replayscope.core.errors import ReplayscopeError
from replayscope.core.json_values import Object, dumps
from replayscope.core.model.blocks import string_field
from replayscope.net.client import Answer, Client, Params

PAGE_SIZE = 200
_MOST_FRUITLESS_PAGES = 100


def as_transcript_page(answer: Answer, path: str) -> Answer:
    if not isinstance(answer.get("messages", False), list | None):
        raise ReplayscopeError(f"the answer from {path} is not a transcript page")
    return answer


class Walk:
    def __init__(self) -> None:
        self._tokens: set[str] = set()
        self._contents: set[int] = set()
        self._fruitless = 0

    def next_token(self, page: Object, name: str) -> str:
        token = string_field(page, name)
        if not token or token in self._tokens:
            raise ReplayscopeError(f"the server says that more remains, but gives no new `{name}`")
        self._tokens.add(token)
        rows = hash(dumps([page.get(key) for key in ("items", "messages", "invocation_changes")]))
        self._fruitless = self._fruitless + 1 if rows in self._contents else 0
        self._contents.add(rows)
        if self._fruitless >= _MOST_FRUITLESS_PAGES:
            raise ReplayscopeError(
                f"the server says that more remains, but sent {_MOST_FRUITLESS_PAGES} pages in a "
                "row that were empty or repeats"
            )
        return token


async def pages(
    client: Client, path: str, params: Params | None = None, size: int = PAGE_SIZE
) -> AsyncIterator[Answer]:
    """A list, page by page. Each has `items`, and each of those an `id`."""
    walk, cursor = Walk(), None
    while True:
        page = await client.get(path, {**(params or {}), "limit": size, "cursor": cursor})
        items = page.get("items")
        if not isinstance(items, list) or not all(type(i) is dict and "id" in i for i in items):
            raise ReplayscopeError(f"the answer from {path} is not a list")
        yield page
        if not page.get("has_more"):
            return
        cursor = walk.next_token(page, "next_cursor")
