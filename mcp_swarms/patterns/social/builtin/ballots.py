"""Algorithms whose outcome is counted in code."""

import json
import operator
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Annotated, Any

from pydantic import Field

from mcp_swarms.core.agent import Agent
from mcp_swarms.core.calls.structured_output import OutputSpec, output_spec_of, parse_object
from mcp_swarms.core.run_scope import current_scope
from mcp_swarms.core.runner import shared_models
from mcp_swarms.errors import AgentError, RunFailedError
from mcp_swarms.models.base import Reply
from mcp_swarms.patterns.social.algorithm import Roles, roles
from mcp_swarms.patterns.social.answers import same_answer
from mcp_swarms.patterns.social.counting import (
    Choices,
    Group,
    Same,
    ballot_price,
    cascade_choice,
    groups_of,
    next_in_cascade,
    next_in_vote,
)
from mcp_swarms.patterns.social.helpers import (
    STRING,
    numbers_up_to,
    object_of,
    prompt,
    replies_by_name,
    results_of,
)

SHORT_ANSWER = "As your choice, give only the final answer, in the fewest words."
Options = Annotated[
    list[str] | None, Field(min_length=2, description="The choices. Default: any short answer.")
]


class _Voters(Roles):
    def check(self, algorithm: str, count: int, arguments: Mapping[str, Any]) -> None:
        """One voter always agrees with itself, so a caller must say that one is meant."""
        if not (count == 1 and arguments.get("allow_one")):
            super().check(algorithm, count, arguments)


async def vote(
    agents: list[Agent],
    task: str,
    options: Options = None,
    stop_early: Annotated[
        bool, Field(description="Ask the cheapest first, and nobody once the outcome is certain.")
    ] = False,
    allow_one: Annotated[
        bool, Field(description="Accept a single voter, whose agreement is always 1.")
    ] = False,
) -> dict[str, Any]:
    """Agents answer independently, and their answers are counted. A tie goes to the first."""
    names = [agent.agent_name for agent in agents]
    largest = operator.itemgetter(0)
    if not stop_early:
        return await _count(agents, task, options, lambda asked, _: [] if asked else names, largest)
    scope = current_scope.get()
    models = scope.run.models if scope else shared_models()
    prices = {a.agent_name: ballot_price(await a.backend(models)) for a in agents}
    ask_next = partial(next_in_vote, sorted(names, key=prices.__getitem__))
    return await _count(agents, task, options, ask_next, largest)


vars(vote)["roles"] = _Voters(("Voter", "Voter"), repeated="Voter")


@roles("Voter", "Voter", repeated="Voter")
async def cascade(agents: list[Agent], task: str, options: Options = None) -> dict[str, Any]:
    """Asks two agents, then one more at a time until two agree. If none do, the last decides."""
    ask_next = partial(next_in_cascade, [agent.agent_name for agent in agents])
    return await _count(agents, task, options, ask_next, cascade_choice)


async def _count(
    agents: list[Agent],
    task: str,
    options: list[str] | None,
    ask_next: Callable[[Choices, Same], Sequence[str]],
    choose: Callable[[list[Group]], Group],
) -> dict[str, Any]:
    # Listed options are different by definition, even if they read alike.
    same = operator.eq if options else same_answer
    ask = f"Choose one of: {', '.join(options)}." if options else SHORT_ANSWER
    question, output = prompt(task, {}, f"{ask} Give your reason first."), _ballot(options)
    by_name = {agent.agent_name: agent for agent in agents}
    ballots: dict[str, dict[str, str]] = {}
    choices: dict[str, str | None] = {}
    failures: list[AgentError] = []
    while asked := ask_next(choices, same):
        calls = (by_name[name].ask_for(question, output) for name in asked)
        for name, result in zip(asked, await results_of(calls), strict=True):
            choices[name] = None
            if isinstance(result, AgentError):
                failures.append(result)
            else:
                ballots[name], choices[name] = result, result["choice"]
    if not ballots:
        raise RunFailedError(f"Every agent failed. {failures[0]}", failures)
    groups = groups_of(list(by_name), choices, same)
    chosen = choose(groups)
    is_tie = len(groups) > 1 and len(groups[0].voters) == len(groups[1].voters)
    return {
        "answer": chosen.answer,
        "agreement": round(len(chosen.voters) / len(choices), 3),
        "winner": None if is_tie else chosen.answer,
        "tally": {group.answer: len(group.voters) for group in groups},
        "votes": {name: ballots[name] for name in by_name if name in ballots},
    }


class _Ballot(OutputSpec):
    def find(self, reply: Reply) -> dict[str, Any] | None:
        """Braces or stray quotes in the reasoning can hide the choice that follows it."""
        found = super().find(reply)
        reasoning, key, rest = reply.text.rpartition('"choice":')
        if (found and "choice" in found) or not key:
            return found
        return {"reason": reasoning} | (parse_object("{" + key + rest) or {})


def _ballot(options: list[str] | None) -> OutputSpec:
    choice = {**STRING, "enum": options} if options else STRING
    strict = output_spec_of(object_of(reason=STRING, choice=choice))

    def read(found: dict[str, Any]) -> Any:
        # Asking again would be paid for, so 75 is taken as "75", and "yes" as the option "Yes".
        given = found.get("choice")
        if "choice" in found and not isinstance(given, str):
            given = json.dumps(given, ensure_ascii=False)
        if isinstance(given, str) and options and given not in options:
            alike = [option for option in options if same_answer(given, option)]
            given = alike[0] if len(alike) == 1 else given
        reason = {"reason": str(found.get("reason") or "")}
        return strict.read(reason if given is None else reason | {"choice": given})

    return _Ballot(strict.spec, read, strict.corrections)


@roles("Member", "Member", repeated="Member")
async def consensus(
    agents: list[Agent],
    task: str,
    threshold: Annotated[
        float,
        Field(gt=0, le=1, description="The share of all agents who must accept one proposal."),
    ] = 0.7,
    max_rounds: Annotated[int, Field(ge=1, le=20, description="Rounds before giving up.")] = 5,
) -> dict[str, Any]:
    """Agents propose, then say which proposals they accept, until enough accept the same one."""
    request = prompt(task, {}, "Propose an answer.")
    for rounds in range(1, max_rounds + 1):  # noqa: B007
        proposals = list((await replies_by_name(agents, request)).values())
        numbers = range(1, len(proposals) + 1)
        shown = {f"Proposal {number}": text for number, text in enumerate(proposals, 1)}
        ask = "State your objections, then the number of every proposal that you could accept."
        accept = numbers_up_to(len(proposals))
        question = prompt(task, shown, ask)
        ballots = await replies_by_name(agents, question, objections=STRING, accept=accept)
        backers = [[name for name, b in ballots.items() if n in b["accept"]] for n in numbers]
        best = max(backers, key=len)
        if len(best) / len(agents) >= threshold:
            break
        objections = {name: ballot["objections"] for name, ballot in ballots.items()}
        request = prompt(task, objections, "Propose an answer that more of you could accept.")
    return {
        "reached": len(best) / len(agents) >= threshold,
        "agreement": round(len(best) / len(agents), 3),
        "rounds": rounds,
        "proposal": proposals[backers.index(best)],
        "dissent": {name: b["objections"] for name, b in ballots.items() if name not in best},
    }
