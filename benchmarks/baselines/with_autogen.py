"""The workloads in `autogen-agentchat`."""

import asyncio

from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.base import TaskRunner
from autogen_agentchat.teams import RoundRobinGroupChat, SelectorGroupChat
from autogen_ext.models.openai import OpenAIChatCompletionClient

from benchmarks import script
from benchmarks.baselines.jobs import Job, serve_jobs

run = asyncio.Runner().run
client = OpenAIChatCompletionClient(model=script.MODEL)


def _team(size: int) -> list[AssistantAgent]:
    return [
        AssistantAgent(script.name(agent), client, system_message=script.system_prompt(agent))
        for agent in range(size)
    ]


async def _replies(runner: TaskRunner, task: str = script.TASK) -> list[str]:
    return [message.to_text() for message in (await runner.run(task=task)).messages[1:]]


def groupchat(agents: int, turns: int) -> Job:
    """It has no bidding. The nearest thing is one more model call, which names the speaker."""
    chat = SelectorGroupChat(_team(agents), client, max_turns=turns, allow_repeated_speaker=True)
    return lambda: run(_replies(chat))


def roundrobin(agents: int, turns: int) -> Job:
    chat = RoundRobinGroupChat(_team(agents), max_turns=turns)
    return lambda: run(_replies(chat))


def aggregate(agents: int, turns: int) -> Job:
    workers, (writer,) = _team(agents), _team(1)

    async def job() -> list[str]:
        answers = [answer for (answer,) in await asyncio.gather(*map(_replies, workers))]
        return answers + await _replies(writer, "\n\n".join([script.TASK, *answers]))

    return lambda: run(job())


if __name__ == "__main__":
    serve_jobs(groupchat, roundrobin, aggregate)
