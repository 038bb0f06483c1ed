"""Prompts for the common jobs. Each tells the calling model which tool call to make."""

import json
import re
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import mcp_types as types

from mcp_swarms.catalog.listing import listing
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


@dataclass(frozen=True)
class PromptTemplate:
    title: str
    description: str
    #: All are optional, as some clients can only pass single words, or nothing.
    arguments: tuple[str, ...]
    tool: str
    report: str
    preset: dict[str, Any] = field(default_factory=dict)
    #: The argument that tells the agents what is wanted.
    asks: str = "task"

    def call(self, given: dict[str, str]) -> dict[str, Any]:
        """The tool's arguments, as far as the user has given them."""
        task = {"task": given["question"]} if "question" in given else {}
        names = {name: given[name] for name in ("team", "diff", "focus") if name in given}
        lists = {name: _items(given[name]) for name in ("models", "files") if name in given}
        return task | self.preset | names | lists

    def text(self, given: dict[str, str], web_search: bool) -> str:
        call = self.call(given)
        advice = [_ALWAYS.format(asks=self.asks)]
        if not web_search and call.pop("tools", None):
            advice.append("Web search is off here, so give the agents any sources that you have.")
        if self.asks == "task" and "task" not in call:
            advice.append("Write `task` from what we are discussing. If that is unclear, ask me.")
        if not call.keys() & {"team", "models"}:
            advice.append(
                "Set `models` to two or three from get_catalog, from different providers if it "
                "lists several."
            )
        shown = json.dumps(call, indent=2, ensure_ascii=False)
        request = f"Call the `{self.tool}` tool of mcp-swarms, starting from these arguments:"
        return "\n\n".join([request, f"```json\n{shown}\n```", " ".join(advice), self.report])


PROMPTS = {
    "review": PromptTemplate(
        "Review code",
        "Several models review your changes or files, and each finding is checked.",
        ("diff", "files", "focus", "models", "team"),
        "review",
        "Then give me the findings, the most serious first, and look at the code yourself for any "
        "that is not confirmed. Say what went unread. Change nothing yet.",
        {"team": "code_review"},
        asks="focus",
    ),
    "debate": PromptTemplate(
        "Debate a decision",
        "A team debates a question, and ends with a verdict and its dissent.",
        ("question", "files", "models", "team"),
        "run_groupchat",
        "Then give me the verdict, the argument that decided it, and the strongest dissent.",
        {"team": "design_debate", "max_loops": 9, "conclude": True},
    ),
    "second_opinion": PromptTemplate(
        "Get a second opinion",
        "Other models answer the same question, without seeing each other's answers.",
        ("question", "files", "models"),
        "aggregate",
        "Leave your own answer out of `task`, so that theirs are independent. Then tell me where "
        "they differ from you and from each other, and whether you have changed your mind.",
    ),
    "research": PromptTemplate(
        "Research a question",
        "A panel searches the web, and lays out what is agreed and what is disputed.",
        ("question", "files", "models", "team"),
        "aggregate",
        "A search can reveal what an agent has read, so ask me before you add private files. Then "
        "tell me what is well supported, what is disputed, and what nobody addressed. Link the "
        "`sources`, and say which claims have none.",
        {"team": "research_panel", "tools": ["web"], "analysis": True},
    ),
}


class PromptHandlers:
    def __init__(self, runs: Runs, tools: Collection[str]) -> None:
        self._runs = runs
        self._prompts = {name: prompt for name, prompt in PROMPTS.items() if prompt.tool in tools}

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
        content = types.TextContent(text=template.text(given, self._runs.settings.web_search))
        message = types.PromptMessage(role="user", content=content)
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
