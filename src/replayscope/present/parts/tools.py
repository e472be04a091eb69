"""Tool presenters. Each knows one shape of input, whatever the tool is called."""

import re
import shlex
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from replayscope.core.json_values import Object, load_object, objects_in
from replayscope.core.model.blocks import HUGE, Body
from replayscope.core.wording import clip
from replayscope.present.parts import edits
from replayscope.present.parts.fields import fields, gist, is_simple
from replayscope.present.parts.part import WHOLE, Part, source_of

_PATH = "file_path path filePath notebook_path target_file absolute_path filename file"
_OLD, _NEW = (
    "old_string old_str oldString old_text oldText",
    "new_string new_str newString new_text newText",
)
_CONTENT = "content file_text contents new_source insert_text new_str"
_STEP_GLYPHS = {"completed": "☑", "in_progress": "▶", "cancelled": "⊘"}
_ENDINGS = ("", "}", '"}', '""}', '":""}', "]}", '"]}', "}]}", '"}]}', "}}", '"}}')
_PIPED_PATCH = re.compile(
    r"(?:\S+ -l?c )?apply_?patch (?:<<\S+\s+)?(\*\*\* Begin Patch.*\*\*\* End Patch)\s*\w*\s*",
    re.DOTALL,
)
_DELEGATORS = ("agent", "task", "spawn_agent")
_SUBJECT = 100
OUTPUT = Part("output", "", "out", 3)
_RECEIPT = OUTPUT._replace(glance=0)


class Presentation(NamedTuple):
    subject: str
    """What the call did, to follow the tool's name."""
    parts: Sequence[Part] = ()
    result: Part = OUTPUT
    """What the text of its result is to be shown as."""


class _Input:
    """A call's input. What a presenter does not take is still shown, as fields."""

    def __init__(self, tool: str, values: Object, folder: str) -> None:
        self.tool, self.values, self._folder = tool.lower(), dict(values), folder

    def take(self, names: str, kind: Any = str) -> Any:
        for name in names.split():
            if name in self.values and isinstance(self.values[name], kind):
                return self.values.pop(name)
        return None

    def shorten(self, path: str) -> str:
        rest = path.removeprefix(self._folder)
        return rest[1:] if self._folder and rest != path and rest[:1] in ("/", "\\") else path

    def path(self) -> str:
        return self.shorten(self.take(_PATH) or "")


def _changed(parts: list[Part]) -> Presentation:
    added, removed = map(sum, zip(*map(edits.lines_changed, parts), strict=True))
    if len(parts) > 1:
        parts = [part._replace(label=part.name) for part in parts]
    paths = clip(", ".join(part.name for part in parts), 2 * _SUBJECT)
    return Presentation(f"{paths} {edits.changes_text(added, removed)}", parts, _RECEIPT)


def _edit(given: _Input) -> Presentation | None:
    path, listed = given.path(), objects_in(given.take("edits", list))
    steps = [_Input("", each, "") for each in listed] or [given]
    pairs = [(step.take(_OLD), step.take(_NEW)) for step in steps]
    if not path or any(old is None for old, _ in pairs):
        return None
    return _changed([edits.replacement(path, [(old, new or "") for old, new in pairs])])


def _write(given: _Input) -> Presentation | None:
    # A comment on a file has a path and content too.
    is_about_files = "path" not in given.values or re.search("write|file|save|edit", given.tool)
    path, content = given.path(), given.take(_CONTENT)
    is_write = is_about_files and path and content is not None
    return _changed([edits.replacement(path, [("", content)])]) if is_write else None


def _patch(given: _Input) -> Presentation | None:
    path, text = given.path(), given.take("patch diff input patchText")
    parts = text and (edits.patch(text) or (path and [edits.diff_part(path, text)]))
    return _changed([p._replace(name=given.shorten(p.name)) for p in parts]) if parts else None


def _patch_by_shell(given: _Input) -> Presentation | None:
    command = given.take("command cmd", str | list)
    found = _PIPED_PATCH.fullmatch(
        " ".join(map(str, command)) if isinstance(command, list) else command or ""
    )
    given.values |= {"patch": found[1]} if found else {}
    return _patch(given) if found else None


