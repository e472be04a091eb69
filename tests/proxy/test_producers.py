"""Real producers and clients of the newer formats, through the proxy and from the replay."""

import json

import httpx
import pytest
from browser_events import FINISH, START, ui_message, written
from google import genai
from helpers import codes, saved_state, sse
from pydantic_ai import Agent
from pydantic_ai.models.function import DeltaToolCall, FunctionModel
from pydantic_ai.ui.ag_ui import AGUIAdapter
from pydantic_ai.ui.vercel_ai import VercelAIAdapter
from starlette.responses import Response
from traffic import gemini_chunk

import replayscope as rs
from replayscope.net.servers.hosting import Hosted

KEY = "AIzaNotARealKey0123456789abcdefghijklmno"


async def scripted_model(messages, info):
    if messages[-1].parts[-1].part_kind == "user-prompt":
        yield {0: DeltaToolCall("weather", '{"city": ', tool_call_id="call_1")}
        yield {0: DeltaToolCall(json_args='"Oslo"}')}
    else:
        for word in ("It is ", "4°C."):
            yield word


class Backend(Hosted):
    def __init__(self):
        super().__init__("127.0.0.1", 0, None)
        self.agent = Agent(FunctionModel(stream_function=scripted_model))

        @self.agent.tool_plain
        def weather(city: str) -> str:
            return f"4°C in {city}"

    def routes(self):
        async def ag_ui(request):
            return await AGUIAdapter.dispatch_request(request, agent=self.agent)

        async def ai_sdk(request):
            return await VercelAIAdapter.dispatch_request(request, agent=self.agent)

        async def reshaped(request):
            return Response(
                sse(START, *written("0", "Hello."), FINISH), media_type="text/event-stream"
            )

        async def gemini(request):
            usage = {"prompt": 50, "cachedContent": 20, "candidates": 6, "thoughts": 3}
            call = {"functionCall": {"name": "weather", "args": {"city": "Oslo"}}}
            has_result = b"functionResponse" in await request.body()
            parts = (
                ["It is ", "4°C."]
                if has_result
                else [{"text": "Hm.", "thought": True}, "Wait.", call]
            )
            name = f"reply-{has_result}"
            if "stream" not in request.url.path:
                return Response(
                    json.dumps(gemini_chunk(*parts, finish="STOP", usage=usage, id=name))
                )
            chunks = [gemini_chunk(part, id=name, usage={"prompt": 90}) for part in parts]
            chunks.append(gemini_chunk("", finish="STOP", usage=usage, id=name))
            if "sse" in request.url.query:
                return Response(sse(*chunks), media_type="text/event-stream")
            return Response(json.dumps(chunks, indent=2), media_type="application/json")

        named = {
            "/ag-ui": ag_ui,
            "/ai-sdk": ai_sdk,
            "/mine": reshaped,
            "/{version}/models/{model}": gemini,
        }
        return [("POST", path, handler) for path, handler in named.items()]


@pytest.fixture(scope="module")
def backend():
    with Backend() as server:
        yield server


def request_of(name, chat):
    prompt = "How warm is it in Oslo, the capital of Norway, this morning?"
    if name == "ai-sdk":
        return {
            "id": chat,
            "trigger": "submit-message",
            "messages": [ui_message("u", "user", prompt)],
        }
    head = {
        "threadId": chat,
        "runId": "run",
        "state": {},
        "tools": [],
        "context": [],
        "forwardedProps": {},
    }
    return head | {"messages": [{"id": "u", "role": "user", "content": prompt}]}


@pytest.mark.parametrize("name", ["ag-ui", "ai-sdk"])
def test_pydantic_ai_is_recorded_and_replayed(name, backend, out):
    def ask(url):
        return [httpx.post(f"{url}/{name}", json=request_of(name, chat)).content for chat in "ab"]

    with rs.record(backend.url, out) as proxy:
        live = ask(proxy.url)
    with rs.replay(out) as replay:
        assert ask(replay.url) == live
    histories = rs.load_all(out)
    assert [(h.session_id, h.traits.format, codes(h)) for h in histories] == [
        (c, name, []) for c in "ab"
    ]
    for history in histories:
        prompt, *_, result, answer = history.at().messages
        assert prompt.text.startswith("How warm") and answer.text == "It is 4°C."
        assert result.content[0]["content"] == "4°C in Oslo"
        rs.export(history, "recording", copy := out.with_name(history.session_id))
        assert saved_state(rs.load(copy).at()) == saved_state(history.at())


@pytest.mark.parametrize(
    "asked", [{"prompt": "Hi."}, {"model": "m", "messages": [{"role": "user", "content": "Hi."}]}]
)
def test_a_reshaped_request_is_known_by_its_reply(asked, backend, out):
    with rs.record(backend.url, out) as proxy:
        httpx.post(f"{proxy.url}/mine", json=asked)
    history = rs.load(out)
    assert [m.text for m in history.at().messages] == ["Hi.", "Hello."] and codes(history) == []


@pytest.mark.parametrize("is_streamed", [True, False])
def test_google_genai_agrees_on_text_calls_and_usage(is_streamed, backend, out, monkeypatch):
    with rs.record(backend.url, out) as proxy:
        url = proxy.environment["GOOGLE_GEMINI_BASE_URL"]
        assert url.startswith("http://127.0.0.1:")
        with genai.Client(api_key=KEY, vertexai=False, http_options={"base_url": url}) as client:
            chat = client.chats.create(model="model-g")
            result = genai.types.Part.from_function_response(name="weather", response={"c": 4})
            replies = [
                list(chat.send_message_stream(said)) if is_streamed else [chat.send_message(said)]
                for said in ("Oslo?", result)
            ]
    history = rs.load(out)
    assert [m.role for m in history.at().messages] == ["user", "assistant", "tool", "assistant"]
    for chunks, turn, answer in zip(
        replies, history.at().turns, history.at().messages[1::2], strict=True
    ):
        parts, usage = [part for each in chunks for part in each.parts], chunks[-1].usage_metadata
        assert answer.text == "".join(part.text or "" for part in parts if not part.thought)
        theirs = [(call.name, call.args) for each in chunks for call in each.function_calls or ()]
        assert [(b["name"], b["input"]) for b in answer.content if "input" in b] == theirs
        assert (
            turn.usage["input_tokens"] + turn.usage["cache_read_input_tokens"]
            == usage.prompt_token_count
        )
        assert (
            turn.usage["output_tokens"] == usage.candidates_token_count + usage.thoughts_token_count
        )
    assert codes(history) == [] and KEY.encode() not in out.read_bytes()


def test_a_gemini_key_in_the_url_stays_out_and_an_array_is_read(backend, out):
    with rs.record(backend.url, out) as proxy:
        path = f"/v1beta/models/model-g:streamGenerateContent?key={KEY}"
        httpx.post(proxy.url + path, json={"contents": [{"parts": [{"text": "Oslo?"}]}]})
    assert [m.text for m in rs.load(out).at().messages] == ["Oslo?", "Wait."]
    assert KEY.encode() not in out.read_bytes()
