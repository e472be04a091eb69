"""The manual's `sh` and `python` blocks run, and what it names exists."""

import re
import shlex
import shutil

import pytest
from helpers import ROOT, SAMPLES, run

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@each_page
def test_commands_and_snippets_run(page, tmp_path, monkeypatch):
    shutil.copytree(SAMPLES, tmp_path / "sample_logs")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    text = page.read_text("utf-8")
    for language, code in re.findall(r"```(sh|python)\n(.*?)```", text, re.DOTALL):
        if language == "python":
            exec(code, {})
            continue
        for line in code.splitlines():
            done = run(*shlex.split(line, comments=True)[1:])
            expected = 1 if line.endswith("# exits with 1") else 0
            assert (done.returncode, "Traceback" in done.stderr) == (expected, False), line
    links = re.findall(r"\]\(([^)#]+)", text)
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_every_test_that_the_rules_name_exists():
    tests = "".join(path.read_text("utf-8") for path in (ROOT / "tests").rglob("test_*.py"))
    names = re.findall(r"`(\w+_\w+_\w+_\w+)`", (ROOT / "docs/protocols.md").read_text("utf-8"))
    assert len(names) > 25
    assert [name for name in names if f"def test_{name}(" not in tests] == []
