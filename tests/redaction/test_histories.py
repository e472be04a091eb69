import pytest
from helpers import (
    QUICK,
    SAMPLES,
    SHARED,
    begun,
    call,
    change,
    codes,
    delta,
    eventually,
    fold,
    fragment,
    lines,
    message,
    needs_shared,
    read,
    reply,
    result,
    resync,
    shown,
    sse,
    text,
    update,
)
from scripted import STREAM, Scripted, answer

import replayscope as rs

KEY = "sk-" + "live0123456789abcdefXYZ"
SECRETS = {
    KEY: f"use {KEY} now",
    "ghp_" + "a1" * 18: "ghp_" + "a1" * 18,
    "AKIA" + "Q" * 16: "id=AKIA" + "Q" * 16,
    "hunter2!": "postgres://app:hunter2!@db/main",
    "kim@example.com": "write to kim@example.com.",
    "zoë@example.com": "(zoë@example.com)",
    "abc123def456ghi": "Authorization: Bearer abc123def456ghi",
    "correct horse": '{"db_password": "correct horse"}',
    "s3cr3tvalue": "export API_KEY=s3cr3tvalue",
    "MIIEvQIBADAN": "-----BEGIN RSA PRIVATE "
    + "KEY-----\nMIIEvQIBADAN\n-----END RSA PRIVATE KEY-----",
    "eyJzdWIiOiIxIn0": "eyJhbGciOiJIUzI1NiJ9." + "eyJzdWIiOiIxIn0.c2ln",
}


def everything(history):
    raw = b"".join(history.frame(n + 1).data for n in range(len(history))).decode()
    previews = [log.text_at() for log in history.at().all_previews]
    return "\n".join([raw, *previews, str(history.at()), str(history.findings)])


@pytest.mark.parametrize("secret", SECRETS)
@pytest.mark.parametrize("size", [1, 5])
def test_a_secret_split_across_deltas_is_caught(secret, size):
    said = SECRETS[secret]
    pieces = [(said[n : n + size], len(said[:n].encode())) for n in range(0, len(said), size)]
    history = fold(
        begun(), *(fragment(*piece) for piece in pieces), update(message(2, content=said))
    )
    clean = rs.redact(history)
    assert secret in everything(history) and secret not in everything(clean)
    assert shown(clean, -2) == [clean.at().messages[1].text]
    assert codes(clean) == codes(history)


def test_a_secret_growing_across_drafts_is_caught_from_its_first_letter():
    said = f"the key is {KEY}, keep it"
    clean = rs.redact(
        read(lines(*(reply(n, said[:n]) for n in range(1, len(said))), reply(None, said)))
    )
    assert "is s" not in everything(clean)
    assert codes(clean) == []


def test_a_preview_that_is_cut_inside_a_secret():
    history = fold(
        begun(),
        delta("mail kim@exam"),
        delta("no", 2),
        update(message(2, content="no: kim@example.com")),
    )
    assert "kim@" not in everything(rs.redact(history))


def test_named_fields_own_patterns_and_the_count(tmp_path):
    asked = call(
        apiKey="opensesame", pin_secret=1234, input_tokens=5, note="ACCT-77 said opensesame"
    )
    history = fold(update(message(1, content=[asked, text(f"{KEY} and {KEY}")])))
    written = rs.export(history, "markdown", tmp_path / "m.md", patterns=[r"ACCT-\d+"])
    page = (tmp_path / "m.md").read_text("utf-8")
    assert not any(secret in page for secret in ("opensesame", "1234", "ACCT-77", KEY))
    assert "input_tokens: 5" in page and "4 secrets replaced" in page and written.secrets == 4
    first, _, second = rs.redact(history).at().messages[0].text.split()
    assert first == second


@pytest.mark.parametrize(
    "spelt",
    [
        rb"kim\u0040example.com",
        rb"\\\" kim@example.com \\",
        b"\xff kim@example.com",
        rb"\udce9 kim@example.com",
        b'kim@example.com" broken',
        b'", "deep": ' + b"[" * 300 + b'"kim@example.com"' + b"]" * 300 + b', "x": "',
    ],
    ids=["escaped", "quoted", "not UTF-8", "surrogate", "not JSON", "too deep"],
)
def test_a_secret_is_caught_however_its_frame_is_spelt(spelt):
    history = read(sse(begun(), update(message(2, content="HERE"))).replace(b"HERE", spelt))
    clean = rs.redact(history)
    assert b"kim" in history.frame(2).data and b"kim" not in clean.frame(2).data
    assert [(f.frame, f.code) for f in clean.findings] == [
        (f.frame, f.code) for f in history.findings
    ]


def test_a_redacted_finding_still_names_the_line_of_the_source():
    data = sse(begun(), update(message(2, content=KEY))) + b"\n\ndata: {oops\n\n"
    assert "line 9" in rs.redact(read(data)).findings[0].message


def test_many_named_secrets_are_each_caught_where_nothing_names_them():
    values = [f"pw{n:04}{'x' * (n % 7)}" for n in range(300)] + ["pw0001xy"]
    named = [call(f"c{n}", password=value) for n, value in enumerate(values)]
    history = fold(update(message(1, content=named)), update(message(2, content=" ".join(values))))
    words = rs.redact(history).at().messages[1].text.split()
    assert all(word.startswith("[") and word.endswith("]") for word in words)
    assert len(set(words)) == len(values)


