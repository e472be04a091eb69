"""Finds the value that a secret's name is given, in the syntaxes of configuration and code."""

import re
from collections.abc import Iterator

from replayscope.redaction import references
from replayscope.redaction.names import DESCRIPTIONS, KEY_KINDS, judge_name, looks_random, words_in
from replayscope.redaction.spans import Found

HINTS = [
    rb"(?i:pass(?:w|phrase|code|[^a-z])|pwd|pw[^a-z]|secret|cred(?:ential|s)|cookie|jwt)",
    # All but `tokenCount"`, which some formats have in every frame.
    rb'(?i:token(?:[^sc]|c[^o]|co[^u]|cou[^n]|coun[^t]|count[^"]))',
    rb"(?i:auth(?:orization|[^a-z])|requirepass|cv[vc])|_PAT\b",
    rb"(?i:(?:%s)[ _.-]?key)" % "|".join(sorted(KEY_KINDS)).encode(),
    rb"[_.-]KEY",
    rb"""(?i:key)[\\"']*\s*[:=]>?\s*[\\"']*[A-Za-z0-9+/=_-]{20}""",
]
"""Every secret's name holds one of these."""

_NEAR = 100
_LINE_NUMBER = rb"(?:[ ]*\d+(?:\t|\xe2\x86\x92))?+"
_NAME_START = re.compile(rb"[\w.-]*")
_NAME_END = re.compile(rb"[\w.-]{0,80}")
_SEPARATOR = re.compile(
    rb"""(?x) (?:\\*["'`])? (?:\[\d*\]|\]|[ ]string(?=[ ]=))? (?:\*\*)? [ \t]*
    (?: (?P<code> \|\||\?\?| \??:[ ]?&?[A-Za-z][\w\[\]<>| ]{0,40}[ ]=[ ] | =>|:=|[=!]==?(?=[ "']) )
      | (?P<colon> :(?!:|//) (?:\*\*(?=[ ]))? )
      | \??= ) [ \t]*"""
)
_QUOTED = re.compile(
    rb"""(?x) (?:[bfru@]|rb)?
    (?: \"\"\" \s* (?P<a>(?s:.*?)) \s* (?:\"\"\"|\Z) | ''' \s* (?P<b>(?s:.*?)) \s* (?:'''|\Z)
      | " (?P<c>(?:[^"\\\n]|\\.)*+) | ' (?P<d>(?:[^'\\\n]|\\.|''(?=\w))*+) | ` (?P<e>[^`\n]*+) `
      | (?P<escape>\\++) " (?P<f>(?:[^\\\n]|(?!(?P=escape)")\\.)*+) )"""
)
_BARE = re.compile(rb"\S+")
_BARE_AFTER = {
    b"&": re.compile(rb"""(?:(?!&[\w.%\[\]-]{1,60}=|\\n)[^\s"'<>])+"""),
    b";": re.compile(rb"(?:(?!; ?[A-Za-z][\w ]{0,30}=)\S)+"),
    b",": re.compile(rb"(?:(?!,[\w.]{1,60}[=:])\S)+"),
    b"'": re.compile(rb"(?:(?!\\n)[^'\n])+"),
    b"`": re.compile(rb"[^`\n]+"),
    b"\\n": re.compile(rb"(?:(?!\\n)\S)+"),
}
"""Where a value without quotes ends, by what stands before its name."""
_SAME_AS = bytes.maketrans(b"?{", b"&,")
_LINE_START = re.compile(
    rb"(?:\A|\n)[ \t]*(?:\d+(?:\t|\xe2\x86\x92|:)[ \t]*)?(?:[-+#>][ \t]*)?(?:export |set |ENV )?\Z"
)
_DECLARATIONS = (b"const ", b"let ", b"var ", b"val ", b"mut ", b"String ", b"string ")
_IN_CALL = re.compile(rb"\w\((?:[^()\n]*,)?[ ]?\Z")
_IS_SETTING = re.compile(rb"[A-Z\d]+_[A-Z\d_]+|PASSWORD|\w+-[\w-]+|Authorization")
_CLOSES = re.compile(rb"[=:] ?['`]")
_CONSTANT = re.compile(rb"0x\w+|_*[a-z]+(?:[_.-]+[a-z]*)+")
_OPENS_LIST = re.compile(rb"""[(\[] ?["']\Z""")
_LOGIN = re.compile(rb"""(?:\w*Auth)?\([^,()\n]{1,100}, ?(?=["'])""")
_FLAG = re.compile(rb"--?\w[\w-]*")
_FLAG_GAP = re.compile(
    rb"(?:\s+- | \\\s+| +)(?=[^\s-])(?!(?:option|flag|argument|switch|or|and|is|to)\b)"
)
_CODE_AFTER = re.compile(rb"[,;](?:[ \t]*(?:\r?\n|\Z))|,? ?\}| (?:or|if|\|\||\?\?|\+) ")
_MORE_WORDS = re.compile(rb"(?: [^\s#=|\\-][^\s=]{0,40}){1,8}?(?=[ \t]*(?:\r?\n|\Z| #))")
_SENTENCE = re.compile(rb"[A-Z][a-z-]+(?: [A-Za-z]+,?){2}")
_PROSE = re.compile(
    rb"(?i)(?:the|an?|it|this|that|your|my|our|is|if|to|for|must|should|can|not|and|then|was|"
    rb"please|click|enter|used?|see|invalid|missing|expired|permission) "
)
_COMMANDS = re.compile(
    rb" (?:npm|npx|yarn|node|python3?|pytest|make|go|cargo|docker|psql|pg_dump|mysql|bash|sh|\./)"
)
_SCHEME = re.compile(rb"(?i)(?:bearer|basic|token|digest|negotiate|ntlm|api-?key|key|bot|oauth) +")
_COOKIE = re.compile(
    rb"""[ ]?[^\s=;"'\[{]{1,100}=(?:\\*")?(?P<value>[^\s"'\\]*?)"""
    rb"""(?:\\*"(?=;))?(?=;?(?:[\s"'\\]|\Z))(;?)"""
)
_BLOCK = re.compile(rb"(?:[|>][+-]?)?[ \t]*\r?\n" + _LINE_NUMBER + rb"(?P<indent>[ \t]+)(?=\S)")
_HEREDOC = re.compile(rb"<<[-~]?(?P<mark>[A-Z]+)\s+(?P<text>(?s:.{1,8000}?))\s+(?P=mark)\b")
_MEMBER = re.compile(rb"""\s*(?:\\*["']?(?P<name>[\w.-]{1,60})\\*["']?\s*(?::|=>?)\s*)?""")
_MEMBER_END = re.compile(rb"""(?:\\*["'])?[\w.+-]*\s*,?""")
_INTEGER = re.compile(rb"\d+(?=\s*[,}\]])")
_SUFFIXED = re.compile(
    rb"""(?x)
      (?:[ ][^<>]{0,200})? > \s* (?:<!\[CDATA\[(?P<data>(?s:.{1,8000}?))\]\]>|(?P<xml>[^<]*?[^<\s]))
        \s* </
    | [ ]* \| [ ]* `? (?P<cell>[^\s|`]++) `? [ ]* \| [ ]* (?:\n|\Z)"""
)
_VALUE_WORD = rb"""\\*["']?(?i:[a-z]{0,12}value|default)\\*["']?[ \t]*(?::|=>?)[ \t]*"""
_PAIR = re.compile(
    rb"""(?:\\*["'])?(?:[\s,{]|\\n|\d+(?:\t|\xe2\x86\x92)|\n[+-]|\\*"?[Tt]ype\\*"?\s*[:=]\s*\\*"?\w+\\*"?){1,80}"""
    + _VALUE_WORD
)
_PAIR_BEFORE = re.compile(
    rb"""(?i)(?:name|key|variable|field|input type)\\*["']?[ \t]*(?::|=>?|>)?[ \t]*\\*["']?\Z"""
)
_VALUE_FIRST = re.compile(
    _VALUE_WORD + rb"""(?P<value>"(?:[^"\\\n]|\\.)*"|'[^'\n]*'|\S+)[\s,]+\S*\s*["']?\Z"""
)
_XML_PAIR = re.compile(rb"""(?:</\w+>\s*<(?i:value|string)>|["']>)(?P<value>[^<\n]+)</""")
_ARGUMENT = re.compile(rb"""["']\s*,\s*(?=["'](?:[^"'\n]{1,4000})["']\s*[)\],])""")
_SPOKEN = re.compile(rb"(?i)(?: is| was| to)?:? +|\(")


