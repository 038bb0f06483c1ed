"""`Section`: a field that one feature adds to a result, and each way in which it is shown."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from markupsafe import Markup
from pydantic import BaseModel

from mcp_swarms.core.conversation import PublicMessage
from mcp_swarms.markup.names import Names

T = TypeVar("T", bound=BaseModel)


@dataclass(frozen=True)
class Uncut:
    """A text field of a section that is never cut or changed, nor counted in a result's size."""

    field: str
    #: It follows the section's own Markdown, which leaves the field out.
    markdown: Callable[[str], str]


@dataclass(frozen=True)
class Advice:
    """What a page tells a person whose run fell short. It names no tool or argument."""

    title: str
    why: str
    #: What to ask the assistant for.
    ask: str


@dataclass(frozen=True)
class DataView:
    """How a page draws a pattern's messages that are JSON."""

    #: Given the data and its author. None for a shape that it does not know.
    html: Callable[[Any, str, Names], Markup | None]
    #: A CSS file for `html`.
    style: Path


@dataclass(frozen=True)
class Section(Generic[T]):
    #: Its field in a result, and in the store.
    name: str
    model: type[T]
    markdown: Callable[[T], str]
    html: Callable[[T, Names], Markup | None]
    #: The most important part of a value that is larger than this many bytes of JSON.
    shortened: Callable[[T, float], T]
    #: Its Markdown is the run's answer, so it is shown in the answer's place.
    is_answer: bool = False
    #: Whether that answer is also posted as a message. If not, it is paged with the lists.
    is_posted: bool = True
    #: In place of `html`, for a section that also shows some of its run's messages.
    html_with_messages: Callable[[T, Names, Sequence[PublicMessage]], Markup] | None = None
    uncut: Uncut | None = None
    #: A CSS file for `html`.
    style: Path | None = None
    #: If set, the viewer folds the agents' own messages under these words.
    fold_messages_as: str = ""
    advice: Callable[[T], Advice | None] = lambda value: None
    #: Of `mcp-swarms run` and `resume`, for a run that completed.
    exit_code: Callable[[T], int] = lambda value: 0

    def of(self, result: BaseModel) -> T | None:
        """Its value in a result, or in a stored outcome."""
        value = getattr(result, self.name, None)
        return None if value is None else self.model.model_validate(value)
