"""What commands share: exit statuses, printing, and groups of options."""

import os
import sys
from collections.abc import Callable, Iterable
from typing import Any

import click

lazy from replayscope.core.json_values import chunks
lazy from replayscope.core.times import parse_span
lazy from replayscope.net.servers.faults import FAULTS
lazy from replayscope.present.text import Pieces, inert_json, inert_line

FOUND_SOMETHING = 1
TROUBLE = 2
FILE = click.Path(allow_dash=True, readable=False)

_CODES = {
    "muted": "2",
    "user": "34",
    "assistant": "35",
    "good": "32",
    "warning": "33",
    "error": "31",
    "provisional": "36",
    "code": "36",
    "bold": "1",
    "italic": "3",
    "underline": "4",
    "strike": "9",
    "added": "4;32",
    "removed": "9;31",
}


def examples(*lines: str) -> str:
    return "\b\nExamples:\n" + "\n".join(f"  {line}" for line in lines)


def options[Command: Callable[..., Any]](
    *decorators: Callable[[Any], Any],
) -> Callable[[Command], Command]:
    def apply(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


class _Within(click.ParamType):  # type: ignore[type-arg]
    """A number in a range. The help leaves the range out, since only a mistake needs it."""

    def __init__(self, name: str, bounds: click.IntRange | click.FloatRange) -> None:
        self.name, self._bounds = name, bounds

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return self._bounds.convert(value, param, ctx)


class _Seconds(_Within):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        span = parse_span(value) if isinstance(value, str) else None
        return super().convert(span.total_seconds() if span else value, param, ctx)


_SECONDS = _Seconds("seconds", click.FloatRange(0, 1e9, min_open=True))
CONNECTIONS = _Within("n", click.IntRange(2))


def speed_option[Command: Callable[..., Any]](default: float) -> Callable[[Command], Command]:
    said = f"1 is the recorded pace, and 0 is no waiting.  [default: {default:g}]"
    return click.option(
        "--speed", type=_Within("x", click.FloatRange(0, 1e9)), default=default, help=said
    )


def generation_option[Command: Callable[..., Any]](
    default: int | None,
) -> Callable[[Command], Command]:
    said = f"The version of nvoken's API, from 1 to 3.  [default: {default or 'as recorded'}]"
    return click.option(
        "--generation", type=_Within("n", click.IntRange(1, 3)), default=default, help=said
    )


json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
moment_option = click.option(
    "--at",
    "moment",
    metavar="MOMENT",
    help="After N frames, an ISO time, +90s, turn:N, message:N or cursor:VALUE. Or FILE@MOMENT.",
)
session_option = click.option(
    "--session", metavar="ID", help="Which one, if a file mixes sessions."
)
key_option = click.option(
    "--api-key-file", type=FILE, help="A file that holds the key. Otherwise NVOKEN_API_KEY."
)
server_options = options(
    click.option("--base-url", metavar="URL", help="The nvoken server. Otherwise NVOKEN_BASE_URL."),
    key_option,
    click.option(
        "--tenant", metavar="KEY", help="Tenant scope. Otherwise NVOKEN_SCOPE_TENANT_KEY."
    ),
    click.option(
        "--scope-user", metavar="KEY", help="User scope. Otherwise NVOKEN_SCOPE_USER_KEY."
    ),
)
moved_option = click.option(
    "--moved", is_flag=True, help="The server of this recording is now at --base-url."
)
patience_options = options(
    click.option(
        "--stall-after",
        type=_SECONDS,
        default=60.0,
        help="The silence that counts as a stall.  [default: 60]",
    ),
    click.option(
        "--stuck-after",
        type=_SECONDS,
        default=120.0,
        help="How long an open tool call takes to count as stuck.  [default: 120]",
    ),
)
port_option = click.option(
    "--port",
    type=_Within("port", click.IntRange(0, 65535)),
    default=0,
    help="Listen here. Otherwise on a free port.",
)


def _faults(_context: object, _option: object, typed: str) -> list[str]:
    return [name for name in (*FAULTS, "all") if name.startswith(typed)]


def fault_options[Command: Callable[..., Any]](names: str) -> Callable[[Command], Command]:
    return options(
        click.option(
            "--fault", "faults", multiple=True, metavar="NAME", shell_complete=_faults, help=names
        ),
        click.option("--seed", type=int, metavar="N", default=0, help="The seed of the faults."),
        click.option(
            "--fault-rate",
            type=_Within("x", click.FloatRange(0, 1)),
            default=0.1,
            show_default=True,
            help="The chance of a fault.",
        ),
    )


def file_and_moment(spec: str) -> tuple[str, str | None]:
    """FILE@MOMENT, where a file's own name may hold an @."""
    splits = [(spec[:i], spec[i + 1 :]) for i, mark in enumerate(spec) if mark == "@"]
    known = (s for s in [(spec, None), *splits[::-1]] if s[0] == "-" or os.path.exists(s[0]))
    return next(known, splits[-1] if splits else (spec, None))


def has_colour() -> bool:
    return (
        sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    )


def print_lines(lines: Iterable[Pieces]) -> None:
    if has_colour():
        lines = ([(look, _coloured(look, text)) for look, text in line] for line in lines)
    for chunk in chunks(lines, 200):
        sys.stdout.write("".join([text for line in chunk for _, text in (*line, ("", "\n"))]))
    sys.stdout.flush()


def _coloured(look: str, text: str) -> str:
    codes = ";".join(_CODES[word] for word in look.split() if word in _CODES)
    return f"\x1b[{codes}m{text}\x1b[0m" if codes and text else text


def print_json(value: object) -> None:
    sys.stdout.flush()
    sys.stdout.buffer.writelines(inert_json(value))
    sys.stdout.buffer.write(b"\n")
    sys.stdout.buffer.flush()


def say(message: object) -> None:
    click.echo(inert_line(str(message)), err=True)


def complain(messages: Iterable[object]) -> None:
    """Name each thing that went wrong, and exit with trouble if there was any."""
    troubles = list(messages)
    for message in troubles:
        say(f"replayscope: {message}")
    if troubles:
        sys.exit(TROUBLE)
