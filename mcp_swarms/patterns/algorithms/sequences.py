"""Algorithms in which each step builds on the one before."""

from typing import Annotated

from pydantic import Field

from mcp_swarms.core.agent import Agent
from mcp_swarms.core.view import labelled
from mcp_swarms.patterns.algorithms.roles import roles


@roles("Pro", "Con", "Judge")
async def debate(
    agents: list[Agent],
    task: str,
    rounds: Annotated[int, Field(ge=1, le=100, description="Exchanges before the verdict.")] = 3,
) -> str:
    """Two agents argue for and against, and a third gives the verdict."""
    pro, con, judge = agents
    speeches: list[str] = []
    for turn in range(2 * rounds):
        speaker, side = (con, "against") if turn % 2 else (pro, "for")
        opening = [f"You are in a debate, arguing {side} this: {task}"] if turn < 2 else []
        move = "Answer that point, and advance your case." if speeches else "Make your case."
        speech = await speaker.arun("\n\n".join([*opening, *speeches[-1:], move]))
        speeches.append(labelled(f"{speaker.agent_name}, {side}", speech))
    verdict: str = await judge.arun(
        "\n\n".join([f"You are judging a debate on this: {task}", *speeches])
        + "\n\nWhich side made the better case, and why? Name the loser's strongest point."
    )
    return verdict
