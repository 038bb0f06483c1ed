"""The raw results, as JSON. Measuring some workloads again leaves the others as they were."""

import json
import os
import platform
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from statistics import median

from benchmarks.launch import BASELINES

FILE = Path(__file__).with_name("results.json")
#: For each system, one sample a repeat.
Samples = dict[str, list[dict[str, float]]]


@dataclass
class Measured:
    date: str
    machine: str
    software: str
    seconds: float
    samples: Samples

    def medians(self, figure: str) -> dict[str, float]:
        """For each system that has the figure."""
        return {
            system: median(sample[figure] for sample in samples)
            for system, samples in self.samples.items()
            if figure in samples[0]
        }

    def ratio(self, system: str, base: str, figure: str) -> float:
        """The median of the ratios within each repeat."""
        pairs = zip(self.samples[system], self.samples[base], strict=True)
        return median(ours[figure] / theirs[figure] for ours, theirs in pairs)

    @property
    def estimated(self) -> list[dict[str, float]]:
        """The samples that have a dry run's range."""
        return [s for samples in self.samples.values() for s in samples if "calls_low" in s]

    def every(self, figure: str) -> list[float]:
        return [s[figure] for samples in self.samples.values() for s in samples if figure in s]


def load() -> dict[str, Measured]:
    saved = json.loads(FILE.read_text()) if FILE.exists() else {}
    return {name: Measured(**fields) for name, fields in saved.items()}


def save(workload: str, samples: Samples, seconds: float) -> None:
    new = Measured(str(datetime.now(UTC).date()), _machine(), _software(), seconds, samples)
    exact = json.dumps(load() | {workload: new}, default=vars)
    rounded = json.loads(exact, parse_float=lambda digits: round(float(digits), 3))
    FILE.write_text(json.dumps(rounded, indent=1) + "\n")


def _machine() -> str:
    named = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    processor = named[1] if named else platform.machine()
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 1e9
    return f"Linux, {len(os.sched_getaffinity(0))} cores of {processor}, {memory:.0f} GB"


def _software() -> str:
    pins = "".join(path.read_text() for path in sorted(BASELINES.glob("*.txt")))
    peers = re.findall(r"^(swarms|autogen-agentchat)==(.*)", pins, re.MULTILINE)
    ours = [(name, version(name)) for name in ("litellm", "openai", "mcp")]
    return ", ".join(map(" ".join, [("Python", platform.python_version()), *ours, *peers]))
