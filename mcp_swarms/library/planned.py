"""A planned agent as the library runs it."""

from mcp_swarms.core.agent import Agent
from mcp_swarms.core.agent_spec import AgentSpec
from mcp_swarms.workspace.file_tools import FileTools


def with_file_tools(spec: AgentSpec, files: FileTools) -> Agent:
    """In the library a tool is a function. `files` take the place of its own file tools."""
    agent = spec if isinstance(spec, Agent) else Agent(**dict(spec))
    replaced = {"files", *(tool.__name__ for tool in files.tools)}
    others = [tool for tool in agent.tools if getattr(tool, "__name__", tool) not in replaced]
    return agent.model_copy(update={"tools": [*others, *files.tools]})
