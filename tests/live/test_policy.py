import pytest

from replayscope.net.policy import Ending, Policy, Streak

POLICY, BEGUN = Policy(), Streak(server_retry=1.0, begun=True)


def delays(ending, times, streak=BEGUN, jitter=0.0):
    found = []
    while len(found) < times and (resume := POLICY.after(ending, streak, jitter)):
        found.append(resume.delay)
        streak = resume.streak
    return found


@pytest.mark.parametrize("status", [301, 400, 401, 403, 404, 409, 410, 422])
def test_what_cannot_clear_is_never_retried(status):
    assert delays(Ending("http", status=status), 1) == []


@pytest.mark.parametrize("status", [408, 425, 429, 500, 502, 503, 504, None])
def test_once_begun_it_outlasts_any_outage_with_a_capped_backoff(status):
    found = delays(Ending("http" if status else "unreachable", status=status), 5000)
    assert (found[:4], len(found), max(found)) == ([1, 2, 4, 8], 5000, 20)


def test_jitter_spreads_the_delay_but_never_undercuts_the_servers_retry():
    assert [delays(Ending("dropped"), 1, jitter=j)[0] for j in (0, 0.5, 1)] == [1, 1.25, 1.5]


def test_before_beginning_it_gives_up():
    assert len(delays(Ending("unreachable"), 99, Streak())) == 2


def test_retry_after_is_honoured():
    assert delays(Ending("http", status=429, retry_after=90), 1) == [90]


def test_progress_starts_afresh():
    assert delays(Ending("dropped", progressed=True), 3, Streak(9, 0, 1.0, True)) == [1, 1, 1]


def test_rotate_is_at_once_unless_it_keeps_bringing_nothing():
    assert delays(Ending("rotate", progressed=True), 9) == [0] * 9
    assert delays(Ending("rotate"), 4) == [0, 0, 4, 5]


def test_idle_polls_back_off_to_five_seconds():
    assert delays(Ending("idle"), 5) == [1, 2, 4, 5, 5]
