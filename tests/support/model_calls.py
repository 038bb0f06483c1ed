"""One call to one model: through a tool, or as one turn of a run."""

from mcp_swarms.core.agent_spec import AgentSpec
from mcp_swarms.core.budget import Limits
from mcp_swarms.core.calls.attempt import CallContext
from mcp_swarms.core.calls.question import Question
from mcp_swarms.core.calls.structured_output import PartialOutput
from mcp_swarms.core.conversation import Conversation, Message
from mcp_swarms.core.drafts import Drafts
from mcp_swarms.core.journal import TASK_KEY, Journal, Ledger, Posted
from mcp_swarms.core.run import Audience, Run, RunSetup
from mcp_swarms.core.tool_loop import ask_with_tools
from mcp_swarms.core.tools import Toolbox, function_tool
from mcp_swarms.errors import AgentError, RunStopped
from mcp_swarms.models.base import Turn
from mcp_swarms.models.registry import Models
from mcp_swarms.settings import Settings
from tests.support.harness import team

MODELS = {
    "chat": "gpt-5.2",
    "responses": "openai/responses/gpt-5.2",
    "anthropic": "claude-sonnet-5",
    "gemini": "gemini/gemini-3.8-flash",
}
#: Each back end with each format that it speaks, as aliases that `write_routes` defines.
ROUTES = {
    "direct-chat": 'model = "openai/gpt-5.4"',
    "direct-responses": 'model = "openai/responses/gpt-5.4"',
    "litellm-chat": 'model = "openai/gpt-5.4"\nbackend = "litellm"',
    "litellm-responses": 'model = "openai/responses/gpt-5.4"\nbackend = "litellm"',
    # LiteLLM has a client of its own for the vendors that copy OpenAI's format.
    "litellm-copy": 'model = "deepseek/gpt-5.4"\ninput_price = 2.5\noutput_price = 15',
    "litellm-anthropic": 'model = "anthropic/claude-sonnet-5"',
    "litellm-gemini": 'model = "gemini/gemini-3.8-flash"\ninput_price = 0.75\noutput_price = 3.75',
}


def write_routes(home, provider):
    tables = (f'[models.{n}]\nbase_url = "{provider.url}"\n{more}' for n, more in ROUTES.items())
    (home / "config.toml").write_text("\n".join(tables))


async def ask_each(model, questions, cap=5, **options):
    """Ask one agent after another, each with the fields of its `Question`, until the run stops.

    Returns each agent's answer, or None if it failed, and the run's ledger.
    """
    names = map(str, range(len(questions)))
    agents = [AgentSpec(**agent) for agent in team(*names, model_name=model, **options)]
    task = Message(index=0, role="User", content="Go", metadata={})
    journal = Journal([Posted(key=TASK_KEY, message=task)])
    setup = RunSetup(agents=agents, limits=Limits(max_cost_usd=cap))
    calls = CallContext(setup.limits, journal, Models(Settings.load()), Drafts())
    run, answers = Run(setup, Conversation([task]), calls, Toolbox(), Audience()), {}
    for agent, fields in zip(agents, questions, strict=True):
        answers[agent.agent_name] = None
        try:
            question = Question(agent, (Turn("user", (task.content,)),), **fields)
            answers[agent.agent_name] = await run.ask(question)
        except AgentError:
            continue
        except RunStopped:
            break
    return answers, Ledger(journal.entries)


async def ask(swarm, model="gpt-5.4", expect="call", **options):
    agents = team("A", model_name=model, **options)
    return await getattr(swarm, expect)("send_message", message="Hi", agents=agents)


async def turn(model, streamed=False, tools=(), entries=(), cap=5, **fields):
    """The answer of one turn with the web, the run's ledger, and its journal."""
    agent = AgentSpec(agent_name="A", model_name=model, tools=["web"])
    task = Message(index=0, role="User", content="What is new?", metadata={})
    journal = Journal(entries or [Posted(key=TASK_KEY, message=task)])
    setup = RunSetup(agents=[agent], limits=Limits(max_cost_usd=cap))
    calls = CallContext(setup.limits, journal, Models(Settings.load()), Drafts())
    run = Run(setup, Conversation([task]), calls, Toolbox(), Audience())
    partial = PartialOutput(lambda: None) if streamed else None
    question = Question(agent, (Turn("user", (task.content,)),), partial=partial, **fields)
    answer = await ask_with_tools(run, question, [function_tool(tool) for tool in tools])
    return answer, Ledger(journal.entries), journal.entries
