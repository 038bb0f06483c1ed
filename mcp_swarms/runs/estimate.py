"""What a run is likely to cost, before it starts."""

from mcp_swarms.core.calls.history import main_history
from mcp_swarms.core.calls.input_size import likely_tokens
from mcp_swarms.models.base import Tokens
from mcp_swarms.models.registry import Models
from mcp_swarms.runs.planner import Draft

_INSTRUCTION_TOKENS = 100


async def likely_cost(draft: Draft, models: Models, reply_tokens: int) -> tuple[float, set[str]]:
    """USD for one call to each agent and any last step, and the models that have no price."""
    agents, usd, unpriced = draft.plan.agents, 0.0, set()
    turns = main_history("", draft.messages)
    task = _INSTRUCTION_TOKENS + sum(likely_tokens(part) for turn in turns for part in turn.parts)
    last = [*draft.pattern.last_steps(agents), *agents[:1] * bool(draft.plan.answer_schema)]
    for at, agent in enumerate([*agents, *last]):
        model = await models.described(agent.model_name)
        replies = at * reply_tokens if at >= len(agents) else 0
        size = task + likely_tokens(agent.system_prompt) + replies
        if (
            price := model.cost(Tokens(size, min(reply_tokens, agent.max_tokens or reply_tokens)))
        ) is None:
            unpriced.add(model.name)
        usd += price or 0
    return usd, unpriced
