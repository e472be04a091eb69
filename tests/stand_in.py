"""A model on loopback. It calls a tool until it has had enough results, and then answers."""

import json

from helpers import call, sse
from starlette.responses import Response
from traffic import USAGE, anthropic_stream, anthropic_whole, chunk, responses_stream

from replayscope.net.servers.hosting import Hosted


class StandIn(Hosted):
    def __init__(self, steps=2, answer="Done, señor."):
        super().__init__("127.0.0.1", 0, None)
        self.steps, self.answer, self.bodies = steps, answer, []

    def routes(self):
        named = {
            "messages": self._anthropic,
            "chat/completions": self._chat,
            "responses": self._responses,
        }
        return [("POST", f"/v1/{path}", self._handler(reply)) for path, reply in named.items()]

    def _handler(self, reply):
        async def handle(request):
            self.bodies.append(body := await request.body())
            step, is_streamed = body.count(b"result of "), json.loads(body).get("stream")
            made = reply(step, step >= self.steps, is_streamed)
            if is_streamed:
                return Response(made, media_type="text/event-stream")
            return Response(json.dumps(made, indent=2) + "\n", media_type="application/json")

        return handle

    def _anthropic(self, step, is_last, is_streamed):
        block = self.answer if is_last else call(f"toolu_{step:012}", step=step)
        make = anthropic_stream if is_streamed else anthropic_whole
        return make(block, id=f"msg_{step}", stop="end_turn" if is_last else "tool_use")

    def _chat(self, step, is_last, is_streamed):
        function = {"name": "lookup", "arguments": json.dumps({"step": step})}
        calls = [{"index": 0, "id": f"call_{step:012}", "type": "function", "function": function}]
        said = {"role": "assistant"} | (
            {"content": self.answer} if is_last else {"tool_calls": calls}
        )
        finish, name = "stop" if is_last else "tool_calls", f"chat_{step}"
        head = {"object": "chat.completion.chunk", "created": 1}
        if is_streamed:
            return (
                sse(chunk(id=name, **said) | head, chunk(finish, name) | head) + b"data: [DONE]\n\n"
            )
        choice = {"index": 0, "message": said, "finish_reason": finish}
        return {"id": name, "object": "chat.completion", "model": "model-c", "choices": [choice]}

    def _responses(self, step, is_last, is_streamed):
        item = {
            "type": "function_call",
            "call_id": f"call_{step:012}",
            "name": "lookup",
            "arguments": "{}",
        }
        if is_last:
            item = {
                "type": "message",
                "role": "assistant",
                "content": [{"type": "output_text", "text": self.answer}],
            }
        if is_streamed:
            return responses_stream(item, id=f"resp_{step}")
        return {
            "id": f"resp_{step}",
            "object": "response",
            "status": "completed",
            "output": [item],
            "usage": USAGE,
        }
