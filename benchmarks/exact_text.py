"""Counts recorded answers that lose a character on a page: python -m benchmarks.exact_text FOLDER

The folder holds ZeroEval's replies as `zeroeval.tar.xz`, and review comments as `reviews.jsonl.gz`.
"""

import gzip
import html
import json
import re
import sys
import tarfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from mcp_swarms.markup.prose import uncached_prose
from mcp_swarms.text import printable

# What may go. It is written apart from the parser, so that it does not share its mistakes.
_FORMATTING = re.compile(
    r"""^[ \t]*(?:(?:[-+*]|\d+\.)[ ]+)+ | ^[ ]*\#{1,6}[ ](?![a-z]) | ^---$ | `+
    | ^[ ]*\|[-:| ]+$ | ^[ ]*\| | (?<=[ ])\|(?=.*\|[ ]*$|[ ]*$)  # A table's borders
    | (?<![\w*/)\]])\*\*(?=[^\s/*]) | (?<=[^\s/*])\*\*(?![\w/(*])""",
    re.MULTILINE | re.VERBOSE,
)


def answers(folder: Path) -> Iterator[str]:
    """A reply in JSON is checked whole, and so is its reasoning."""
    with tarfile.open(folder / "zeroeval.tar.xz") as archive:
        for member in archive:
            if member.name.endswith(".json") and (file := archive.extractfile(member)):
                for reply in (reply for row in json.load(file) for reply in row["output"]):
                    yield reply
                    with suppress(ValueError, KeyError):
                        body = reply[reply.index("{") : reply.rindex("}") + 1]
                        yield str(json.loads(body, strict=False)["reasoning"])
    with gzip.open(folder / "reviews.jsonl.gz") as lines:
        for line in lines:
            for tools in json.loads(line)["reviews"].values():
                yield from (comment["text"] for each in tools.values() for comment in each)


def first_loss(text: str) -> str | None:
    """The text around the first character that the page lacks. White space is not compared."""
    shown = iter(html.unescape(re.sub(r"<[^>]*>", "", uncached_prose(text))))
    expected = _FORMATTING.sub("", printable(text))
    for at, character in enumerate(expected):
        if not character.isspace() and character not in shown:
            return expected[max(at - 60, 0) : at + 40]
    return None


def main() -> int:
    texts = dict.fromkeys(answers(Path(sys.argv[1])))
    losses = [loss for loss in map(first_loss, texts) if loss is not None]
    for loss in losses:
        print(repr(loss))
    print(f"{len(losses):,} of {len(texts):,} different texts lose a character.")
    return int(bool(losses))


if __name__ == "__main__":
    sys.exit(main())
