"""`follow`, `drain`, `sessions` and `invoke`."""

import json
import os
import time
from contextlib import suppress
from typing import Any

import click
from click.core import ParameterSource

import replayscope as rs
from replayscope.cli.common import (
    CONNECTIONS,
    complain,
    examples,
    json_option,
    moved_option,
    options,
    patience_options,
    print_json,
    print_lines,
    say,
    server_options,
)
from replayscope.cli.screens import present
from replayscope.core.errors import ReplayscopeError
lazy from replayscope.api.live import LiveHistory
lazy from replayscope.cli.board import follow_all
lazy from replayscope.core.times import iso
lazy from replayscope.core.wording import count_of
lazy from replayscope.present.text import inert_line

_out_option = click.option(
    "-o", "--out", type=click.Path(), help="The recording. Otherwise one in your data folder."
)
_start_options = options(
    click.option(
        "--cursor", metavar="CURSOR", help="Read from here, not from where the recording ends."
    ),
    click.option("--from-start", is_flag=True, help="Read everything again; repeats count once."),
)
_screen_options = options(
    click.option("--no-previews", is_flag=True, help="Record only what is saved."),
    click.option("--plain", is_flag=True, help="Print lines (the default off a terminal)."),
)
_FILTERS = ("since", "until", "agent", "user")
_ONLY_WITH_ALL = (*_FILTERS, "max_connections", "keep", "as_json", "stall_after", "stuck_after")
_list_options = options(
    click.option("--since", metavar="TIME", help="In use since this ISO time, or age such as 36h."),
    click.option("--until", metavar="TIME", help="Begun by this time."),
    click.option("--agent", metavar="KEY", help="Only this agent's, by id or key."),
    click.option("--user", metavar="KEY", help="Only this user's."),
)


@click.command(
    epilog=examples(
        "replayscope follow sess_123 -o incident.jsonl",
        "replayscope follow inv_456 --turn --plain",
        "replayscope follow --all --keep 7d -o recordings/",
        "replayscope follow --drafts --base-url http://127.0.0.1:8700",
    )
)
@click.argument("identifier", metavar="ID", required=False)
@click.option("--turn", is_flag=True, help="ID is a turn: follow it to its end.")
@_out_option
@_start_options
@_screen_options
@click.option("--until-idle", is_flag=True, help="Exit once the server says nothing is left.")
@click.option("--all", "everything", is_flag=True, help="Every session that is or becomes active.")
@_list_options
@click.option(
    "--max-connections",
    type=CONNECTIONS,
    default=200,
    show_default=True,
    help="With --all: past this, sessions are drained, with no previews.",
)
@click.option("--keep", metavar="AGE", help="With --all: remove its idle recordings past, say, 7d.")
@click.option("--json", "as_json", is_flag=True, help="With --all: print each finding as JSON.")
@patience_options
@click.option("--drafts", is_flag=True, help="Follow a reply platform; ID picks one message.")
@click.option("--events-url", metavar="URL", help="With --drafts: the notification stream.")
@click.option("--draft-url", metavar="URL", help="With --drafts: a draft, with {messageId} in it.")
@click.option("--message-url", metavar="URL", help="With --drafts: a message, likewise.")
@click.option("--final-event", metavar="NAME", help="With --drafts: the final event's name.")
@server_options
@moved_option
def follow(
    identifier: str | None,
    turn: bool,
    out: str | None,
    cursor: str | None,
    from_start: bool,
    no_previews: bool,
    plain: bool,
    until_idle: bool,
    drafts: bool,
    everything: bool,
    **settings: Any,
) -> None:
    """Follow a session, one turn or all sessions, and record. Stopping never cancels a turn."""
    source = click.get_current_context().get_parameter_source
    of_all = {name: settings.pop(name) for name in _ONLY_WITH_ALL}
    names = ("events_url", "draft_url", "message_url", "final_event")
    routes = {name: value for name in names if (value := settings.pop(name))}
    if everything:
        if identifier or turn or cursor or from_start or no_previews or drafts or routes:
            raise click.UsageError("--all takes no ID, and none of the options for one session.")
        follow_all(out, plain=plain, until_idle=until_idle, **of_all, **settings)
        return
    if any(source(name) is not ParameterSource.DEFAULT for name in of_all):
        raise click.UsageError("Filters, limits and --json need --all.")
    settings |= {"until_idle": until_idle, "wait": False}
    if drafts or routes:
        live = rs.follow_drafts(identifier, out, routes=rs.DraftRoutes(**routes), **settings)
    elif identifier is None:
        raise click.UsageError("Missing argument 'ID'.")
    else:
        settings |= {"cursor": cursor, "from_start": from_start, "previews": not no_previews}
        live = rs.follow(identifier, out, turn=turn, **settings)
    present(live, plain=plain, leave_when_done=until_idle)


