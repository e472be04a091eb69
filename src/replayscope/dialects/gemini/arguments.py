"""A call's arguments, which come as values at JSON paths and not as pieces of JSON."""

import re
from typing import Any

from replayscope.core.json_values import MAX_DEPTH, Object, compact
from replayscope.core.wording import clip

_STEP = re.compile(r"""\[(\d{1,9})\]|\['([^']*)'\]|\["([^"]*)"\]|([^.\[]+)""")
_SCALARS = ("numberValue", "boolValue")


class Arguments:
    def __init__(self) -> None:
        self._value: Object = {}
        self._strings: dict[tuple[str | int, ...], list[str]] = {}
        self._closing, self._path = "", ""

    def add(self, partial: Object) -> list[str]:
        """Returns what to show of it. Raises ValueError for a path that cannot be followed."""
        path, text = str(partial.get("jsonPath")), partial.get("stringValue")
        steps = tuple(
            int(index) if index else "".join(names)
            for index, *names in _STEP.findall(path.removeprefix("$"))
        )
        value = next((partial[name] for name in _SCALARS if name in partial), None)
        if not (isinstance(text, str) and steps in self._strings):
            self._set(steps, value, path)
            self._strings.pop(steps, None)
        opening = ""
        if path != self._path or not isinstance(text, str):
            name = compact(path.removeprefix("$."))
            opening = f"{self._closing}, {name}: " if self._path else f"{{{name}: "
            self._path, self._closing = path, '"' * isinstance(text, str)
            opening += self._closing
        if isinstance(text, str):
            self._strings.setdefault(steps, []).append(text)
        return list(filter(None, (opening, text if isinstance(text, str) else compact(value))))

    def whole(self) -> Object:
        for steps, pieces in self._strings.items():
            self._set(steps, "".join(pieces), "")
        return self._value

    def _set(self, steps: tuple[str | int, ...], value: Any, path: str) -> None:
        holder: Any = self._value
        for place, step in enumerate(steps or (0,), 1):
            is_index = isinstance(step, int)
            fits = (
                isinstance(holder, list) and step <= len(holder)
                if isinstance(step, int)
                else isinstance(holder, dict)
            )
            if not fits or place > MAX_DEPTH // 2:
                if path:
                    raise ValueError(
                        f"Arguments are sent for `{clip(path)}`, which cannot be reached."
                    )
                return
            if is_index and step == len(holder):
                holder.append(None)
            inner = holder[step] if is_index else holder.get(step)
            if place == len(steps):
                holder[step] = value
            elif inner is None:
                holder[step] = [] if isinstance(steps[place], int) else {}
            holder = holder[step]