def _read(given: _Input) -> Presentation | None:
    path = given.path()
    if not path or not (re.search("read|view|open", given.tool) or given.take("command") == "view"):
        return None
    return Presentation(path, (), Part("code", "", "out", 0, path))


def _command(given: _Input) -> Presentation | None:
    command, several = given.take("command cmd", str | list), given.take("commands", list)
    if isinstance(command, list):
        is_script = len(command) == 3 and command[1] in ("-c", "-lc")
        command = str(command[2]) if is_script else shlex.join(map(str, command))
    command = command or "\n".join(map(str, several or ()))
    if not command or given.path():
        return None
    subject = clip(command[: 4 * _SUBJECT].strip().replace("\n", " ⏎ "), _SUBJECT)
    parts = [] if subject == command else [Part("code", command, "$", 3, "bash")]
    return Presentation(subject, parts, OUTPUT._replace(glance=5))


def _program(given: _Input) -> Presentation | None:
    code = given.take("code")
    if not code or not re.search("exec|interpret|python|run|program", given.tool):
        return None
    usual = "javascript" if given.tool == "exec" else "python"
    part = Part("code", code.strip("\n"), "in", 6, given.take("language") or usual)
    return Presentation("", [part], OUTPUT._replace(glance=5))


def _plan(given: _Input) -> Presentation | None:
    plan = given.take("todos plan", str | list)
    if isinstance(plan, str):
        return Presentation("", [Part("markdown", plan, glance=30)], _RECEIPT)
    steps = [
        (str(step.get("status")), _Input("", step, "").take("content step text title"))
        for step in objects_in(plan)
    ]
    if not steps or not all(words for _, words in steps):
        return None
    lines = "\n".join(f"{_STEP_GLYPHS.get(status, '☐')} {words}" for status, words in steps)
    done = sum(status == "completed" for status, _ in steps)
    return Presentation(
        f"{done} of {len(steps)} done", [Part("checklist", lines, "", WHOLE)], _RECEIPT
    )


def _delegation(given: _Input) -> Presentation | None:
    prompt = given.take("prompt message")
    if not prompt or not ("subagent_type" in given.values or given.tool in _DELEGATORS):
        return None
    subject = clip(given.take("description") or prompt, _SUBJECT)
    return Presentation(subject, [Part("markdown", prompt, "in")], Part("markdown", "", "out", 3))


def _lookup(given: _Input) -> Presentation | None:
    wanted, place = given.take("pattern query url"), given.path()
    subject = f"{wanted} in {place}" if place else wanted
    return Presentation(subject) if wanted and clip(subject, _SUBJECT) == subject else None


PRESENTERS: tuple[Callable[[_Input], Presentation | None], ...] = (
    _edit, _write, _patch, _patch_by_shell, _read, _command, _program, _plan, _delegation, _lookup,
)  # fmt: skip


def present_call(tool: str, body: Body, folder: str = "") -> Presentation:
    """Paths are given from `folder`, which is where the agent worked."""
    values = load_object(body.text.encode()) if body.is_json else None
    if values is None:  # Free text, or arguments that are not JSON.
        found = _present(tool, {"input": body.text, "code": body.text}, folder)
        return found[0] if found else Presentation("", [source_of(body, "in")._replace(glance=4)])
    if found := _present(tool, values, folder):
        shown, rest = found
        return shown._replace(parts=[*shown.parts, fields(rest, "with")]) if rest else shown
    if len(body.text) > HUGE:
        return Presentation("", [source_of(body, "in")._replace(glance=3)])
    subject, part = gist(values, _SUBJECT), fields(values, "in", 4)
    is_all_said = all(map(is_simple, values.values())) and part.text.replace("\n", ", ") == subject
    return Presentation(subject, [] if is_all_said or not values else [part])


def _present(tool: str, values: Object, folder: str) -> tuple[Presentation, Object] | None:
    for presenter in PRESENTERS:
        given = _Input(tool, values, folder)
        if shown := presenter(given):
            return shown, given.values
    return None


def closed_arguments(text: str) -> str | None:
    """Arguments that are still being written, as JSON."""
    start = text.rstrip(" ,\\")
    whole = (start + ending for ending in _ENDINGS if len(text) < HUGE // 8)
    return next((each for each in whole if load_object(each.encode()) is not None), None)
