import asyncio
import functools
import json
import os
import subprocess
import sys

import httpx
import jsonschema
import nvoken
import pytest
import yaml
from helpers import (
    GENERATIONS,
    ROOT,
    SAMPLES,
    SHARED,
    codes,
    eventually,
    needs_shared,
    read,
    saved_state,
    stream_of,
)

import replayscope as rs
from replayscope.core.model.events import Compaction
from replayscope.net.servers.nvoken.generator import generate

SCRIPT = generate(11, 6).script
HISTORY = read(stream_of(SCRIPT))
SOURCE = HISTORY.at()


def client_for(server, **options):
    return httpx.Client(base_url=server.url, trust_env=False, **options)


@GENERATIONS
def test_the_official_sdk_follows_us_to_the_right_state(generation):
    python = sys.executable if generation == 3 else os.environ.get(f"NVOKEN_PYTHON_{generation}")
    if python is None:
        pytest.skip("scripts/older-sdks.sh runs this with that generation's SDK")
    with rs.serve(
        SCRIPT, generation=generation, faults=["rotate,repeat,resync"], retry_ms=5
    ) as server:
        program = [python, ROOT / "tests/server/official_client.py", server.url, server.session_id]
        state = json.loads(subprocess.check_output([*program, SOURCE.cursor], timeout=60))
    assert state["messages"] == [m.id for m in SOURCE.messages]
    assert state["statuses"] == {turn.id: turn.status for turn in SOURCE.turns}


def test_the_official_sdk_admits_follows_and_reads_a_turn():
    async def use(url):
        async with nvoken.Client("test", base_url=url) as client:
            turn = await client.inline({"instructions": "Help", "model": "acme/m"}).start(
                "Hi", tenant="t"
            )
            updates = [each async for each in turn.updates()]
            listed = await client.raw.conversations.list_conversations()
            transcript = await client.raw.conversations.get_conversation_transcript(
                SCRIPT.session_id
            )
            return updates, listed, transcript

    with rs.serve(SCRIPT, generation=3, speed=5) as server:
        updates, listed, transcript = asyncio.run(use(server.url))
    assert updates[-1].snapshot.status == SOURCE.turns[0].status
    assert any(each.frame for each in updates)
    assert listed.items[0].id == transcript.conversation.id == SCRIPT.session_id


@functools.cache
def contract(generation):
    return yaml.load(
        (SHARED / f"wire/public/openapi-gen{generation}.yaml").read_bytes(), yaml.CSafeLoader
    )


def validate(generation, route, body, method="get", status="200", media_type="application/json"):
    document = contract(generation)
    schema = document["paths"][route][method]["responses"][status]
    if "$ref" in schema:
        schema = document["components"]["responses"][schema["$ref"].rpartition("/")[2]]
    schema = schema["content"][media_type]["schema"]
    if generation == 1 and media_type == "text/event-stream":
        # A delta fits both the machine and the browser branch of this `oneOf`, so take the first.
        schema = document["components"]["schemas"][schema["$ref"].rpartition("/")[2]]["oneOf"][0]
    schema = schema | {"components": document["components"]}
    jsonschema.Draft202012Validator(schema).validate(body)


@needs_shared
@pytest.mark.parametrize("generation", [1, 2])
def test_answers_validate_against_the_published_contracts(generation):
    script = generate(11, 6).script
    script.compactions = [Compaction("comp_1", 2, "gist")]
    session, turn = "/v1/sessions/{session_id}", "/v1/invocations/{invocation_id}"
    reads = ["/v1/sessions", "/v1/invocations", session, turn, f"{turn}/result"]
    reads += [f"{session}/{name}" for name in ("transcript", "messages", "compactions")]
    streams = (
        [f"{session}/transcript/stream", f"{turn}/stream"]
        if generation == 1
        else [f"{session}/stream"]
    )
    with (
        rs.serve(script, generation=generation, faults=["resync"]) as server,
        client_for(server) as http,
    ):
        ids = {"session_id": server.session_id, "invocation_id": server.turn_ids[0]}
        for route in reads:
            validate(generation, route, http.get(route.format(**ids)).raise_for_status().json())
        validate(generation, session, http.get("/v1/sessions/none").json(), status="404")
        admitted = http.post("/v1/invocations", json={"idempotency_key": "k", "input": "Hi"})
        validate(generation, "/v1/invocations", admitted.json(), "post", "202")
        for route in streams:
            body = http.get(route.format(**ids), params=ids if generation == 2 else {}).content
            history = read(body)
            assert len(history) >= 2
            for number in range(1, len(history) + 1):
                validate(
                    generation, route, history.frame(number).payload, media_type="text/event-stream"
                )


def test_cursors_deltas_and_previews():
    path = f"/v1/sessions/{SCRIPT.session_id}/transcript/stream"
    early, late = HISTORY.connections.cursors[0], HISTORY.connections.cursors[-4]
    with rs.serve(SCRIPT) as server, client_for(server) as http:
        assert b".delta" not in http.get(path, params={"deltas": "false"}).content
        assert b".delta" in http.get(path).content
        assert b".delta" not in http.get(path).content
        by_header = http.get(path, headers={"Last-Event-ID": late}).content
        by_both = http.get(path, params={"cursor": late}, headers={"Last-Event-ID": early}).content
        assert by_both == by_header != http.get(path, params={"cursor": early}).content
        assert http.get(path, params={"cursor": "nonsense"}).status_code == 400


def test_a_cut_stays_fixed_while_the_session_goes_on():
    path = f"/v1/sessions/{SCRIPT.session_id}/transcript"
    with rs.serve(SCRIPT, speed=50) as server, client_for(server) as http:
        first = http.get(path, params={"limit": 1}).json()
        eventually(lambda: http.get(path).json()["resume_cursor"] != first["resume_cursor"])
        rest = http.get(path, params={"page_token": first["next_page_token"]}).json()
    assert (rest["resume_cursor"], rest["has_more"]) == (first["resume_cursor"], False)


def test_the_key_the_host_name_and_idempotency_are_checked():
    body = {"idempotency_key": "k", "input": "Hi"}
    with rs.serve(SCRIPT, api_key="secret") as server, client_for(server) as http:
        assert http.get("/v1/sessions").status_code == 401
        http.headers["Authorization"] = "Bearer secret"
        assert http.get("/v1/sessions", headers={"Host": "rebound.example"}).status_code == 403
        first, again = (http.post("/v1/invocations", json=body).json() for _ in range(2))
        assert (first["id"], first["deduplicated"], again["deduplicated"]) == (
            again["id"],
            False,
            True,
        )
        assert http.post("/v1/invocations", json=body | {"input": "Bye"}).status_code == 409


@GENERATIONS
@pytest.mark.parametrize(
    "name",
    [
        "refund-incident.jsonl",
        "drained.json",
        "replies-clean.jsonl",
        "anthropic-cut-off.sse",
        "claude-code.jsonl",
    ],
)
def test_any_history_is_served_as_any_generation(name, generation, out):
    source = rs.load(SAMPLES / name)
    with rs.serve(source, generation=generation) as server:
        history = rs.follow(server.session_id, out, until_idle=True, base_url=server.url)
    assert saved_state(history.at()) == saved_state(source.at())
    assert codes(history, "error", "warning") == []
