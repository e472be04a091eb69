"""Seeded damage to every format gives a result or our own error. Set MUTATIONS for a long run."""

import json
import os
import random
import re

import pytest
from helpers import AGENT_CAPTURES, SAMPLES, SHARED, codes, generated, read, stream_of

import replayscope as rs
from replayscope.analysis.columns import Columns
from replayscope.analysis.history_rows import HistoryRows
from replayscope.analysis.report.content import describe
from replayscope.analysis.report.html import report_html
from replayscope.analysis.schemas import ROW_SCHEMAS
from replayscope.capture import writers
from replayscope.core.query.window import Window
from replayscope.net.servers.nvoken.script import script_of
from replayscope.present import steps

ROUNDS = int(os.environ.get("MUTATIONS", "25"))
FILES = sorted(path for path in SAMPLES.iterdir() if path.suffix != ".md")
FILES += (
    [*sorted(SHARED.glob("captures/*/**/*.*")), *AGENT_CAPTURES]
    if "MUTATIONS" in os.environ
    else []
)
ODD = [
    None,
    True,
    -1,
    0,
    2**70,
    1.5,
    "",
    "x",
    [],
    {},
    [None],
    [{}],
    {"type": 1},
    "0001-01-01T00:00:00+23:00",
]
VALUE = re.compile(rb'(?<=":) ?("(?:[^"\\]|\\.)*"|[\w.-]+|\{[^{}\[\]]*\}|\[[^\[\]]*\])')


def mutate(data, chance):
    for _ in range(chance.randint(1, 4)):
        how, place, rows = chance.random(), chance.randrange(len(data) or 1), data.split(b"\n")
        if how < 0.6 and (values := list(VALUE.finditer(data))):
            start, end = chance.choice(values).span()
            data = data[:start] + json.dumps(chance.choice(ODD)).encode() + data[end:]
        elif how < 0.75:
            data = data[:place] + chance.randbytes(chance.randrange(3)) + data[place + 2 :]
        elif how < 0.95:
            rows.insert(chance.randrange(len(rows)), rows.pop(chance.randrange(len(rows))))
            data = b"\n".join(rows)
        else:
            data = data[:place]
    return data


def use_everything(history):
    middle = history.at(len(history) // 2)
    assert json.dumps(history.at().to_json())
    assert str(rs.diff(middle, history.at())) and str(rs.diff(history, generated(1, 1)))
    assert "".join(report_html(describe(Window(rs.redact(history)))))
    history.search("e -tool:x status:completed")
    steps.effects(history, middle)
    for step in range(len(history.steps)):
        steps.step_line(history, step)
    for name in ROW_SCHEMAS.keys() - {"sessions"}:
        columns = Columns(name)
        columns.add(HistoryRows(history, "{}"))
        columns.frame()
    if log := b"".join(writers.as_replies(history)):
        assert codes(read(log), "error") == []
    stream_of(script_of(history), 3)


@pytest.mark.parametrize(
    "path", [path for path in FILES if path.is_file()], ids=lambda path: path.name
)
def test_damage_gives_a_result_or_a_clear_error(path, write):
    for seed in range(ROUNDS):
        damaged = write(mutate(path.read_bytes(), random.Random(seed)))
        try:
            histories = rs.load_all(damaged)
        except rs.ReplayscopeError as error:
            assert str(error).startswith(str(damaged))
        else:
            for history in histories:
                use_everything(history)
