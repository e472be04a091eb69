"""A builder of Claude Code logs."""

from helpers import at, lines, text


class Log:
    """Each line hangs from the one before, a second later, unless it is told otherwise."""

    def __init__(self, session="s1", agent=None, second=0):
        self.session, self.agent, self.second = session, agent, second
        self.rows, self.last = [], None

    def line(self, kind, **fields):
        uuid = f"{self.agent or self.session}-{len(self.rows) + 1}"
        side = {"isSidechain": True, "agentId": self.agent} if self.agent else {}
        head = {"parentUuid": self.last, "sessionId": self.session, "version": "2.1.0", **side}
        self.rows.append(head | {"type": kind, "uuid": uuid, "timestamp": at(self.second)} | fields)
        self.last, self.second = uuid, self.second + 1
        return self

    def user(self, content, **fields):
        return self.line("user", message={"role": "user", "content": content}, **fields)

    def model(self, block, out=5, *, id=None, model="model-a", stop=None, usage=(), **fields):
        block = text(block) if isinstance(block, str) else block
        message = {
            "id": id or f"msg-{self.agent or self.session}-{len(self.rows) + 1}",
            "role": "assistant",
            "model": model,
            "content": [block],
            "stop_reason": stop or ("end_turn" if block["type"] == "text" else "tool_use"),
            "usage": {"input_tokens": 10, "output_tokens": out, **dict(usage)},
        }
        return self.line("assistant", message=message, **fields)

    def queue(self, operation, **fields):
        self.rows.append(
            {"type": "queue-operation", "operation": operation, "sessionId": self.session} | fields
        )
        return self

    def __bytes__(self):
        return lines(*self.rows)

    def save(self, folder):
        name = f"{self.session}/subagents/agent-{self.agent}" if self.agent else self.session
        path = folder / f"{name}.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(bytes(self))
        return path
