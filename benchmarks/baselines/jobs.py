"""A baseline's end of the pipe. One command builds its agents; the next starts the timed work."""

import json
import os
import sys
from collections.abc import Callable

#: Does the timed work, and returns the replies in order.
Job = Callable[[], list[str]]


def serve_jobs(*builders: Callable[..., Job]) -> None:
    by_name = {build.__name__: build for build in builders}
    with os.fdopen(int(sys.argv[1]), "w", buffering=1) as answers:  # Libraries print to stdout.
        while command := sys.stdin.readline():
            name, arguments = json.loads(command)
            job = by_name[name](**arguments)
            print("[]", file=answers)
            sys.stdin.readline()
            print(json.dumps(job()), file=answers)