def test_a_tools_result_cannot_touch_the_structure():
    told = {"token": {"type": "access", "scope": "messages"}, "password": "invocation_changes1"}
    told |= {"secret": "message_00001", "api_key": "transcript.update"}
    rows = [
        message(2, content=[call()], id="message_00001"),
        message(3, "tool", [result(content=told)]),
    ]
    history = fold(
        begun(), *map(update, rows), update(change(3, "completed", usage={"output_tokens": 7}))
    )
    clean = rs.redact(history)
    assert [m.id for m in clean.at().messages] == ["m1", "message_00001", "m3"]
    assert (clean.findings, clean.at().turns) == ([], list(history.at().turns))
    told = clean.at().messages[2].content[0]["content"]
    assert (
        told["token"] == {"type": "access", "scope": "messages"} and "00001" not in told["secret"]
    )


def test_a_lost_fragment_leaves_no_piece_of_a_secret():
    said = "so password=correcthorsebattery it is"
    history = fold(
        begun(), delta(said[:17]), resync(), delta(said[24:]), update(message(2, content=said))
    )
    texts = [log.text_at() for log in rs.redact(history).at().all_previews]
    assert not any(piece in "".join(texts) for piece in ("corr", "tery"))
    assert texts[1].endswith(" it is")


def test_code_that_is_cut_short_teaches_no_secret():
    said = "api_key=os.environ.get('X') reads os.environ"
    drafts = (reply(n, said[:n]) for n in range(1, len(said)))
    history = read(lines(*drafts, reply(None, said)))
    assert everything(rs.redact(history)) == everything(history)


def test_a_secret_named_in_one_session_goes_from_the_others(write, tmp_path):
    for name, said in (("a", "I typed Tr0ub4dor"), ("b", "PASSWORD=Tr0ub4dor")):
        write(sse(update(message(1, content=said), session_id=name)), f"in/{name}")
    rs.export(tmp_path / "in", "markdown", tmp_path / "all.md")
    rs.export(tmp_path / "in", "csv", tmp_path / "csv", redact=True)
    for path in (tmp_path / "all.md", tmp_path / "csv/messages.csv"):
        assert "I typed [1" in path.read_text("utf-8")


def test_a_live_history_with_no_secret_yet_gives_a_copy_that_stays_clean(out):
    routes = {"/transcript/stream": [[STREAM, sse(begun())], answer({}, 503)]}
    with (
        Scripted(routes) as server,
        rs.follow("sess_1", out, base_url=server.url, policy=QUICK) as live,
    ):
        eventually(lambda: live.at().messages)
        clean = rs.redact(live)
        routes["/transcript/stream"] = [[STREAM, sse(update(message(2, content=KEY))), 30]]
        eventually(lambda: len(live.at().messages) == 2)
    assert len(clean.at().messages) == 1 and KEY not in everything(clean)


@pytest.mark.parametrize("pattern", ["Sorry", r"\w+", r"\d", '"', "text|type|completed"])
def test_no_pattern_breaks_a_report(pattern, tmp_path):
    rs.report(SAMPLES / "refund-incident.jsonl", tmp_path / "r.html", patterns=[pattern])
    page = (tmp_path / "r.html").read_text("utf-8")
    assert "No rule of the protocol was broken" in page
    assert pattern != "Sorry" or "Sorry" not in page


def test_it_refuses_to_write_what_would_read_differently(write, tmp_path):
    source = write(sse(begun(), delta("pin=a"), update(message(2, content="pin=b"))))
    assert "preview-differs" in codes(rs.load(source))
    with pytest.raises(rs.ReplayscopeError, match="would change a finding at frame 3"):
        rs.report(source, tmp_path / "r.html", patterns=["(?<=pin=)."])
    assert not (tmp_path / "r.html").exists()


@needs_shared
def test_the_shared_cases():
    clean = rs.redact(rs.load(SHARED / "cases/nvoken/token-object.sse"))
    assert (len(clean.at().messages), clean.findings) == (4, [])
    clean = rs.redact(rs.load(SHARED / "cases/nvoken/secret-in-first-delta.jsonl"))
    assert "bob@" not in everything(clean)
    clean = rs.redact(rs.load(SHARED / "cases/openai/logprobs.sse"))
    assert clean.at().messages[0].text == "Your refund was issued yesterday."


@pytest.mark.parametrize("path", sorted(SAMPLES.glob("*.[!m]*")), ids=lambda path: path.name)
def test_a_redacted_recording_loads_with_the_same_findings(path, out):
    rs.export(path, "recording", out, patterns=["parcel|kettle|Refund|label"])
    before, after = ([(f.frame, f.code) for f in rs.load(each).findings] for each in (path, out))
    assert before == after
    assert b"kettle" not in out.read_bytes()


@pytest.mark.parametrize("name", ["parquet", "csv", "sse", "recording", "replies"])
def test_one_flag_redacts_every_export(name, write, tmp_path):
    source = write(sse(begun(), delta(KEY[:9]), delta(KEY[9:]), update(message(2, content=KEY))))
    assert rs.export(source, name, tmp_path / "out", redact=True).secrets == 1
    if name == "parquet":
        assert KEY not in str(rs.scan(tmp_path / "out").table("blocks").collect().rows())
    else:
        files = [path for path in tmp_path.rglob("*") if path.is_file() and path != source]
        assert not any(KEY[9:].encode() in path.read_bytes() for path in files)


def test_a_redacted_history_is_exported_as_it_is_and_not_from_its_file(write, tmp_path):
    clean = rs.redact(rs.load(write(sse(update(message(1, content=KEY))))))
    rs.export(clean, "csv", tmp_path / "out")
    exported = (tmp_path / "out/messages.csv").read_text("utf-8")
    assert KEY not in exported and "[key-1" in exported
