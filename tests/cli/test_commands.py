import json
import signal
import socket
import subprocess
import sys

import pytest
from helpers import (
    CONTROLS,
    HOSTILE,
    ROOT,
    SAMPLES,
    begun,
    call,
    change,
    command,
    delta,
    message,
    result,
    run,
    sse,
    stream_of,
    text,
    update,
)

import replayscope as rs
from replayscope.cli.main import cli
from replayscope.net.servers.nvoken.generator import generate

INCIDENT = SAMPLES / "refund-incident.jsonl"


@pytest.fixture
def ctrl_c():
    """A background job ignores SIGINT, and so would the commands that it starts."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def test_show_json_has_the_designed_shape_and_reads_standard_input():
    state = json.loads(
        run("show", "-", "--at", "41", "--json", input=INCIDENT.read_text("utf-8")).stdout
    )
    assert (state["frame"], state["cursor"], state["drafts"]) == (41, "c5.7", [])
    assert state["messages"][0].keys() == {
        "id",
        "sequence",
        "turn_id",
        "thread_id",
        "role",
        "content",
    }
    assert state["turns"][1] == {
        "id": "inv_refund", "status": "running", "attempt": 1, "stop_reason": None, "error": None,
        "usage": None,
    }  # fmt: skip
    assert [preview["kind"] for preview in state["previews"]] == ["thinking", "text"]


def test_show_filters():
    printed = run("show", INCIDENT, "--filter", "status:failed").stdout
    assert "refund_order" in printed and "find_order" not in printed


def test_exit_statuses_of_diff_and_check():
    moved = run("diff", f"{INCIDENT}@41", f"{INCIDENT}@turn:2", "--json")
    assert (moved.returncode, json.loads(moved.stdout)["equal"]) == (1, False)
    assert run("diff", INCIDENT, SAMPLES / "drained.json").returncode == 0
    assert run("check", INCIDENT).returncode == 0
    assert run("check", INCIDENT, "--fail-on", "info").returncode == 1
    assert (
        run("check", INCIDENT, "--fail-on", "info", "--ignore", "preview-discarded").returncode == 0
    )
    broken = run("check", SAMPLES, "--json")
    first = json.loads(broken.stdout)["findings"][0]
    assert broken.returncode == 1 and first.keys() >= {
        "file",
        "frame",
        "code",
        "severity",
        "turn_id",
        "message",
    }


def test_trouble_is_one_clear_line_and_status_2(tmp_path):
    with socket.socket() as unused, rs.serve(INCIDENT, api_key="right") as server:
        unused.bind(("127.0.0.1", 0))
        troubles = {
            "no such file": ("show", tmp_path / "missing"),
            "not a transcript": ("show", ROOT / "pyproject.toml"),
            "not a moment": ("show", INCIDENT, "--at", "soon"),
            "out of range": ("diff", f"{INCIDENT}@999", INCIDENT),
            "wants a key": ("follow", server.session_id, "--base-url", server.url),
            "cannot reach": (
                "drain",
                "x",
                "--base-url",
                f"http://127.0.0.1:{unused.getsockname()[1]}",
            ),
            "NVOKEN_BASE_URL": ("sessions",),
            "Missing option": ("report", INCIDENT),
            "needs a terminal": ("view", INCIDENT),
        }
        for words, arguments in troubles.items():
            failed = run(*arguments)
            assert (failed.returncode, failed.stdout, failed.stderr.count("\n")) == (2, "", 1), (
                words
            )
            assert words in failed.stderr
    assert list(tmp_path.rglob("*.jsonl")) == []


def test_hostile_text_reaches_no_terminal(write):
    rows = [message(2, content=[text(HOSTILE), call(HOSTILE, HOSTILE)], turn=HOSTILE)]
    failure = change(1, "failed", HOSTILE, error={"code": HOSTILE})
    path = write(sse(begun(), delta(HOSTILE), delta("", 2), update(*rows, failure, cursor=HOSTILE)))
    with rs.serve(path) as server:
        commands = [("show", path), ("show", path, "--json"), ("check", path), ("stats", path)]
        commands += [
            ("diff", f"{path}@0", path),
            ("drain", server.session_id, "--base-url", server.url),
        ]
        for arguments in commands:
            printed = run(*arguments, encoding=None).stdout.decode()
            assert "a [b c" in printed and not set(CONTROLS) & set(printed), arguments


def test_serve_follow_drain_and_sessions_together(tmp_path, monkeypatch, ctrl_c):
    key = tmp_path / "key"
    key.write_text("nvk_0123456789abcdef\n")
    arguments = command("serve", INCIDENT, "--speed", 0, "--generation", 3, "--api-key-file", key)
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as server:
        try:
            monkeypatch.setenv("NVOKEN_BASE_URL", server.stdout.readline().strip())
            monkeypatch.setenv("NVOKEN_API_KEY", key.read_text())
            followed = run("follow", "sess_refund_demo", "--until-idle")
            assert "Refund issued" in followed.stdout and str(tmp_path) in followed.stderr
            assert run("drain", "sess_refund_demo").stdout == "c10.11\n"
            assert (
                run("drain", "--all", "-o", tmp_path / "all").stdout == "sess_refund_demo\tc10.11\n"
            )
            assert run("sessions").stdout.startswith("sess_refund_demo\t")
            invoked = run("invoke", "Hi", "--agent", "a", "--tenant", "t").stdout
            assert invoked.index("invocation.accepted (made locally)") < invoked.index("user:")
            assert "sess_refund_demo.jsonl" in run("view").stdout
        finally:
            server.send_signal(signal.SIGINT)
    assert server.returncode == 0


def test_a_closed_pipe_is_a_quiet_exit(write):
    path = write(stream_of(generate(1, 400, "durable").script))
    with subprocess.Popen(
        command("show", path), stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        process.stdout.read(10)
        process.stdout.close()
        assert process.stderr.read() == b""


def test_show_loads_no_heavy_library():
    code = (
        "import sys\nfrom replayscope.cli.main import cli\n"
        f"cli(['show', {str(INCIDENT)!r}], standalone_mode=False)\n"
        "sys.exit(', '.join({'textual', 'polars', 'httpx', 'jinja2', 'rich'} & sys.modules.keys()) or 0)"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr == ""


def test_every_command_has_examples_and_every_public_name_exists():
    assert [name for name, each in cli.commands.items() if "Examples:" not in each.epilog] == []
    assert all(getattr(rs, name) for name in rs.__all__)
    assert run("--version").stdout == f"replayscope {rs.__version__}\n"


def test_serve_names_two_files_that_hold_one_session():
    done = run("serve", SAMPLES / "drained.json", SAMPLES / "refund-incident.jsonl")
    assert done.returncode == 2
    assert all(name in done.stderr for name in ("drained.json", "refund-incident", "sess_refund"))


@pytest.mark.parametrize(
    ("words", "offered"),
    [("sta", "stats"), ("serve --fault re", "resync"), ("stats --by se", "served_model")],
)
def test_the_shell_completes(words, offered, monkeypatch):
    monkeypatch.setenv("_REPLAYSCOPE_COMPLETE", "bash_complete")
    monkeypatch.setenv("COMP_WORDS", f"replayscope {words}")
    monkeypatch.setenv("COMP_CWORD", str(len(words.split())))
    assert f"plain,{offered}" in run().stdout.split()


def test_ctrl_c_is_a_quiet_exit(ctrl_c):
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command("show", "-"), **pipes) as process:
        process.stdin.write(sse(begun()) * 1000)  # More than a pipe holds, so it has started.
        process.stdin.flush()
        process.send_signal(signal.SIGINT)
        assert (process.wait(20), process.stderr.read()) == (130, b"")


def test_json_is_whole_and_inert_across_its_pieces(write):
    said = [f"{HOSTILE}\x7f" if n % 2 else "a\x7f" for n in range(16)] + ["b\x7f"] * 20
    path = write(sse(*(update(message(n, content=each)) for n, each in enumerate(said, 1))))
    printed = run("show", path, "--json").stdout
    assert json.loads(printed) == rs.load(path).at().to_json()
    assert not {*CONTROLS, "\x7f"} & set(printed)


def test_a_huge_result_is_indented_only_when_it_is_shown_in_full(write):
    rows, prose = {"rows": [{"line": n} for n in range(30_000)]}, [text("One.\nTwo.\n" * 30_000)]
    told = [result("c1", rows), result("c2", prose)]
    path = write(
        sse(update(message(1, content=[call("c1"), call("c2")]), message(2, "tool", told)))
    )
    short, full = (run("show", path, *more).stdout for more in ([], ["--full"]))
    assert len(short) < 3000 and "more characters" in short and "out  One.\n" in short
    assert '  "line": 29999\n' in full and full.count("Two.\n") == 30_000


def test_a_huge_result_shows_alike_however_its_page_was_indented(write):
    told = message(1, "tool", [result("c1", {"rows": [{"é": n} for n in range(30_000)]})])
    page = {"messages": [told], "has_more": False}
    packed, spread = (
        run("show", write(json.dumps(page, **form).encode()), "--full").stdout
        for form in ({"separators": (",", ":")}, {"indent": 7})
    )
    assert '"é": 29999' in packed and (packed == spread) is True


def test_a_slip_in_a_filter_gets_a_hint():
    assert "Did you mean status:failed?" in run("search", "stauts:failed", INCIDENT).stderr
    assert "assistant" in run("show", INCIDENT, "--filter", "role:assitant").stderr


def test_check_names_failures_that_break_no_rule_and_takes_a_span():
    assert "1 failed tool call" in run("check", INCIDENT, "--stall-after", "2m").stderr


def test_a_folder_with_one_session_opens_as_that_session(tmp_path):
    (tmp_path / "only").write_bytes(INCIDENT.read_bytes())
    assert run("show", tmp_path).stdout == run("show", INCIDENT).stdout


def test_options_of_one_name_take_the_same_kind_of_value():
    kinds = {}
    for option in (each for one in cli.commands.values() for each in one.params):
        if option.param_type_name == "option":
            kinds.setdefault(max(option.opts, key=len), set()).add((option.is_flag, option.metavar))
    assert {name for name, own in kinds.items() if len(own) > 1} == {"--at", "--by", "--ignore"}
