"""The public names of the library, which `mcp_swarms` gives out."""

from mcp_swarms.code_fix.library import FixResult, afix, fix
from mcp_swarms.code_review.library import ReviewResult, areview, review
from mcp_swarms.core.agent import Agent
from mcp_swarms.core.conversation import Conversation, Message
from mcp_swarms.errors import (
    AgentError,
    AgentNotFoundError,
    BudgetExceededError,
    ConfigurationError,
    InvalidAlgorithmError,
    InvalidInputError,
    ProviderError,
    RunActiveError,
    RunFailedError,
    RunStopped,
    SwarmError,
    TimeLimitError,
)
from mcp_swarms.evals.batch import abatch, batch
from mcp_swarms.evals.compare import acompare, compare
from mcp_swarms.evals.comparison import Comparison
from mcp_swarms.library.agency import Agency
from mcp_swarms.library.chats import GroupChat, RoundRobinSwarm
from mcp_swarms.library.functions import (
    aaggregate,
    aggregate,
    arun_agent,
    find_agent_by_id,
    find_agent_by_name,
    return_all_agent_names,
    run_agent,
)
from mcp_swarms.library.social import SocialAlgorithmResult, SocialAlgorithms
from mcp_swarms.library.validators import llm_validator
from mcp_swarms.models.scripted import ScriptedModel
from mcp_swarms.patterns.messaging.message_classes import (
    SendMessage,
    SendMessageAsyncThreading,
    SendMessageBase,
    SendMessageQuick,
    SendMessageSwarm,
)
from mcp_swarms.patterns.social.algorithm import roles
from mcp_swarms.patterns.social.helpers import aask_all, ask_all
from mcp_swarms.workspace.file_tools import file_tools

__all__ = [
    "Agency",
    "Agent",
    "AgentError",
    "AgentNotFoundError",
    "BudgetExceededError",
    "Comparison",
    "ConfigurationError",
    "Conversation",
    "FixResult",
    "GroupChat",
    "InvalidAlgorithmError",
    "InvalidInputError",
    "Message",
    "ProviderError",
    "ReviewResult",
    "RoundRobinSwarm",
    "RunActiveError",
    "RunFailedError",
    "RunStopped",
    "ScriptedModel",
    "SendMessage",
    "SendMessageAsyncThreading",
    "SendMessageBase",
    "SendMessageQuick",
    "SendMessageSwarm",
    "SocialAlgorithmResult",
    "SocialAlgorithms",
    "SwarmError",
    "TimeLimitError",
    "aaggregate",
    "aask_all",
    "abatch",
    "acompare",
    "afix",
    "aggregate",
    "areview",
    "arun_agent",
    "ask_all",
    "batch",
    "compare",
    "file_tools",
    "find_agent_by_id",
    "find_agent_by_name",
    "fix",
    "llm_validator",
    "return_all_agent_names",
    "review",
    "roles",
    "run_agent",
]
