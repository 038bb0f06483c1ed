"""What differs from one program to the next: how to start it, and how to read its output."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from mcp_swarms.models.base import Reply

ProgramName = Literal["claude", "codex", "gemini"]


@dataclass(frozen=True)
class Launch:
    arguments: list[str]
    environment: dict[str, str] = field(default_factory=dict)
    #: Texts to put in the working directory, by relative path.
    files: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Output:
    code: int
    stdout: str
    stderr: str


@dataclass(frozen=True)
class ProgramError:
    """Why a program gave no reply, with the HTTP status behind it if it names one."""

    message: str
    status: int | None = None


@dataclass(frozen=True)
class Escape:
    """How to write a character that the program would read as a request to attach a file."""

    sign: str
    written: str
    explanation: str


class Program(ABC):
    name: ProgramName
    package: str
    how_to_log_in: str
    #: Input tokens that even the smallest of its models takes.
    window: int
    #: The variables that it needs to find its login. Never one that holds an API key.
    inherits: tuple[str, ...]
    takes_effort = True
    escape: Escape | None = None
    #: What to say if it made no search, for a program that may withhold its search unasked.
    if_no_search = ""

    @abstractmethod
    def launch(self, folder: Path, effort: str | None, searches: int = 0) -> Launch:
        """How to make it answer stdin once, in `folder`, and do nothing else but `searches`."""

    @abstractmethod
    def read(self, output: Output) -> Reply | ProgramError | None:
        """What it reported, or None if it never got as far as a report."""

    def traces(self, folder: Path) -> list[Path]:
        """The folders elsewhere in which it records a call that was made in `folder`."""
        return []


def objects(text: str) -> Iterator[dict[str, Any]]:
    """The JSON objects that start a line of `text`, which may also hold warnings."""
    decoder = json.JSONDecoder()
    for start in re.finditer(r"^\{", text, re.MULTILINE):
        with suppress(ValueError):
            yield decoder.raw_decode(text, start.start())[0]
