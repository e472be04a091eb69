"""Which session a line of a log is from."""


class SessionNames:
    """A resumed session gets a new id but carries on the chain, so it keeps the first id."""

    def __init__(self) -> None:
        self._by_uuid: dict[str, str] = {}
        self._first_ids: dict[str, str] = {}
        self.lacks_a_parent = False

    def of(self, session: str | None, uuid: str | None, parent: str | None) -> str | None:
        if session is None or uuid is None:
            return self._first_ids.get(session or "")
        if session not in self._first_ids:
            earlier = self._by_uuid.get(parent or "") or self._by_uuid.get(uuid)
            if parent == uuid:  # A broken chain says nothing about where the line belongs.
                earlier = next(reversed(self._first_ids.values()), None)
            self._first_ids[session] = earlier or session
        first_id = self._by_uuid[uuid] = self._first_ids[session]
        if parent and parent not in self._by_uuid:
            self.lacks_a_parent = True
        return first_id
