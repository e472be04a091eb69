import os
import time

import pytest
from helpers import begun, call, codes, eventually, lines, message, sse, update
from logs import Log

from replayscope.api.tailing import Tail

FIRST = lines(begun(), update(message(2, content="one")))
OTHER = FIRST.replace(b"one", b"two")


@pytest.fixture
def tailing():
    tails = []

    def start(path):
        tails.append(tail := Tail(path))
        tail.start()
        eventually(lambda: not tail.is_loading)
        return tail

    yield start
    for tail in tails:
        tail.stop()


def append(path, data):
    with path.open("ab") as file:
        file.write(data)


def overwrite(path, data):
    before = path.stat()
    time.sleep(0.02)  # The clock of a file system is coarse.
    with path.open("r+b") as file:
        file.write(data)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def rotate(path, data):
    path.with_name("new").write_bytes(data)
    path.with_name("new").replace(path)


@pytest.mark.parametrize(
    ("change", "data", "words"),
    [
        (overwrite, OTHER, "rewritten"),
        (overwrite, OTHER + lines(update(message(3))), "rewritten"),
        (lambda path, data: path.write_bytes(data), FIRST[:50], "cut short"),
        (rotate, OTHER, "replaced"),
        (lambda path, _: path.unlink(), b"", "removed"),
    ],
)
def test_a_file_that_does_anything_but_grow_is_noticed(change, data, words, write, tailing):
    path = write(FIRST)
    tail = tailing(path)
    change(path, data)
    assert words in eventually(lambda: tail.error)
    assert [m.text for m in tail.histories[0].at().messages] == ["hi", "one"]


def test_a_half_written_line_is_read_once_it_is_whole(write, tailing):
    path = write(FIRST[:-30])
    tail = tailing(path)
    assert "truncated" in codes(tail.histories[0])
    append(path, FIRST[-30:])
    eventually(lambda: len(tail.histories[0]) == 2)
    assert (codes(tail.histories[0], "error", "warning"), tail.error) == ([], None)


def test_a_pause_is_not_the_end(write, tailing):
    path = write(
        sse({"id": "c", "choices": [{"delta": {"content": "Hi"}, "finish_reason": "stop"}]})
    )
    tail = tailing(path)
    assert tail.histories[0].at().turns[0].status == "completed"
    append(path, sse({"id": "c", "choices": [], "usage": {"completion_tokens": 7}}))
    eventually(lambda: [t.usage for t in tail.histories[0].at().turns] == [{"output_tokens": 7}])


def test_a_sub_agent_that_starts_while_we_watch(tailing, tmp_path):
    parent = Log().user("Find it").model(call("start", "Agent", prompt="Look"))
    (history,) = tailing(parent.save(tmp_path)).histories
    Log(agent="a1", second=2).user("Look").model("Not here").save(tmp_path)
    eventually(lambda: [m.thread_id for m in history.at().messages][2:] == ["a1", "a1"])
