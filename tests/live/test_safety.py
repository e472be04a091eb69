"""No other tenant's data, no second turn, no merged servers, and no key."""

import dataclasses
import json
import subprocess

import pytest
from helpers import (
    GENERATIONS,
    QUICK,
    SHARED,
    at,
    begun,
    change,
    codes,
    command,
    delta,
    eventually,
    message,
    needs_shared,
    page,
    run,
    sse,
    text,
    update,
)
from scripted import STREAM, Scripted, answer

import replayscope as rs
from replayscope.net.servers.nvoken.generator import generate

G1 = "/transcript/stream"
END = {"type": "stream.end", "reason": "terminal"}
DONE = update(message(2), change(3, "completed"), cursor="c2")
TURN = {"id": "t_1", "session_id": "sess_1", "status": "completed", "updated_at": at(9)}
RESULT = {"type": "invocation.result", "result": {"invocation": TURN, "messages": [message(2, turn="t_1")]}}  # fmt: skip
ADMITTED = answer(TURN | {"status": "queued"}, 202)
IMPATIENT = dataclasses.replace(QUICK, tries_failing=3)


def two_tenants():
    """A server from before 0.22, which ignores the scope headers, and here the filters too."""
    sessions = [{"id": f"sess_{t}", "tenant_key": t, "user_key": f"u_{t}"} for t in ("acme", "zed")]
    return Scripted(
        {
            "/v1/sessions": [answer({"items": sessions})],
            **{f"/{each['id']}": [answer(each)] for each in sessions},
            "/sess_vague": [answer({"id": "sess_vague"})],
            "/transcript": [answer(page(message(1)))],
            "/invocations/t_1": [answer(TURN | {"session_id": "sess_zed"})],
        }
    )


@pytest.mark.parametrize(("option", "value"), [("--tenant", "acme"), ("--scope-user", "u_acme")])
def test_draining_all_keeps_to_the_scope(option, value, tmp_path):
    with two_tenants() as server:
        done = run("drain", "--all", option, value, "-o", tmp_path, "--base-url", server.url)
    assert (done.returncode, [p.name for p in tmp_path.iterdir()]) == (0, ["sess_acme.jsonl"])
    assert all(value in request.query.values() for request in server.to("/v1/sessions"))
    assert not any("zed" in request.path for request in server.requests)


def test_a_session_outside_the_scope_is_never_read(out):
    with two_tenants() as server:
        where = {"out": out, "tenant": "acme", "base_url": server.url}
        for job in (
            lambda: rs.drain("sess_zed", **where),
            lambda: rs.follow("sess_zed", **where),
            lambda: rs.follow("t_1", turn=True, **where),
            lambda: rs.invoke("Hi", agent="a", session="sess_zed", **where),
            lambda: rs.invoke(body={"input": "Hi", "tenant_key": "zed"}, **where),
        ):
            with pytest.raises(rs.ReplayscopeError, match="outside the given"):
                job()
        with pytest.raises(rs.ReplayscopeError, match="scope cannot be kept"):
            rs.drain("sess_vague", **where)
        with pytest.raises(rs.ReplayscopeError, match="no tenant or user scope"):
            rs.follow_drafts(**where)
    assert not out.exists() and {request.method for request in server.requests} == {"GET"}
    assert server.to("/transcript") == server.to("/stream") == []


@GENERATIONS
def test_an_admission_carries_the_scope_and_the_model(generation, out):
    with rs.serve(generate(1).script, generation=generation) as server:
        asked = {"agent": "a", "tenant": "acme", "scope_user": "u1", "base_url": server.url}
        if generation == 3:
            with pytest.raises(rs.ReplayscopeError, match="no --model"):
                rs.invoke("Hi", out, model="acme/m1", **asked)
        rs.invoke("Hi", out, model="acme/m1" if generation < 3 else None, **asked)
    ((body, _),) = server.admitted.values()
    assert (body["tenant_key"], body["user_key"]) == ("acme", "u1")
    if generation < 3:
        assert body["agent_definition" if generation == 1 else "overrides"] == {"model": "acme/m1"}


@needs_shared
@pytest.mark.parametrize("generation", [1, 2])
def test_the_body_has_only_fields_of_the_contract(generation, out):
    import yaml

    path = SHARED / f"wire/public/openapi-gen{generation}.yaml"
    schemas = yaml.load(path.read_text("utf-8"), yaml.CSafeLoader)["components"]["schemas"]
    with rs.serve(generate(1).script, generation=generation) as server:
        rs.invoke(
            "Hi", out, agent="a", model="a/m", tenant="t", scope_user="u", base_url=server.url
        )
    ((body, _),) = server.admitted.values()
    schema = schemas["CreateInvocationRequest"]
    assert set(schema["required"]) <= body.keys() <= schema["properties"].keys()


