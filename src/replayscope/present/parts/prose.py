"""Markdown as a small tree of inert text. HTML, links and images in it are only text."""

import re
from typing import Any, Literal

from msgspec import Struct, field
lazy import pyromark

from replayscope.present.parts import literals
from replayscope.present.text import Pieces, inert

NodeKind = Literal[
    "root", "paragraph", "heading", "code", "quote", "list", "item", "table", "row", "cell", "rule"
]
_KINDS: dict[str, NodeKind] = {
    "Paragraph": "paragraph",
    "HtmlBlock": "paragraph",
    "Heading": "heading",
    "CodeBlock": "code",
    "BlockQuote": "quote",
    "List": "list",
    "Item": "item",
    "Table": "table",
    "TableHead": "row",
    "TableRow": "row",
    "TableCell": "cell",
}
_LOOKS = {"Strong": "bold", "Emphasis": "italic", "Strikethrough": "strike", "Link": "underline"}
_HOLDS_TEXT = ("paragraph", "heading", "code", "cell")
_DEEPEST = 24
_MARKUP = re.compile(r"[*_`#|\[<>&~\\\n]|^(?:[-+ \t]|\d+[.)])")
_NUMBERED = re.compile(r"\d[.)](?:\s|$)", re.MULTILINE)


class Node(Struct):
    kind: NodeKind
    detail: Any = None
    """A heading's level, a list's or an item's number, a table's alignments, or code's language."""
    children: list[Node] = field(default_factory=list)
    pieces: Pieces = field(default_factory=list)

    def marked_items(self, bullet: str) -> list[tuple[str, Node]]:
        return [
            (bullet if item.detail is None else f"{item.detail}. ", item) for item in self.children
        ]

    @property
    def text(self) -> str:
        return "".join(text for _, text in self.pieces)


def parse(source: str) -> list[Node]:
    if not _MARKUP.search(source):
        return [Node("paragraph", pieces=[("", inert(source))])]
    options = pyromark.Options
    wanted = options.ENABLE_TABLES | options.ENABLE_STRIKETHROUGH | options.ENABLE_TASKLISTS
    builder = _Builder()
    text = literals.protected(inert(source))
    if not _NUMBERED.search(text):
        for event in pyromark.events(text, options=wanted):
            builder.take(*_named(event))
        return builder.open[0].children
    data = text.encode()
    for event, place in pyromark.events_with_range(text, options=wanted):
        builder.take(*_named(event))
        # The parser gives only a list's first number, but steps 2 and 5 are not steps 2 and 3.
        if event == {"Start": "Item"} and (
            own := re.match(rb" *(\d+)", data[place["start"] : place["start"] + 16])
        ):
            builder.open[-1].detail = int(own[1])
    return builder.open[0].children


def _named(value: Any) -> tuple[str, Any]:
    return (value, None) if type(value) is str else next(iter(value.items()))


class _Builder:
    def __init__(self) -> None:
        self.open = [Node("root")]
        self._inline: list[tuple[str, str]] = []
        """The look of each open span, and the address to give after it."""
        self._line: Node | None = None

    def take(self, name: str, value: Any) -> None:
        if name == "Start":
            self._start(*_named(value))
        elif name == "End":
            self._end(_named(value)[0])
        elif name == "Rule":
            self.open[-1].children.append(Node("rule"))
            self._line = None
        elif name == "TaskListMarker":
            self._write("☑ " if value else "☐ ")
        else:
            self._write("\n" if name.endswith("Break") else value, "code" * (name == "Code"))

    def _write(self, text: str, look: str = "") -> None:
        if self._line is None:  # The items of a tight list have no paragraph around their text.
            self._line = Node("paragraph")
            self.open[-1].children.append(self._line)
        if self._inline:
            look = " ".join(sorted({look, *(each for each, _ in self._inline[:_DEEPEST])} - {""}))
        # Entities have been decoded by now, and may have spelt a control.
        self._line.pieces.append((look, inert(literals.restored(text))))

    def _start(self, tag: str, about: Any) -> None:
        if tag not in _KINDS:
            is_named = tag in ("Link", "Image") and about["link_type"] not in ("Autolink", "Email")
            if tag == "Image":
                self._write("image: ", "muted")
            self._inline.append((_LOOKS.get(tag, ""), about["dest_url"] if is_named else ""))
            return
        node, parent = Node(_KINDS[tag], about), self.open[-1]
        if tag == "Heading":
            node.detail = int(about["level"][1])
        elif tag == "CodeBlock":
            node.detail = re.split(r"[^\w+#.-]", _named(about)[1] or "")[0]
        self._line = node if node.kind in _HOLDS_TEXT else None
        if len(self.open) > _DEEPEST and node.kind in ("quote", "list", "item"):
            node = parent if parent.kind != "list" else node
        if node is not parent:
            parent.children.append(node)
        self.open.append(node)

    def _end(self, tag: str) -> None:
        if tag in _KINDS:
            pieces, self._line = self.open.pop().pieces, None
            if pieces:
                pieces[-1] = (pieces[-1][0], pieces[-1][1].removesuffix("\n"))
        elif (address := self._inline.pop()[1]) and not (
            self._line and self._line.pieces and self._line.pieces[-1][1] == address
        ):
            self._write(f" ({address})", "muted")


def finished(source: str) -> str:
    """Half-written Markdown with what is open closed, so that its marks do not flash up."""
    if source.count("```") % 2:
        return source.rstrip("`")
    before, newline, line = source.rpartition("\n")
    if line.count("`") % 2:
        line = line[:-1] if line.endswith("`") else f"{line}`"
    bare = line.rstrip("* ")
    if "".join(bare.split("`")[::2]).count("**") % 2:
        line = f"{bare}**"
    elif line.endswith((" *", " **")) or not bare:
        line = bare
    return before + newline + line
