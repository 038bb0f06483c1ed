"""Algorithms whose outcome is counted in code."""

from collections import Counter
from typing import Annotated, Any

from pydantic import Field

from mcp_swarms.core.agent import Agent
from mcp_swarms.patterns.social.algorithm import roles
from mcp_swarms.patterns.social.helpers import STRING, prompt, replies_by_name


@roles("Voter", "Voter", repeated="Voter")
async def vote(
    agents: list[Agent],
    task: str,
    options: Annotated[
        list[str] | None, Field(min_length=2, description="The choices. Default: any short answer.")
    ] = None,
) -> dict[str, Any]:
    """Agents answer independently, and their answers are counted. A tie has no winner."""
    ask = f"Choose one of: {', '.join(options)}." if options else "Answer in the fewest words."
    ballots = await replies_by_name(
        agents,
        prompt(task, {}, f"{ask} Give your reason first."),
        reason=STRING,
        choice={**STRING, "enum": options} if options else STRING,
    )
    choices = [ballot["choice"] for ballot in ballots.values()]
    if not options:  # "Paris." and "paris" are one answer.
        choices = [" ".join(choice.casefold().split()).rstrip(".!") for choice in choices]
    tally = dict(Counter(choices).most_common())
    leaders = [choice for choice, count in tally.items() if count == max(tally.values())]
    return {"winner": leaders[0] if len(leaders) == 1 else None, "tally": tally, "votes": ballots}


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
        ballots = await replies_by_name(
            agents,
            prompt(
                task,
                {f"Proposal {number}": proposals[number - 1] for number in numbers},
                "State your objections, then the number of every proposal that you could accept.",
            ),
            objections=STRING,
            accept={
                "type": "array",
                "items": {"type": "integer", "minimum": 1, "maximum": len(proposals)},
            },
        )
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