@click.command(
    epilog=examples(
        "replayscope drain sess_123 -o session.jsonl",
        "replayscope drain --all --since 7d --agent support -o recordings/",
    )
)
@click.argument("ids", metavar="ID...", nargs=-1)
@click.option("--all", "everything", is_flag=True, help="Every session that passes the filters.")
@click.option("-o", "--out", type=click.Path(), help="A recording, or a folder for several.")
@_start_options
@click.option("--watch", is_flag=True, help="Keep polling, and print each new cursor.")
@_list_options
@server_options
@moved_option
def drain(
    ids: tuple[str, ...],
    everything: bool,
    out: str | None,
    cursor: str | None,
    from_start: bool,
    watch: bool,
    **server: Any,
) -> None:
    """Download what nvoken sessions have saved so far, and print the cursor to go on from."""
    filters = {name: server.pop(name) for name in _FILTERS}
    if bool(ids) == everything or (any(filters.values()) and not everything):
        raise click.UsageError("Give session ids, or --all with any filters.")
    is_many = everything or len(ids) > 1
    if is_many and (cursor or (out and os.path.isfile(out))):
        raise click.UsageError("Several sessions need a folder for -o, and take no --cursor.")
    if everything:
        ids = tuple(session.id for session in rs.sessions(**filters, **server))
    server["from_start"] = from_start
    if watch:
        target = f"{out}/" if out and is_many else out
        _watch(dict.fromkeys(ids, target), cursor=cursor, **server)
    elif is_many:
        results = rs.drain_all(ids, out, **server)
        _print_cursors({each.session_id: each.cursor for each in results if not each.error}, True)
        drained = [each for each in results if not each.error]
        say(
            f"drained {len(drained)} of {len(results)} sessions"
            + (" within the filters" if any(filters.values()) else "")
            + (f" into {drained[0].path.parent}" if drained else "")
        )
        complain(f"{each.session_id}: {each.error}" for each in results if each.error)
    else:
        history = rs.drain(ids[0], out, cursor=cursor, **server)
        say(f"{history.source} holds {len(history.at().messages):,} messages")
        _print_cursors({ids[0]: history.connections.cursor() or cursor}, False)


def _print_cursors(cursors: dict[str, str | None], named: bool) -> None:
    rows = (
        [name, cursor or ""] if named else [cursor] if cursor else []
        for name, cursor in cursors.items()
    )
    print_lines([("plain", "\t".join(map(inert_line, row)))] for row in rows if row)


def _watch(targets: dict[str, str | None], **settings: Any) -> None:
    watched: dict[str, LiveHistory] = {}
    troubles: list[str] = []
    told: dict[str, object] = {}

    def failed(name: str, error: ReplayscopeError) -> None:
        troubles.append(f"{name}: {error}")
        if len(targets) > 1:
            say(troubles[-1])

    with suppress(KeyboardInterrupt):
        for name, out in targets.items():
            try:
                watched[name] = rs.watch(name, out, **settings)
                say(f"recording to {watched[name].path}")
            except ReplayscopeError as error:
                failed(name, error)
        while watched:
            for name, live in list(watched.items()):
                cursor, status = live.connections.cursor(), live.status
                if told.get(name) != cursor:
                    told[name] = cursor
                    _print_cursors({name: cursor}, len(targets) > 1)
                if status.retry_at and told.get(f"{name} status") != status:
                    told[f"{name} status"] = status
                    say(f"{name}: {status}")
                if not live.running:
                    try:
                        watched.pop(name).wait()
                    except ReplayscopeError as error:
                        failed(name, error)
            time.sleep(0.1)
    for live in watched.values():
        live.stop()
    complain(troubles)


@click.command(epilog=examples("replayscope sessions --since 2h", "replayscope sessions --json"))
@_list_options
@json_option
@server_options
def sessions(as_json: bool, **settings: Any) -> None:
    """List a server's sessions, newest first."""
    found = rs.sessions(**settings)
    if as_json:
        print_json({"sessions": [session.details for session in found]})
        return
    for each in found:
        when = each.updated_at and iso(each.updated_at)
        cells = (each.id, when, each.active_status or "idle", each.agent, each.user)
        print_lines([[("plain", "\t".join(inert_line(cell or "-") for cell in cells))]])
    is_filtered = any(settings[name] for name in _FILTERS)
    say(count_of(len(found), "session") + (" within the filters" if is_filtered else ""))


@click.command(
    epilog=examples(
        "replayscope invoke 'Where is my parcel?' --agent support -o turn.jsonl",
        "replayscope invoke --body request.json -o turn.jsonl",
        "replayscope invoke -o turn.jsonl   # resume: never admits a second turn",
    )
)
@click.argument("text", required=False)
@click.option(
    "--body", type=click.File("rb"), metavar="PATH", help="A file with the whole JSON body, or -."
)
@click.option("--agent", metavar="KEY", help="The agent's key.")
@click.option("--session", metavar="ID", help="Continue this session.")
@click.option(
    "--model", metavar="NAME", help="As provider/id. Generation 1 needs it, and 3 has none."
)
@click.option("--idempotency-key", metavar="KEY", help="Otherwise one is made for you.")
@_out_option
@_screen_options
@server_options
@moved_option
def invoke(
    text: str | None, body: Any, out: str | None, no_previews: bool, plain: bool, **settings: Any
) -> None:
    """Start a turn on an nvoken server, exactly once, and follow it."""
    raw = body.read() if body else None
    raw = raw and raw.decode(json.detect_encoding(raw), "replace").encode()
    live = rs.invoke(text, out, body=raw, previews=not no_previews, wait=False, **settings)
    present(live, plain=plain, leave_when_done=False)
