"""A player's side of the pipe. It builds its agents on one cue, and is timed from the next."""

import json
import os
import sys
from collections.abc import Callable

#: Does the timed work, and returns the replies in order.
Play = Callable[[], list[str]]


def follow(*jobs: Callable[..., Play]) -> None:
    by_name = {job.__name__: job for job in jobs}
    with os.fdopen(int(sys.argv[1]), "w", buffering=1) as answers:  # Libraries print to stdout.
        while cue := sys.stdin.readline():
            name, arguments = json.loads(cue)
            play = by_name[name](**arguments)
            print("[]", file=answers)
            sys.stdin.readline()
            print(json.dumps(play()), file=answers)
