"""The recording's format: a header, then a line for each frame."""

import re
from collections.abc import Iterable
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple
lazy from hashlib import sha256

lazy import platformdirs

from replayscope.core.json_values import Object, dumps
from replayscope.core.model.frames import Origin
from replayscope.framing.framing import CR, LF, is_json
from replayscope.framing.json_lines import FORMAT, NOTE_PREFIX

VERSION = 2
"""Version 2 adds `origin`. A recording without any is still written as version 1."""
_LINE = b'{"at":%s,"event":%s%s,"data":%s}\n'
_quoted = lru_cache(maxsize=256)(dumps)


class Received(NamedTuple):
    event: str
    data: bytes
    id: str | None = None
    origin: Origin | None = None


def note(kind: str, **details: object) -> Received:
    known = {name: value for name, value in details.items() if value is not None}
    return Received(NOTE_PREFIX + kind, dumps(known))


def header_line(source: Object, version: int = 1) -> bytes:
    known = {name: value for name, value in source.items() if value is not None}
    return dumps({"format": FORMAT, "version": version, "source": known}) + b"\n"


def frame_lines(frames: Iterable[Received], arrivals: Iterable[datetime | None]) -> bytes:
    lines = []
    for (event, data, event_id, origin), arrived in zip(frames, arrivals, strict=False):
        if not is_json(data) or data.lstrip()[:1] == b'"':
            data = dumps(data.decode(errors="replace"))
        elif LF in data or CR in data:
            data = b"".join(map(bytes.strip, data.splitlines()))
        own_id = b',"id":' + dumps(event_id) if event_id else b""
        own_id += b',"origin":' + dumps(origin) if origin else b""
        lines.append(_LINE % (dumps(arrived), _quoted(event), own_id, data))
    return b"".join(lines)


def safe_name(identifier: str) -> str:
    """A file name that no id can steer. An id that had to be altered keeps a hash of itself."""
    if re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,99}", identifier):
        return identifier
    digest = sha256(identifier.encode(errors="replace")).hexdigest()[:12]
    return f"{re.sub(r'[^A-Za-z0-9_-]+', '_', identifier)[:80].strip('_-') or 'id'}.{digest}"


def data_folder() -> Path:
    return platformdirs.user_data_path("replayscope", appauthor=False) / "recordings"
