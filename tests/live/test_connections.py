"""Our client against servers that do exactly the awkward thing."""

import dataclasses
import random
import traceback

import pytest
from helpers import (
    QUICK,
    at,
    begun,
    change,
    codes,
    delta,
    eventually,
    message,
    page,
    read,
    sse,
    stream_of,
    text,
    update,
)
from scripted import STREAM, Scripted, answer

import replayscope as rs
from replayscope.net import client
from replayscope.net.servers.nvoken.generator import generate

KEY = "nvk_0123456789abcdef"
END = {"type": "stream.end", "reason": "terminal"}
ROTATE = {"type": "stream.end", "reason": "rotate", "resume_cursor": "never"}
DONE = update(message(2), change(3, "completed"), cursor="c2")
FINISH = [STREAM, sse(DONE, END)]
G1 = "/transcript/stream"


def follow(server, out, name="sess_1", **options):
    options = {"until_idle": True, "policy": QUICK} | options
    return rs.follow(name, out, base_url=server.url, **options)


def cursors(server):
    return [request.query.get("cursor") for request in server.to(G1)]


def wire_frames(history):
    frames = map(history.frame, range(1, len(history) + 1))
    return [(f.event, f.id, f.payload) for f in frames if not f.event.startswith("replayscope.")]


@pytest.mark.parametrize("seed", range(8))
def test_a_capture_gives_the_same_frames_from_a_file_and_in_random_chunks(seed, out):
    chance = random.Random(seed)
    data = stream_of(generate(seed, 1).script) + sse(END)
    data = data.replace(b"order", "a\u2028\u0085".encode()).replace(b',"sess', b',\ndata:"sess')
    data = (b"retry: 5\n\n" + data.replace(b"\n\n", b"\n\n: hi\n\n")).replace(
        b"\n", chance.choice([b"\n", b"\r\n"])
    )
    pieces, rest = [], b"\xef\xbb\xbf" + data
    while rest:
        size = chance.randint(1, 300) if seed > 1 else 1
        pieces += [rest[:size], *([0.0002] if chance.random() < 0.05 else [])]
        rest = rest[size:]
    with Scripted({G1: [[STREAM, *pieces]]}) as server:
        live = follow(server, out, read(data).session_id)
    assert wire_frames(live) == wire_frames(read(data))


def test_it_resumes_only_from_the_last_durable_cursor(out):
    connections = [
        [STREAM, sse(("c1", begun()), ("preview-id", delta("he"))), sse(("torn", DONE))[:-20]],
        [STREAM, b"retry: 1\n\n"],
        [STREAM, sse(begun(), ROTATE)],
        FINISH,
    ]
    with Scripted({G1: connections}) as server:
        history = follow(server, out)
    assert cursors(server) == [None, "c1", "c1", "c1"]
    assert [m.sequence for m in history.at().messages] == [1, 2]
    assert server.requests[0].headers["accept"] == "text/event-stream"


def test_a_silent_socket_shows_as_stalled_and_is_reconnected(out):
    with Scripted({G1: [[STREAM, sse(begun()), 30], FINISH]}) as server:
        live = follow(server, out, wait=False, policy=dataclasses.replace(QUICK, silence=0.8))
        eventually(lambda: live.status.state == "stalled")
        assert live.wait(20).at().turns[0].status == "completed"


def test_keepalives_keep_a_quiet_socket(out):
    quiet = [STREAM, sse(begun()), *[b": keepalive\n\n", 0.1] * 12, sse(DONE, END)]
    with Scripted({G1: [quiet]}) as server:
        follow(server, out, policy=dataclasses.replace(QUICK, silence=0.8))
    assert cursors(server) == [None]


def test_an_outage_and_an_idle_spell_are_two_notes_each(out):
    down, idle = [answer({}, 503)] * 20, [[STREAM, sse(END)]] * 20
    later = [STREAM, sse(update(message(3, "user", turn="t2"), cursor="c3")), 30]
    with Scripted({G1: [[STREAM, sse(begun())], *down, FINISH, *idle, later]}) as server:
        with follow(server, out, until_idle=False) as live:
            eventually(lambda: len(live.at().turns) == 2)
    notes = [
        (m.event.kind, m.event.attempts) for m in live.ledger.marks if hasattr(m.event, "kind")
    ]
    assert notes == [
        ("connected", 0), ("disconnected", 0), ("connected", 21), ("idle", 0), ("connected", 21),
        ("stopped", 0),
    ]  # fmt: skip


def test_an_outage_ends_in_the_recording_even_if_the_session_stays_quiet(out):
    quiet = [STREAM, *[b": keepalive\n\n", 0.1] * 200]
    with Scripted({G1: [[STREAM, sse(begun())], quiet]}) as server:
        policy = dataclasses.replace(QUICK, silence=2)
        with follow(server, out, until_idle=False, policy=policy) as live:
            eventually(lambda: len(live) == 4)
            assert live.frame(4).event == "replayscope.connected"


