"""The tables and the chart of benchmarks/README.md, from the raw results."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from benchmarks import chart
from benchmarks.results import Measured
from benchmarks.workloads import (
    AUTOGEN,
    BARE,
    BARE_SERVER,
    CONCURRENT_RUNS,
    DIRECT,
    IDEAL,
    LITELLM,
    OURS,
)

PAGE = Path(__file__).with_name("README.md")
BEGIN, END = "<!-- The benchmarks write from here -->", "<!-- to here. -->"
RACE, DIRECT_RACE = f"{LITELLM}, race", f"{DIRECT}, race"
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
    "first_request": ("Seconds to the first request", ",.2f"),
    "attached": ("Tokens attached", ",.0f"),
    "copies": ("Input billed, in copies", ",.2f"),
    "extra_waits": ("First-token waits added", ",.0f"),
    "calls": ("Calls", ",.0f"),
    "completed": ("Completed", ",.0f"),
}
#: Each workload's heading and figures.
TABLES = {
    "groupchat": ("Group chat", "seconds output whole_output uncached coarsely_uncached cpu_ms"),
    "aggregate": ("Aggregate", "seconds cpu_ms"),
    "roundrobin": ("Round robin", "seconds cpu_ms megabytes"),
    "cache": ("Files shared by agents on one model", "attached copies extra_waits calls seconds"),
    "quorum": ("One slow agent", "seconds"),
    "startup": ("Start-up", "seconds megabytes"),
    "first_call": ("The first call of a new server", "first_request megabytes"),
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
    headings = ["", "Calls", "Estimated", "Cents billed", "Estimated", "Within"]
    parts += ["#### Dry runs against the real bill", _table(headings, _dry_runs(results))]
    before, rest = PAGE.read_text("utf-8").split(BEGIN)
    PAGE.write_text("\n\n".join([before + BEGIN, *parts, END + rest.split(END)[1]]), "utf-8")
    panels = [
        chart.Panel(title, results[name].medians(figure), FIGURES[figure][1])
        for name, figure, title in PANELS
    ]
    PAGE.with_name("performance.svg").write_text(chart.draw(panels), "utf-8")
    return targets


def _targets(results: Results) -> Iterator[list[str]]:
    chat, panel, turns, cache = (
        results[n] for n in ("groupchat", "aggregate", "roundrobin", "cache")
    )
    startup, first, stored = results["startup"], results["first_call"], results["length"]
    short, long = (
        stored.medians("stored_bytes")[f"{LITELLM}, {count} turns"] for count in ("100", "1,000")
    )
    copies, waits = cache.medians("copies"), cache.medians("extra_waits")
    slowed = results["quorum"].ratio("with it, quorum=4", "without the slow agent", "seconds")
    misses = sum(not _is_within(s) for m in results.values() for s in m.estimated)
    ratio, decimal, whole = "{:.2f}×", "{:.2f}", "{:,.0f}"
    rows = [
        ("Shared files: copies billed for `aggregate`", copies["aggregate"], 1.7, decimal),
        ("Shared files: first-token waits added to it", waits["aggregate"], 1, whole),
        ("Shared files: copies billed for `review`", copies["review"], 3, decimal),
        ("`quorum=4`: time over that without the slow agent", slowed, 1.3, ratio),
        (
            "Direct: seconds to the first request",
            first.medians("first_request")[DIRECT],
            1,
            decimal,
        ),
        (
            "Direct: round robin, CPU over AutoGen's",
            turns.ratio(DIRECT, AUTOGEN, "cpu_ms"),
            1.5,
            ratio,
        ),
        (
            "Direct: round robin, CPU over LiteLLM's row",
            turns.ratio(DIRECT, LITELLM, "cpu_ms"),
            0.5,
            ratio,
        ),
        ("Direct: round robin, MB", turns.medians("megabytes")[DIRECT], 150, whole),
        (
            "Direct: aggregate, time over AutoGen's",
            panel.ratio(DIRECT, AUTOGEN, "seconds"),
            1.03,
            ratio,
        ),
        ("Direct: CPU ms for a raced bid", chat.medians("cpu_ms")[DIRECT_RACE], 30, whole),
        (
            "LiteLLM: group chat, time over the ideal",
            chat.ratio(RACE, IDEAL, "seconds"),
            1.2,
            ratio,
        ),
        (
            "LiteLLM: group chat, output over the ideal",
            chat.ratio(RACE, IDEAL, "output"),
            1.25,
            ratio,
        ),
        (
            "LiteLLM: group chat, uncached input tokens",
            chat.medians("uncached")[RACE],
            13_000,
            whole,
        ),
        (
            "LiteLLM: aggregate, time over bare LiteLLM's",
            panel.ratio(LITELLM, BARE, "seconds"),
            1.15,
            ratio,
        ),
        (
            "LiteLLM: round robin, CPU over bare LiteLLM's",
            turns.ratio(LITELLM, BARE, "cpu_ms"),
            1.4,
            ratio,
        ),
        (
            f"MB for {CONCURRENT_RUNS} runs at once",
            max(results["concurrent"].every("megabytes")),
            450,
            whole,
        ),
        (
            "Start-up: time over a bare server's",
            startup.ratio(OURS, BARE_SERVER, "seconds"),
            1.3,
            ratio,
        ),
        ("MB until first use", startup.medians("megabytes")[OURS], 100, whole),
        ("Bytes stored a turn: 1,000 turns over 100", long / short, 1.1, ratio),
        (
            "Milliseconds for the slowest search",
            max(results["search"].medians("milliseconds").values()),
            50,
            whole,
        ),
        ("Runs outside their dry run's range", misses, 0, whole),
    ]
    for name, value, most, style in rows:
        yield [name, style.format(value), style.format(most), _yes_or_no(value <= most)]


def _dry_runs(results: Results) -> Iterator[list[str]]:
    """One row for each kind of run: its first repeat, unless another is out of range."""
    for workload in ("groupchat", "aggregate", "roundrobin", "cache", "quorum", "length"):
        for name, samples in results[workload].samples.items():
            if "calls_low" in samples[0] and LITELLM not in name:
                shown = min(samples, key=_is_within)
                kind = name.removeprefix(DIRECT).strip(", ")
                yield [
                    f"`{workload}` {kind}".strip(),
                    "{calls:,.0f}".format_map(shown),
                    "{calls_low:,.0f} to {calls_high:,.0f}".format_map(shown),
                    "{cents:,.2f}".format_map(shown),
                    "{cents_low:,.2f} to {cents_high:,.2f}".format_map(shown),
                    _yes_or_no(_is_within(shown)),
                ]


def _is_within(sample: dict[str, float]) -> bool:
    return all(sample[f"{n}_low"] <= sample[n] <= sample[f"{n}_high"] for n in ("calls", "cents"))


def _yes_or_no(holds: bool) -> str:
    return "yes" if holds else "**no**"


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
    return f"#### {title}\n\n{table}\n\n{note}"


def _table(headings: list[str], rows: Iterable[list[str]]) -> str:
    rule = ["---", *["--:"] * (len(headings) - 1)]
    return "\n".join(f"| {' | '.join(row)} |" for row in (headings, rule, *rows))
