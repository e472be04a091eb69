"""A scan's summary in words."""

from replayscope.core.json_values import Object
from replayscope.core.model.usage import TOKEN_COUNTS, prompt_tokens
from replayscope.core.wording import count_of, span_text
from replayscope.present.prices import DOLLARS, Bill
from replayscope.present.text import joined


def summary_rows(summary: Object) -> dict[str, str]:
    tokens = {
        name.removesuffix("_tokens").replace("_", " "): count
        for name, count in summary.items()
        if name in TOKEN_COUNTS and count is not None
    }
    counted = ("messages", "retries", "resyncs", "discarded_chars")
    return {
        "sessions": _number(summary["sessions"]),
        "turns": joined(_number(summary["turns"]), _counts(summary["statuses"])),
        "errors of turns": _counts(summary["errors"]) or "none",
        **{name.replace("_", " "): _number(summary[name]) for name in counted},
        "tokens": _counts(tokens) or "unknown",
        "estimated cost": _cost(summary) or "unknown",
        **{name.replace("_", " "): _spread(each) for name, each in summary["seconds"].items()},
        **{f"tool {tool['name']}": _tool(tool) for tool in summary["tools"]},
    }


def _cost(summary: Object) -> str:
    sums = {} if summary["cost"] is None else {DOLLARS: summary["cost"]}
    return str(Bill(sums, summary["unpriced_tokens"] or 0))


def group_row(summary: Object) -> dict[str, str]:
    """One of several groups, in a line. What is not known is empty."""
    if "calls" in summary:
        calls, errors = summary["calls"], summary["errors"]
        spans = {name: span_text(value) for name, value in summary["latency"].items()}
        return {
            "calls": f"{calls:,}",
            "failed": f"{errors:,}",
            "share": f"{errors / calls:.1%}",
            **spans,
        }
    counts = {
        "sessions": summary["sessions"],
        "turns": summary["turns"],
        "failed": summary["statuses"].get("failed", 0),
        "retries": summary["retries"],
        "tool calls": sum(tool["calls"] for tool in summary["tools"]),
        "tool errors": sum(tool["errors"] for tool in summary["tools"]),
        "tokens in": prompt_tokens(summary),
        "tokens out": summary["output_tokens"],
    }
    return {
        **{name: "" if count is None else f"{count:,}" for name, count in counts.items()},
        **{
            f"turn {name}": span_text(summary["seconds"]["duration"][name])
            for name in ("p50", "p95")
        },
        "estimated USD": "" if summary["cost"] is None else f"{summary['cost']:,.4f}",
        "unpriced tokens": f"{summary['unpriced_tokens']:,}" if summary["unpriced_tokens"] else "",
    }


def group_table(by: str, groups: dict[str, Object]) -> list[list[str]]:
    """With its headings first, and no column that is empty."""
    rows = [{by: name} | group_row(summary) for name, summary in groups.items()]
    heads = [name for name in (rows or [{by: by}])[0] if any(row[name] for row in rows)] or [by]
    return [heads, *([row[name] for name in heads] for row in rows)]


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
