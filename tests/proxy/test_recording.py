import asyncio
import gc
import gzip
import json
import random
import re
import resource
import socket
import subprocess
import sys
import tracemalloc
from contextlib import contextmanager, suppress
from itertools import pairwise

import brotli
import httpx
import pytest
from helpers import SAMPLES, codes, command, eventually, result, run, sse, text
from scripted import STREAM, Scripted, answer
from stand_in import StandIn
from traffic import anthropic_stream, anthropic_whole, chunk, gemini_chunk

import replayscope as rs
from replayscope.dialects.traffic import repeats
from replayscope.net.proxy.messages import zstd

KEY = "sk-ant-0123456789abcdef"
ASKED = {"model": "m", "messages": [{"role": "user", "content": "hi"}]}
GEMINI = (
    "/v1beta/models/m:streamGenerateContent?alt=sse",
    {"contents": [{"role": "user", "parts": [{"text": "hi"}]}]},
)
HELLO = anthropic_stream("héllo")
CHUNKED = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\nConnection: close\r\n"
HTTP = httpx.Client(trust_env=False, limits=httpx.Limits(max_keepalive_connections=0))


def chunked(*pieces, is_cut=False, headers=b""):
    sent = [b"%x\r\n%s\r\n" % (len(p), p) if isinstance(p, bytes) else p for p in pieces if p]
    return [CHUNKED + headers + b"\r\n", *sent, *[b"0\r\n\r\n"] * (not is_cut)]


def fetch(url, path="/v1/messages", **options):
    """The status, the bytes that came, and whether they were cut."""
    status, data = None, b""
    options = options if "content" in options else {"json": ASKED} | options
    with suppress(httpx.TransportError), HTTP.stream("POST", url + path, **options) as response:
        status = response.status_code
        for piece in response.iter_bytes():
            data += piece
        return status, data, False
    return status, data, True


@contextmanager
def proxied(out, *answers):
    with Scripted({"": list(answers)}) as server, rs.record(server.url, out) as proxy:
        yield proxy.url, server


