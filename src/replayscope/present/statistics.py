"""A scan's summary in words."""

from replayscope.core.json_values import Object
from replayscope.core.wording import count_of, span_text
from replayscope.present.text import joined


def summary_rows(summary: Object) -> dict[str, str]:
    tokens = {
        name.removesuffix("_tokens").replace("_", " "): count
        for name, count in summary.items()
        if name.endswith("_tokens") and count is not None
    }
    counted = ("messages", "retries", "resyncs", "discarded_chars")
    return {
        "sessions": _number(summary["sessions"]),
        "turns": joined(_number(summary["turns"]), _counts(summary["statuses"])),
        "failures": _counts(summary["errors"]) or "none",
        **{name.replace("_", " "): _number(summary[name]) for name in counted},
        "tokens": _counts(tokens) or "unknown",
        "cost": _number(summary["cost"]),
        **{name.replace("_", " "): _spread(each) for name, each in summary["seconds"].items()},
        **{f"tool {tool['name']}": _tool(tool) for tool in summary["tools"]},
    }


def _number(value: float | None) -> str:
    if value is None:
        return "unknown"
    return f"{value:,.4f}" if type(value) is float else f"{value:,}"


def _counts(values: dict[str, int]) -> str:
    return joined(*(f"{count:,} {name}" for name, count in values.items()))


def _spread(seconds: dict[str, float | None]) -> str:
    known = (f"{name} {span_text(value)}" for name, value in seconds.items() if value is not None)
    return joined(*known) or "unknown"


def _tool(tool: Object) -> str:
    calls, errors = tool["calls"], tool["errors"]
    failed = f"{errors:,} failed" + (f" ({errors / calls:.0%})" if errors else "")
    return joined(count_of(calls, "call"), failed, _spread(tool["latency"]))
