"""Secrets that need no name: keys with a known prefix, addresses, cards, and places in URLs."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from replayscope.redaction.references import is_blank
from replayscope.redaction.spans import Found, found_in

_EDGE = rb"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[23][0DA]))"
_FILE_TYPES = re.compile(
    rb"(?i)\.(?:png|jpe?g|gif|svg|webp|avif|ico|pdf|css|[jt]sx?|json|tgz|zip|txt|service|patch)\Z"
)
_LOCAL_PART = re.compile(rb"(?:_\\{1,2}|[\w.%+\x80-\xff-]){1,64}")
"""Backwards, from the `@`."""
_DOMAIN = re.compile(
    rb"(?:@|%40|&#64;|&#x40;)[A-Za-z0-9\x80-\xff-]{1,63}(?:\.[A-Za-z0-9-]{1,63}){0,8}"
    rb"\.[A-Za-z]{2,24}(?![A-Za-z0-9])"
)
_GO_LOGIN = re.compile(rb"\w:(?P<secret>[^\s\"']+)\Z")
_ISSUED = re.compile(
    rb"4\d{12}(?:\d{3}){0,2}|(?:5[0-8]|2[2-7]|35|6\d)\d{14}(?:\d{3})?|3[47]\d{13}|3[0689]\d{12}"
)
_DIGITS = re.compile(
    rb"(?<!\w)(?<!\d\.)(?<!\w-)(?:\d{13,16}"
    rb"|\d{4}([ -]|\xc2\xa0)(?:\d{6}\1\d{4,5}|\d{4}\1\d{4}\1\d{4}(\1\d{3})?))"
    rb"(?!\w|[.-]\w)"
)
_OPTIONS = rb"(?:\\\r?\n ?|[^\n|;&]){0,200}?"
_WORD = rb"""(?:'(?P<a>[^'\n]+)|"(?P<b>[^"\n]+)|(?P<c>[^\s"'-]\S*))"""


class SecretShape(NamedTuple):
    hint: bytes
    """Quick to look for, and found at or near the start of every such secret."""
    find: Callable[[bytes, int], Found | None]


def _matching(kind: str, hint: bytes, expression: bytes, *, is_named: bool = False) -> SecretShape:
    pattern = re.compile(expression)

    def find(text: bytes, start: int) -> Found | None:
        match = pattern.match(text, start)
        found = match and found_in(match, kind, is_named=is_named)
        return found if found and not is_blank(found.secret) else None

    return SecretShape(hint, find)


def _key(prefixes: bytes, rest: bytes) -> SecretShape:
    # Markdown writes an underscore with a backslash before it.
    prefixes = prefixes.replace(b"_", rb"\\{0,2}_")
    rest = rest.replace(rb"[\w-]{", rb"(?:[\w-]|\\{1,2}_){")
    return _matching("key", prefixes, b"%s(?:%s)%s" % (_EDGE, prefixes, rest))


def _placed(kind: str, hint: bytes, rest: bytes) -> SecretShape:
    return _matching(kind, hint, b"(?:%s)%s" % (hint, rest), is_named=True)


_URL_LOGIN = _placed(
    "password",
    rb"://",
    # Digits and a slash are a port and a path.
    rb"(?:[^\s/:\"']{0,200}:(?!\d{2,5}[/?#])(?P<secret>[^\s\"']{1,300}?)@(?![^\s?\"']{0,99}[\w]@)"
    rb"|(?P<token>(?=[\w-]*\d)[\w-]{20,200})@)",
)


def _email(text: bytes, at: int) -> Found | None:
    if text.startswith(b"@tcp(", at):  # Go's name for a database.
        match = _GO_LOGIN.search(text, max(0, at - 300), at)
        return found_in(match, "password", is_named=True) if match else None
    domain = _DOMAIN.match(text, at)
    local = _LOCAL_PART.match(text[max(0, at - 65) : at][::-1])
    if not domain or not local or _FILE_TYPES.search(domain[0]):
        return None
    start = at - len(local[0])
    start += text[start - 1 : start] == b"\\" and text[start] in b"nrt"
    # Bytes past ASCII may be letters, or the quotation marks and dashes around an address.
    name = re.split(r"[^\w.%+\\-]", text[start:at].decode(errors="replace"))[-1].lstrip(".%+-_\\")
    start = at - len(name.encode())
    url = text.rfind(b"://", max(0, at - 500), at)
    login = _URL_LOGIN.find(text, url) if url >= 0 else None
    is_login = name == "git" or text.endswith(b"://", 0, start) or (login and login.end == at)
    if not name or is_login or text.startswith((b":/", b":~", b"("), domain.end()):
        return None
    return Found(start, domain.end(), "email", text[start : domain.end()])


def _card(text: bytes, near: int) -> Found | None:
    match = _DIGITS.search(text, near, near + 40)
    if match is None:
        return None
    for end in (match.end(), match.end() - len(match[2] or b"")):  # The last three may be a CVV.
        digits = text[match.start() : end].translate(None, b" -\xc2\xa0")
        if _ISSUED.fullmatch(digits) and _passes_luhn(digits):
            return Found(match.start(), end, "card", text[match.start() : end])
    return None


def _passes_luhn(digits: bytes) -> bool:
    doubled = digits[-2::-2].translate(bytes.maketrans(b"0123456789", b"0246813579"))
    return sum(digit - ord("0") for digit in digits[::-2] + doubled) % 10 == 0


SHAPES = [
    _key(rb"sk-", rb"(?![a-z]+(?:-[a-z]+){2,}(?![\w-]))[\w-]{12,}"),
    _key(rb"nvk_|[sr]k_(?:live|test)_|whsec_|xox[a-z]-|xapp-", rb"[\w-]{10,}"),
    _key(rb"gh[pousr]_|github_pat_|glpat-|GOCSPX-|shp(?:at|ss)_|do[opr]_v1_", rb"[\w-]{16,}"),
    _key(rb"hf_|npm_|gsk_|xai-|pplx-|r8_|dapi|lin_api_|ntn_|hvs\.", rb"[A-Za-z0-9]{24,}[\w-]*"),
    _key(rb"pypi-|AGE-SECRET-KEY-", rb"[\w-]{40,}"),
    _key(rb"AKIA|ASIA", rb"[A-Z0-9]{16}"),
    _key(rb"AIza|ya29\.", rb"[\w-]{20,}"),
    _key(rb"SG\.", rb"[\w-]{16,99}\.[\w-]{16,}"),
    _matching("token", rb"eyJ", rb"(?:(?<![\w-])|(?<=\\n))eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*"),
    _placed(
        "key",
        rb"hooks\.slack\.com/services/|discord\.com/api/webhooks/|api\.telegram\.org/bot",
        rb"(?P<secret>[\w/:-]{20,})",
    ),
    _placed(
        "token", rb"[Bb]earer |Basic ", rb"(?P<secret>(?=[\w.~+/-]{0,40}[0-9=])[\w.~+/-]{12,}=*)"
    ),
    _URL_LOGIN,
    _placed(
        "secret",
        rb"[?&;](?i:sig|signature|x-amz-signature|x-goog-signature|key|sid|j?sessionid|phpsessid)=",
        rb"(?P<secret>(?:(?!&[\w.%;-]{1,60}=)[^\s\"'<>)\\])+)",
    ),
    _placed("secret", rb"[?&]code=", rb"(?P<secret>[\w.%/-]{16,})"),
    _placed(
        "password",
        rb" (?:-[a-zA-Z]{0,4}[uU] ?|--(?:proxy-)?user[ =])",
        rb"(?!\d+:\d+\s)(?:'[^\s:']*:(?P<a>[^'\n]+)|\"[^\s:\"]*:(?P<b>[^\"\n]+)"
        rb"|[\w.@+-]{1,200}:(?!//)(?P<c>\S+))",
    ),
    _placed("password", rb"mysql|mariadb", rb"\w{0,9}(?= )" + _OPTIONS + rb"(?<=\s)-p" + _WORD),
    _placed("password", rb"sqlcmd", _OPTIONS + rb" -P " + _WORD),
    _placed("secret", rb" -b ", rb"[\"']?[\w.-]{1,60}=(?P<secret>[^\"'\n]*[^\s\"'])(?=[\"'])"),
    _placed("password", rb"sshpass|docker login|az login|mongosh", _OPTIONS + rb" -p ?" + _WORD),
    _placed("password", rb"redis-cli", _OPTIONS + rb" -a " + _WORD),
    _placed("password", rb"(?i:identified by )", rb"(?='|\")" + _WORD),
    SecretShape(rb"@|%40|&#64;|&#x40;", _email),
    SecretShape(rb"(?:^|[^0-9.]|o\.)[2-6]\d{3}(?:\d{9}|[ -]\d{4}[ -]?\d{2}|\xc2\xa0\d{4})", _card),
]

_KEY_HEAD = re.compile(rb"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----")
_KEY_GAP = (
    rb"(?:\\+[nrt]|\d+(?=\t|\\+t|\xe2\x86\x92)|(?:Proc-Type|DEK-Info|Version|Comment):[^\n\\]*"
    rb"|[^A-Za-z0-9/+=\\-]|\+(?= )|\\+(?![/u])|-(?!----)){0,80}+"
)
_KEY_LINE = re.compile(_KEY_GAP + rb"(?P<line>(?:[A-Za-z0-9+/=]|\\+/|\\+u00[23][bBdDfF])++)")
_KEY_END = re.compile(_KEY_GAP + rb"(?:\+?-----END|=[\w+/]{4}|\Z)")
_ARGUMENT = re.compile(
    rb""""(?:mysql|mariadb)\w*"(?:\s*,\s*"[^"\n]*"){0,20}?\s*,\s*"-p(?P<a>(?:[^"\\\n]|\\.)+)"""
    rb"""|"(?:-u|--user)"\s*,\s*"(?!\d+:)[\w.@+-]{1,200}:(?P<b>(?:[^"\\\n]|\\.)+)"""
)
ARGUMENT_HINT = rb'"(?:-u|--user)[\\"]'
KEY_HINT = b"-----BEGIN "


def in_argument_list(text: bytes, start: int) -> Iterator[Found]:
    """A login on a command line that is given as a list, from the string at `start` on."""
    if match := _ARGUMENT.match(text, start):
        yield found_in(match, "password", is_named=True)._replace(is_quoted=True)


def private_keys(text: bytes) -> Iterator[Found]:
    """Each line of a key's body. What lies between them may be JSON, or a file's line numbers."""
    for head in _KEY_HEAD.finditer(text) if KEY_HINT in text else ():
        position, first = head.end(), b""
        while (line := _KEY_LINE.match(text, position)) and _is_body(line, is_first=not first):
            position, first = line.end(), first or line["line"]
            yield Found(*line.span("line"), "private-key", first)


def _is_body(line: re.Match[bytes], *, is_first: bool) -> bool:
    """A short line belongs to the key only as its last, with perhaps PGP's checksum after it."""
    starts_line = re.search(rb"\n|\\n", line[0])
    is_last = _KEY_END.match(line.string, line.end())
    return len(line["line"]) >= 16 or bool(is_last and (starts_line or not is_first))
