"""Prompts for the common jobs. Each tells the calling model which tool call to make."""

import json
import re
from collections.abc import Collection
from typing import Any

import mcp_types as types

from mcp_swarms.catalog.entry import PatternEntry, PromptTemplate
from mcp_swarms.catalog.listing import listing
from mcp_swarms.catalog.patterns import PATTERNS
from mcp_swarms.errors import InvalidInputError, suggest
from mcp_swarms.runs.service import Runs
from mcp_swarms.server.responses import as_protocol_errors

_ARGUMENTS = {
    "question": "What to ask. Default: what this chat is about.",
    "focus": "What to look at most closely, such as security.",
    "diff": "working, staged or a revision range. Default: working, unless files are given.",
    "files": "Files, folders or globs, separated by commas.",
    "models": "Model names, separated by commas.",
    "team": "A built-in or saved team, instead of the usual one.",
}
_DIFFS = ("working", "staged", "main...HEAD", "HEAD~1..HEAD")
# A comma between braces belongs to a glob.
_COMMA = re.compile(r",(?![^{}]*\})")
_ALWAYS = (
    "The agents cannot see this chat, so add to `{asks}` whatever they need from it. Name files in "
    "`files` instead of pasting them. If the status is `running`, call get_conversation until the "
    "run ends."
)


def _text(entry: PatternEntry, prompt: PromptTemplate, given: dict[str, str], web: bool) -> str:
    task = {"task": given["question"]} if "question" in given else {}
    names = {name: given[name] for name in ("team", "diff", "focus") if name in given}
    lists = {name: _items(given[name]) for name in ("models", "files") if name in given}
    call = task | prompt.preset | names | lists
    advice = [_ALWAYS.format(asks=entry.task_name)]
    if not web and call.pop("tools", None):
        advice.append("Web search is off here, so give the agents any sources that you have.")
    if not entry.default_task and "task" not in call:
        advice.append("Write `task` from what we are discussing. If that is unclear, ask me.")
    if not call.keys() & {"team", "models"}:
        advice.append(
            "Set `models` to two or three from get_catalog, from different providers if it "
            "lists several."
        )
    shown = json.dumps(call, indent=2, ensure_ascii=False)
    request = f"Call the `{entry.name}` tool of mcp-swarms, starting from these arguments:"
    return "\n\n".join([request, f"```json\n{shown}\n```", " ".join(advice), prompt.report])


class PromptHandlers:
    def __init__(self, runs: Runs, tools: Collection[str]) -> None:
        self._runs = runs
        entries = [entry for name, entry in PATTERNS.items() if name in tools]
        self._prompts = {prompt.name: prompt for entry in entries for prompt in entry.prompts}
        self._entries = {prompt.name: entry for entry in entries for prompt in entry.prompts}

    async def on_list(self, context: Any, params: Any) -> types.ListPromptsResult:
        prompts = [
            types.Prompt(
                name=name,
                title=template.title,
                description=template.description,
                arguments=[
                    types.PromptArgument(name=name, description=_ARGUMENTS[name], required=False)
                    for name in template.arguments
                ],
            )
            for name, template in self._prompts.items()
        ]
        return types.ListPromptsResult(prompts=prompts)

    async def on_get(
        self, context: Any, params: types.GetPromptRequestParams
    ) -> types.GetPromptResult:
        arguments = params.arguments or {}
        with as_protocol_errors():
            template = _template(self._prompts, params.name, arguments)
        given = {name: value.strip() for name, value in arguments.items() if value.strip()}
        self._runs.models.prepare(_items(given.get("models", "")) or [None])
        text = _text(self._entries[params.name], template, given, self._runs.settings.web_search)
        message = types.PromptMessage(role="user", content=types.TextContent(text=text))
        return types.GetPromptResult(description=template.description, messages=[message])

    async def on_complete(
        self, context: Any, params: types.CompleteRequestParams
    ) -> types.CompleteResult:
        with as_protocol_errors():
            values = await self._choices(params.argument.name, params.argument.value)
        return types.CompleteResult(completion=types.Completion(values=values[:100]))

    async def _choices(self, argument: str, typed: str) -> list[str]:
        models, plugins = self._runs.models, self._runs.plugins
        match argument:
            case "diff":
                return [diff for diff in _DIFFS if diff.startswith(typed)]
            case "team":
                teams = (await listing("teams", models, plugins)).teams
                return [team.name for team in teams if team.name.startswith(typed)]
            case "models":
                *chosen, last = (name.strip() for name in typed.split(","))
                names = (model.name for model in (await listing(last, models, plugins)).models)
                return [",".join([*chosen, name]) for name in names if name not in chosen]
        return []


def _template(
    prompts: dict[str, PromptTemplate], name: str, arguments: dict[str, str]
) -> PromptTemplate:
    if name not in prompts:
        raise InvalidInputError(f"Unknown prompt {name[:80]!r}. {suggest(name, prompts)}")
    known = prompts[name].arguments
    for given in arguments:
        if given not in known:
            raise InvalidInputError(f"Unknown argument {given[:80]!r}. {suggest(given, known)}")
    return prompts[name]


def _items(text: str) -> list[str]:
    return [item.strip() for item in _COMMA.split(text) if item.strip()]
