"""Who takes part when the caller names no agents."""

from collections.abc import Sequence

from mcp_swarms.core.spec import MAX_NAME_LENGTH, AgentSpec, unique_name

DEFAULT_TEAM = (
    AgentSpec(
        agent_name="Analyst",
        description="works out the best answer",
        system_prompt="You work out the best answer from the evidence. Commit to a position, give "
        "your reasons, and say how sure you are.",
    ),
    AgentSpec(
        agent_name="Skeptic",
        description="looks for what is wrong",
        system_prompt="You test the obvious answer. Look for false assumptions, missing evidence "
        "and cases where it fails. Be specific, and concede a point that holds.",
    ),
    AgentSpec(
        agent_name="Pragmatist",
        description="weighs cost and effort",
        system_prompt="You care about what works in practice. Weigh cost, effort and risk, and "
        "name the simplest next step that is good enough.",
    ),
)


def one_per_model(model_names: Sequence[str]) -> list[AgentSpec]:
    """Agents named after their models, without the provider."""
    agents: list[AgentSpec] = []
    for model_name in model_names:
        short = " ".join(model_name.rpartition("/")[2].split())[: MAX_NAME_LENGTH - 4] or "Worker"
        name = unique_name(short, [agent.agent_name for agent in agents])
        agents.append(AgentSpec.model_construct(agent_name=name, model_name=model_name))
    return agents
