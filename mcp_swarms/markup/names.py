"""Agents' names, each in a colour that stays the same through a page."""

from collections.abc import Iterable

from markupsafe import Markup

from mcp_swarms.markup.tags import join, tag

# Far apart, and starting with those that stay distinct for colour-blind readers.
_HUES = (255, 55, 165, 325, 205, 20, 125, 290)


class Names:
    def __init__(self, names: Iterable[str]) -> None:
        self._places = {name: place for place, name in enumerate(dict.fromkeys(names))}

    def colour(self, name: str) -> str:
        """As a `style`. Whoever is not an agent is grey."""
        if name not in self._places:
            return "--hue:265;--chroma:0.02"
        cycle, place = divmod(self._places[name], len(_HUES))
        return f"--hue:{(_HUES[place] + 17 * cycle) % 360};--chroma:0.14"

    def one(self, name: str) -> Markup:
        return tag("bdi.name", name, style=self.colour(name))

    def several(self, names: Iterable[str]) -> Markup:
        return Markup(", ").join(map(self.one, names))

    def to(self, name: str) -> Markup:
        return join([tag("span.arrow", "→", role="img", aria_label="to"), self.one(name)])


def avatar(name: str) -> Markup:
    initials = "".join(word[0] for word in name.split()[:2]).upper()
    return tag("span.avatar", initials, aria_hidden="true")


def model_label(name: str, model: str | None) -> Markup | None:
    return tag("span.model", model) if model and model != name else None
