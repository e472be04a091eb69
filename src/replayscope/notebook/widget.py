"""What our widgets share: the script that paints them, and a copy for a saved notebook."""

import threading
from typing import Any
from uuid import uuid4

import anywidget
import ipywidgets
import traitlets
from IPython.display import DisplayHandle, display

from replayscope.present.media import html
from replayscope.present.web import component

# Once its kernel has gone, JupyterLab shows an error in a widget's place.
_ONE_OR_THE_OTHER = (
    "<style>.jp-OutputArea-child:has(.rs-saved) + .jp-OutputArea-child:not(:has(.rs-app)),"
    ".jp-OutputArea-child:has(.rs-saved):has(+ .jp-OutputArea-child .rs-app){display:none}</style>"
)


class Painted(anywidget.AnyWidget):
    """Input and views travel as messages, so the browser has no state to disagree with."""

    _esm = component.asset("explorer.js")
    _css = component.stylesheet()
    setup = traitlets.Dict().tag(sync=True)

    def __init__(self, skeleton: str, keys: dict[str, str] | None, classes: str = "") -> None:
        self.saved_class = f"rs-saved-{uuid4().hex}"
        setup = {"skeleton": skeleton, "keys": keys, "classes": classes, "saved": self.saved_class}
        super().__init__(setup=setup)
        self._lock = threading.RLock()
        self.on_msg(self._receive)

    def _receive(self, _: object, message: dict[str, str], buffers: object) -> None:
        with self._lock:
            if self.comm is not None and "action" in message:
                self.act(message["action"], message.get("value") or "", message.get("token"))

    def act(self, action: str, value: str = "", token: str | None = None) -> None:
        raise NotImplementedError

    def close(self) -> None:
        if self.comm is not None:
            self.layout.close()
        super().close()


class SavedCopy:
    """Plain HTML in an output of its own before the widget, kept up to date."""

    def __init__(self, saved_class: str) -> None:
        self._class = saved_class
        self._handles: list[DisplayHandle] = []
        self._shown = ""

    @property
    def is_displayed(self) -> bool:
        return bool(self._handles)

    def _bundle(self, fragment: str, text: str) -> dict[str, str]:
        page = (
            f'<div class="rs-saved {self._class}">{html.styled(fragment)}{_ONE_OR_THE_OTHER}</div>'
        )
        return {"text/html": page, "text/plain": text}

    def display_with(self, widget: ipywidgets.Widget, fragment: str, text: str) -> None:
        show: Any = display
        self._handles.append(show(self._bundle(fragment, text), raw=True, display_id=True))
        view = {"version_major": 2, "version_minor": 0, "model_id": widget.model_id}
        show({"application/vnd.jupyter.widget-view+json": view, "text/plain": ""}, raw=True)

    def update(self, fragment: str, text: str) -> None:
        for handle in filter(None, self._handles) if fragment != self._shown else ():
            handle.update(self._bundle(fragment, text), raw=True)  # type: ignore[no-untyped-call]
        self._shown = fragment
