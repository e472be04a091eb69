"""What each kind of block reads as."""

import json
import random

import pytest
from helpers import CONTROLS, HOSTILE, call, delta, fold, fragment, message, result, text, update
from markdown_it import MarkdownIt

from replayscope.present.conversation.conversation import Conversation
from replayscope.present.media import plain
from replayscope.present.media.html_parts import part_html
from replayscope.present.media.markdown import part_markdown
from replayscope.present.media.rows import part_rows, width_of
from replayscope.present.parts.part import Part, excerpt


def drawn(source, width=60, kind="markdown"):
    return [
        line.rstrip() for line in plain.as_text(part_rows(Part(kind, source), width)).split("\n")
    ]


def shown(*blocks, role="assistant", results=()):
    rows = [message(1, role, list(blocks)), *[message(2, "tool", results)] * bool(results)]
    return str(fold(update(*rows)).at()).split("\n")[2:]


def tool(name, given, content=None, **more):
    """Its line with no detail, and the lines below."""
    results = [] if content is None else [result(content=content, **more)]
    first, *rest = shown(call(name=name) | {"input": given}, results=results)
    return first[2:].split("  ")[0], [line[2:] for line in rest]


def test_markdown_is_rendered():
    source = "# Title\nSome **bold** [link](http://a.example) in __init__.py\n\n1. one\n   - two\n\n> said\n"
    assert drawn(source) == [
        "Title",
        "",
        "Some bold link (http://a.example) in __init__.py",
        "",
        "1. one",
        "   • two",
        "",
        "┃ said",
    ]
    assert ("assistant", "def") in part_rows(Part("markdown", "```py\ndef f(): ...\n```"))[0]


@pytest.mark.parametrize(
    "source",
    [
        "src/**/*.ts and test/**/*.ts or *.py and *.md",
        "2*3*4 = 24 and 2**3 + 4**2",
        r"C:\Users\me\.config\_x and \d+\.\d+",
        "[ERROR]: timeout",
        "2. two\n5. five",
        "Traceback:\n  File x\n    raise",
    ],
)
def test_what_was_meant_literally_stays(source):
    assert drawn(source) == source.split("\n")


@pytest.mark.parametrize("row", ["| id | `str | None` | keep |", "| id | str | None | keep |"])
def test_a_bar_too_many_loses_no_cell(row):
    assert all(
        word in drawn(f"| a | b | c |\n|---|---|---|\n{row}")[-1]
        for word in ("str", "None", "keep")
    )


def test_a_table_fits_any_width():
    source = "| Port | Note |\n|---|--:|\n| Dover | " + "high water " * 9 + "|"
    assert drawn("| Port | n |\n|---|--:|\n| Dover | 12 |") == [
        "Port  │  n",
        "──────┼───",
        "Dover │ 12",
    ]
    for width in (12, 30, 80):
        rows = part_rows(Part("markdown", source), width)
        assert max(map(width_of, rows)) <= width + 1 and plain.as_text(rows).count("water") == 9


@pytest.mark.parametrize("half", ["So **bol", "So `cod", "So **bold*", "So **", "```py\nx = 1\n``"])
def test_a_half_written_preview_shows_no_marks(half):
    assert not {"*", "`"} & set(str(fold(delta(half)).at()))


def test_a_half_written_call_reads_as_its_tool():
    growing = fragment(
        '{"command": "pytest -', kind="tool_arguments", name="Bash", tool_call_id="c"
    )
    assert "preview pytest -  not saved" in str(fold(growing).at())


ATTACKS = [
    *HOSTILE.split(" "),
    *[
        "&#x202e;",
        "&#27;[2J",
        "![a](http://x.example/i.png)",
        "[a](javascript:b)",
        "<img/src=x>",
        "<http://x.example>",
    ],
    *[
        "[a]:",
        "[a]",
        "(",
        ")",
        "]",
        "`",
        "```",
        "|",
        "**",
        "_",
        "~~",
        "#",
        "-",
        ">",
        "1.",
        "===",
        "\\",
        "www.x.example",
        "&amp;",
    ],
    *["\n", "\n\n", " ", "    ", "|a|\n|-|\n|`", "word"] * 3,
]


@pytest.mark.parametrize("seed", range(6))
def test_text_stays_inert_after_parsing(seed):
    chance, reader = random.Random(seed), MarkdownIt("gfm-like", {"linkify": False})
    for _ in range(150):
        source = "".join(chance.choices(ATTACKS, k=chance.randint(1, 14)))
        for part in (
            Part(kind, source) for kind in ("markdown", "text", "output", "sources", "diff")
        ):
            page, written = part_html(part), part_markdown(part, is_speech=True)
            assert not set(CONTROLS) & set(plain.as_text(part_rows(part, 40)) + page + written)
            for html in (page, reader.render(written)):
                assert not any(tag in html for tag in ("<a ", "<img", "<script", "<!--", "<b>x")), (
                    source
                )


def test_nesting_of_any_depth_is_drawn():
    for source in (
        ">" * 5000 + " deep",
        "- " * 2000 + "deep",
        "*a " * 3000 + "deep" + " b*" * 3000,
    ):
        part = Part("markdown", source)
        assert all(
            "deep" in each
            for each in (part_html(part), part_markdown(part), "".join(drawn(source, 200)))
        )


def test_an_answer_that_citations_cut_up_reads_as_one():
    source = {"type": "web_search_result_location", "title": "Tides", "url": "http://t.example"}
    lines = shown(text("It is "), text("noon") | {"citations": [source]}, text(", today."))
    assert lines[1:] == ["  It is noon[1], today.", "  [1] Tides · http://t.example"]


