"""What the import rules cannot see."""

import re

from helpers import ROOT

SOURCE = ROOT / "src/replayscope"
CORE = set((SOURCE / "core").rglob("*.py"))


def files_with(pattern, files):
    return [path.name for path in files if re.search(pattern, path.read_text("utf-8"))]


def test_only_the_core_touches_the_ledger():
    assert files_with(r"\.ledger\b", set(SOURCE.rglob("*.py")) - CORE) == []


def test_the_core_names_no_format():
    assert files_with(r"(?i)nvoken|anthropic|openai|claude|\bHAR\b", CORE) == []
