"""Every feature, through every interface, on every input."""

from itertools import pairwise
from typing import NamedTuple

from benchmarks import inputs
from benchmarks.measuring import measure, row, span, table, timed

EXPORTS = {
    "parquet": 1000,
    "csv": 100,
    "markdown": 100,
    "sse": 1000,
    "recording": 1000,
    "replies": 100,
}


class Feature(NamedTuple):
    label: str
    case: str
    """With its arguments after the input's path."""
    most_megabytes: int = 1000
    figure: str = "seconds"
    """Another figure of the case is the time of one action, on an input that is already open."""
    source: object = inputs.stream


FEATURES = [
    Feature("*Floor*", "floor"),
    Feature("*SDK*: load", "sdk"),
    Feature("Python: load with findings", "load"),
    Feature("Python: seek", "actions", figure="seek"),
    Feature("Python: diff of 50 frames", "actions", figure="diff"),
    Feature("Python: search", "actions", figure="search"),
    Feature("Python: diff of two records", "diff_records"),
    Feature("Python: load and 3 tables", "tables"),
    Feature("Python: scan", "scan 1"),
    *(Feature(f"Python: export {name}", f"export {name}", most) for name, most in EXPORTS.items()),
    Feature("Python: redact", "redact", source=inputs.with_secrets),
    Feature("Python: redact, own pattern", r"redact \bcourier\b", 100, source=inputs.with_secrets),
    Feature("Python: report", "report", 100, source=inputs.with_secrets),
    Feature("Python: serve, start-up", "serve", 100),
    Feature("*SDK*: follow", "sdk_follow", 10),
    Feature("Python: follow", "follow", 100),
    Feature("Python: drain", "drain", 100),
    Feature("CLI: check", "command check {file}"),
    Feature("CLI: show", "command show {file}"),
    Feature("CLI: show --json", "command show {file} --json"),
    Feature("CLI: show --at", "command show {file} --at 50"),
    Feature("CLI: show --filter", "command show {file} --filter courier"),
    Feature("CLI: show --changes", "command show {file} --changes"),
    Feature("CLI: search", "command search courier {file}"),
    Feature("CLI: diff", "command diff {file}@-50 {file}"),
    Feature("CLI: stats", "command stats {file}"),
    *(Feature(f"CLI: export {name}", f"command export {{file}} --format {name} -o {{out}}", 100) for name in EXPORTS),
    Feature("CLI: export --redact", "command export {file} --format sse --redact -o {out}", 100, source=inputs.with_secrets),
    Feature("CLI: report", "command report {file} -o {out}", 100, source=inputs.with_secrets),
    Feature("CLI: serve, start-up", "serve_command", 100),
    Feature("CLI: follow", "command follow {session} --base-url {url} -o {out} --until-idle", 100),
    Feature("CLI: drain", "command drain {session} --base-url {url} -o {out}", 100),
    Feature("Notebook: open", "widget"),
    *(Feature(f"Notebook: {name}", "widget", figure=name) for name in ("slider", "slider with diff", "search")),
    Feature("*toolong*: first text", "toolong", 100, "first text", inputs.payload_lines),
    Feature("Terminal: first text", "terminal", figure="first text"),
    Feature("Terminal: all loaded", "terminal"),
    *(Feature(f"Terminal: {name}", "terminal", figure=name) for name in ("step", "scroll", "seek", "seek with diff", "search")),
]  # fmt: skip


def result_of(feature, shape, size):
    needs_nvoken = any(
        word in feature.label for word in ("SDK", "serve", "follow", "drain", "toolong")
    )
    if size > feature.most_megabytes or (needs_nvoken and shape in inputs.WRITERS):
        return None
    case, *arguments = feature.case.split()
    return measure(case, feature.source(shape, size), *arguments, budget=1.5)


def _cell(feature, shape, size):
    result = result_of(feature, shape, size)
    if result is None:
        return ""
    if feature.figure != "seconds":
        return span(result[feature.figure])
    floor = measure("floor", inputs.stream(shape, size))["seconds"]
    return f"{timed(result)}, {result['seconds'] / floor:.1f}×"


def _grid(title, columns, features):
    sizes = (inputs.stream(*column).stat().st_size / 1e6 for column in columns)
    table(
        title,
        "",
        *(f"{shape}, {size:,.0f} MB" for (shape, _), size in zip(columns, sizes, strict=True)),
    )
    for feature in features:
        if any(cells := [_cell(feature, *column) for column in columns]):
            row(feature.label, *cells)


def _growth(sizes, shapes, features):
    """Scaled to exactly ten times the bytes."""
    ratios = []
    for feature in (each for each in features if not each.label.startswith("*")):
        for shape in (each for each in shapes if result_of(feature, each, sizes[0])):
            for pair in pairwise(size for size in sizes if size <= feature.most_megabytes):
                small, large = (result_of(feature, shape, size)[feature.figure] for size in pair)
                few, many = (inputs.stream(shape, size).stat().st_size for size in pair)
                ratios.append(
                    (
                        10 * large / small * few / many,
                        f"{feature.label}, {shape}, to {pair[1]:,} MB",
                    )
                )
    table(f"Time for ten times the input: the worst of {len(ratios)} steps", "Step", "Times")
    for ratio, step in sorted(ratios, reverse=True)[: max(5, sum(r > 12 for r, _ in ratios))]:
        row(step, f"{ratio:.1f}")


def grid(options):
    features = [each for each in FEATURES if options.only.lower() in each.label.lower()]
    sizes = options.sizes or [10]
    shapes = options.shapes or (inputs.MAIN_SHAPES if options.full else ["tools"])
    for size in sizes:
        _grid(f"Every feature at {size:,} MB", [(shape, size) for shape in shapes], features)
    if options.full and 100 in sizes:
        others = (*inputs.ODD_SHAPES, *inputs.OTHER_FORMATS)
        _grid("Every feature on other shapes", [(shape, 100) for shape in others], features)
    if len(sizes) > 1:
        _growth(sizes, shapes, features)