def admitting(*answers, listing=403):
    stream = [STREAM, sse(RESULT)]
    return Scripted(
        {"/sessions": [answer({}, listing)], "/invocations": list(answers), "/t_1/stream": [stream]}
    )


def sent(server):
    return [json.loads(request.body) for request in server.to("/invocations")]


def test_invoking_needs_no_right_to_list_and_finds_the_generation_itself(out):
    with admitting(answer({"code": "invalid_request"}, 400), ADMITTED) as server:
        history = rs.invoke("Hi", out, agent="a", model="a/m", base_url=server.url)
    first, second = sent(server)
    assert "agent_definition" in first and "overrides" in second
    assert first["idempotency_key"] == second["idempotency_key"] and history.at().turns[0].is_final


def test_after_a_5xx_even_a_plain_rerun_uses_the_same_key(caplog):
    with admitting(*[answer({}, 502)] * 4, ADMITTED) as server:
        asked = {"agent": "a", "base_url": server.url, "policy": IMPATIENT}
        with pytest.raises(
            rs.ReplayscopeError, match=r"may have been admitted.*invoke -o \S+jsonl"
        ):
            rs.invoke("Hi", **asked)
        rs.invoke("Hi", **asked)
        assert len(sent(server)) == 5 and len({b["idempotency_key"] for b in sent(server)}) == 1
        rs.invoke("Hi", **asked)  # Once it is settled, the same words are a new turn.
    assert len({body["idempotency_key"] for body in sent(server)}) == 2
    assert "no sure answer" in caplog.text


def test_one_id_on_two_servers_is_merged_only_if_the_server_has_moved(out):
    routes = {"/transcript": [answer(page(message(1)))]}
    with Scripted(routes) as old, Scripted(routes) as new:
        rs.drain("sess_1", out, base_url=old.url)
        before = out.read_bytes()
        with pytest.raises(rs.ReplayscopeError, match=f"records {old.url}.*--moved"):
            rs.drain("sess_1", out, base_url=new.url)
        assert (out.read_bytes(), new.requests) == (before, [])
        assert run("drain", "sess_1", "-o", out, "--base-url", new.url, "--moved").returncode == 0
        rs.drain("sess_1", out, base_url=new.url.replace("127.0.0.1", "localhost"))
        with pytest.raises(rs.ReplayscopeError, match="--moved"):
            rs.drain("sess_1", out, base_url=old.url)


@pytest.mark.parametrize(
    ("frame", "code"),
    [
        ({"type": "error", "error": {"type": "overloaded"}}, "unknown-frame"),
        ({"type": "message_start", "message": {"id": "m"}}, "unknown-frame"),
        ({"type": "replayscope.header", "format": "replayscope"}, "unknown-frame"),
        (update(message(2, content="theirs"), cursor="x", session_id="sess_2"), "foreign-frame"),
        (delta("theirs", session_id="sess_2"), "foreign-frame"),
    ],
)
def test_no_frame_makes_a_recording_unresumable(frame, code, out):
    connections = [[STREAM, sse(begun(), frame)], answer({}, 403), [STREAM, sse(DONE, END)]]
    with Scripted({G1: connections}) as server:
        where = {"until_idle": True, "base_url": server.url, "policy": QUICK}
        with pytest.raises(rs.ReplayscopeError, match="403"):
            rs.follow("sess_1", out, **where)
        rs.follow("sess_1", out, **where)
    history = rs.redact(rs.load(out), ["theirs"])
    assert ([m.text for m in history.at().messages], codes(history)) == (["hi", "hello"], [code])
    assert server.requests[-1].query["cursor"] == "c1"


def test_a_generation_1_turn_is_read_on_to_its_result(out):
    early = {"type": "invocation.update", "invocation": TURN, "new_messages": []}
    routes = {"/t_1/stream": [[STREAM, sse(early), 0.2, sse(RESULT)]]}
    with Scripted(routes | {"/t_1": [answer(TURN | {"status": "running"})]}) as server:
        history = rs.follow("t_1", out, turn=True, base_url=server.url)
    assert [m.text for m in history.at().messages] == ["hello"]


def test_terminal_ends_a_turn_whose_status_is_new_to_us(out):
    stream = [STREAM, sse(update(change(1, "expired", "t_1", terminal=True))), 30]
    with Scripted(
        {"/t_1/stream": [stream], "/t_1": [answer(TURN | {"status": "running"})]}
    ) as server:
        history = rs.follow("t_1", out, turn=True, base_url=server.url)
    assert (history.at().turns[0].is_final, codes(history)) == (True, [])


