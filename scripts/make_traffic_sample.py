"""Records `examples/agent.py` against a scripted server, as `sample_logs/agent-run.jsonl`."""

import sys
from pathlib import Path

sys.path.insert(0, "tests")
from helpers import call, run
from scripted import Scripted, answer
from traffic import anthropic_whole


def reply(number, block, read, written):
    usage = {"input_tokens": 12, "output_tokens": 30}
    usage |= {"cache_read_input_tokens": read, "cache_creation_input_tokens": written}
    stop = "end_turn" if isinstance(block, str) else "tool_use"
    whole = anthropic_whole(block, id=f"msg_{number}", stop=stop, usage=usage, model="reed-1")
    return [0.6, *answer(whole, headers="Content-Type: application/json\r\n")]


OUT = Path("sample_logs/agent-run.jsonl")
ANSWERS = [
    reply(1, call("toolu_dover", "high_tide", port="Dover"), 0, 1400),
    answer({"error": {"type": "rate_limit_error", "message": "Too many requests."}}, 429),
    reply(2, call("toolu_calais", "high_tide", port="Calais"), 1400, 60),
    reply(3, "Calais is first, at **13:40**. Dover follows at 14:05.", 0, 1530),
]

if __name__ == "__main__":
    OUT.unlink(missing_ok=True)
    with Scripted({"/v1/messages": ANSWERS}) as server:
        run(
            "record", "--upstream", server.url, "-o", OUT, "--", sys.executable, "examples/agent.py"
        ).check_returncode()
    OUT.write_text(OUT.read_text("utf-8").replace(server.url, "https://models.example"), "utf-8")
    OUT.chmod(0o644)
