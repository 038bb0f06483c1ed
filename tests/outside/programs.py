"""Finding and running the outside programs. One that is missing fails its test."""

import subprocess
from pathlib import Path

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
NPM = HERE / "node_modules"
OLD_PYTHON_SDK = ROOT / ".outside/sdk1/bin/python"

#: Long, and full of what gets escaped, so that a cut or a garbling shows.
ANSWER = "\n".join(f'{n}. Zoë said "keep C:\\tmp <as is>" & 東京 agreed.' for n in range(150))
IN_MARKDOWN = ANSWER.replace("<", "\\<")


def run(*command, codes=(0,), **options):
    """What the command printed. It must exit with one of `codes`."""
    done = subprocess.run(
        command,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        timeout=280,
        **options,
    )
    assert done.returncode in codes, f"{command[0]}:\n{done.stdout[-6000:]}\n{done.stderr[-6000:]}"
    return done.stdout
