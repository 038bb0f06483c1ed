"""What makes two calls the same, for `request_id` and for the rows of a job."""

from collections.abc import Iterable, Sequence
from typing import Any

from mcp_swarms.catalog.teams import first_wordings
from mcp_swarms.core.agent_spec import AgentSpec
from mcp_swarms.core.attachments import Attachment
from mcp_swarms.core.journal import digest
from mcp_swarms.runs.arguments import StartArguments
from mcp_swarms.settings import Settings
from mcp_swarms.store.records import Plan

Values = dict[str, Any]
#: Commits ea04330 and fb11646 hashed these defaults too. Never change them, or add to them.
_RELEASED: dict[str, Values] = {
    "review": {"diff": None, "repository": None, "files": [], "paths": [], "focus": ""},
    "aggregate": {"aggregator_model_name": None, "synthesis_words": 600},
    "run_groupchat": {"max_loops": 20, "threshold": 0.5, "conclude": False, "bidding": "race"}
    | {"recency_penalty": 0.3, "recency_window": 1},
    "run_roundrobin": {"max_loops": 1, "shuffle": True, "seed": None, "max_retries": 3},
    "run_social_algorithm": {"algorithm": None, "code": None, "algorithm_args": {}},
    "send_message": {"recipient": None, "flows": None, "mode": None, "additional_instructions": ""},
}
_RELEASED_IN_ROWS: dict[str, Values] = {
    "review": {"earlier": [], "first_id": 1},
    "aggregate": {"analysis": False, "quorum": None},
    "run_groupchat": {"bidding": "auto"},
}


def identity(start: StartArguments, common: Values, options: Values, files: list[Any]) -> str:
    """Defaults are left out, so a new option changes only the calls that use it."""
    return digest([start.entry.name, start.task, _chosen(start, options), common, files])


def request_digests(start: StartArguments, attached: Sequence[Attachment]) -> list[str]:
    """The identity of a call as it was given, and the digest that the releases stored for it."""
    common = start.common.model_dump(mode="json", exclude={"wait_seconds"}, exclude_defaults=True)
    name, files = start.entry.name, _contents(start.entry.as_released(attached))
    options = _RELEASED.get(name, {}) | _chosen(start, start.options)
    released = digest([name, start.task, common, options, files])
    return [identity(start, common, start.options, _contents(attached)), released]


def row_digests(
    start: StartArguments,
    plan: Plan,
    inputs: list[Any],
    released_files: Sequence[Attachment] | None = (),
) -> list[str]:
    """Likewise for a job's row, from its plan: other models make a new row, other limits do not.

    `inputs` stand for its files and aliases. The released digest hashes the files whole for each
    row, so it is left out if `released_files` is None.
    """
    common = plan.model_dump(include={"agents", "answer_schema"}, exclude_defaults=True)
    for agent in common["agents"]:  # Our rewording of a role is no reason to pay for a row again.
        if role := first_wordings().get(agent.get("system_prompt")):
            agent["system_prompt"] = role
    current = identity(start, common, plan.options, inputs)
    if released_files is None:
        return [current]
    name, files = plan.pattern, _contents(start.entry.as_released(released_files))
    options = _RELEASED.get(name, {}) | _RELEASED_IN_ROWS.get(name, {})
    options |= _chosen(start, plan.options)
    if "default_flows" in plan.options:
        options["default_flows"] = plan.options["default_flows"]
    released = digest([common | {"pattern": name, "options": options}, start.task, files])
    return [current, released]


def alias_targets(agents: Iterable[AgentSpec], settings: Settings) -> Values:
    """What config.toml sends in place of each model's name. A key or a price changes no answer."""
    tables = {name: settings.models.get(name) for a in agents if (name := a.model_name)}
    return {
        name: [table.model or name, (table.base_url or "").rstrip("/"), table.extra_body]
        for name, table in tables.items()
        if table and (table.model or table.base_url or table.extra_body)
    }


def _chosen(start: StartArguments, options: Values) -> Values:
    fields = start.entry.options.model_fields
    defaults = {name: info.get_default(call_default_factory=True) for name, info in fields.items()}
    return {name: value for name, value in options.items() if value != defaults.get(name, value)}


def _contents(files: Sequence[Attachment]) -> list[tuple[str, str, str]]:
    return [(file.path, file.media_type, file.content) for file in files]
