"""However a session was saved or damaged."""

import bz2
import gzip
import io
import itertools
import json
import lzma
import re

import pytest
from helpers import (
    GENERATIONS,
    SAMPLES,
    begun,
    codes,
    delta,
    fold,
    lines,
    message,
    page,
    read,
    recorded,
    result,
    run,
    sse,
    stream_of,
    update,
)
from xopen import xopen

import replayscope as rs
from replayscope.capture import files, retention
from replayscope.framing.json_lines import JsonLines
from replayscope.net.servers.nvoken.generator import generate
from replayscope.net.servers.nvoken.wire import capture

CLEAN = stream_of(generate(1, 3).script)
PAYLOADS = [json.loads(data) for data in re.findall(rb"data: (.*)", CLEAN)]
HEAD = b"HTTP/1.1 100 Continue\r\n\r\nHTTP/2 200\r\ncontent-type: text/event-stream\r\n\r\n"


def zstandard(data):
    packed = io.BytesIO()
    with xopen(packed, "wb", format="zst", threads=0) as file:
        file.write(data)
    return packed.getvalue()


def har(*bodies):
    entries = [
        {"request": {}, "response": {"content": {"mimeType": media_type, "text": body.decode()}}}
        for media_type, body in [("application/json", b'{"ad": 1}'), *bodies]
    ]
    return json.dumps({"log": {"entries": entries}}, indent=1).encode()


SAVED = {
    "bzip2": bz2.compress(CLEAN),
    "xz": lzma.compress(CLEAN),
    "zstandard": zstandard(CLEAN),
    "crlf": CLEAN.replace(b"\n", b"\r\n"),
    "cr": CLEAN.replace(b"\n", b"\r"),
    "bom": b"\xef\xbb\xbf" + CLEAN,
    "utf-16": CLEAN.decode().replace("\n", "\r\n").encode("utf-16"),
    "curl -i": HEAD + CLEAN,
    "a prompt on top": b"$ curl -N localhost\n" + CLEAN,
    "no space": CLEAN.replace(b"data: ", b"data:").replace(b"event: ", b"event:"),
    "several data lines": CLEAN.replace(b',"session_id"', b',\ndata: "session_id"'),
    "no closing blank line": CLEAN.rstrip(),
    "more blank lines": b"\n\n" + CLEAN.replace(b"\n\n", b"\n\n \n: keepalive\n\n"),
    "no blank lines": CLEAN.replace(b"\n\n", b"\n"),
    "data lines alone": b"".join(re.findall(rb"data: .*\n", CLEAN)),
    "json lines": lines(*PAYLOADS),
    "an array": json.dumps(PAYLOADS).encode(),
    "a pretty array": json.dumps(PAYLOADS, indent=2).encode(),
    "pretty, in a row": "".join(json.dumps(each, indent=2) for each in PAYLOADS).encode(),
    "glued together": "".join(map(json.dumps, PAYLOADS)).encode(),
    "json after curl -i": b"".join(HEAD + lines(each) for each in PAYLOADS),
    "gzip": gzip.compress(CLEAN),
    "har": har(("text/event-stream; charset=utf-8", CLEAN)),
}


@pytest.mark.parametrize("how", SAVED)
def test_the_same_session_however_it_was_saved(how, write):
    history, clean = rs.load(write(SAVED[how], "any.bin")), read(CLEAN)
    assert history.at().to_json() == clean.at().to_json()
    assert history.findings == clean.findings


@pytest.mark.parametrize("how", ["crlf", "cr", "curl -i", "several data lines", "json lines"])
@pytest.mark.parametrize("chunk", [1, 7, 500])
def test_chunking_does_not_matter(how, chunk):
    assert read(SAVED[how], chunk).at().to_json() == read(CLEAN).at().to_json()


