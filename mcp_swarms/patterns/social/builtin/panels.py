"""Algorithms in which agents work side by side, and one then writes the result."""

import random
from collections import defaultdict
from statistics import mean
from typing import Annotated, Any

from pydantic import Field

from mcp_swarms.core.agent import Agent
from mcp_swarms.patterns.social.algorithm import roles
from mcp_swarms.patterns.social.helpers import (
    STRING,
    blind_judgement,
    numbers_up_to,
    object_of,
    prompt,
    replies_by_name,
)


@roles("Outliner", "Writer", "Editor", repeated="Writer")
async def collaborative_writing(agents: list[Agent], task: str) -> str:
    """An outline with a section for each writer, written at once, then edited into one text."""
    outliner, *writers, editor = agents
    count = len(writers)
    outline = await outliner.arun(
        prompt(task, {}, f"Outline this in exactly {count} sections. Describe each in a sentence."),
        answer_schema=object_of(
            sections={"type": "array", "items": STRING, "minItems": count, "maxItems": count}
        ),
    )
    plan = {"Outline": "\n".join(f"{n}. {s}" for n, s in enumerate(outline["sections"], 1))}
    briefs = [prompt(task, plan, f"Write section {n + 1}, and no other.") for n in range(count)]
    written = await replies_by_name(writers, briefs)
    sections = {
        f"Section {n}": written.get(writer.agent_name, "(Missing. Write it from the outline.)")
        for n, writer in enumerate(writers, 1)
    }
    edit = "Edit these into one text with one voice, and give all of it."
    text: str = await editor.arun(prompt(task, plan | sections, edit))
    return text


@roles("Expert", "Expert", repeated="Expert")
async def expert_panel(
    agents: list[Agent],
    task: str,
    rounds: Annotated[int, Field(ge=0, le=20, description="Rounds of discussion.")] = 1,
) -> str:
    """Experts answer alone, then respond to each other. The first sums up, dissent included."""
    views = await replies_by_name(agents, prompt(task, {}, "Give your own expert analysis."))
    respond = "Where are the others right, and where wrong? Then state your position in full."
    for _ in range(rounds):
        others = [{n: view for n, view in views.items() if n != a.agent_name} for a in agents]
        views |= await replies_by_name(agents, [prompt(task, heard, respond) for heard in others])
    sum_up = "Sum up for the panel: what it agrees on, and who dissents on what."
    return await blind_judgement(_chair(agents, views), task, list(views.items()), sum_up)


@roles("Member", "Member", "Member", repeated="Member")
async def council(agents: list[Agent], task: str) -> dict[str, Any]:
    """Members answer alone and rank the others' answers without names. The first synthesises."""
    answers = await replies_by_name(agents, task)
    members = [agent for agent in agents if agent.agent_name in answers]
    scores = await _peer_scores(members, task, answers) if len(members) > 2 else {}
    ranked = sorted(answers, key=lambda name: -scores.get(name, 0))
    by_rank = [(name, answers[name]) for name in ranked]
    order = "These are in the council's order, best first. " if scores else ""
    write = f"{order}Write the final answer, keeping what each got right."
    answer = await blind_judgement(_chair(agents, answers), task, by_rank, write)
    ranking = [{"agent_name": name, "score": scores.get(name)} for name in ranked]
    return {"answer": answer, "ranking": ranking}


async def _peer_scores(
    members: list[Agent], task: str, answers: dict[str, str]
) -> dict[str, float]:
    """Each answer's mean place, from 1 for first to 0 for last. Nobody ranks their own."""
    count = len(members) - 1
    # Each sees another order, since models favour some positions. The seed keeps a resume the same.
    shuffler = random.Random(task)
    shown = {me: shuffler.sample([n for n in answers if n != me], count) for me in answers}
    rank = "Rank these by how correct and useful they are. List their numbers, best first."
    questions = [
        prompt(task, {f"Answer {n}": answers[author] for n, author in enumerate(authors, 1)}, rank)
        for authors in shown.values()
    ]
    ranking = numbers_up_to(count) | {"minItems": count, "uniqueItems": True}
    ballots = await replies_by_name(members, questions, ranking=ranking)
    points = defaultdict(list)
    for voter, ballot in ballots.items():
        for place, number in enumerate(ballot["ranking"]):
            points[shown[voter][int(number) - 1]].append(1 - place / (count - 1))
    return {name: round(mean(earned), 3) for name, earned in points.items()}


def _chair(agents: list[Agent], answered: dict[str, str]) -> Agent:
    return next(agent for agent in agents if agent.agent_name in answered)
