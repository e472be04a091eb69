import shutil

import pytest


@pytest.fixture(autouse=True)
def _own_environment(tmp_path, tmp_path_factory, monkeypatch):
    for name in ("BASE_URL", "API_KEY", "SCOPE_TENANT_KEY", "SCOPE_USER_KEY"):
        monkeypatch.delenv(f"NVOKEN_{name}", raising=False)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
    for name in ("REPLAYSCOPE_CATALOG", "REPLAYSCOPE_PRICES"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "recording.jsonl"


@pytest.fixture
def write(tmp_path):
    def write(data, name="capture"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(data)
        return path

    return write


@pytest.fixture
def browser_page():
    chromium = shutil.which("chromium") or shutil.which("google-chrome")
    if chromium is None:
        pytest.skip("there is no Chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        yield browser.new_page(viewport={"width": 1280, "height": 800})
        browser.close()
