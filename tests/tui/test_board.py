import os
import shutil
from datetime import UTC, datetime, timedelta

import pytest
from helpers import CONTROLS, HOSTILE, SAMPLES, begun, eventually, message, sse, update
from sessions import healthy, hung
from terminal import drive

import replayscope as rs
from replayscope.api.folder_board import FolderSessions
from replayscope.present.board.model import Board
from replayscope.present.board.vitals import Vitals
from replayscope.tui.board import of_files, of_server


@pytest.fixture
def watched(tmp_path):
    sessions = FolderSessions([str(tmp_path)])
    sessions.start()
    yield of_files(sessions)
    sessions.stop()


def top_row(user):
    return user.screen.splitlines()[2]


@pytest.mark.parametrize("is_second_terminal", [False, True])
def test_the_bad_session_rises_and_opens(is_second_terminal, tmp_path, request):
    async def story(user, press):
        await user.sees("Question of s0", "running")
        await user.sees("Has my parcel left?", "1 s")
        if not is_second_terminal:
            await user.sees("✗ stuck", "1 hanging")
            assert "bad" in top_row(user)
        await user.types("slash", "parcel")
        await user.sees("1 of 9 sessions match")
        await press("enter")
        await user.sees("track_parcel", "being recorded")
        await press("escape")
        await user.sees("Last prompt")
        await press("escape")
        await user.sees("✓ completed")

    scripts = [*(healthy(f"s{n}", 0) for n in range(8)), hung("bad", 600, begins_after=1)]
    with rs.serve(scripts, speed=1) as server:
        with rs.follow_all(tmp_path, base_url=server.url, stuck_after=1) as sessions:
            drive(
                request.getfixturevalue("watched") if is_second_terminal else of_server(sessions),
                story,
            )


def test_a_folder_keeps_up_with_files_that_come_change_and_go(watched, tmp_path, write):
    async def story(user, press):
        await user.sees("0 sessions")
        write(
            (SAMPLES / "hung-tool.sse").read_bytes() + (SAMPLES / "refund-good.sse").read_bytes(),
            "both",
        )
        write(b"some words", "junk")
        path = write(sse(begun(), update(message(3, "user", HOSTILE, turn="t2"))), "grows")
        await user.sees("4 sessions", "not a transcript", "sess_hung_tool", "[/x/y]")
        assert not set(CONTROLS) & set(user.screen)
        shutil.copy(SAMPLES / "refund-incident.jsonl", path)
        (tmp_path / "junk").unlink()
        await user.sees("3 sessions", "But you just told me")
        await user.types("slash", '"refund was issued" -"no refund" role:assistant')
        await user.sees("1 of 3 sessions match")
        await press("enter")
        await user.sees("Your refund was issued")

    drive(watched, story, (150, 30))


def test_a_servers_idle_sessions_are_listed_and_recorded_when_opened(tmp_path):
    async def story(user, press):
        await user.sees("sess_refund_demo", "agent_support")
        assert not list(tmp_path.glob("*.jsonl"))
        await press("enter")
        await user.sees("Turn 3  completed")

    with rs.serve(SAMPLES / "refund-incident.jsonl") as server:
        with rs.follow_all(tmp_path, base_url=server.url, list_idle=True) as sessions:
            drive(of_server(sessions), story)


def test_rows_stay_put_under_a_moving_cursor_and_old_trouble_sinks():
    class Sessions:
        status, now = "", datetime.now(UTC)

        def holding(self, query):
            return set()

        def rows(self):
            return rows

    long_ago = Sessions.now - timedelta(hours=1)
    rows = [
        Vitals("old", "old", errors=9, heard_at=long_ago),
        *(Vitals(n, n, is_active=True) for n in "abc"),
    ]
    board = Board(Sessions())
    board.refresh()
    board.choose(2)
    rows[3] = Vitals("c", "c", is_active=True, retries=1)
    board.refresh()
    assert ([row.key for row in board.rows], board.cursor) == (["old", "a", "b", "c"], 2)
    board.to_top()
    assert [row.key for row in board.rows] == ["c", "old", "a", "b"]
    board.sort_by(1)
    assert [row.key for row in board.rows] == ["a", "b", "c", "old"]


def test_a_rewrite_that_keeps_size_and_time_reaches_the_board(watched, write):
    path = write(sse(update(message(1, "user", "first words"))))
    eventually(lambda: [row.prompt for row in watched.sessions.rows()] == ["first words"])
    before = path.stat()
    (other := path.with_name(".other")).write_bytes(path.read_bytes().replace(b"first", b"other"))
    os.utime(other, ns=(before.st_atime_ns, before.st_mtime_ns))
    other.replace(path)
    eventually(lambda: [row.prompt for row in watched.sessions.rows()] == ["other words"])