def test_results_lists_and_pages_in_a_har():
    turn = {"id": "t1", "status": "completed", "attempt": 1}
    rows = [message(1, "user"), message(2)]
    for data in (
        lines({"invocation": turn, "messages": rows, "output_text": "hello"}),
        lines({"items": rows[::-1], "has_more": False, "next_cursor": None}),
        json.dumps(rows, indent=2).encode(),
        har(("application/json", lines(page(*rows)))),
    ):
        assert [m.sequence for m in read(data).at().messages] == [1, 2]


def test_unicode_line_separators_stay_inside_their_frame():
    words = "a\u2028b\u2029c\u0085d"
    assert fold(update(message(1, content=words))).at().messages[0].text == words


def test_a_lone_surrogate_shows_diffs_and_exports(write, tmp_path):
    path = write(
        sse(update(message(1, "tool", [result(content="cafX")]))).replace(b"X", rb"\udce9")
    )
    history = rs.load(path)
    assert "caf\ufffd" in str(history.at())
    assert "caf\ufffd" in str(rs.diff(history.at(0), history.at()))
    for name in ("parquet", "csv", "markdown", "sse", "recording", "replies"):
        assert rs.export(path, name, tmp_path / name).errors == []
    assert rs.load(tmp_path / "recording").at().messages == history.at().messages


@pytest.mark.parametrize(
    ("data", "line"),
    [
        (b": hi\n\n" + sse(begun()) + b"data: {oops\n\n" + sse(update(message(2))), 6),
        (lines(begun()) + b"\n{oops\n" + lines(update(message(2))), 3),
        (b"{oops\n" + lines(begun(), update(message(2))), 1),
        (recorded((0, begun())) + b"{oops\n" + lines({"event": "", "data": update(message(2))}), 3),
        (
            b'[\n {\n  "oops\n },\n'
            + json.dumps([begun(), update(message(2))], indent=1).encode()[2:],
            2,
        ),
    ],
)
def test_a_damaged_frame_is_a_finding_with_its_line(data, line):
    history = read(data)
    (damage,) = [f for f in history.findings if f.code == "unreadable-frame"]
    assert f"line {line}." in damage.message
    assert len(history.at().messages) == 2


@pytest.mark.parametrize("how", ["crlf", "json lines", "a pretty array", "an array", "gzip"])
def test_a_file_cut_short_opens_and_says_so(how, write):
    history = rs.load(write(SAVED[how][:-150]))
    assert "truncated" in codes(history)
    assert codes(history, "error") == []
    assert len(history) > len(PAYLOADS) // 2


@pytest.mark.parametrize(
    "data", [b"", b"hello\n", b"a,b\n1,2\n", b'{"a": 1}\n', b"[1, 2]", bytes(range(256))]
)
def test_what_is_no_transcript_is_refused(data, write):
    with pytest.raises(rs.ReplayscopeError, match=r"capture: .*expected an nvoken stream"):
        rs.load(write(data))


@GENERATIONS
def test_mixed_sessions_are_never_merged(generation, write):
    scripts = [generate(seed, 2).script for seed in (1, 2)]
    streams = [[frame for _, frame in capture(script, generation)] for script in scripts]
    woven = [frame for pair in itertools.zip_longest(*streams, fillvalue=b"") for frame in pair]
    path = write(b"".join(woven))
    with pytest.raises(rs.MixedSessionsError) as refusal:
        rs.load(path)
    assert refusal.value.sessions == tuple(script.session_id for script in scripts)
    for script, stream in zip(scripts, streams, strict=True):
        chosen = rs.load(path, session=script.session_id)
        assert chosen.at().to_json() == read(b"".join(stream)).at().to_json()
    assert len(rs.scan(path)) == 2


def test_a_frame_of_50_megabytes_opens(write):
    path = write(sse(update(message(1, content="x" * 50_000_000))))
    assert len(rs.load(path).at().messages[0].text) == 50_000_000


