"""The entry point, and the one place where errors become a line and an exit status."""

import gc
import io
import os
import signal
import sys

import click

from replayscope import __version__
from replayscope.cli import (
    inspecting,
    recording,
    searching,
    serving,
    sharing,
    statistics,
    traffic,
    viewing,
)
from replayscope.cli.common import complain, examples
from replayscope.core.errors import ReplayscopeError

_INTERRUPTED, _PIPE_CLOSED = 130, 141


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            sys.exit(_INTERRUPTED)
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit(_PIPE_CLOSED)
        except (ReplayscopeError, OSError) as error:
            complain([error])
        except MemoryError:
            complain(["there is not enough memory for this input"])
        except click.UsageError as error:
            command = (error.ctx or ctx).command_path
            complain([f"{' '.join(error.format_message().split())} See `{command} --help`."])
        return None


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog=examples(
        "replayscope demo",
        "replayscope view capture.sse",
        'eval "$(_REPLAYSCOPE_COMPLETE=bash_source replayscope)"   # or zsh_source, fish_source',
    ),
)
@click.version_option(__version__, message="replayscope %(version)s")
def cli() -> None:
    """A flight recorder and time-travel debugger for AI agent sessions.

    A FILE is any format that replayscope reads, or - for standard input. The exit status is 0 if
    all is well, 1 for differences or findings, and 2 for trouble.
    """


for command in (
    viewing.demo,
    viewing.view,
    traffic.record,
    traffic.replay,
    recording.follow,
    recording.drain,
    recording.sessions,
    recording.invoke,
    inspecting.show,
    inspecting.diff,
    inspecting.check,
    searching.search,
    statistics.stats,
    statistics.compare,
    sharing.export,
    sharing.report,
    serving.serve,
    searching.catalog,
):
    cli.add_command(command)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Loading makes millions of objects and no cycles. Only a command may decide this for Python.
    gc.set_threshold(200_000, 20, 100)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    cli(prog_name="replayscope")
