"""A small agent with one tool, which knows nothing of replayscope. It needs only Python.

Try it with no account: replayscope replay sample_logs/agent-run.jsonl -- python3 examples/agent.py
"""

import json
import os
import sys
import time
from urllib.error import HTTPError
from urllib.request import Request, urlopen

TIDES = {"Dover": "14:05", "Calais": "13:40"}
TOOL = {
    "name": "high_tide",
    "description": "The time of the next high tide at a port.",
    "input_schema": {"type": "object", "properties": {"port": {"type": "string"}}},
}


def ask(body, tries=3):
    headers = {"x-api-key": os.environ.get("ANTHROPIC_API_KEY", "none")}
    headers |= {"anthropic-version": "2023-06-01", "content-type": "application/json"}
    url = os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages"
    try:
        return json.load(urlopen(Request(url, json.dumps(body).encode(), headers)))
    except HTTPError as error:
        if error.code != 429 or tries == 1:
            sys.exit(f"HTTP {error.code}")
        time.sleep(0.2)
        return ask(body, tries - 1)


messages = [
    {"role": "user", "content": " ".join(sys.argv[1:]) or "Dover or Calais: which tide is first?"}
]
while True:
    # A mistake that is often made: this changes the start of the prompt, and so spoils the cache.
    system = "You advise sailors." + "\nAnswer now." * (len(messages) > 3)
    settings = {"model": "reed-1", "max_tokens": 500, "tools": [TOOL]}
    content = ask({**settings, "system": system, "messages": messages})["content"]
    results = [
        {"type": "tool_result", "tool_use_id": call["id"], "content": TIDES[call["input"]["port"]]}
        for call in content
        if call["type"] == "tool_use"
    ]
    if not results:
        print(content[0]["text"])
        break
    messages += [{"role": "assistant", "content": content}, {"role": "user", "content": results}]
