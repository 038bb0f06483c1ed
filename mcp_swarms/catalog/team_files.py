"""Reading a team from YAML, with errors that name the line."""

import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml
from pydantic import Field, ValidationError

from mcp_swarms.core.agent_spec import AgentSpec, named_agents
from mcp_swarms.decoding import pasting_hint, read_text
from mcp_swarms.errors import ConfigurationError, InvalidInputError
from mcp_swarms.patterns.messaging.pattern import check_flows
from mcp_swarms.settings.typos import number_problem, whole_number_fields
from mcp_swarms.text import scrub, shorten
from mcp_swarms.validation import Strict, explain, problems_of

Location = tuple[int | str, ...]
# In prose, only a # after two spaces is taken for a comment. In a name, "#2" and "# 2" are not.
_HASH_IN_NAME = re.compile(r"[ \t]+#([^\s#]| \d)")
_HASH_IN_PROSE = re.compile(rf"[ \t]#|{_HASH_IN_NAME.pattern}")
_HASH_IN = {
    "system_prompt": _HASH_IN_PROSE,
    "description": _HASH_IN_PROSE,
    "agent_name": _HASH_IN_NAME,
}
_SYNTAX = 'Indent with spaces, never a tab, and put text that holds ": " in quotes.'


class Team(Strict):
    description: str = ""
    agents: list[AgentSpec]
    flows: list[list[str]] | None = Field(None, description="For send_message.")
    algorithm: str | None = Field(None, description="For run_social_algorithm.")
    algorithm_args: dict[str, Any] = {}


class _Loader(yaml.SafeLoader):
    """Leaves scalars as text, so that an agent may be called No or 007, and null as unset."""

    yaml_implicit_resolvers = {
        first: [(tag, rule) for tag, rule in rules if tag.endswith((":null", ":merge"))]
        for first, rules in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        names = [key.value for key, _ in node.value]
        for at, (key, _) in enumerate(node.value):
            if key.value in names[:at]:
                problem = f"{key.value} is given twice. Remove one"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
        return {k: v for k, v in super().construct_mapping(node, deep).items() if v is not None}


def read_team(path: Path) -> Team:
    text = unicodedata.normalize("NFC", read_text(path))

    def problem(line: int, message: str) -> ConfigurationError:
        return ConfigurationError(f"{path}, line {line + 1}: {shorten(scrub(message), 400)}")

    try:
        root, values = yaml.compose(text, _Loader), yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        # YAML reports a malformed key on the line after it.
        hint = pasting_hint(text, line) or pasting_hint(text, max(line - 1, 0)) or _SYNTAX
        raise problem(line, f"{error.problem}. {hint}") from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position)
        raise problem(line, "remove the control character.") from None
    except (ValueError, LookupError, RecursionError) as error:  # From a tag such as !!float.
        raise ConfigurationError(f"{path} has a value that cannot be read: {error}.") from None
    if mistake := next(_misread_values(root, text, set()), None):
        raise problem(*mistake)
    if root is None or not isinstance(values, dict):
        raise problem(0, "a team needs `agents:`, followed by a list of them.")
    location: Location = ("agents",)
    try:
        team = Team.model_validate(values)
        team.agents = named_agents(team.agents)
        location = ("flows",)
        check_flows(team.flows or [], team.agents)
    except ValidationError as error:
        line = _line_of(root, problems_of(error)[0]["loc"])
        raise problem(line, f"{explain(error, Team)} {pasting_hint(text, line)}") from None
    except InvalidInputError as error:
        raise problem(_line_of(root, location), str(error)) from None
    return team


def _misread_values(node: yaml.Node | None, text: str, seen: set[int]) -> Iterator[tuple[int, str]]:
    """The line and the remedy for each value that is valid YAML, but not what was typed."""
    if not isinstance(node, yaml.CollectionNode) or id(node) in seen:  # An alias may be a cycle.
        return
    seen.add(id(node))
    for item in node.value:
        key, value = item if isinstance(node, yaml.MappingNode) else (None, item)
        yield from _misread_values(value, text, seen)
        if not isinstance(key, yaml.ScalarNode) or not isinstance(value, yaml.ScalarNode):
            continue
        line = value.end_mark.line
        if key.value in _HASH_IN and not value.style and _loses_text(key, value, text):
            yield line, "put this text in quotes, or all after # would be a comment."
        elif node.flow_style and not text[key.end_mark.index :].lstrip().startswith(":"):
            yield line, "put this text in quotes, or it would end at the comma."
        elif key.value in whole_number_fields(AgentSpec) and (
            remedy := number_problem(value.value, is_whole=True)
        ):
            yield line, remedy


def _loses_text(key: yaml.ScalarNode, value: yaml.ScalarNode, text: str) -> bool:
    """Whether a comment next to this unquoted value may be a part of it."""
    before, after = text[key.end_mark.index : value.start_mark.index], text[value.end_mark.index :]
    # A Markdown heading on a line of its own, indented like the rest of the text.
    heading = re.compile(rf"\s*\n {{{key.start_mark.column + 1},}}#")
    return bool(
        _HASH_IN[key.value].match(after)
        or heading.match(before.removeprefix(":"))
        or (key.value == "system_prompt" and heading.match(after))
    )


def _line_of(node: yaml.Node, location: Location) -> int:
    line: int = node.start_mark.line
    for step in location:
        if isinstance(node, yaml.SequenceNode) and isinstance(step, int):
            key = node = node.value[step]
        elif isinstance(node, yaml.MappingNode) and step in (k.value for k, _ in node.value):
            key, node = next(pair for pair in node.value if pair[0].value == step)
        else:
            break
        line = key.start_mark.line
    return line
