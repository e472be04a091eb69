"""The parts of what is not a call: text, files, sources and the results of tools."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from replayscope.core.json_values import UNDECODABLE, Object, load_object, loads, objects_in
from replayscope.core.model.blocks import HUGE, Body, indented, string_field
from replayscope.core.wording import clip
from replayscope.present.parts.colours import COLOUR_CODE
from replayscope.present.parts.fields import fields, without_encoded_data
from replayscope.present.parts.part import WHOLE, Part, source_of
from replayscope.present.text import joined, size_text

_FILE_TYPES = ("image", "document", "file", "audio")
_DATA_URL = re.compile(r"data:([\w/+.-]*)[^,]{0,100},")
_MEANT_AS_MARKDOWN = re.compile(r"^(?:```|#{1,4} \S|\|.*\|$)|\*\*\w", re.MULTILINE)
_INJECTED = re.compile(
    r"\s*<(system-reminder|ide_\w+|command-\w+|local-command-\w+|bash-\w+|task-notification|"
    r"user-prompt-submit-hook|environment_context|user_instructions)>"
)
_TAGS = re.compile(r"(?:</?[a-z]\w*(?:[-_]\w+)+>\s*)+")
_ERROR_TAG = re.compile(r"<tool_use_error>(.*)</tool_use_error>\s*", re.DOTALL)
_COMMAND_HEAD = re.compile(
    r"(?:(?:Chunk ID: |Wall time:? |Original token count: |Total output lines: |"
    r"Script completed).*\n|(?:Exit code: |Process exited with code )(-?\d+)\n)+Output:\n?"
)
_LINE_NUMBER = re.compile(r"^ *(\d{1,9})(?:→|\t)", re.MULTILINE)
_LOUD_MARKS = re.compile(r"\*\*|`+|^#+ ", re.MULTILINE)
_REMINDER, _REMINDER_END = "<system-reminder>", "</system-reminder>"
ANSWER_LINES = 200
_FAILURE_LINES = 12


def said(text: str, *, by_model: bool) -> Part:
    """People type `*` and `<` for their own sake, so their text is Markdown only if it looks it."""
    text = without_encoded_data(text)
    if text.startswith(("{", "[{")) and len(text) < HUGE and (spread := indented(text)) != text:
        return Part("json", spread, glance=40)
    if by_model or _MEANT_AS_MARKDOWN.search(text[:HUGE]):
        return Part("markdown", text, glance=ANSWER_LINES if by_model else 40)
    return Part("output" if COLOUR_CODE.search(text) else "text", text, glance=40)


def plain_opening(text: str) -> str:
    """How a text begins, without its marks, for a list."""
    return _LOUD_MARKS.sub(
        "", COLOUR_CODE.sub("", without_encoded_data(apart_from_notes(text)[0][:600]))
    )


def apart_from_notes(text: str) -> tuple[str, str]:
    """What a person wrote, and the tagged notes that the client put around it."""
    start, stop = 0, len(text)
    while (found := _INJECTED.match(text, start)) and (
        end := text.find(f"</{found[1]}>", start)
    ) > 0:
        start = end + len(found[1]) + 3
    while text.endswith(_REMINDER_END, start, stop) or text.endswith(
        f"{_REMINDER_END}\n", start, stop
    ):
        if (opening := text.rfind(_REMINDER, start, stop)) < 0:
            break
        stop = opening
    is_all = (start, stop) == (0, len(text))
    return (
        (text, "") if is_all else (text[start:stop].strip(), untagged(text[:start] + text[stop:]))
    )


def untagged(text: str) -> str:
    return _TAGS.sub("\n", text).strip()


def is_injected(text: str) -> bool:
    """Whether the client wrote all of it, and no person."""
    return bool(_INJECTED.match(text)) and not apart_from_notes(text)[0]


def injected(text: str) -> tuple[str, list[Part]]:
    """One line for a command or a note, and the rest if there is more."""

    def inside(tag: str) -> str:
        return text.partition(f"<{tag}>")[2].partition(f"</{tag}>")[0].strip()

    if command := inside("command-name"):
        whole = f"{command} {inside('command-args')}".strip()
    else:
        whole = (f"! {typed}" if (typed := inside("bash-input")) else untagged(text)).strip()
    line = clip(COLOUR_CODE.sub("", inside("summary") or whole[:400]), 100)
    return line, [] if line == whole else [
        said(whole if is_injected(text) else text, by_model=False)._replace(glance=0)
    ]


def file_part(block: Object) -> Part | None:
    """An image or another file, by name, type and size."""
    kind = (string_field(block, "type") or "").removeprefix("input_").removesuffix("_url")
    if kind not in _FILE_TYPES:
        return None
    facts = dict(block)
    for inner in objects_in(list(block.values())):
        facts |= inner

    def first(*names: str) -> str:
        return next(filter(None, (string_field(facts, name) for name in names)), "")

    data = first("data", "file_data", "url", "image_url", "file_url")
    media_type, address = first("media_type", "mimeType", "mime_type", "format"), ""
    if head := _DATA_URL.match(data):
        media_type, data = head[1], data[head.end() :]
    elif "://" in data[:12]:
        address, data = data, ""
    size = len(data) if facts.get("type") == "text" else len(data.rstrip("=")) * 3 // 4
    name = first("title", "filename", "name", "file_id") or address
    text = joined(kind, clip(name, 200), clip(media_type), data and size_text(size))
    return Part("file", f"▣ {text}", "", 1, media_type, data=data if kind == "image" else "")


def _source_line(source: Object) -> str:
    source = objects_in([source.get("url_citation"), source])[0]
    names = ("title", "document_title", "filename", "url", "source", "file_id")
    told = dict.fromkeys(clip(each, 300) for name in names if (each := string_field(source, name)))
    return joined(*told) or clip(string_field(source, "cited_text") or "a source", 100)


def cited(blocks: Sequence[Object]) -> list[Part]:
    """An answer that citations cut into blocks, as one text and its sources."""
    numbers: dict[str, int] = {}
    pieces = []
    for block in blocks:
        text, citations = string_field(block, "text") or "", block.get("citations")
        listed = citations if isinstance(citations, list) else []
        sources = [_source_line(c if isinstance(c, dict) else {"url": str(c)}) for c in listed]
        own = sorted({numbers.setdefault(source, len(numbers) + 1) for source in sources})
        words = text.rstrip()
        marks = "".join(f"[{n}]" for n in own) if len(blocks) > 1 else ""
        pieces.append(words + marks + text[len(words) :])
    lines = "\n".join(f"[{number}] {source}" for source, number in numbers.items())
    return [
        said("".join(pieces), by_model=True),
        *[Part("sources", lines, "", WHOLE)] * bool(lines),
    ]


def result_parts(body: Body, like: Part) -> list[Part]:
    """`like` is what the tool's presenter makes of a result's text."""
    if body.outline.has_failed:
        like = Part("output", "", like.label, _FAILURE_LINES)
    text, value = body.text, None
    may_be_json = body.is_json or (like.kind == "output" and text.startswith(("{", "[")))
    are_blocks = text.startswith("[") and '"type"' in text[:200]
    if (
        may_be_json
        and not _printed(text)
        and (len(text) < HUGE or (are_blocks and '"image' in text))
    ):
        with suppress(*UNDECODABLE):
            value = loads(text.encode())
    if value:
        parts = list(_value_parts(value, like))
    elif body.is_json:
        parts = [
            source_of(body._replace(text=without_encoded_data(text)))._replace(glance=like.glance)
        ]
    else:
        parts = list(_text_parts(text, like))
    return [part._replace(label="" if n else like.label) for n, part in enumerate(parts)]


def _text_parts(text: str, like: Part) -> Iterator[Part]:
    reminder = ""
    if printed := _printed(text):
        code, text = printed
        text = (f"exit code {code}\n" if code not in (None, 0, "0") else "") + text.rstrip("\n")
    if text[-40:].rstrip().endswith(_REMINDER_END) and _REMINDER in text:
        text, _, reminder = text.rpartition(_REMINDER)
        text = text.rstrip()
    if like.glance == _FAILURE_LINES and (error := _ERROR_TAG.fullmatch(text)):
        text = error[1]
    if like.kind == "code" and len(text) < HUGE and (numbered := _without_numbers(text)):
        yield like._replace(text=numbered[1], first_line=numbered[0])
    elif text:
        yield like._replace(text=without_encoded_data(text))
    if reminder:
        yield Part("sources", untagged(reminder))


def _printed(text: str) -> tuple[object, str] | None:
    """A command's exit code and output, if a runner has wrapped them in timings and counts."""
    if head := _COMMAND_HEAD.match(text):
        rest = text[head.end() :].lstrip("\n")  # A script may hand on what its command gave.
        return (head[1] is None and _wrapped(rest)) or (head[1], rest)
    return _wrapped(text)