def test_retry_after_is_waited_out(out):
    with Scripted({G1: [answer({}, 429, "Retry-After: 1\r\n"), FINISH]}) as server:
        follow(server, out)
    first, second = server.to(G1)
    assert second.time - first.time >= 1


@pytest.mark.parametrize("status", [401, 403, 404, 410])
def test_a_refusal_in_mid_session_ends_it(status, out):
    with Scripted({G1: [[STREAM, sse(begun())], answer({}, status)]}) as server:
        with pytest.raises(rs.ReplayscopeError, match=str(status)):
            follow(server, out)
    assert len(server.to(G1)) == 2


def test_a_refused_cursor_is_explained_and_from_start_cures_it(out):
    whole = [STREAM, sse(begun(), DONE, END)]
    with Scripted({G1: [[STREAM, sse(begun())], answer({}, 400), whole]}) as server:
        with pytest.raises(rs.ReplayscopeError, match=r"cursor c1.*--from-start"):
            follow(server, out)
        history = follow(server, out, from_start=True)
    assert (cursors(server), len(history.at().messages), codes(history)) == (
        [None, "c1", None],
        2,
        [],
    )


def test_until_idle_never_ends_on_silence_alone(out):
    stream = [STREAM, sse(begun(), DONE), 30]
    routes = {"/sess_1/stream": [stream], "/sess_1": [answer({"active_invocation_id": "t2"})]}
    with Scripted(routes) as server, follow(server, out, wait=False) as live:
        eventually(lambda: len(server.to("/sess_1")) > 3)
        assert live.running
        routes["/transcript"] = [answer(page())]
        routes["/sess_1"] = [answer({"active_invocation_id": None})]
        assert live.wait(20).status.state == "finished"


def turn_routes(*statuses):
    turns = [
        {"id": "t_1", "session_id": "sess_1", "status": s, "updated_at": at(9)} for s in statuses
    ]
    saved = [message(1, turn="t_1", content="It failed")]
    return {
        "/t_1/stream": [[STREAM, sse(delta("All done!", turn="t_1"))]],
        "/result": [answer({"invocation": turn, "messages": saved}) for turn in turns[1:]],
        "/t_1": [answer(turn) for turn in turns],
    }


def test_a_bare_close_of_a_turn_is_settled_by_reading_it(out):
    with Scripted(turn_routes("running", "running", "failed")) as server:
        last = follow(server, out, "t_1", turn=True).at()
    assert ([m.text for m in last.messages], last.turns[0].status) == (["It failed"], "failed")
    assert (last.previews, last.cursor, len(server.to("/stream"))) == ([], None, 2)


def test_stopping_reads_the_turn_and_never_cancels_it(out):
    routes = turn_routes("running", "waiting") | {"/t_1/stream": [[STREAM, 30]]}
    with Scripted(routes) as server:
        live = follow(server, out, "t_1", turn=True, wait=False)
        live.stop()
    assert live.at().turns[0].status == "waiting"
    assert {request.method for request in server.requests} == {"GET"}


def test_a_drain_that_fails_in_mid_cut_keeps_its_cursor(out):
    first, middle = page(message(1), cursor="c1"), page(message(2), cursor="c9", more=True)
    pages = [
        answer(first),
        answer(middle),
        answer({}, 403),
        answer(middle),
        answer(page(message(3), cursor="c9")),
    ]
    with Scripted({"/transcript": pages}) as server:
        rs.drain("sess_1", out, base_url=server.url)
        with pytest.raises(rs.ReplayscopeError):
            rs.drain("sess_1", out, base_url=server.url)
        assert rs.load(out).at().cursor == "c1"
        last = rs.drain("sess_1", out, base_url=server.url).at()
    assert [r.query.get("cursor") for r in server.to("/transcript")] == [
        None,
        "c1",
        None,
        "c1",
        None,
    ]
    assert (len(last.messages), last.cursor) == (3, "c9")


def test_a_page_token_that_goes_round_is_an_error(out):
    with Scripted({"/transcript": [answer(page(message(1), more=True))]}) as server:
        with pytest.raises(rs.ReplayscopeError, match="no new `next_page_token`"):
            rs.drain("sess_1", out, base_url=server.url)


def test_generation_3_falls_back_on_reads_when_its_stream_is_silent(out):
    head = {"conversation": {"id": "c"}, "messages": [message(1)], "cursor": "h", "has_more": False}
    turns = {"items": [{"id": "t1", "status": "completed", "usage": {"output_tokens": 2}}]}
    routes = {"/transcript": [answer(head)], "/stream": [[STREAM, 30]], "/turns": [answer(turns)]}
    with Scripted(routes) as server:
        last = rs.drain("c", out, base_url=server.url, policy=rs.Policy(catch_up_wait=0.1)).at()
    assert (len(last.messages), last.turns[0].usage, last.cursor) == (1, {"output_tokens": 2}, None)


