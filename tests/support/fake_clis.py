"""Small executables that pass for claude, codex and gemini, and a PATH without the real ones."""

import json
import os
import shutil
import sys
from pathlib import Path

NAMES = ("claude", "codex", "gemini")

_SCRIPT = """\
import json, os, sys, time

plan = json.load(open(sys.argv[0] + ".plan"))
call = {
    "arguments": sys.argv[1:],
    "environment": dict(os.environ),
    "stdin": sys.stdin.buffer.read().decode(),
    "system": open("system.md", encoding="utf-8").read(),
    "folder": os.getcwd(),
    "pids": [os.getpid()],
}
if plan["hang"]:
    if not (child := os.fork()):
        time.sleep(60)
        os._exit(0)
    call["pids"].append(child)
with open(sys.argv[0] + ".calls", "a+") as log:
    log.write(json.dumps(call) + "\\n")
    log.seek(0)
    number = len(log.readlines())
time.sleep(60 * plan["hang"])
print(plan["stdout"][:number][-1])
print(plan["stderr"], file=sys.stderr)
sys.exit(plan["code"])
"""


class FakeCli:
    def __init__(self, folder, name):
        folder.mkdir(parents=True, exist_ok=True)
        self.name, self.path = name, folder / name
        self.path.write_text(f"#!{sys.executable} -IS\n{_SCRIPT}")
        self.path.chmod(0o755)
        self.says(f"Hello from {name}.")

    def prints(self, stdout="", stderr="", code=0, hang=False, later=()):
        plan = {"stdout": [stdout, *later], "stderr": stderr, "code": code, "hang": hang}
        Path(f"{self.path}.plan").write_text(json.dumps(plan))

    def says(self, text, *later):
        """Answer the first call with `text`, and the next ones with `later`. The last repeats."""
        self.prints(self._output(text), later=map(self._output, later))

    def _output(self, text):
        """It has used 100 input tokens, 20 of them cached, and 7 of output."""
        usage = {"input_tokens": 80, "cache_read_input_tokens": 20, "output_tokens": 7}
        counts = {"prompt": 100, "cached": 20, "candidates": 5, "thoughts": 2}
        events = {
            "claude": [{"type": "result", "result": text, "usage": usage}],
            "codex": [
                {"type": "item.completed", "item": {"type": "agent_message", "text": "Thinking."}},
                {"type": "item.completed", "item": {"type": "agent_message", "text": text}},
                {
                    "type": "turn.completed",
                    "usage": {"input_tokens": 100, "cached_input_tokens": 20, "output_tokens": 7},
                },
            ],
            "gemini": [{"response": text, "stats": {"models": {"pro": {"tokens": counts}}}}],
        }
        return "\n".join(["A notice, {not JSON}.", *map(json.dumps, events[self.name])])

    def complains(self, message):
        event = {
            "claude": {"type": "result", "is_error": True, "result": message},
            "codex": {"type": "turn.failed", "error": {"message": message}},
            "gemini": {"error": {"message": message, "code": 1}},
        }
        self.prints(json.dumps(event[self.name]), code=1)

    @property
    def calls(self):
        log = Path(f"{self.path}.calls")
        return list(map(json.loads, log.read_text().split("\n")[:-1])) if log.exists() else []


def path_without_clis(scratch):
    """PATH, in which a folder that holds a real program is replaced by links to its other files."""
    folders = []
    for number, folder in enumerate(map(Path, os.get_exec_path())):
        if not any(shutil.which(name, path=folder) for name in NAMES):
            folders.append(folder)
        elif os.name != "nt":
            folders.append(copy := scratch / str(number))
            copy.mkdir()
            for file in folder.iterdir():
                if file.name not in NAMES:
                    (copy / file.name).symlink_to(file.absolute())
    return os.pathsep.join(map(str, folders))