def test_limits(write, monkeypatch):
    with pytest.raises(rs.ReplayscopeError, match="unpacks to more"):
        rs.load(write(gzip.compress(b"data: " + b"x" * 80_000_000)))
    deep = sse(begun(), update(message(2, content="X"))).replace(
        b'"X"', b"[" * 999_999 + b"]" * 999_999
    )
    assert "nested too deeply" in read(deep).findings[0].message
    monkeypatch.setattr(JsonLines, "limit", 2**20)
    with pytest.raises(rs.ReplayscopeError, match="line 2 is over the limit"):
        rs.load(write(lines(begun(), update(message(2, content="x" * 2**21)))))


def test_raw_frames_of_a_large_file_are_read_again_and_checked(write, monkeypatch):
    monkeypatch.setattr(retention, "KEPT_IN_MEMORY", 0)
    monkeypatch.setattr(files, "CHUNK", 999)
    path = write(CLEAN)
    history = rs.load(path)
    assert [history.frame(n + 1).payload for n in range(len(history))] == PAYLOADS
    path.write_bytes(CLEAN.upper())
    with pytest.raises(rs.ReplayscopeError, match="has changed"):
        history.frame(1)
    assert history.at().to_json() == read(CLEAN).at().to_json()


def test_a_recording_reshaped_with_jq_or_joined_to_another(write):
    data = (SAMPLES / "refund-incident.jsonl").read_bytes()
    rows = [json.loads(line) for line in data.splitlines()]
    for text in (json.dumps(rows), "\n".join(json.dumps(row, indent=2) for row in rows)):
        assert read(text.encode()).at(41).to_json() == read(data).at(41).to_json()
    assert codes(read(data * 2), "error", "warning") == []
    assert len(rs.load_all(write(data + recorded((0, begun()))))) == 2


def test_damage_is_never_silent():
    assert "unreadable-frame" in codes(
        read(sse(begun(), delta("a")).replace(b'data: {"type": "o', b'dta: {"type": "o'))
    )
    with pytest.raises(rs.ReplayscopeError, match=r"not valid JSON: .* line [23] "):
        read(b'{\n "messages": [],\n}\n')


def test_a_recording_from_the_future_is_refused():
    with pytest.raises(rs.ReplayscopeError, match="upgrade replayscope"):
        read(lines({"format": "replayscope", "version": 3}))


@pytest.mark.parametrize("prefix", [b"2026-03-04T05:00:00Z ", b"web-1  | ", b"[info] "])
@pytest.mark.parametrize("how", ["crlf", "json lines"])
def test_a_prefix_on_each_line_is_named(prefix, how, write):
    data = b"".join(prefix + line for line in SAVED[how].splitlines(keepends=True))
    with pytest.raises(rs.ReplayscopeError, match="its lines have a prefix"):
        rs.load(write(data))


def test_the_remarks_of_curl_open_or_are_named(write):
    opening = (
        b"*   Trying 127.0.0.1:8700...\n> GET / HTTP/1.1\n< HTTP/1.1 200 OK\n{ [5 bytes data]\n"
    )
    assert rs.load(write(opening + CLEAN)).at().to_json() == read(CLEAN).at().to_json()
    broken = opening + CLEAN.replace(b'"role"', b'{ [9 bytes data]\n"role"', 1)
    assert "curl -v" in rs.load(write(broken)).findings[0].message


def test_an_error_frame_does_not_start_another_session():
    error = {"type": "error", "error": {"code": "internal", "message": "Oops"}}
    assert len(fold(begun(), error, update(message(2))).at().messages) == 2


@pytest.mark.parametrize("command", [["stats"], ["export", "--format", "csv", "-o", "tables"]])
def test_totals_come_with_word_of_damage(command, write, tmp_path):
    done = run(*command, write(lines(begun()) + b"{oops\n" + lines(begun())), cwd=tmp_path)
    assert done.returncode == 0 and "1 unreadable frame" in done.stderr
