"""Keeps every version of the shared state, in memory that grows only as the frames do."""

from contextlib import suppress
from typing import Any

from replayscope.core.fold.ledger import Ledger
from replayscope.core.json_values import dumps, same_json
from replayscope.core.model.events import State
from replayscope.core.model.state import StateVersion, patched

_WHOLE_EVERY = 4
"""The value is kept whole again once its size is only this many times that of the patches since."""


class States:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger, self._versions = ledger, ledger.states
        self._value: Any = None
        self._room = 0

    def apply(self, event: State, frame: int) -> None:
        versions = self._versions
        if not event.is_patch:
            if not (
                versions and self._value == event.value and same_json(self._value, event.value)
            ):
                self._value = event.value
                self._keep_whole(frame)
            return
        try:
            self._value = patched(self._value, event.value)
        except ValueError as error:
            text = f"A patch to the state fails, so the client drops all of it: {error}."
            self._ledger.report(frame, "patch-failed", text, event.turn_id)
            return
        data = dumps(event.value)
        self._room -= len(data)
        if self._room <= 0:
            with suppress(RecursionError):
                self._keep_whole(frame)
                return
        versions.append(StateVersion(frame, data, versions[-1].whole_at))

    def _keep_whole(self, frame: int) -> None:
        data = dumps(self._value)
        self._room = len(data) // _WHOLE_EVERY
        self._versions.append(StateVersion(frame, data, len(self._versions)))