PATCH = "*** Begin Patch\n*** Update File: a.py\n@@\n-one\n+two\n*** End Patch"
CHANGE = ["- one", "+ two"]


@pytest.mark.parametrize(
    ("given", "line", "below"),
    [
        ({"file_path": "a.py", "old_string": "one", "new_string": "two"}, "a.py +1 −1", CHANGE),
        ({"path": "a.py", "edits": [{"oldText": "one", "newText": "two"}]}, "a.py +1 −1", CHANGE),
        ({"file_path": "a.py", "content": "one\n"}, "a.py +1 −0", ["+ one"]),
        (PATCH, "a.py +1 −1", CHANGE),
        ({"patch": "--- a/a.py\n+++ b/a.py\n-one\n+two\n"}, "a.py +1 −1", CHANGE),
        ({"command": "pytest -x"}, "pytest -x", []),
        ({"cmd": ["bash", "-lc", "ls -a"]}, "ls -a", []),
        ({"command": "cd a\nls", "timeout": 5}, "cd a ⏎ ls", ["$    cd a", "     ls", "with timeout: 5"]),
        ({"plan": [{"step": "a", "status": "completed"}, {"step": "b"}]}, "1 of 2 done", ["☑ a", "☐ b"]),
        ({"pattern": "TODO", "path": "src"}, "TODO in src", []),
        ({"path": "a.py", "content": "Nice"}, "path: a.py, content: Nice", []),
        ({"file_path": "m", "old_string": "  a", "new_string": "\ta"}, "m +1 −1", ["- ··a", "+ →a"]),
        ({"file_path": "m", "old_string": "a\n", "new_string": "a"}, "m +1 −1", ["- a␊", "+ a"]),
        ({"a": "1", "b": 1, "c": ["x, y"]}, 'a: "1", b: 1, c: "x, y"', []),
        ({"city": "Oslo", "days": [1, 2]}, "city: Oslo, days: 1, 2", []),
        ({"rows": [{"a": 1, "b": "x\ny"}]}, "rows: …", ["in   rows:", "       - a: 1", "         b:", "           x", "           y"]),
    ],
)  # fmt: skip
def test_a_call_is_known_by_the_shape_of_its_input(given, line, below):
    assert tool("any", given) == (f"any {line}", below)


def test_a_file_that_was_read_keeps_its_numbers():
    got = "     9→x = 1\n    10→y = 2\n<system-reminder>Mind it</system-reminder>"
    assert tool("Read", {"file_path": "a.py"}, got)[1] == [
        "out   9 x = 1",
        "     10 y = 2",
        "Mind it",
    ]


def test_output_keeps_its_colours_and_no_other_control():
    source = "\x1b]0;title\x07\x1b[2K10%\r10|\x080%\r\n\x1b[1;31mred\x1b[0m \x1b[8mhidden\x1b(B"
    rows = part_rows(Part("output", source))
    assert plain.as_text(rows) == "100%\nred hidden" and ("error bold", "red") in rows[1]


def test_long_output_shows_its_end():
    _, below = tool("Bash", {"command": "make"}, "step\n" * 600 + "FATAL\n", is_error=True)
    assert below[-1].strip() == "FATAL" and "… 589 more lines" in below[2]


@pytest.mark.parametrize("seed", range(4))
def test_an_excerpt_is_the_two_ends_of_its_text(seed):
    chance = random.Random(seed)
    for _ in range(300):
        source = "".join(chance.choices(["\n", "a", "b" * 200], k=chance.randint(0, 40)))
        head, left_out, tail = excerpt(Part("output", source), chance.randint(1, 14))
        start, end = (each.text if each else "" for each in (head, tail))
        assert source.startswith(start) and source.endswith(end) and len(start + end) <= len(source)
        assert bool(left_out) == (start != source)


DATA = "iVBORw0KGgoAAAANSUhEUg19" * 500


@pytest.mark.parametrize(
    "block",
    [
        {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": DATA}},
        {"type": "image", "mimeType": "image/png", "data": DATA},
        {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{DATA}"}},
        {"type": "input_image", "image_url": f"data:image/png;base64,{DATA}"},
    ],
)
def test_an_image_is_named_with_its_type_and_size(block):
    assert shown(block, role="user")[1] == "  ▣ image · image/png · 9 kB"
    assert tool("Read", {"file_path": "a.png"}, [block])[1] == ["out  ▣ image · image/png · 9 kB"]


def test_encoded_data_is_only_named():
    for lines in (
        tool("draw", {}, DATA)[1],
        tool("draw", {}, json.dumps({"png": DATA}))[1],
        shown({"type": "redacted_thinking", "data": DATA}),
    ):
        assert "9 kB of encoded data" in "".join(lines) and "iVBOR" not in "".join(lines)


def test_what_the_client_injected_is_one_quiet_line():
    typed = "<command-name>/review</command-name>\n<command-args>12</command-args>"
    note = "<system-reminder>\nBe brief.\n</system-reminder>"
    assert shown(text(typed), text(note), text("a * b * c"), role="user") == [
        "○ note: /review 12  #1",
        "○ note: Be brief.  #1",
        "● user  #1",
        "  a * b * c",
    ]


def test_a_prompt_between_two_notes_is_a_prompt():
    note = "<system-reminder>Be brief.</system-reminder>"
    assert shown(text(f"{note}\nWhy?\n{note}"), role="user") == ["● user  #1", "  Why?"]


def test_the_source_is_what_was_sent():
    history = fold(update(message(1, content=[text("**a**"), call(command="ls")])))
    entries = Conversation(history, history.at(), source=True).entries()
    assert [part.text for entry in entries for part in entry.parts] == [
        "**a**",
        '{\n  "command": "ls"\n}',
    ]
