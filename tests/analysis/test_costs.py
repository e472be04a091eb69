import json
import random
from datetime import UTC, datetime

import genai_prices
import pytest
from helpers import lines, run
from traffic import anthropic_whole

import replayscope as rs
from replayscope.core.model.events import ModelCall
from replayscope.present.prices import cost_of


@pytest.mark.parametrize(
    "model",
    [
        "claude-sonnet-4-5-20250929",
        "claude-opus-4-6",
        "o3",
        "gpt-5",
        "gemini-2.5-pro",
        "deepseek-chat",
    ],
)
def test_an_estimate_is_the_librarys_own(model):
    chance = random.Random(model)
    for _ in range(20):
        fresh, read, out = (chance.choice([0, 900, 150_000]) for _ in range(3))
        short, long = (chance.choice([0, 40_000]) * model.startswith("claude") for _ in range(2))
        time = datetime(2025, chance.randrange(1, 13), 1, chance.randrange(24), tzinfo=UTC)
        usage = {"input_tokens": fresh, "output_tokens": out, "cache_read_input_tokens": read}
        usage |= {
            "cache_creation_input_tokens": short + long,
            "cache_creation_1h_input_tokens": long,
        }
        theirs = genai_prices.Usage(
            input_tokens=fresh + read + short + long, output_tokens=out, cache_read_tokens=read,
            cache_write_tokens=short + long, cache_write_1h_tokens=long,
        )  # fmt: skip
        expected = genai_prices.calc_price(theirs, model, genai_request_timestamp=time).total_price
        assert cost_of(ModelCall("k", "t", model=model, usage=usage, sent_at=time), "{}") == (
            pytest.approx(float(expected)),
            "USD",
        )


@pytest.fixture
def logs(write):
    def log(name, model, time, **usage):
        head = {"sessionId": name, "cwd": f"/{name}", "gitBranch": "main", "timestamp": time}
        said = anthropic_whole(
            "hi", id=name, model=model, usage={"input_tokens": 10**5, "output_tokens": 0} | usage
        )
        asked = {
            "type": "user",
            "uuid": "u",
            "parentUuid": None,
            "message": {"role": "user", "content": "hi"},
        }
        return write(
            lines(
                head | asked,
                head | {"type": "assistant", "uuid": "a", "parentUuid": "u", "message": said},
            ),
            f"logs/{name}.jsonl",
        )

    log(
        "a",
        "claude-opus-4-6",
        "2026-03-04T23:30:00Z",
        cache_creation_input_tokens=10**4,
        cache_creation={"ephemeral_1h_input_tokens": 10**4},
    )
    return log("b", "home-made", "2026-03-05T12:00:00Z").parent


def test_a_total_says_how_much_is_unpriced_until_a_price_is_given(logs, write, monkeypatch):
    assert "0.6000 USD · 100,000 tokens unpriced" in run("stats", logs).stdout
    assert rs.scan(logs).table("sessions").collect()["cost"].to_list() == [pytest.approx(0.6), None]
    assert "0.6000 USD" in rs.report(logs / "a.jsonl", logs.parent / "r.md").path.read_text()
    prices = write(json.dumps({"home-made": {"input_mtok": 2, "output_mtok": 4}}).encode())
    monkeypatch.setenv("REPLAYSCOPE_PRICES", str(prices))
    found = rs.scan(logs).stats()
    assert (found["cost"], found["unpriced_tokens"]) == (pytest.approx(0.8), 0)
    prices.write_text('{"home-made": {"input": 2}}')
    assert f"{prices}: it is not a file of prices" in run("stats", logs).stderr


def test_statistics_by_day_project_and_time(logs):
    scan = rs.scan(logs)
    assert list(scan.stats("day")) == ["2026-03-04", "2026-03-05"]
    assert list(scan.stats("day", zone="Europe/Paris")) == ["2026-03-05"]
    assert [list(scan.stats(by)) for by in ("project", "branch", "folder", "tool")] == [
        ["/a", "/b"],
        ["main"],
        [str(logs)],
        [],
    ]
    assert [scan.stats(**{edge: "2026-03-05"})["cost"] for edge in ("since", "until")] == [
        None,
        pytest.approx(0.6),
    ]
    head, *rows = run("stats", logs, "--by", "project").stdout.splitlines()
    assert rows[0].index("0.6000") + 6 == head.index("estimated USD") + 13 and len(rows[1]) == len(
        head
    )
    with pytest.raises(rs.ReplayscopeError, match="time zone"):
        scan.stats("day", zone="Mars")


def test_tokens_go_to_the_day_of_their_own_call(logs):
    line = json.loads((logs / "a.jsonl").read_text().splitlines()[1])
    line |= {"uuid": "later", "parentUuid": "a", "timestamp": "2026-03-05T00:10:00Z"}
    line["message"]["id"] = "later"
    (logs / "a.jsonl").write_bytes((logs / "a.jsonl").read_bytes() + lines(line))
    scan = rs.scan(logs / "a.jsonl")
    assert [each["cost"] for each in scan.stats("day").values()] == [pytest.approx(0.6)] * 2
    assert scan.stats(since="2026-03-05", zone="Europe/Paris")["cost"] == pytest.approx(1.2)
    assert "leaves out 1 turn" in rs.compare(logs / "a.jsonl", logs / "b.jsonl").title
