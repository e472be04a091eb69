"""Follows a replay server with whichever official SDK is installed, and prints what it holds.

python official_client.py BASE_URL SESSION_ID LAST_CURSOR
"""

import asyncio
import json
import sys
from contextlib import suppress
from importlib.metadata import version

import nvoken
from nvoken import stream


class CaughtUp(BaseException):
    """Not an Exception, which the older SDKs would swallow."""


async def follow(base_url, session_id, last_cursor):
    client, reducer = nvoken.Client(api_key="test", base_url=base_url), stream.Reducer()

    def consume(event, snapshot):
        if event.id == last_cursor:
            raise CaughtUp

    follower = getattr(stream, "stream_conversation", None) or stream.stream_session
    with suppress(CaughtUp):
        await follower(client, session_id, reducer, consume)
    await client.close()
    state = reducer.snapshot()
    changes = sorted(
        getattr(state, "turn_changes", None) or state.invocation_changes, key=lambda c: c.revision
    )
    statuses = {getattr(c, "turn_id", None) or c.invocation_id: c.status.value for c in changes}
    return {
        "sdk": version("nvoken"),
        "messages": [m.id for m in state.messages],
        "statuses": statuses,
    }


if __name__ == "__main__":
    print(json.dumps(asyncio.run(follow(*sys.argv[1:]))))
