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


_JOBS = {
    "Look at a session": {
        viewing.demo: "Watch a made-up incident; start here",
        viewing.view: "Explore files or a folder in the terminal",
        inspecting.show: "Print the conversation at any moment",
        inspecting.diff: "Print what differs between two moments or two runs",
        inspecting.check: "List broken rules and suspicious things",
    },
    "Record and replay your own app": {
        traffic.record: "Run a proxy that records all that passes",
        traffic.replay: "Answer the app from a recording, as a test",
    },
    "Record from an nvoken server": {
        recording.sessions: "List its sessions",
        recording.follow: "Watch and record one session live, or --all of them",
        recording.drain: "Download what sessions have saved so far",
        recording.invoke: "Start a turn, and follow it",
        serving.serve: "Stand in for the server, from a recording",
    },
    "Analyse many sessions": {
        searching.search: "Find words, tools or failures in files and folders",
        statistics.stats: "Sum up turns, failures, tokens and cost",
        statistics.compare: "Tell whether a deploy made things worse",
        searching.catalog: "Show or clear the cache that these use",
    },
    "Share": {
        sharing.report: "Write a redacted postmortem",
        sharing.export: "Write a page that replays, tables, Markdown or frames",
    },
}


class _Commands(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.commands))
        for job, commands in _JOBS.items():
            with formatter.section(job):
                formatter.write_dl([(f"{c.name:{width}}", said) for c, said in commands.items()])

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


for listed in _JOBS.values():
    for command in listed:
        cli.add_command(command)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Loading makes millions of objects and no cycles. Only a command may decide this for Python.
    gc.set_threshold(200_000, 20, 100)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    cli(prog_name="replayscope")
