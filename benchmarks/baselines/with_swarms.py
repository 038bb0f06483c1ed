"""The workloads in `swarms`."""

import swarms
from swarms.structs.multi_agent_exec import run_agents_concurrently

from benchmarks import script
from benchmarks.baselines.jobs import Job, serve_jobs


def _agent(agent: int, name: str = "") -> swarms.Agent:
    return swarms.Agent(
        agent_name=name or script.name(agent),
        system_prompt=script.system_prompt(agent),
        model_name=script.MODEL,
        max_loops=1,
        context_length=1_000_000,
        context_compression=False,
        persistent_memory=False,
        print_on=False,
        output_type="final",
    )


def _team(size: int) -> list[swarms.Agent]:
    return [_agent(agent) for agent in range(size)]


def _replies(rows: list[dict[str, str]]) -> list[str]:
    return [row["content"] for row in rows if row["role"] != "User"]


def groupchat(agents: int, turns: int) -> Job:
    chat = swarms.GroupChat(
        agents=_team(agents),
        max_loops=turns + 1,
        threshold=script.THRESHOLD,
        recency_penalty=script.RECENCY_PENALTY,
        output_type="dict",
    )
    return lambda: _replies(chat.run(script.TASK))


def roundrobin(agents: int, turns: int) -> Job:
    swarm = swarms.RoundRobinSwarm(
        agents=_team(agents), max_loops=turns // agents, output_type="dict"
    )
    return lambda: _replies(swarm.run(script.TASK))


def aggregate(agents: int, turns: int) -> Job:
    workers = _team(agents)
    return lambda: _replies(swarms.aggregate(workers, script.TASK, "dict", script.MODEL))


def aggregate_on_threads(agents: int, turns: int) -> Job:
    """`aggregate` sizes its pool by the cores and has no option for that, but its parts do."""
    workers, writer = _team(agents), _agent(0, "Aggregator")

    def job() -> list[str]:
        answers = run_agents_concurrently(workers, script.TASK, max_workers=agents)
        return [*answers, writer.run("\n\n".join([script.TASK, *answers]))]

    return job


if __name__ == "__main__":
    serve_jobs(groupchat, roundrobin, aggregate, aggregate_on_threads)
