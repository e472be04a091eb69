import time

import httpx
from helpers import codes, eventually, reply, text

import replayscope as rs


def test_replies_are_judged_served_behind_the_key_and_recorded(out):
    with (
        rs.ReplyPlatform(out, api_key="k") as platform,
        httpx.Client(base_url=platform.url, trust_env=False) as http,
    ):
        assert http.post("/v1/replies", json=reply(1, "He")).status_code == 401
        http.headers["Authorization"] = "Bearer k"
        assert http.post("/v1/replies", json=reply(1, "He")).json()["outcome"] == "accepted"
        rejected = http.post("/v1/replies", json=reply(2, {"type": "card"}))
        assert (rejected.status_code, rejected.json()["problems"][0]["code"]) == (
            422,
            "block-not-allowed",
        )
        assert http.post("/v1/replies", content=b"{oops").status_code == 400
        assert http.get("/v1/drafts/d1").json()["blocks"] == [text("He")]
        assert http.get("/v1/drafts/d1", headers={"Authorization": "Bearer x"}).status_code == 401
        assert http.get("/v1/messages/d1").status_code == 404
        http.post("/v1/replies", json=reply(None, "Hello"))
        assert http.get("/v1/drafts/d1").status_code == 410
        assert http.get("/v1/messages/d1").json()["blocks"] == [text("Hello")]
    assert codes(rs.load(out)) == ["block-not-allowed", "unreadable-frame"]


def test_two_hundred_partials_give_about_five_notifications_a_second(out, tmp_path):
    with (
        rs.ReplyPlatform(out) as platform,
        httpx.Client(base_url=platform.url, trust_env=False) as http,
    ):
        live = rs.follow_drafts("d1", tmp_path / "followed", base_url=platform.url)
        began = time.monotonic()
        for seq in range(1, 201):
            http.post("/v1/replies", json=reply(seq, "word " * seq)).raise_for_status()
            time.sleep(max(0, began + seq / 100 - time.monotonic()))
        seconds = time.monotonic() - began
        eventually(lambda: [draft.seq for draft in live.at().drafts] == [200])
        http.post("/v1/replies", json=reply(None, "The end"))
        live.wait(20)
    frames = map(live.frame, range(1, len(live) + 1))
    hints = [f.payload for f in frames if f.event.endswith("messagePartial")]
    assert 6 <= len(hints) <= seconds * 5 + 3
    assert all(hint.keys() == {"messageId", "seq"} for hint in hints)
    assert (live.at().drafts, live.at().messages[0].text) == ([], "The end")
    assert len(rs.load(out).at().all_drafts) == 200
