"""What a report is made of. Its text is raw: each renderer makes it inert."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from replayscope.core.diff.align import Words
from replayscope.present.conversation.entry import Entry
from replayscope.present.text import Tone
from replayscope.present.waterfall import Bar


class Phrase(NamedTuple):
    text: str
    link: str = ""
    """An anchor in the same page."""
    look: str = ""


Sentence = Sequence[Phrase | str]


class Heading(NamedTuple):
    text: str
    anchor: str = ""


class Paragraph(NamedTuple):
    sentence: Sentence
    look: str = ""
    anchor: str = ""


class Bullets(NamedTuple):
    sentences: Sequence[Sentence]


class Banner(NamedTuple):
    tone: Tone
    headline: str
    points: Sequence[Sentence]
    footnote: str


class Facts(NamedTuple):
    pairs: Sequence[tuple[str, str]]


class Table(NamedTuple):
    heads: Sequence[str]
    rows: Sequence[Sequence[Phrase | str]]


class Sides(NamedTuple):
    """Two texts, with the words that differ."""

    words: Sequence[Words]
    left: str
    right: str


class Waterfall(NamedTuple):
    bars: Sequence[tuple[Bar, str]]
    """Each with its link."""


class Entries(NamedTuple):
    """The conversation, which is made as it is written."""

    entries: Iterable[Entry]


Element = Heading | Paragraph | Bullets | Banner | Facts | Table | Sides | Waterfall | Entries


class Document(NamedTuple):
    title: str
    about: Sequence[str]
    elements: Sequence[Element]
    full: bool = False
    images: bool = False


def phrases(sentence: Sentence) -> list[Phrase]:
    return [Phrase(each) if isinstance(each, str) else each for each in sentence]


def kept[T](items: Sequence[T], most: int, weight: Callable[[T], int] = lambda _: 0) -> list[T]:
    """The weightiest and then the latest, in their order."""
    if len(items) <= most:
        return list(items)
    ranked = sorted(range(len(items)), key=lambda number: (weight(items[number]), number))
    return [items[number] for number in sorted(ranked[-most:])]


def left_out(total: int, shown: int, noun: str, rest: str = "") -> list[Paragraph]:
    said = f"{total - shown:,} of {total:,} {noun} are left out here"
    said += "; the troubled and the latest are kept."
    return [Paragraph([f"{said} {rest}".strip()], "muted")] if total > shown else []
