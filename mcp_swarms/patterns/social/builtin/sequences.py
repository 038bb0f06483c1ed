"""Algorithms in which each step builds on the one before."""

from typing import Annotated, Any

from pydantic import Field

from mcp_swarms.core.agent import Agent
from mcp_swarms.core.calls.context_window import Prompt
from mcp_swarms.core.calls.history import labelled
from mcp_swarms.patterns.social.algorithm import roles
from mcp_swarms.patterns.social.helpers import STRING, blind_judgement, object_of, prompt


@roles("Pro", "Con", "Judge")
async def debate(
    agents: list[Agent],
    task: str,
    rounds: Annotated[int, Field(ge=1, le=100, description="Exchanges before the verdict.")] = 3,
) -> str:
    """Two agents argue for and against, and a third gives the verdict."""
    pro, con, judge = agents
    speeches: list[tuple[str, str]] = []
    last: list[str] = []
    for turn in range(2 * rounds):
        speaker, side = (con, "against") if turn % 2 else (pro, "for")
        opening = f"You are in a debate, arguing {side} this: {task}" if turn < 2 else ""
        move = "Answer that point, and advance your case." if speeches else "Make your case."
        speech = await speaker.arun(Prompt.of(opening, last, move))
        speeches.append((speaker.agent_name, speech))
        last = [labelled(f"{speaker.agent_name}, {side}", speech)]
    decide = (
        "You are judging this debate. The first speaker argued for, and the second against. Which "
        "side made the better case, and why? Name the loser's strongest point."
    )
    return await blind_judgement(judge, task, speeches, decide)


@roles("Researcher", "Analyst", "Synthesizer")
async def research_analysis_synthesis(agents: list[Agent], task: str) -> str:
    """One agent gathers the facts, one weighs them, and one writes the answer."""
    researcher, analyst, synthesizer = agents
    research = "Set out the facts that bear on this. Mark any that you are unsure of."
    notes = {"Research": await researcher.arun(prompt(task, {}, research))}
    analyse = "What follows from these facts, and where are they weak or missing?"
    notes["Analysis"] = await analyst.arun(prompt(task, notes, analyse))
    write = (
        "Write the answer. Lead with the conclusion, and keep the caveats. Write in the language "
        "of the task."
    )
    answer: str = await synthesizer.arun(prompt(task, notes, write))
    return answer


@roles("Drafter", "Peer", "Senior", "Approver")
async def hierarchical_review(agents: list[Agent], task: str) -> dict[str, Any]:
    """A draft is reviewed by a peer, revised, reviewed by a senior, then approved or rejected."""
    drafter, peer, senior, approver = agents
    draft = await drafter.arun(prompt(task, {}, "Write a complete draft."))
    review = await peer.arun(prompt(task, {"Draft": draft}, "List its faults, worst first."))
    draft = await drafter.arun(
        prompt(task, {"Review": review}, "Revise your draft, and give the whole new text.")
    )
    review = await senior.arun(
        prompt(task, {"Draft": draft}, "Does it do the task? Name anything that should block it.")
    )
    decision = await approver.arun(
        prompt(task, {"Draft": draft, "Senior review": review}, "Approve or reject the draft."),
        answer_schema=object_of(reason=STRING, approved={"type": "boolean"}),
    )
    return {"approved": decision["approved"], "reason": decision["reason"], "draft": draft}


@roles("Stage", "Stage", repeated="Stage", one_each="stages")
async def pipeline(
    agents: list[Agent],
    task: str,
    stages: Annotated[
        list[str] | None,
        Field(description="What each agent does, in order. Default: what its own prompt says."),
    ] = None,
) -> str:
    """Each agent works on the output of the one before."""
    stages = stages or ["Do your part, and give the whole result."] * len(agents)
    output = ""
    for agent, stage in zip(agents, stages, strict=True):
        output = await agent.arun(prompt(task, {"So far": output} if output else {}, stage))
    return output