def test_a_rerun_resends_the_exact_bytes_and_then_only_gets(out):
    routes = turn_routes("queued", "completed") | {"/sessions": [answer({"items": []})]}
    routes["/invocations"] = [answer({}, 409), [], routes["/t_1"].pop(0)]
    with Scripted(routes) as server:
        with pytest.raises(rs.ReplayscopeError, match="409"):
            rs.invoke(body=b'{"input": "Hi"}', out=out, base_url=server.url)
        for _ in range(2):
            history = rs.invoke(out=out, base_url=server.url, policy=QUICK)
    bodies = [request.body for request in server.to("/invocations")]
    assert bodies == [history.frame(1).payload["body"].encode()] * 3
    assert history.at().turns[0].status == "completed"


def test_the_key_goes_only_in_the_header_and_never_through_a_proxy(out, monkeypatch):
    echo = [STREAM, sse(update(message(1, content=f"my key is {KEY}")))]
    routes = {G1: [echo, answer({"message": f"bad {KEY}"}, 401)]}
    routes["/sess_1"] = [answer({"tenant_key": "acme", "user_key": "ü"})]
    with Scripted({}) as proxy, Scripted(routes) as server:
        for name in ("HTTP_PROXY", "http_proxy", "ALL_PROXY"):
            monkeypatch.setenv(name, proxy.url)
        monkeypatch.setenv("NVOKEN_API_KEY", KEY)
        with pytest.raises(rs.ReplayscopeError) as refusal:
            follow(server, out, tenant="acme", scope_user="ü")
    request = server.requests[0]
    assert request.headers["authorization"] == f"Bearer {KEY}"
    assert (request.headers["x-nvoken-tenant-key"], request.headers["x-nvoken-user-key"]) == (
        "acme",
        "ü",
    )
    trace = traceback.TracebackException.from_exception(refusal.value, capture_locals=True)
    del trace.stack[0]  # This test's own frame.
    assert KEY not in request.target + out.read_text("utf-8") + "".join(trace.format())
    assert proxy.requests == []


def test_a_redirect_is_not_followed(out):
    with (
        Scripted({}) as other,
        Scripted({G1: [answer({}, 307, f"Location: {other.url}/\r\n")]}) as server,
    ):
        with pytest.raises(rs.ReplayscopeError, match="redirects"):
            follow(server, out, api_key=KEY)
    assert other.requests == []


def test_an_id_cannot_steer_a_path_or_a_file_name(tmp_path):
    with Scripted({"/transcript": [answer(page())]}) as server:
        history = rs.drain("../../x_?y#z", f"{tmp_path}/in/", base_url=server.url)
        with pytest.raises(rs.ReplayscopeError, match="not an id"):
            rs.drain("..", f"{tmp_path}/in/", base_url=server.url)
    assert server.requests[0].path == "/v1/sessions/..%2F..%2Fx_%3Fy%23z/transcript"
    assert [str(path) for path in (tmp_path / "in").iterdir()] == [history.source]


def test_a_frame_past_the_limit_is_refused_on_the_wire(out, monkeypatch):
    monkeypatch.setattr(client, "MAX_FRAME_BYTES", 2**20)
    with Scripted({G1: [[STREAM, b"data: " + b"x" * 2**21]]}) as server:
        with pytest.raises(rs.ReplayscopeError, match="over the limit"):
            follow(server, out)


def test_a_draft_follower_never_steps_back_and_bears_a_missing_draft(out):
    def hint(name):
        return f'event: {name}\ndata: {{"messageId": "d1"}}\n\n'.encode()

    def draft(seq):
        return answer({"seq": seq, "blocks": [text("word " * seq)]})

    hints = [piece for _ in range(5) for piece in (hint("messagePartial"), 0.15)]
    routes = {
        "/feed": [[STREAM, *hints], [STREAM, hint("done"), 30]],
        "/draft/d1": [draft(3), draft(2), answer({}, 403), answer({}, 404), draft(7)],
        "/message/d1": [answer({"content": [text("final")]})],
    }
    urls = rs.DraftRoutes("/feed", "/draft/{messageId}", "/message/{messageId}", "done")
    with Scripted(routes) as server:
        live = rs.follow_drafts(
            None, out, routes=urls, until_idle=True, wait=True, base_url=server.url, policy=QUICK
        )
    assert [each.seq for each in live.at().all_drafts] == [3, 7]
    assert (live.at().messages[0].text, live.at().drafts, codes(live)) == ("final", [], [])
