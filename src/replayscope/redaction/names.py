"""Which names say that their value is a secret."""

import re
from functools import lru_cache
from typing import Literal

Secrecy = Literal["password", "secret", "if-random"]
"""A password may be any words. `if-random` names, such as `stripe_key`, often hold no secret."""


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_PASSWORD = re.compile(
    r"[a-z]*pass(?:words?|wd|phrase|code)|(?:db|pg|ssh|require)?(?:pass|pwd|pw)|cv[vc]"
)
_SECRET = re.compile(
    r"[a-z]*(?:secrets?|token)|credentials?|creds|authorization|auth|cookies?|jwt|pat"
)
KEY_KINDS = _set(
    "api access secret private priv signing sign account encryption encrypt decryption crypto "
    "master license licence auth app application client consumer subscription admin service "
    "shared preshared ssh deploy hmac jwt aes webhook functions"
)
_OPEN_KEYS = _set(
    "user tenant session agent conversation idempotency primary foreign sort partition cache "
    "public pub publishable object row hash range routing storage index unique group lookup map "
    "prefix config context state issue project meta query"
)
_OPEN_TOKENS = _set(
    "page next prev previous continuation pagination sync cursor cancel cancellation eos bos pad "
    "unk sep cls mask stop start end first last per special"
)
_OPEN_PASSES = _set(
    "first second single multi one two last final next render compiler forward backward low high "
    "band tests all did should must to will"
)
_QUESTIONS = _set(
    "is has use uses allow enable disable require requires show hide max min num n count total "
    "no with without invalid missing include"
)
DESCRIPTIONS = _set(
    "type kind name names id ids label title description file files path dir url uri endpoint "
    "host port domain length len size count limit budget usage cost ttl timeout expiry expires "
    "expiration lifetime at in age days seconds format mode method algorithm scope scopes policy "
    "pattern regex prefix field header param env var ref arn source provider version status error "
    "required enabled hint prompt placeholder region user username login email issuer audience "
    "rate index secure manager store mask map re"
)
_QUALIFIERS = _set(
    "prod production dev development test stage staging live local base value val old new current "
    "hash confirm confirmation b hex raw plain plaintext text string str data key"
)
_RANDOM = re.compile(rb"(?=\D*\d\D*\d)(?=[^A-Za-z]*[A-Za-z])[A-Za-z0-9+/=_-]{20,}")


def words_in(name: bytes) -> list[str]:
    return [word.lower() for word in _WORD.findall(name.decode("latin-1"))]


@lru_cache(maxsize=4096)
def judge_name(name: bytes) -> Secrecy | None:
    words = words_in(name)
    if len(words) > 1 and (words[0] in _QUESTIONS or words[-1] in DESCRIPTIONS):
        return None
    is_setting = name.isupper()
    for place in reversed(range(len(words))):
        before = words[place - 1] if place else ""
        verdict = _judge_word(before, words[place], is_setting=is_setting)
        if verdict:
            is_vague = words[place] in (
                "auth",
                "authorization",
                "jwt",
                "cookie",
                "pw",
                "pass",
                "pat",
            )
            is_about_it = (is_setting and not is_vague) or _QUALIFIERS.issuperset(
                words[place + 1 :]
            )
            return verdict if is_about_it else "if-random"
    return None


def _judge_word(before: str, word: str, *, is_setting: bool) -> Secrecy | None:
    if _PASSWORD.fullmatch(word):
        return None if word == "pass" and before in _OPEN_PASSES else "password"
    if word == "pat" and not (is_setting and before):
        return None
    if _SECRET.fullmatch(word):
        return None if word == "token" and before in _OPEN_TOKENS else "secret"
    kind, is_key, rest = word.rpartition("key")
    if not is_key or rest not in ("", "s"):
        return None
    if (kind or before) in KEY_KINDS:
        return "secret"
    if kind or rest or before in _OPEN_KEYS:
        return None
    return "secret" if is_setting and before else "if-random"


def looks_random(value: bytes) -> bool:
    return _RANDOM.fullmatch(value) is not None
