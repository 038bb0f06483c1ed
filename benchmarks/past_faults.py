"""How long it takes to find 30 past faults, in a generated history or in the given clones."""

import argparse
import os
import random
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from mcp_swarms.code_review.history.cases import Case, find_cases
from tests.support.histories import Step, add_commits

COMMITS, FILES, LINES, CASES, TARGET_SECONDS = 20_000, 200, 100, 30, 60


def steps() -> Iterator[Step]:
    """A quarter are fixes. None is a clear case, so the search goes as far as it ever does."""
    chance = random.Random(1)
    files = [[f"value_{n}_{line} = start({line})\n" for line in range(LINES)] for n in range(FILES)]
    yield "Start", {f"src/part{n}.py": "".join(lines) for n, lines in enumerate(files)}
    for number in range(1, COMMITS):
        file, line = chance.randrange(FILES), chance.randrange(LINES)
        files[file][line] = f"value_{file}_{line} = step({number})\n"
        verb = "Fix" if number % 4 == 0 else "Change"
        yield f"{verb} value {file}/{line}", {f"src/part{file}.py": "".join(files[file])}


def measure(folder: Path) -> tuple[list[Case], float]:
    started, cpu = time.monotonic(), sum(os.times()[:4])
    cases = find_cases(folder, CASES, print)
    cpu = sum(os.times()[:4]) - cpu
    print(f"{len(cases)} cases in {cpu:.1f} s of CPU, {time.monotonic() - started:.1f} s in all")
    return cases, cpu


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", nargs="*", type=Path)
    clones = parser.parse_args().clones
    for clone in clones:
        for case in measure(clone)[0][:CASES]:
            print(f"{case.commit:.10} {case.fixed_by or '':10.10} {case.why}")
    if clones:
        return
    with tempfile.TemporaryDirectory() as folder:
        add_commits(Path(folder), steps(), hours_apart=1)
        cases, seconds = measure(Path(folder))
    # A fix and the commit that last wrote its line name the same value.
    right = [case for case in cases if case.fix_subject.split()[1:] == case.subject.split()[1:]]
    if len(right) != CASES or len(cases) != 2 * CASES:
        sys.exit(f"Only {len(right)} of {CASES} faults were traced rightly, in {len(cases)} cases.")
    if seconds > TARGET_SECONDS:
        sys.exit(f"The target is {TARGET_SECONDS} s.")


if __name__ == "__main__":
    main()
