"""Files that are read once and stored with a conversation."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from pydantic import BaseModel

from mcp_swarms.core.limits import MAX_FILE_BYTES, MAX_FILES
from mcp_swarms.errors import InvalidInputError
from mcp_swarms.models.base import Model, Turn

TEXT = "text/plain"
# These two values are in users' stores, so they cannot be renamed.
#: What a pattern stores with its task, for itself. It is never sent to a model.
PATTERN_DATA = "application/x-change+json"
#: Some of that as text, for follow-ups. It is shortened where a window is small.
EXCERPT = "text/x-reviewed-code"


class Revision(BaseModel):
    """The states of a repository at the two ends of a diff, which agents' file tools read."""

    folder: str
    #: The id of a git commit or tree. None for the working tree.
    tree: str | None = None
    #: The same for the start of the diff.
    before: str | None = None


@dataclass(frozen=True)
class Attachment:
    path: str
    media_type: str
    #: Text, or an image in Base64.
    content: str

    @property
    def is_image(self) -> bool:
        return self.media_type.startswith("image/")

    @property
    def size(self) -> int:
        """In bytes."""
        return len(self.content) * 3 // 4 if self.is_image else len(self.content.encode())

    @cached_property
    def turn(self) -> Turn:
        if self.is_image:
            image = f"data:{self.media_type};base64,{self.content}"
            return Turn("user", (f"[Image: {self.path}]",), "pinned", images=(image,), shared=True)
        text = numbered(self.content) if self.media_type == TEXT else self.content
        rank: Literal["needed", "pinned"] = "needed" if self.media_type == EXCERPT else "pinned"
        framed = f"[File: {self.path}]\n{text}\n[End of {self.path}]"
        return Turn("user", (framed,), rank, shared=True)


class ToolText(str):
    """A tool's result for the model, with warnings about it for the user."""

    warnings: Sequence[str] = ()
    #: For the transcript, in place of the start of the arguments and the result.
    row: str = ""
    #: JSON that is journalled in one entry with the result. `Run.tool_states` gives it back.
    state: dict[str, Any] | None = None


def numbered(text: str) -> str:
    lines = text.removesuffix("\n").split("\n")
    return "\n".join(f"{number}| {line}" for number, line in enumerate(lines, 1))


def check_conversation_limits(files: Collection[Attachment]) -> None:
    """Refuse a follow-up that would leave its conversation with too many files or bytes."""
    size = sum(file.size for file in files)
    if len(files) > MAX_FILES or size > MAX_FILE_BYTES:
        raise InvalidInputError(
            f"With its earlier files, this conversation would hold {len(files):,} files and "
            f"{size / 10**6:.1f} MB. That is over the limit of {MAX_FILES} files and "
            f"{MAX_FILE_BYTES // 10**6} MB. Start a new conversation, or let the agents look "
            'things up with tools: ["files"].'
        )


def check_fits_window(files: Iterable[Attachment], models: Sequence[Model]) -> None:
    """Refuse files that a model has no room for."""
    pinned = (file for file in files if file.turn.rank == "pinned")
    largest = sorted(pinned, key=lambda file: -file.turn.size)
    size = sum(file.turn.size for file in largest)
    for model in models:
        # The rest of the window is for the conversation and the reply.
        if model.traits.window and size > (room := model.traits.window * 7 // 10):
            names = ", ".join(f"{file.path} ({file.turn.size:,})" for file in largest[:5])
            raise InvalidInputError(
                f"The files are too large for {model.name}: about {size:,} tokens, where it has "
                f"room for {room:,}. The largest: {names}. Attach fewer in a new conversation, "
                "choose a model with a "
                'larger window, or let the agents look things up with tools: ["files"].'
            )


def check_vision(files: Iterable[Attachment], models: Sequence[Model]) -> None:
    image = next((file for file in files if file.is_image), None)
    if image and not any(model.traits.vision for model in models):
        raise InvalidInputError(
            f"{image.path} is an image, and none of these models can see images. Leave it out, "
            "or add a model that can."
        )