SPELLINGS = {
    "plain": HELLO,
    "crlf": HELLO.replace(b"\n", b"\r\n"),
    "cr": HELLO.replace(b"\n", b"\r"),
    "no spaces": HELLO.replace(b"data: ", b"data:").replace(b"event: ", b"event:"),
    "comments": b"\xef\xbb\xbf: {data}\n\nretry: 5\n\n"
    + HELLO.replace(b"\ndata", b"\n: x\nid: 7\ndata")
    + b"\n",
    "padded": HELLO.replace(b"}\n\n", b"  }   \n\n"),
    "many lines": HELLO.replace(b', "', b',\ndata:   "'),
    "no last line": HELLO[:-2],
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_any_spelling_is_read_and_comes_back_exactly(name, out):
    body = SPELLINGS[name]
    with proxied(out, chunked(*(body[n : n + 7] for n in range(0, len(body), 7)))) as (url, _):
        assert fetch(url) == (200, body, False)
    with rs.replay(out) as replay:
        assert fetch(replay.url) == (200, body, False)
    assert (rs.load(out).at().messages[-1].text, codes(rs.load(out))) == ("héllo", [])


def test_an_emoji_cut_between_deltas_stays_whole(out):
    body = (
        anthropic_stream("12")
        .replace(b'"text": "1"', rb'"text": "\ud83d"')
        .replace(b'"text": "2"', rb'"text": "\ude42"')
    )
    with proxied(out, [STREAM, body]) as (url, _):
        fetch(url)
    assert (rs.exchanges(out)[0].response, rs.load(out).at().messages[-1].text) == (body, "🙂")


def test_any_bytes_come_back_exactly(out):
    chance = random.Random(1)
    pieces = [
        b"data: ",
        b"event: http.end",
        b"\n",
        b"\n\n",
        b"\r",
        b'"',
        b'{"a": 1}',
        b"\xff",
        b" ",
        b"{data}",
        b"[DONE]",
        b"id:",
    ]
    bodies = [b"".join(chance.choices(pieces, k=chance.randrange(9))) for _ in range(150)]
    bodies += [json.dumps(ASKED, indent=each).encode() for each in (None, 1, 2, "\t")] + [
        b'{"a":1,"a":2}'
    ]
    heads = [STREAM, b"HTTP/1.1 200 OK\r\n\r\n", b"HTTP/1.1 500 X\r\n\r\n"]
    with proxied(out, *([chance.choice(heads), body] for body in bodies)) as (url, _):
        passed = [fetch(url, content=body) for body in bodies]
    assert [data for _, data, _ in passed] == bodies
    assert [(each.request, each.response) for each in rs.exchanges(out)] == list(
        zip(bodies, bodies, strict=True)
    )
    assert all(map(json.loads, out.read_bytes().splitlines())) and len(rs.load(out).at().turns) > 1


@pytest.mark.parametrize(
    ("name", "pack"), [("gzip", gzip.compress), ("br", brotli.compress), ("zstd", zstd.compress)]
)
def test_compressed_bodies_pass_packed_and_are_recorded_readable(name, pack, out):
    packed, asked = pack(HELLO), pack(json.dumps(ASKED).encode())
    with proxied(
        out, chunked(packed[:30], packed[30:], headers=b"Content-Encoding: %s\r\n" % name.encode())
    ) as (url, server):
        with HTTP.stream(
            "POST", f"{url}/v1/messages", content=asked, headers={"content-encoding": name}
        ) as response:
            assert (b"".join(response.iter_raw()), server.requests[0].body) == (packed, asked)
    assert [m.text for m in rs.load(out).at().messages] == ["hi", "héllo"]


def test_two_hundred_streams_at_once_pass_unchanged_and_are_recorded_apart(out):
    chance, routes, expected = random.Random(7), {}, []
    for number in range(200):
        body, is_cut = (
            anthropic_stream(f"answer {number}", id=f"msg_{number}"),
            chance.random() < 0.3,
        )
        body = body[: chance.randrange(1, len(body) - 200)] if is_cut else body
        ends = sorted({0, len(body), *chance.choices(range(len(body)), k=6)})
        pieces = [each for a, b in pairwise(ends) for each in (chance.random() / 20, body[a:b])]
        routes[f"/{number}/v1/messages"] = [chunked(0.5, *pieces, is_cut=is_cut)]
        expected.append((body, is_cut))

    async def all_of(url):
        async def one(number):
            asked, data = {"messages": [{"role": "user", "content": f"question {number}"}]}, b""
            async with httpx.AsyncClient(trust_env=False, verify=False, timeout=60) as client:
                with suppress(httpx.RemoteProtocolError):
                    async with client.stream(
                        "POST", f"{url}/{number}/v1/messages", json=asked
                    ) as response:
                        async for piece in response.aiter_raw():
                            data += piece
                    return data, False
            return data, True

        return await asyncio.gather(*map(one, range(200)))

    with Scripted(routes) as server, rs.record(server.url, out) as proxy:
        assert asyncio.run(all_of(proxy.url)) == expected
    with rs.replay(out) as replay:
        assert asyncio.run(all_of(replay.url)) == expected
    last = rs.load(out).at()
    said = {
        thread.id: [m.text for m in last.messages if m.thread_id == thread.id]
        for thread in last.threads
    }
    assert len(said) == 200
    for question, *answers in said.values():
        whole = question.replace("question", "answer")
        assert answers == [whole] or (
            expected[int(question.split()[1])][1] and whole.startswith("".join(answers))
        )


def test_nothing_is_buffered_and_a_hang_up_closes_the_upstream(out):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        with rs.record(f"http://127.0.0.1:{listener.getsockname()[1]}", out) as proxy:
            with socket.create_connection(("127.0.0.1", httpx.URL(proxy.url).port), 20) as client:
                client.sendall(
                    b"POST /v1/messages HTTP/1.1\r\nHost: localhost\r\nContent-Length: 2\r\n\r\n{}"
                )
                upstream, _ = listener.accept()
                eventually(lambda: b"http.body" in out.read_bytes())
                upstream.sendall(STREAM + HELLO[:400])
                received = b""
                while HELLO[380:400] not in received:
                    received += client.recv(9999)
            with upstream:
                upstream.settimeout(20)
                assert b"".join(iter(lambda: upstream.recv(9999), b"")).endswith(b"{}")
    assert "the client hung up" in rs.load(out).findings[-1].message


def test_errors_and_no_answer_are_passed_on_recorded_and_replayed(out):
    limited = answer(
        {"error": {"type": "rate_limit_error", "message": "slow down"}}, 429, "Retry-After: 3\r\n"
    )
    with proxied(
        out, limited, [], [b"HTTP/1.1 502 X\r\n\r\n<html>\nbad</html>"], [STREAM, HELLO]
    ) as (url, server):
        passed = [fetch(url) for _ in range(4)]
        server.shutdown()
        server.server_close()
        passed.append(fetch(url, json={"messages": []}))
    assert [(status, is_cut) for status, _, is_cut in passed] == [
        (429, False),
        (None, True),
        (502, False),
        (200, False),
        (502, False),
    ]
    with rs.replay(out) as replay:
        assert [
            *(fetch(replay.url) for _ in range(4)),
            fetch(replay.url, json={"messages": []}),
        ] == passed
    assert rs.exchanges(out)[0].headers == {"retry-after": "3"}
    history = rs.load(out)
    assert (history.at().turns[0].attempt, codes(history).count("http-error")) == (4, 4)
    assert (
        "slow down" in history.findings[0].message
        and "cannot reach" in history.findings[-1].message
    )


def raw(url, request):
    with socket.create_connection(("127.0.0.1", httpx.URL(url).port), 20) as client:
        client.sendall(request.replace(b"\n", b"\r\n") + b"Connection: close\r\n\r\n")
        return client.makefile("rb").read()


def test_it_goes_only_to_its_upstream_and_answers_only_to_loopback_names(out):
    with Scripted({}) as other, proxied(out, answer({})) as (url, server):
        there = other.url.removeprefix("http://").encode()
        for target in (b"http://%s/a" % there, b"//%s/a" % there, b"/@%s/../a%%2Fb" % there):
            assert b" 200 " in raw(url, b"GET %s HTTP/1.1\nHost: %s\n" % (target, there))
        assert b" 400 " in raw(url, b"CONNECT %s HTTP/1.1\nHost: localhost\n" % there)
        assert b" 403 " in raw(url, b"GET / HTTP/1.1\nHost: rebound.example\n")
        assert b"WebSocket" in raw(url, b"GET / HTTP/1.1\nHost: localhost\nUpgrade: websocket\n")
    assert (other.requests, len(server.requests)) == ([], 3)
    assert server.requests[-1].target.endswith("/../a%2Fb")
    assert {each.headers["host"] for each in server.requests} == {
        server.url.removeprefix("http://")
    }


def test_no_credential_reaches_the_file(out):
    secrets = {
        name: f"{name}-0123456789abcdef"
        for name in ("authorization", "x-api-key", "api-key", "x-goog-api-key")
    }
    headers = secrets | {"cookie": "session=c00kie0123456789abcdefgh", "x-odd": "odd-value"}
    asked = ASKED | {
        "mcp_servers": [
            {
                "type": "url",
                "url": "https://u:mcp-login@h/?api_key=mcp-login",
                "authorization_token": "mcp-login",
            }
        ]
    }
    asked["tools"] = [{"type": "mcp", "server_url": "https://h", "headers": {"X-K": "mcp-login"}}]
    echo = answer({"error": f"bad: {secrets} {KEY}"}, 401, "Set-Cookie: a=set-cookie-value\r\n")
    options = {"path": f"/v1/messages?beta=true&key={KEY}", "json": asked, "headers": headers}
    with proxied(out, echo) as (url, server):
        assert KEY.encode() in fetch(url, **options)[1]
    assert (
        server.requests[0].headers.items() >= headers.items()
        and b"mcp-login" in server.requests[0].body
    )
    written = out.read_text()
    assert [
        each for each in ("0123456789", "odd-value", "set-cookie", "mcp-login") if each in written
    ] == []
    assert "beta=true" in written and out.stat().st_mode & 0o777 == 0o600
    with rs.replay(out) as replay:
        assert fetch(replay.url, **options | {"path": "/v1/messages?key=other&beta=true"})[0] == 401


LONG_KEY = "sk-ant-api03-" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7" * 2


@pytest.mark.parametrize("size", [1, 3, 20, 50])
@pytest.mark.parametrize("provider", ["anthropic", "openai", "gemini"])
def test_a_key_that_is_spelt_over_deltas_is_masked(provider, size, out):
    other = LONG_KEY[:14] + "another-key"
    said = f"é {LONG_KEY}\n{other} {LONG_KEY}{LONG_KEY}"
    pieces = [said[n : n + size] for n in range(0, len(said), size)]
    path, asked, body = {
        "anthropic": ("/v1/messages", ASKED, anthropic_stream({"type": "text", "text": pieces})),
        "openai": (
            "/v1/chat/completions",
            ASKED,
            sse(*(chunk(content=piece) for piece in pieces), chunk("stop")),
        ),
        "gemini": (*GEMINI, sse(*map(gemini_chunk, pieces), gemini_chunk(finish="STOP"))),
    }[provider]
    with proxied(out, chunked(body)) as (url, _):
        assert fetch(url, path, json=asked, headers={"x-api-key": LONG_KEY})[1] == body
    masked = LONG_KEY[:16].ljust(len(LONG_KEY), "*")
    assert rs.load(out).at().messages[-1].text == said.replace(LONG_KEY, masked)


def test_a_conversation_that_spelt_the_key_out_still_replays(out):
    def talk(url):
        options = {"headers": {"x-api-key": LONG_KEY}}
        said = b"".join(re.findall(rb'"text": ?"(.)"', fetch(url, **options)[1])).decode()
        assert said.startswith(LONG_KEY[:16]) and len(said) == len(LONG_KEY)
        more = [{"role": "assistant", "content": said}, {"role": "user", "content": "Thanks"}]
        return fetch(url, json=ASKED | {"messages": ASKED["messages"] + more}, **options)

    with proxied(out, chunked(anthropic_stream(LONG_KEY)), chunked(HELLO)) as (url, _):
        talk(url)
    with rs.replay(out) as replay:
        assert talk(replay.url) == (200, HELLO, False)


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("ending", [b"", b"\n", b"\n\n"])
def test_an_error_that_gemini_sends_bare_fails_the_turn_and_replays(indent, ending, out):
    error = {"error": {"code": 503, "message": "overloaded", "status": "UNAVAILABLE"}}
    body = sse(gemini_chunk("Half")) + json.dumps(error, indent=indent).encode() + ending
    path, asked = GEMINI
    with proxied(out, chunked(body)) as (url, _):
        fetch(url, path, json=asked)
    last = rs.load(out).at()
    assert (last.messages[-1].text, last.turns[0].status) == ("Half", "failed")
    assert last.turns[0].error["message"] == "overloaded"
    with rs.replay(out) as replay:
        assert fetch(replay.url, path, json=asked) == (200, body, False)


def tool_loop(url, steps, **options):
    messages, tools = (
        [{"role": "user", "content": "Go."}],
        [{"name": f"t{n}", "description": "d" * 300} for n in range(9)],
    )
    for step in range(steps):
        asked = {"model": "m", "system": "s" * 3000, "tools": tools, "messages": messages}
        reply = json.loads(fetch(url, content=json.dumps(asked, **options))[1])
        said = result(reply["content"][0].get("id"), f"result of {step} " + "r" * 2000)
        messages += [
            {"role": "assistant", "content": reply["content"]},
            {"role": "user", "content": [said]},
        ]


@pytest.mark.parametrize("indent", [None, 2])
def test_a_recording_grows_only_with_what_is_new(indent, out):
    with StandIn(99) as model, rs.record(model.url, out) as proxy:
        tool_loop(proxy.url, 100, indent=indent)
    exchanges = rs.exchanges(out)
    assert [each.request for each in exchanges] == model.bodies
    assert out.stat().st_size < 2 * len(model.bodies[-1]) + sum(
        len(each.response) for each in exchanges
    )
    assert len(rs.load(out).at().messages) == 201


def test_memory_stays_flat(out, monkeypatch):
    monkeypatch.setattr(repeats, "_MOST_REQUESTS", 20)
    with StandIn(0) as model, rs.record(model.url, out) as proxy:
        tracemalloc.start()
        sizes = []
        for turn in range(3):
            for number in range(100):
                fetch(
                    proxy.url,
                    json={"messages": [{"role": "user", "content": f"{turn} {number} " * 999}]},
                )
            # The last request is 6 kB that the proxy may still hold when its answer arrives.
            fetch(proxy.url)
            gc.collect()
            ours = tracemalloc.take_snapshot().filter_traces(
                [tracemalloc.Filter(True, "*/replayscope/*")]
            )
            sizes.append(
                sum(each.size for each in ours.statistics("filename") if "hosting" not in str(each))
            )
        tracemalloc.stop()
    assert sizes[2] - sizes[1] < 10_000


def test_secrets_in_requests_and_across_chunks_are_redacted_and_the_rest_replays(out, tmp_path):
    body = anthropic_stream("DB_PASSWORD=Tr0ub4dor is it").replace(b"\n", b"\r\n")
    asked = {
        "messages": [{"role": "user", "content": f"my key is {KEY}, and it is a long message"}]
    }
    torn = anthropic_stream(text("x"))[:330] + b'"b4dor'
    with proxied(out, chunked(body[:777], body[777:]), chunked(torn, is_cut=True)) as (url, _):
        fetch(url, json=asked)
        fetch(url, json=asked)
    for name in ("recording", "html", "markdown"):
        written = rs.export(out, name, tmp_path / name, redact=True).path.read_text()
        assert "b4dor" not in written and KEY not in written
    assert KEY not in rs.report(out, tmp_path / "r.html").path.read_text()
    first, second = rs.exchanges(tmp_path / "recording")
    assert first.request == second.request and first.response.endswith(body[-60:])


def test_a_changed_request_is_shown_and_its_cache_miss_named(out):
    def reply(number, read, written):
        usage = {
            "input_tokens": 5,
            "cache_read_input_tokens": read,
            "cache_creation_input_tokens": written,
        }
        return answer(anthropic_whole(f"answer {number}", id=f"m{number}", usage=usage))

    one, two = {"name": "one"}, {"name": "two"}
    steps = [
        ({}, (0, 2000)),
        ({"temperature": 1}, (2000, 50)),
        ({"tools": [two, one], "system": "new"}, (0, 2100)),
        ({"edit": "shortened"}, (1000, 1150)),
        ({"system": "newer"}, (2150, 10)),
    ]
    asked, messages = {"model": "m", "system": "old", "tools": [one, two]}, []
    with proxied(out, *(reply(n, *counts) for n, (_, counts) in enumerate(steps))) as (url, _):
        for number, (changes, _) in enumerate(steps):
            if "edit" in changes:
                messages[2] = {"role": "user", "content": changes.pop("edit")}
            asked |= changes
            marked = [text(f"question {number}") | {"cache_control": {"type": "ephemeral"}}]
            fetch(url, json=asked | {"messages": [*messages, {"role": "user", "content": marked}]})
            messages += [
                {"role": "user", "content": f"question {number}"},
                {"role": "assistant", "content": f"answer {number}"},
            ]
    history = rs.load(out)
    assert [f.message for f in history.findings] == [
        "Only 0 of 2,050 cached tokens were read. The first change: tools reordered.",
        "Only 1,000 of 2,100 cached tokens were read. The first change: history edited at message 3.",
    ]
    shown = str(history.at())
    assert "2 tools (one, two)" in shown and "tools reordered, system prompt changed" in shown
    assert "+ temperature: 1" in shown and "+ shortened" in shown
    widget, views = rs.explore(history), []
    widget.send = views.append
    widget.act("pane", "context")
    widget.act("hello")
    assert views[-1]["side"].count("rs-missed") == 2


def test_after_kill_9_it_opens_and_goes_on(out):
    with Scripted({"": [[STREAM, HELLO], [STREAM, HELLO[:500], 30], [STREAM, HELLO]]}) as server:
        words = command("record", "--upstream", server.url, "-o", out)
        with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as process:
            url = process.stdout.readline().strip()
            fetch(url)
            assert "another process" in run(*words[3:]).stderr
            with HTTP.stream("POST", f"{url}/v1/messages", json=ASKED):
                eventually(lambda: out.read_bytes().count(b'"event":"message_start"') == 2)
                process.kill()
        out.write_bytes(out.read_bytes() + b'{"at":"20')
        assert [each.end.how for each in rs.exchanges(out)] == ["whole", "cut"]
        with rs.record(server.url, out) as proxy:
            fetch(proxy.url)
    assert [each.number for each in rs.exchanges(out)] == [1, 2, 3]
    assert not codes(rs.load(out), "error") and all(t.is_final for t in rs.load(out).at().turns)


def test_a_full_disk_breaks_no_request_and_is_said(out):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (600, 600))

    code = "import httpx, os\nfor _ in 'ab': print(len(httpx.post(os.environ['OPENAI_BASE_URL'] + '/x').content))"
    with Scripted({"/v1/x": [[STREAM, HELLO]]}) as server:
        done = run(
            "record",
            "--upstream",
            server.url,
            "-o",
            out,
            "--",
            sys.executable,
            "-B",
            "-c",
            code,
            preexec_fn=limit,
        )
    assert (done.returncode, done.stdout.split()) == (2, [str(len(HELLO))] * 2)
    assert "the recording is not whole: File too large" in done.stderr


def test_the_commands_status_is_ours_and_other_files_are_left_alone(out, write):
    words = ("record", "--upstream", "http://127.0.0.1:9", "-o")
    done = run(*words, out, "--", sys.executable, "-c", "exit(7)")
    assert (done.returncode, done.stdout, out.exists()) == (
        7,
        "",
        False,
    ) and "no request came" in done.stderr
    assert run(*words, out, "--", "no-such-program").returncode == 127
    for name in ("refund-incident.jsonl", "browser.har", "agent-run.jsonl"):
        path = write(data := (SAMPLES / name).read_bytes())
        assert (run(*words, path).returncode, path.read_bytes()) == (2, data)
