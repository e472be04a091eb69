"""A long session with late faults, as its readers' browsers show it."""

import time

import pytest
from firefox import firefox
from helpers import SAMPLES, call, change, delta, message, read, result, sse, text, update

import replayscope as rs

pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning")
FAULTS = ("FATAL: disk 940", "quota 970", "Refund sent 985", "hangs_forever")
WIDE = "| " + " | ".join(["column"] * 14) + " |\n" + "|---" * 14 + "|\n\n" + "w" * 300
OVERFLOWING = """() => [...document.querySelectorAll("body *")].filter(each =>
    each.checkVisibility() && each.getBoundingClientRect().right > innerWidth + 0.5).length"""
DEAD_LINKS = (
    "() => [...document.links].filter(a => !document.getElementById(a.hash.slice(1))).length"
)
CLICK_FROM_THE_TOP = """words => {
    scrollTo(0, 0);
    const point = [...document.querySelectorAll(".lead li")].find(li => li.textContent.includes(words));
    const link = point.querySelector("a"), height = link.getBoundingClientRect().bottom;
    link.click();
    return height;
}"""
IN_VIEW = """words => [...document.querySelectorAll(".rs-entry, .rs-sides")].some(each => {
    const box = each.getBoundingClientRect();
    return box.bottom > 40 && box.top < innerHeight && each.textContent.includes(words);
})"""


def long_session():
    frames, sequence = [], 0

    def say(turn, role, *content):
        nonlocal sequence
        sequence += 1
        frames.append(
            update(
                message(1, role, list(content), turn) | {"id": f"m{sequence}", "sequence": sequence}
            )
        )

    for number in range(1, 1001):
        turn = f"t{number}"
        say(turn, "user", text(f"Prompt {number}"))
        frames.append(update(change(1, "running", turn)))
        for step in range(300 if number == 940 else 1):
            is_last, id = step == 299, f"c{number}-{step}"
            output = "progress\n" * 600 + FAULTS[0] if is_last else "no"
            say(turn, "assistant", call(id, "Bash", command="make " + "long/" * 40))
            say(
                turn,
                "tool",
                result(id, output, is_error=is_last or (number % 3 == 0 and number < 800)),
            )
        if number == 985:
            frames += [delta(FAULTS[2], turn=turn), delta("Done", 2, turn=turn)]
        say(turn, "assistant", text(f"Done\n\n{WIDE}" if number % 100 == 1 else "Done"))
        ending = (
            change(2, "failed", turn, error={"message": FAULTS[1]})
            if number == 970
            else change(2, "completed", turn)
        )
        frames += [update(ending)] if number < 1000 else []
    say("t1000", "assistant", call("last", FAULTS[3]))
    return read(sse(*frames))


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return rs.report(long_session(), tmp_path_factory.mktemp("report") / "r.html").path


@pytest.fixture(params=["chromium", "firefox"])
def visit(request, tmp_path):
    """Opens a page at a width, and gives a function that runs a script in it."""
    if request.param == "chromium":
        page = request.getfixturevalue("browser_page")

        def in_chromium(path, width):
            page.set_viewport_size({"width": width, "height": 800})
            page.goto(path.as_uri())
            return page.evaluate

        yield in_chromium
        return
    with firefox(tmp_path) as in_firefox:
        yield in_firefox


def test_each_late_fault_is_one_click_from_the_first_screen(visit, path):
    run = visit(path, 1280)
    assert (
        run(DEAD_LINKS) == 0 and run("() => performance.getEntriesByType('resource').length") == 0
    )
    for fault in FAULTS:
        assert 0 < run(CLICK_FROM_THE_TOP, fault) < 800
        time.sleep(0.4)  # The sections around it are laid out only now.
        assert run(IN_VIEW, fault)
        assert run("() => document.querySelector('nav').getBoundingClientRect().top") == 0


def test_nothing_overflows_a_phone(visit, path, tmp_path):
    names = ("coding-session.jsonl", "refund-incident.jsonl")
    for each in (path, *(rs.report(SAMPLES / n, tmp_path / f"{n}.html").path for n in names)):
        run = visit(each, 390)
        run("() => document.querySelectorAll('details').forEach(each => each.open = true)")
        run("() => document.querySelectorAll('.some').forEach(each => each.className = '')")
        assert (run("() => innerWidth"), run(OVERFLOWING)) == (390, 0)


def test_what_is_capped_keeps_the_faults_and_says_so(path):
    sections = {part.partition('"')[0]: part for part in path.read_text("utf-8").split('<h2 id="')}
    assert all(fault in sections["timeline"] for fault in FAULTS)
    assert sections["tools"].count("<tr>") == 1 + 267 + 1
    assert "✗ Bash" in sections["waterfall"].split("Turn 940")[1].split("Turn 9")[0]
    assert all("are left out here" in sections[name] for name in ("timeline", "waterfall", "usage"))