def values_named(text: bytes, inside: int) -> Iterator[Found]:
    """The secrets given to the name that this position is in."""
    reversed_head = text[max(0, inside - _NEAR) : inside][::-1]
    start = inside - _length(_NAME_START, reversed_head, 0)
    end = inside + _length(_NAME_END, text, inside)
    if text[start - 1 : start + 1] == b"\\n":
        start += 1
    name = text[start:end]
    if name.lower() in (b"key", b"keys"):  # As in `API key: ...`.
        name = b"_".join(text[max(0, start - 20) : end].split(b" ")[-2:]) if start else name
    yield from values_after(text, name, start, end)


def values_after(text: bytes, name: bytes, start: int, end: int) -> Iterator[Found]:
    """The secrets given to a name, which stands from `start` to `end`."""
    if verdict := judge_name(name):
        for found in _Assignment(text, name, start, verdict == "password").values(end):
            if not references.is_blank(found.secret) and (
                verdict != "if-random" or looks_random(found.secret)
            ):
                yield found


def _length(pattern: re.Pattern[bytes], text: bytes, start: int) -> int:
    match = pattern.match(text, start)
    return match.end() - start if match else 0


class _Assignment:
    def __init__(self, text: bytes, name: bytes, start: int, is_password: bool) -> None:
        self._text, self._name, self._start, self._is_password = text, name, start, is_password
        self._before = text[max(0, start - _NEAR) : start]

    def _found(self, start: int, end: int) -> Found:
        kind = "password" if self._is_password else "secret"
        return Found(start, end, kind, self._text[start:end], is_named=True)

    def values(self, end: int) -> Iterator[Found]:
        text, before = self._text, self._before
        if separator := _SEPARATOR.match(text, end):
            yield from self._assigned(separator)
        elif _PAIR_BEFORE.search(before, max(0, len(before) - 30)):
            yield from self._paired(end)
        elif (
            _FLAG.fullmatch(self._name)
            or before.endswith((b"ENV ", b"configure set "))
            or self._name == b"requirepass"
        ):
            space = _length(_ARGUMENT, text, end) or _length(_FLAG_GAP, text, end)
            yield from self._value(end + space) if space else ()
        elif match := _SUFFIXED.match(text, end):
            opener = b"|" if match["cell"] else b"<"
            if re.sub(rb"(?<=<)\w+:\Z", b"", before).rstrip().endswith(opener):
                yield from self._described(self._found(*match.span(match.lastgroup or 0)))
        elif _OPENS_LIST.search(before[-4:]) and (gap := _ARGUMENT.match(text, end)):
            # Two field names side by side look the same, so the name must not be a plain one.
            if _IS_SETTING.fullmatch(self._name):
                yield from (f for f in self._value(gap.end()) if not judge_name(f.secret))
        elif self._is_password and (gap := _SPOKEN.match(text, end)):
            yield from self._spoken(gap)

    def _assigned(self, separator: re.Match[bytes]) -> Iterator[Found]:
        text, start, name = self._text, separator.end(), self._name
        is_colon = bool(separator["colon"])
        if name in (b"PWD", b"pwd") and re.match(
            rb"""["']?(?:[/~]|\w:\\)""", text[start : start + 5]
        ):
            return
        if self._before[-1:] == text[start : start + 1] and _CLOSES.match(text, separator.start()):
            return  # As in `'password=' + word`.
        if b"==" in separator[0] and name.rpartition(b".")[2] in (b"token", b"value", b"string"):
            return  # A parser's token.
        if name.lower() == b"pass" and is_colon and not text.startswith((b'"', b"'"), start):
            is_setting = name == b"pass" and self._before.endswith(b"  ")
            if not is_setting or text[start : start + 1].isdigit():
                return  # A test's result.
        if name.lower().endswith((b"cookie", b"cookies")) and (cookies := self._cookies(start)):
            yield from cookies
        elif heredoc := _HEREDOC.match(text, start):
            yield self._found(*heredoc.span("text"))
        elif is_colon and (block := _BLOCK.match(text, start)):
            yield from self._indented(block)
        elif b"auth" in name and (login := _LOGIN.match(text, start)):
            yield from self._value(login.end())
        elif re.match(rb"""[{\[]\s*(?:\\*["'{]|\w+\s*[:=])""", text[start : start + _NEAR]):
            yield from self._members(start)
        else:
            is_tight = separator[0] == b"="
            is_constant = not is_colon and judge_name(name.lower()) not in ("password", "secret")
            is_code = bool(separator["code"]) or self._before.endswith(_DECLARATIONS)
            for found in self._value(start, is_code=is_code, is_tight=is_tight):
                if is_tight and name.isupper():
                    yield found
                elif not (is_constant and _CONSTANT.fullmatch(found.secret)):
                    yield from self._described(found)

    def _described(self, found: Found) -> Iterator[Found]:
        if not references.is_description(self._name, found.secret):
            yield found

    def _value(
        self, start: int, *, is_code: bool = False, is_tight: bool = True
    ) -> Iterator[Found]:
        text = self._text
        if quoted := _QUOTED.match(text, start):
            first, last = quoted.span(quoted.lastgroup or 0)
            if text.startswith(b"f", start) and b"{" in quoted[0]:
                return
            first += _length(_SCHEME, text, first) if b"auth" in self._name.lower() else 0
            yield self._found(min(first, last), last)._replace(is_quoted=True)
        elif self._before.endswith(b'"') and (number := _INTEGER.match(text, start)):
            yield self._found(*number.span())
        elif not is_code and not references.starts_expression(text, start):
            yield from self._bare(start + _length(_SCHEME, text, start), is_tight=is_tight)

    def _bare(self, start: int, *, is_tight: bool) -> Iterator[Found]:
        text, before, name = self._text, self._before, self._name
        is_setting = is_tight and name.isupper()
        opener = b"\\n" if before.endswith(b"\\n") else before[-1:].translate(_SAME_AS)
        if text.startswith(opener, self._start + len(name)):
            opener = b""  # The quotes are the name's own.
        elif opener not in _BARE_AFTER and is_tight and name.islower():
            opener = b"&"
        match = _BARE_AFTER.get(opener, _BARE).match(text, start)
        if match is None or (before.endswith(b'"') and match[0][:1] in b"{[-0123456789"):
            return
        opens_line = _LINE_START.search(before) is not None
        value = match[0] if opens_line and is_setting else _without_punctuation(match[0])
        end = start + len(value)
        if name.startswith((b"self.", b"this.")) or before.endswith(b"nexpected "):
            return
        in_code = (
            not is_setting
            and opener != b";"
            and bool(
                _CODE_AFTER.match(text, end)
                or text.startswith(b"]", self._start + len(name) + 1)
                or (before.endswith(b'"') and text.startswith(b",", end))
                or (before.endswith((b"    ", b", ")) and text.endswith(b" = ", 0, start))
                or _IN_CALL.search(before)
            )
        )
        if references.is_reference(name, value, in_code=in_code) or (
            not is_tight and (_PROSE.match(text, start) or references.is_description(name, value))
        ):
            return
        if (
            not is_tight
            and (opens_line or before.endswith(b":param "))
            and _SENTENCE.match(text, start)
        ):
            return
        may_go_on = opens_line and self._is_password and not in_code
        if may_go_on and not _COMMANDS.match(text, end) and not _PROSE.match(text, end + 1):
            end += _length(_MORE_WORDS, text, end)
        yield self._found(start, end)

    def _cookies(self, start: int) -> list[Found]:
        start += self._text.startswith((b'"', b"'"), start)
        found = []
        while cookie := _COOKIE.match(self._text, start):
            found.append(self._found(*cookie.span("value")))
            if not cookie[2] or b"set" in self._name.lower():  # What follows there is no cookie.
                break
            start = cookie.end()
        return found

    def _indented(self, block: re.Match[bytes]) -> Iterator[Found]:
        """YAML's text on the lines below. Keys down there have names of their own."""
        is_text = block[0].startswith((b"|", b">"))
        line = re.compile(rb"[^\r\n]+" if is_text else rb"(?:- )?(?P<value>[^\s:(]+)(?=\r?\n|\Z)")
        if not _LINE_START.search(self._before):
            return
        position, margin = block.end(), re.compile(rb"\s*\n" + _LINE_NUMBER + block["indent"])
        while match := line.match(self._text, position):
            yield self._found(*match.span(match.lastgroup or 0))
            if not (gap := _length(margin, self._text, match.end())):
                return
            position = match.end() + gap

    def _members(self, start: int) -> Iterator[Found]:
        """The strings in a list or an object, but for those that describe it."""
        text, position, depth = self._text, start, 0
        while member := _MEMBER.match(text, position):
            position = member.end()
            bracket = text[position : position + 1]
            if bracket and bracket in b"{[]}":
                depth += 1 if bracket in b"{[" else -1
                position += 1 + text.startswith(b",", position + 1)
                if not 0 < depth < 4:
                    return
                continue
            if quoted := _QUOTED.match(text, position):
                position = quoted.end()
                last_word = words_in(member["name"] or b"")[-1:]
                if DESCRIPTIONS.isdisjoint(last_word):
                    yield from self._described(self._found(*quoted.span(quoted.lastgroup or 0)))
            elif references.starts_expression(text, position):
                return
            position += _length(_MEMBER_END, text, position)
            if position == member.end():
                return

    def _paired(self, end: int) -> Iterator[Found]:
        """The name is the value of `name`, and the secret that of `value`."""
        text = self._text
        if pair := _PAIR.match(text, end):
            yield from self._value(pair.end())
        elif element := _XML_PAIR.match(text, end):
            yield self._found(*element.span("value"))
        elif (word := text.rfind(b"alue", max(0, self._start - 10 * _NEAR), self._start)) > 0 and (
            first := _VALUE_FIRST.search(text, word - 1, self._start)
        ):
            yield from self._value(first.start("value"))

    def _spoken(self, gap: re.Match[bytes]) -> Iterator[Found]:
        """`the password is ...`, `PASSWORD '...'` and `setPassword("...")`."""
        if b"passw" not in self._name.lower() and b"phrase" not in self._name.lower():
            return
        is_quoted = self._text.startswith((b"'", b'"'), gap.end())
        if gap[0] == b"(" and not (is_quoted and self._name.rpartition(b".")[2][:3] != b"get"):
            return
        is_netrc = re.search(rb"\blogin \S+\s+\Z", self._before)
        for found in self._value(gap.end()):
            first = found.secret.partition(b" ")[0]
            is_word = re.fullmatch(rb"[A-Za-z'/-]+[!?:]?|[\W\d]{1,3}|\W.*", first)
            if is_quoted or is_netrc or not is_word:
                yield found


def _without_punctuation(value: bytes) -> bytes:
    """Without the marks of the sentence or the call that the value stands in."""
    kept = value.rstrip(b""",;.)]}"'`""")
    for opener, closer in (b"()", b"[]", b"{}"):
        is_next = value[len(kept) : len(kept) + 1] == bytes([closer])
        if is_next and kept.count(opener) > kept.count(closer):
            kept = value[: len(kept) + 1]
    return kept
