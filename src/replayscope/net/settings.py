"""Where the server is and who is asking."""

import ipaddress
import os
import re
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from urllib.parse import urlsplit

from replayscope.capture.files import StrPath, naming
from replayscope.capture.recording import data_folder, safe_name
from replayscope.core.errors import ReplayscopeError
from replayscope.net.policy import Policy

_SHORTEST_REAL_KEY = 12
"""Shorter keys are placeholders such as `test`, and masking those would damage transcripts."""


class Secret:
    """A key that does not show in a repr, and so not among a traceback's locals."""

    def __init__(self, value: str) -> None:
        self.value = value.strip()

    def __repr__(self) -> str:
        return "Secret(…)"

    def __bool__(self) -> bool:
        return bool(self.value)

    def masked_in(self, text: str) -> str:
        if len(self.value) < 4:
            return text
        return self._spellings.sub(b"[key]", text.encode(errors="replace")).decode()

    def hidden_in(self, data: bytes) -> bytes:
        """Keep the key out of a transcript, even if a server or an agent repeats it."""
        if len(self.value) < _SHORTEST_REAL_KEY:
            return data
        data = data.replace(self.value.encode(), stars := b"*" * len(self.value))
        if self.start:  # As a replay gives a streamed key back.
            data = data.replace(self.start.ljust(len(stars), b"*"), stars)
        may_be_escaped = b"\\u00" in data or not self.value.replace("_", "").isalnum()
        return self._spellings.sub(stars, data) if may_be_escaped else data

    @cached_property
    def start(self) -> bytes:
        """Enough to tell it from other text, and from other keys with its vendor's prefix."""
        size = min(max(len(self.value) // 2, _SHORTEST_REAL_KEY), 16)
        return self.value.encode()[:size] if len(self.value) > size else b""

    @cached_property
    def _spellings(self) -> re.Pattern[bytes]:
        """The key with any of its characters escaped, as JSON or a URL may have them."""

        def spellings(byte: int) -> bytes:
            plain = re.escape(bytes([byte]))
            escaped = rb"\\{0,7}" + plain if byte in b'/"\\' else plain
            return rb"(?:%s|(?:\\{1,8}u00|%%)(?i:%02x))" % (escaped, byte)

        return re.compile(b"".join(map(spellings, self.value.encode())))


def read_key(api_key: Secret | None = None, api_key_file: StrPath | None = None) -> Secret:
    if api_key_file is not None:
        with naming(api_key_file):
            api_key = Secret(Path(api_key_file).expanduser().read_text("utf-8-sig", "replace"))
        if not api_key:
            raise ReplayscopeError(f"{api_key_file}: it holds no key")
    key = api_key or Secret(os.environ.get("NVOKEN_API_KEY", ""))
    if not (key.value.isascii() and key.value.isprintable()):
        raise ReplayscopeError("the API key must be one line of plain ASCII")
    return key


def _scope_key(given: str | None, variable: str) -> str | None:
    if given is not None and not given.strip():  # Likely a shell variable that was never set.
        raise ReplayscopeError("a tenant or user key must not be empty; leave it out for no scope")
    return (given or os.environ.get(variable, "")).strip() or None


def check_url(url: str, what: str) -> None:
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    # The URL is not repeated here, in case it holds a password.
    if not usable or not url.isprintable():
        raise ReplayscopeError(f"{what} must look like https://host or http://host:port")
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise ReplayscopeError(f"{what} must hold no credentials and no query")


def is_loopback(url: str) -> bool:
    host = (urlsplit(url).hostname or "").rstrip(".")
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost") or host.startswith("127.")
    address = getattr(address, "ipv4_mapped", None) or address
    return address.is_loopback or address.is_unspecified


@dataclass(frozen=True)
class Settings:
    base_url: str
    key: Secret = field(default_factory=lambda: Secret(""))
    tenant: str | None = None
    user: str | None = None
    policy: Policy = field(default_factory=Policy)
    moved: bool = False
    """Whether a recording made from another address may go on from this one."""

    @classmethod
    def resolve(
        cls,
        base_url: str | None = None,
        api_key: Secret | None = None,
        api_key_file: StrPath | None = None,
        tenant: str | None = None,
        scope_user: str | None = None,
        policy: Policy | None = None,
        moved: bool = False,
    ) -> Settings:
        """Fill in from the environment what was not given."""
        url = (base_url or os.environ.get("NVOKEN_BASE_URL") or "").strip()
        if not url:
            raise ReplayscopeError("no server is set: pass --base-url or set NVOKEN_BASE_URL")
        check_url(url, "the base URL")
        return cls(
            url.rstrip("/").removesuffix("/v1"),
            read_key(api_key, api_key_file),
            _scope_key(tenant, "NVOKEN_SCOPE_TENANT_KEY"),
            _scope_key(scope_user, "NVOKEN_SCOPE_USER_KEY"),
            policy or Policy(),
            moved,
        )

    @property
    def scope(self) -> dict[str, str]:
        """The tenant and the user, as lists and admissions spell them."""
        scope = {"tenant_key": self.tenant, "user_key": self.user}
        return {name: value for name, value in scope.items() if value}

    @property
    def folder(self) -> Path:
        """One for each server, so that a replay never lands in the recording that it replays."""
        host = urlsplit(self.base_url).netloc.lower()
        return data_folder() / safe_name(host.replace(".", "-").replace(":", "_"))

    def recording_path(self, out: StrPath | None, name: str) -> Path:
        """`out` itself, or the file for `name` in it or in the data folder."""
        if out is not None and os.fspath(out).rstrip("/") == "-":
            return Path("-")  # Which the recorder refuses.
        if out is not None and not (os.path.isdir(out) or os.fspath(out).endswith(("/", os.sep))):
            return Path(out)
        return Path(out or self.folder) / f"{safe_name(name)}.jsonl"
