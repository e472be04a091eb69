"""Keeps a Markdown parser away from what a model meant literally: paths, globs, sums and labels.

Each such character gives way to a noncharacter, until the text has been parsed.
"""

import re

_MEANT = "*_\\[| "
_STAND_INS = "".join(map(chr, range(0xFDD0, 0xFDD0 + len(_MEANT))))
_HIDE, _RESTORE = str.maketrans(_MEANT, _STAND_INS), str.maketrans(_STAND_INS, _MEANT)
_LITERALS = re.compile(
    r"__\w{1,40}?__"  # __init__
    r"|\*(?<=\w\*)(?=\w)|\*\*(?<=\d\*\*)(?=\d)"  # 2*3, 2**8
    r"|\*(?<=/\*)\*?(?=[/.])|\*\*(?=/\*\.)/\*|\*(?<![^\s(]\*)(?=\.\w)"  # src/**/*.ts, *.py
    r"|\\[\w.]+\\_|\\(?![*`|_#<])"  # C:\new\_x, \d+\.
    r"|\[(?<![^\s>]\[)(?=[^\]\n]{1,200}\]:)"  # [ERROR]: timeout
)
_INDENTED_LINES = re.compile(
    r"^(?![-*+>#|`\s]|\d+[.)]).*\n(?: +(?![-*+>|`]|\d+[.)] )\S.*(?:\n|$))+", re.MULTILINE
)
_TABLE = re.compile(
    r"^( *\|?(?: *:?-+:? *\|)+(?: *:?-+:? *)?\n)((?:.*\|.*(?:\n|$))+)", re.MULTILINE
)
_BAR = re.compile(r"(?<!\\)\|")


def _hidden(found: re.Match[str]) -> str:
    return found[0].translate(_HIDE)


def _indented(found: re.Match[str]) -> str:
    return re.sub(r"(?m)^ +", _hidden, found[0])


def _table(found: re.Match[str]) -> str:
    """A bar too many would cost its row the last cell."""
    columns, rows = len(re.findall("-+", found[1])), []
    for row in found[2].split("\n"):
        if row.count("|") >= columns:
            row = re.sub(r"`[^`]*`", lambda code: _BAR.sub(_hidden, code[0]), row)
            start = row.index("|") + 1 if row.lstrip().startswith("|") else 0
            cells = (
                _BAR.split(row[start:].rstrip().removesuffix("|"), columns - 1)
                if columns > 1
                else []
            )
            if cells and _BAR.search(cells[-1]):
                row = row[:start] + "|".join([*cells[:-1], _BAR.sub(_hidden, cells[-1])]) + "|"
        rows.append(row)
    return found[1] + "\n".join(rows)


def protected(source: str) -> str:
    source = _LITERALS.sub(_hidden, source)
    if "\n " in source:
        source = _INDENTED_LINES.sub(_indented, source)
    return (
        _TABLE.sub(_table, source)
        if "-|" in source or "- |" in source or ":|" in source
        else source
    )


def restored(text: str) -> str:
    return text if text.isascii() else text.translate(_RESTORE)
