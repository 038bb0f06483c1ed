"""Files that are read once and stored with a conversation."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from mcp_swarms.errors import InvalidInputError
from mcp_swarms.models.base import Model, Turn

TEXT = "text/plain"


@dataclass(frozen=True)
class Attachment:
    path: str
    media_type: str
    #: Text, or an image in Base64.
    content: str

    @property
    def is_image(self) -> bool:
        return self.media_type.startswith("image/")

    @cached_property
    def turn(self) -> Turn:
        if self.is_image:
            image = f"data:{self.media_type};base64,{self.content}"
            return Turn("user", (f"[Image: {self.path}]",), "pinned", images=(image,))
        text = numbered(self.content) if self.media_type == TEXT else self.content
        return Turn("user", (f"[File: {self.path}]\n{text}\n[End of {self.path}]",), "pinned")


def numbered(text: str) -> str:
    lines = text.removesuffix("\n").split("\n")
    return "\n".join(f"{number}| {line}" for number, line in enumerate(lines, 1))


def check_fits_window(files: Iterable[Attachment], models: Sequence[Model]) -> None:
    """Refuse files that a model has no room for."""
    largest = sorted(files, key=lambda file: -file.turn.size)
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
