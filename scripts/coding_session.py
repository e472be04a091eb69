"""The story of `sample_logs/coding-session.jsonl`."""

import json
from datetime import UTC, datetime, timedelta

FOLDER = "/srv/tides"
SOURCE = f"{FOLDER}/src/tides.py"
PIXEL = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mPQz38DAAKqAYvoXMPtAAAAAElFTkSuQmCC"
)
BEFORE = '''def next_high_tide(port, now):
    """The first high tide after now."""
    for tide in table_for(port, now.date()):
        if tide.time > now:
            return tide
    return None
'''
AFTER = '''def next_high_tide(port, now):
    """The first high tide after now, today or tomorrow."""
    for day in (now.date(), now.date() + ONE_DAY):
        for tide in table_for(port, day):
            if tide.time > now:
                return tide
    raise NoTideError(port)
'''
FAILURE = "\n".join(
    [
        "\x1b[1m===== test session starts =====\x1b[0m",
        *(f"tests/test_ports.py::test_port[{n}] \x1b[32mPASSED\x1b[0m" for n in range(190)),
        "tests/test_tides.py::test_late_evening \x1b[31mFAILED\x1b[0m",
        "\x1b[31mE   AttributeError: 'NoneType' object has no attribute 'time'\x1b[0m",
        "\x1b[31m===== 1 failed, \x1b[32m190 passed\x1b[31m in 2.31s =====\x1b[0m",
    ]
)
ANSWER = """## Fixed

After the day's last high tide, `next_high_tide` returned **`None`**. It now looks at tomorrow too.

| Caller | Relied on `None` | Tests |
|---|---|--:|
| `forecast.py` | no | 12 |
| `alerts.py` | yes, and now catches the error | 3 |

```python
tide = next_high_tide("Dover", now)  # Never None.
```

- All 191 tests pass.
- The *empty chart* in your picture had the same cause."""


class _Story:
    def __init__(self):
        self.rows, self.last, self.context = [], {}, 9_000

    def line(self, kind, agent=None, **fields):
        time = datetime(2026, 11, 3, 16, tzinfo=UTC) + timedelta(seconds=2 * len(self.rows))
        head = {"type": kind, "sessionId": "tides-1", "cwd": FOLDER, "uuid": f"u{len(self.rows)}"}
        side = {"isSidechain": True, "agentId": agent} if agent else {}
        place = {"parentUuid": self.last.get(agent), "timestamp": time.isoformat()}
        self.rows.append(head | side | place | fields)
        self.last[agent] = head["uuid"]

    def user(self, content, agent=None, **fields):
        self.line("user", agent, message={"role": "user", "content": content}, **fields)

    def model(self, *content, agent=None):
        blocks = [{"type": "text", "text": b} if isinstance(b, str) else b for b in content]
        self.context += 0 if agent else 2_400
        usage = {"input_tokens": 4, "cache_read_input_tokens": 3_000 if agent else self.context}
        message = {
            "id": f"msg_{len(self.rows)}",
            "role": "assistant",
            "model": "claude-sonnet-4-5",
            "content": blocks,
            "stop_reason": "end_turn" if blocks[-1]["type"] == "text" else "tool_use",
            "usage": usage | {"output_tokens": len(json.dumps(blocks)) // 4},
        }
        self.line("assistant", agent, message=message)

    def answer(self, call_id, content, agent=None, **more):
        self.user(
            [{"type": "tool_result", "tool_use_id": call_id, "content": content, **more}], agent
        )

    def use(self, name, given, content, agent=None, **more):
        call_id = f"call_{len(self.rows)}"
        self.model(_call(call_id, name, given), agent=agent)
        self.answer(call_id, content, agent, **more)


def _call(call_id, name, given):
    return {"type": "tool_use", "id": call_id, "name": name, "input": given}


def _plan(*statuses):
    steps = zip(("Find the failure", "Check the callers", "Fix it"), statuses, strict=True)
    return {"todos": [{"content": step, "status": status} for step, status in steps]}


def _ask_two_helpers(story):
    asked = {"callers": "Who calls `next_high_tide`?", "history": "When did it last change?"}
    calls = (
        _call(name, "Agent", {"description": f"Look up the {name}", "prompt": prompt})
        for name, prompt in asked.items()
    )
    story.model("Two things to look up first.", *calls)
    for name, prompt in asked.items():
        story.user(prompt, name)
    story.use("Grep", {"pattern": "next_high_tide"}, "src/alerts.py\nsrc/forecast.py", "callers")
    story.use("Bash", {"command": "git log -1 --oneline"}, "4be1c07 Add Dover", "history")
    found = {
        "history": "In `4be1c07`.",
        "callers": "Two files. Only **alerts.py** tests for `None`.",
    }
    for name, report in found.items():
        story.model(report, agent=name)
        story.answer(name, [{"type": "text", "text": report}])


def coding_session():
    story = _Story()
    story.user("<command-name>/model</command-name>\n<command-args>reed-1</command-args>")
    picture = {"type": "base64", "media_type": "image/png", "data": PIXEL}
    words = {"type": "text", "text": "The tide chart is empty late in the evening. Why?"}
    story.user([words, {"type": "image", "source": picture}])
    story.use("TodoWrite", _plan("in_progress", "pending", "pending"), "Saved.")
    story.use(
        "Bash", {"command": "pytest -v", "description": "Run the tests"}, FAILURE, is_error=True
    )
    numbered = "\n".join(f"{n:>6}→{line}" for n, line in enumerate(BEFORE.splitlines(), 40))
    story.use("Read", {"file_path": SOURCE, "offset": 40}, numbered)
    story.model("There is no tide left *today*, so the lookup finds nothing.")
    story.line("system", subtype="compact_boundary")
    story.context = 4_000
    story.user("Fix it, and mind the callers.")
    _ask_two_helpers(story)
    story.use("Edit", {"file_path": SOURCE, "old_string": BEFORE, "new_string": AFTER}, "Updated.")
    errors = {
        "file_path": f"{FOLDER}/src/errors.py",
        "content": "class NoTideError(LookupError):\n    pass\n",
    }
    story.use("Write", errors, "Created.")
    story.use("Bash", {"command": "pytest -q"}, "\x1b[32m191 passed in 2.28s\x1b[0m")
    story.model(ANSWER)
    return story.rows