def _wrapped(text: str) -> tuple[object, str] | None:
    is_wrapped = text.startswith("{") and len(text) < HUGE and '"exit_code"' in text
    told = (load_object(text.encode()) if is_wrapped else None) or {}
    if isinstance(told.get("output"), str) and told.keys() & {"metadata", "wall_time_seconds"}:
        return objects_in([told.get("metadata"), told])[0].get("exit_code"), told["output"]
    return None


def _without_numbers(text: str) -> tuple[int, str] | None:
    """Tools that read a file number its lines."""
    numbers = list(map(int, _LINE_NUMBER.findall(text)))
    lines = text.rstrip("\n").count("\n") + 1
    if not numbers or not numbers[0] or numbers != list(range(numbers[0], numbers[0] + lines)):
        return None
    return numbers[0], _LINE_NUMBER.sub("", text)


def _value_parts(value: Any, like: Part) -> Iterator[Part]:
    items = value if isinstance(value, list) else [value]
    if not all(isinstance(item, dict) and {"type", "stdout"} & item.keys() for item in items):
        yield fields(value, glance=like.glance)
    elif all(item.get("type") in ("web_search_result", "url") for item in items):
        yield Part("sources", "\n".join(map(_source_line, items)), glance=like.glance)
    else:
        for item in items:
            printed = [item.get(name) for name in ("stdout", "stderr", "logs")]
            if item.get("type") == "text" and isinstance(item.get("text"), str):
                yield from _text_parts(item["text"], like)
            elif any(isinstance(each, str) for each in printed):
                yield from _text_parts("\n".join(filter(None, map(_if_text, printed))), like)
                rest = {k: v for k, v in item.items() if v and v not in printed and k != "type"}
                yield from [fields(rest, glance=like.glance)] if rest else ()
            else:
                yield file_part(item) or fields(item, glance=like.glance)


def _if_text(value: Any) -> str:
    return value.rstrip("\n") if isinstance(value, str) else ""