@pytest.mark.parametrize("has_seq", [True, False])
def test_a_draft_takes_its_number_from_its_notification_and_shows_a_retry(has_seq, out):
    steps = [(1, "The"), (4, "The refund"), (1, "The"), (2, "The order")]
    hints = [f'event: messagePartial\ndata: {{"messageId": "d", "seq": {n}}}\n\n' for n, _ in steps]
    routes = {
        "/events": [[STREAM, *(each for hint in hints for each in (hint.encode(), 0.2)), 30]],
        "/drafts/d": [answer({"blocks": [text(s)]} | ({"seq": n} if has_seq else {})) for n, s in steps],
    }  # fmt: skip
    with Scripted(routes) as server, rs.follow_drafts(None, out, base_url=server.url) as live:
        eventually(lambda: len(live.at().all_drafts) == 4)
    assert [(d.attempt, d.seq) for d in live.at().all_drafts] == [(1, 1), (1, 4), (2, 1), (2, 2)]
    assert codes(live, "error", "warning") == []


@pytest.mark.parametrize("body", [{}, {"items": None}, {"items": ["x"]}, {"messages": "none"}])
def test_a_200_that_is_no_list_or_page_is_trouble(body, out):
    first = answer(page(message(1), more=True))
    with Scripted({"/sessions": [answer(body)], "/transcript": [first, answer(body)]}) as server:
        with pytest.raises(rs.ReplayscopeError, match="not a list"):
            rs.sessions(base_url=server.url)
        with pytest.raises(rs.ReplayscopeError, match="not a transcript page"):
            rs.drain("sess_1", out, base_url=server.url)


def test_endless_empty_pages_end(out):
    lists = [answer({"items": [], "has_more": True, "next_cursor": f"n{n}"}) for n in range(200)]
    pages = [answer(page(more=True) | {"next_page_token": f"n{n}"}) for n in range(200)]
    with Scripted({"/sessions": lists, "/transcript": pages}) as server:
        for job in (rs.sessions, lambda **where: rs.drain("sess_1", out, **where)):
            with pytest.raises(rs.ReplayscopeError, match="empty or repeats"):
                job(base_url=server.url)


def test_a_long_retry_after_is_announced():
    with Scripted({"/sessions": [answer({}, 429, "Retry-After: 900\r\n")]}) as server:
        arguments = command("sessions", "--base-url", server.url)
        with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as process:
            said = process.stderr.readline()
            process.kill()
    assert "HTTP 429" in said and "waiting 900 s" in said


def test_the_key_is_masked_however_it_is_echoed(out):
    key = "nvk_0123/456789abcdef"
    escaped = key.replace("/", "\\/").replace("k", "\\u006B")
    echo = sse(update(message(1, content="X Y"))).replace(b"X", escaped.encode())
    echo = echo.replace(b"Y", json.dumps(escaped)[1:-1].encode())
    header = f"HTTP/1.1 200 OK\r\nContent-Type: {key}\r\nContent-Length: 0\r\n\r\n".encode()
    with Scripted({G1: [[STREAM, echo], answer({}, 403), [header]]}) as server:
        for _ in range(2):
            with pytest.raises(rs.ReplayscopeError) as refusal:
                rs.follow(
                    "sess_1", out, until_idle=True, base_url=server.url, api_key=key, policy=QUICK
                )
    assert "[key]" in str(refusal.value) and "456789" not in out.read_text("utf-8")
    assert rs.load(out).at().messages[0].text == " ".join(["*" * len(key)] * 2)


def test_a_key_that_is_spelt_over_deltas_is_masked(out):
    key = "nvk_0123456789abcdefghijklmnopqrstuvwxyz"
    stream = sse(begun(), *(delta(key[n : n + 3]) for n in range(0, len(key), 3)))
    with Scripted({G1: [[STREAM, stream], answer({}, 403)]}) as server:
        with pytest.raises(rs.ReplayscopeError):
            rs.follow(
                "sess_1", out, until_idle=True, base_url=server.url, api_key=key, policy=QUICK
            )
    assert [each.text_at() for each in rs.load(out).at().all_previews] == [
        key[:16].ljust(len(key), "*")
    ]


def test_a_session_that_a_body_names_by_key_is_checked_too(out):
    with admitting(ADMITTED) as server:
        server.routes["/sess_1"] = [answer({"user_key": "u1"})]
        with pytest.raises(rs.ReplayscopeError, match="outside the given"):
            rs.invoke(
                body={"input": "x", "session_key": "k"},
                out=out,
                scope_user="u2",
                base_url=server.url,
            )
    assert server.to("/stream") == []


def test_a_page_that_cannot_be_read_is_trouble(out):
    with Scripted({"/transcript": [answer(page(message(1) | {"sequence": "1"}))]}) as server:
        with pytest.raises(rs.ReplayscopeError, match="wrong shape"):
            rs.drain("sess_1", out, base_url=server.url)
