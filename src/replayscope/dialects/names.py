"""Tells things apart that were given the same name."""


class Names:
    def __init__(self) -> None:
        self._uses: dict[str, int] = {}

    def unique(self, name: str) -> str:
        use = self._uses[name] = self._uses.get(name, 0) + 1
        return name if use == 1 else f"{name}#{use}"
