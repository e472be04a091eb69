"""Tells a secret from what only stands for one: a variable, a call, a type or a blank."""

import re

from replayscope.redaction.names import judge_name, words_in

_BLANK = re.compile(
    rb"""(?x)
    \$\{[^}]*\}? | \$\(.* | \$?\{\{.* | \#?\{[A-Za-z_][A-Za-z_.\[\]'"()-]*\d?\]?\} | \{\} | \W
    | \$(?:[A-Z][A-Z_]+\d?|\d|env:\w+) | %[A-Z_]+% | %(?:\(\w+\))?[srv] | <%.*
    | <[A-Za-z][A-Za-z _-]*> | \*{3,} | x{4,} | X{4,} | \.{3} | \xe2\x80\xa6
    | \[(?i:redacted|filtered|hidden|masked)\] | \[(?:[a-z-]+-)?\d+\**\]
    | (?i:your[-_ ][a-z_ -]*(?:key|token|password|secret)(?:[-_ ]here)?)
    """
)
_TYPES = (
    rb"str|string|int|integer|number|bool|boolean|bytes|any|object|text|optional|required|"
    rb"secretstr|unknown|varchar"
)
_TYPE = re.compile(rb"(?i)" + _TYPES)
_NOTHING = re.compile(
    rb"(?i)true|false|null|none|nil|undefined|yes|no|on|off|![01]|bearer|inherit|read|write"
)
_FETCH_MODES = (b"include", b"omit", b"same-origin")
_EXPRESSION = re.compile(
    rb"""(?x)
    (?: [&*]? \$? [A-Za-z_]\w{0,80} (?: (?:\??\.|->|::) [A-Za-z_]\w{0,80} ){0,9} !?
        (?! [(\[] \d{1,4} [)\]] (?!\S) )
        (?: \( (?: [^()\n]{0,200} (?:\)(?![A-Za-z0-9])|\(|,\r?\n) | \s | \Z )
          | \[ (?: ["'] | [\w.]{1,60},\  | [A-Z]\w{1,60}\[ | [\w., |\[:-]{1,60}\](?![A-Za-z0-9]) )
          | < [\w ,&'<]{1,60} > (?![A-Za-z0-9]) )
      | (?:await|new|function|async|lambda|not|if|typeof|yield) [ (]
      | &(?:'\w+\ )?str\b | \$\{\{?\ | \{\{\ | \$\( | <[A-Za-z][A-Za-z ]{0,40}> (?!\S)
      | ![A-Z][A-Za-z]+\ | [(\[{] (?:\s|\Z|[)\]}](?![A-Za-z0-9])) | \(\w{1,40}[,)][ ]
      | \((?:\w{0,2}["']|self\.) | _?[A-Z][\w.]{1,80} (?:\ [|=]\ |\)\ ?(?::|->)) )
    """
)
_PATH = re.compile(rb"[$@]?[A-Za-z_]\w*(?:(?:\??\.|->|::)[A-Za-z_]\w*)+!?")
_OWNERS = re.compile(
    rb"(?i)[$@]?(?:self|this|cls|os|process|env|var|local|data|module|settings|config|conf|cfg|"
    rb"args|opts|options|params|props|state|req|request|res|response|ctx|user|secrets)\W"
)
_VARIABLE = re.compile(rb"[$@:]?[A-Za-z_]+")


def is_blank(value: bytes) -> bool:
    """Whether this is where a secret would go, in a template or an example."""
    return not value.strip() or _BLANK.fullmatch(value) is not None


def is_description(name: bytes, value: bytes) -> bool:
    """Whether this is the field's own name, its type or one of its known settings."""
    is_own_name = b"_" in name and value.lower() == name.lower().strip(b"_")
    return (
        is_own_name
        or _TYPE.fullmatch(value) is not None
        or (value in _FETCH_MODES and name.lower().endswith(b"credentials"))
    )


def starts_expression(text: bytes, start: int) -> bool:
    return _EXPRESSION.match(text, start) is not None


def is_reference(name: bytes, value: bytes, *, in_code: bool) -> bool:
    """Whether a value with no quotes around it is a constant or a variable."""
    if _NOTHING.fullmatch(value):
        return True
    if _PATH.fullmatch(value):
        return in_code or bool(_OWNERS.match(value)) or _names_a_secret(value.rpartition(b".")[2])
    if not _VARIABLE.fullmatch(value):
        return False
    if in_code:
        is_token = name.endswith((b"token", b"Token"))
        is_short = len(value) == 1 or value in (b"key", b"value", b"name")
        return is_short or _names_a_secret(value) or len(words_in(value)) > 1 or is_token
    is_spelt_as_code = value.startswith((b"$", b"@")) or (b"_" in value and value.isupper())
    is_spelt_as_code |= judge_name(name) == "secret" and len(words_in(value)) > 2
    return _names_a_secret(value) and (is_spelt_as_code or (value == name and b"_" in value))


def _names_a_secret(value: bytes) -> bool:
    return _VARIABLE.fullmatch(value) is not None and judge_name(value) is not None
