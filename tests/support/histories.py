"""Generated git histories, written by one `git fast-import`."""

import json
import subprocess
from collections.abc import Iterable, Mapping
from pathlib import Path

_START = 1_700_000_000

#: A message, and each changed file's new text. None deletes the file.
Step = tuple[str, Mapping[str, str | None]]


def add_commits(folder: Path, steps: Iterable[Step], hours_apart: int = 24) -> list[str]:
    """Add commits to the repository, which is made if needed. Returns all ids, oldest first."""

    def git(*words: str, stdin: bytes = b"") -> str:
        done = subprocess.run(
            ["git", "-C", folder, *words], input=stdin, check=True, capture_output=True
        )
        return done.stdout.decode()

    def data(text: str) -> str:
        return f"data {len(text.encode())}\n{text}\n"

    git("init", "--initial-branch=main")
    earlier = git("rev-list", "--all").split()
    stream = [f"reset refs/heads/main\nfrom {earlier[0]}\n"] if earlier else []
    for number, (message, files) in enumerate(steps, len(earlier)):
        time = _START + number * hours_apart * 3600
        stream.append(f"commit refs/heads/main\ncommitter Test <test@example.com> {time} +0000\n")
        stream.append(data(message))
        for name, text in files.items():
            path = json.dumps(name, ensure_ascii=False)
            stream.append(f"D {path}\n" if text is None else f"M 644 inline {path}\n{data(text)}")
    git("fast-import", "--quiet", stdin="".join(stream).encode())
    return git("rev-list", "--reverse", "HEAD").split()
