"""The tables and the chart of docs/performance.md, from the raw results."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from benchmarks import chart
from benchmarks.results import Measured
from benchmarks.workloads import BARE, BARE_SERVER, CONCURRENT_RUNS, IDEAL, OURS

PAGE = Path(__file__).parent.parent / "docs" / "performance.md"
BEGIN, END = "<!-- The benchmarks write from here -->", "<!-- to here. -->"
RACE = f"{OURS}, race"
Results = dict[str, Measured]
#: Each figure's heading and format.
FIGURES = {
    "seconds": ("Seconds", ",.2f"),
    "milliseconds": ("Milliseconds", ",.0f"),
    "cpu_ms": ("CPU ms a call", ",.1f"),
    "megabytes": ("Peak MB", ",.0f"),
    "output": ("Output tokens", ",.0f"),
    "whole_output": ("Output if whole replies are billed", ",.0f"),
    "uncached": ("Uncached input", ",.0f"),
    "coarsely_uncached": ("Uncached, coarse cache", ",.0f"),
    "stored_bytes": ("Bytes stored a turn", ",.0f"),
    "completed": ("Completed", ",.0f"),
}
#: Each workload's heading and figures.
TABLES = {
    "groupchat": ("Group chat", "seconds output whole_output uncached coarsely_uncached cpu_ms"),
    "aggregate": ("Aggregate", "seconds cpu_ms"),
    "roundrobin": ("Round robin", "seconds cpu_ms megabytes"),
    "startup": ("Start-up", "seconds megabytes"),
    "concurrent": ("Many runs at once", "completed seconds megabytes"),
    "length": ("A long conversation", "cpu_ms stored_bytes"),
    "search": ("A large store", "milliseconds"),
    "stalls": ("The longest stall of the event loop", "milliseconds"),
}
PANELS = [
    ("groupchat", "seconds", "Group chat: seconds"),
    ("groupchat", "output", "Group chat: output tokens"),
    ("groupchat", "uncached", "Group chat: uncached input tokens"),
    ("groupchat", "whole_output", "Group chat: output if whole replies are billed"),
    ("aggregate", "seconds", "Aggregate of 64: seconds"),
    ("roundrobin", "cpu_ms", "Round robin: CPU milliseconds a turn"),
]


def write(results: Results) -> str:
    """Returns the table of targets."""
    targets = _table(["Target", "Measured", "At most", "Met"], _targets(results))
    setups = sorted({f"{m.date}. {m.machine}. {m.software}." for m in results.values()})
    minutes = sum(measured.seconds for measured in results.values()) / 60
    parts = [*(f"Measured on {setup}" for setup in setups), f"It took {minutes:.0f} minutes."]
    parts = [" ".join(parts), targets, *(_section(name, results[name]) for name in TABLES)]
    before, rest = PAGE.read_text("utf-8").split(BEGIN)
    PAGE.write_text("\n\n".join([before + BEGIN, *parts, END + rest.split(END)[1]]), "utf-8")
    panels = [
        chart.Panel(title, results[name].medians(figure), FIGURES[figure][1])
        for name, figure, title in PANELS
    ]
    PAGE.with_suffix(".svg").write_text(chart.draw(panels), "utf-8")
    return targets


def _targets(results: Results) -> Iterator[list[str]]:
    chat, panel, roundrobin, startup, concurrent, length, search, _ = (
        results[name] for name in TABLES
    )
    short, long = length.every("stored_bytes")
    ratios = [
        ("Group chat: time over the ideal", chat.ratio(RACE, IDEAL, "seconds"), 1.2),
        ("Group chat: output over the ideal", chat.ratio(RACE, IDEAL, "output"), 1.25),
        ("Aggregate: time over bare LiteLLM's", panel.ratio(OURS, BARE, "seconds"), 1.15),
        ("Round robin: CPU over bare LiteLLM's", roundrobin.ratio(OURS, BARE, "cpu_ms"), 1.4),
        ("Start-up: time over a bare server's", startup.ratio(OURS, BARE_SERVER, "seconds"), 1.3),
        ("Bytes stored a turn: 1,000 turns over 100", long / short, 1.1),
    ]
    amounts = [
        ("Group chat: uncached input tokens", chat.medians("uncached")[RACE], 13_000),
        ("MB until first use", startup.medians("megabytes")[OURS], 100),
        (f"MB for {CONCURRENT_RUNS} runs at once", max(concurrent.every("megabytes")), 450),
        ("Milliseconds for the slowest search", max(search.medians("milliseconds").values()), 50),
    ]
    for style, rows in (("{:.2f}×", ratios), ("{:,.0f}", amounts)):
        for name, value, most in rows:
            met = "yes" if value <= most else "**no**"
            yield [name, style.format(value), style.format(most), met]


def _section(workload: str, measured: Measured) -> str:
    title, names = TABLES[workload]
    columns = [(*FIGURES[figure], measured.medians(figure)) for figure in names.split()]
    rows = [
        [
            name,
            *(
                format(medians[name], style) if name in medians else ""
                for _, style, medians in columns
            ),
        ]
        for name in measured.samples
    ]
    table = _table(["", *(heading for heading, _, _ in columns)], rows)
    repeats, load = max(map(len, measured.samples.values())), measured.every("load")
    note = f"Repeats: {repeats}. Load average: {min(load):.1f} to {max(load):.1f}."
    return f"### {title}\n\n{table}\n\n{note}"


def _table(headings: list[str], rows: Iterable[list[str]]) -> str:
    rule = ["---", *["--:"] * (len(headings) - 1)]
    return "\n".join(f"| {' | '.join(row)} |" for row in (headings, rule, *rows))
