"""The arguments of a call that starts or resumes a run, parsed leniently as models write them."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

from pydantic import BaseModel, Field, create_model

from mcp_swarms.catalog.entry import PATHS, PatternEntry
from mcp_swarms.catalog.patterns import PATTERNS
from mcp_swarms.core.agent_spec import AgentSpec, Task
from mcp_swarms.core.budget import Limits
from mcp_swarms.core.limits import MAX_AGENTS, MAX_CALLS, MAX_FILES
from mcp_swarms.errors import InvalidInputError
from mcp_swarms.schemas import flat_schema
from mcp_swarms.text import clean_json, redaction_warnings
from mcp_swarms.validation import Strict, Validated, validate

_EMPTY: tuple[Any, ...] = (None, "", "null", [], {})
#: For these, an empty list means "none".
_MAY_BE_EMPTY = ("flows", "tools")
_WITH_INTERJECT = {"interject", "conversation_id", "request_id", "wait_seconds", "output_type"}
WAIT_SECONDS: Any = Field(
    None, ge=0, le=600, description="Then return `running`, 0-600. Default 45."
)


class CommonArguments(Limits):
    """What all pattern tools take."""

    agents: list[AgentSpec] | None = Field(
        None, max_length=MAX_AGENTS, description="Default: the conversation's, or a small team."
    )
    models: list[str] | None = Field(
        None, max_length=MAX_AGENTS, description="Or one agent per model."
    )
    team: str | None = Field(
        None, description="Or a team from get_catalog. `models` fills its roles."
    )
    files: list[str] = Field([], max_length=MAX_FILES, description="Files, folders or globs.")
    diff: str | None = Field(None, description="working, staged or a range like main...HEAD.")
    repository: str = Field(".", description="For diff. Default: the first root.")
    paths: list[str] = Field([], max_length=MAX_FILES, description=PATHS)
    tools: list[str] = Field([], max_length=64, description="For every agent.")
    answer_schema: dict[str, Any] | None = Field(None, description="A JSON Schema for `data`.")
    conversation_id: str | None = Field(None, description="To continue one.")
    request_id: str | None = Field(
        None, max_length=200, description="Repeating it joins the same run."
    )
    wait_seconds: float | None = WAIT_SECONDS
    dry_run: bool = Field(False, description="Only estimate the cost.")
    output_type: Literal["list", "final"] = Field(
        "list", description="Default list; final omits messages."
    )


class ResumeArguments(Strict):
    conversation_id: str
    wait_seconds: float | None = WAIT_SECONDS
    max_cost_usd: float | None = Field(None, gt=0, description="New total, in USD.")
    max_calls: int | None = Field(None, ge=1, le=MAX_CALLS, description="New total, 1-10000.")
    max_execution_time: float | None = Field(None, gt=0, description="New total, in seconds.")


@dataclass(frozen=True)
class StartArguments:
    entry: PatternEntry
    task: str
    common: CommonArguments
    options: dict[str, Any]
    warnings: tuple[str, ...] = ()

    @classmethod
    def read(cls, entry: PatternEntry, arguments: Mapping[str, Any]) -> "StartArguments":
        if entry.task_name not in arguments and (other := {"task", "message"} & arguments.keys()):
            verb = "is taken" if entry.default_task else "is required"
            raise InvalidInputError(f"`{entry.task_name}` {verb}, in place of `{other.pop()}`.")
        given = read(arguments_of(entry.name), arguments)
        common = {name: getattr(given, name) for name in given.model_fields_set}
        return cls(
            entry,
            task if (task := getattr(given, entry.task_name)).strip() else entry.default_task,
            CommonArguments(
                **{name: common[name] for name in common.keys() & CommonArguments.model_fields}
            ),
            given.model_dump(include=set(entry.options.model_fields)),
            tuple(w for n, v in arguments.items() for w in redaction_warnings(f"`{n}`", v)),
        )

    @property
    def is_interjection(self) -> bool:
        return bool(self.options.get("interject"))

    @property
    def likely_models(self) -> list[str | None]:
        """As far as the arguments show, with None for the default model."""
        common = self.common
        named = [*(common.models or ()), *(agent.model_name for agent in common.agents or ())]
        return named or ([] if common.team else [None])

    def interjection_target(self) -> str:
        """The conversation's id, if the other arguments suit an interjection."""
        given = {name for name, value in self.options.items() if value}
        given |= self.common.model_dump(exclude_defaults=True).keys()
        if extra := sorted(given - _WITH_INTERJECT):
            raise InvalidInputError(
                f"An interjection is only text, and goes to every agent of the run as it is. Leave "
                f"out {', '.join(f'`{name}`' for name in extra)}, or send a follow-up afterwards."
            )
        if not self.common.conversation_id:
            raise InvalidInputError("`interject` needs the conversation_id of an active run.")
        return self.common.conversation_id


@cache
def arguments_of(pattern: str) -> type[BaseModel]:
    entry = PATTERNS[pattern]
    own, left_out = entry.options.model_fields, {*entry.without, *entry.options.model_fields}
    common = {n: info for n, info in CommonArguments.model_fields.items() if n not in left_out}
    budget = {name: common.pop(name) for name in Limits.model_fields if name in common}
    fields: dict[str, Any] = {entry.task_name: (Task, ...)}
    for name, info in (own | common | budget).items():
        fields[name] = (info.annotation, info)
    return create_model(pattern, __base__=Strict, **fields)


@cache
def schema_of(model: type[BaseModel]) -> dict[str, Any]:
    return flat_schema(model)


def read(model: type[Validated], arguments: Mapping[str, Any]) -> Validated:
    try:
        return validate(model, clean_json(_coerced(dict(arguments), schema_of(model))))
    except RecursionError:
        raise InvalidInputError("The arguments are nested too deeply.") from None


def _coerced(value: Any, schema: dict[str, Any]) -> Any:
    """Empty fields are unset, and a list or an object may come as JSON in a string."""
    kind = schema.get("type")
    if isinstance(value, str) and kind in ("array", "object"):
        try:
            value = json.loads(value)
        except ValueError:
            is_one_name = schema.get("items") == {"type": "string"} and value[:1] != "["
            return [value] if is_one_name else value
    if value in (["null"], [None]):
        return None
    if isinstance(value, list) and "items" in schema:
        return [_coerced(item, schema["items"]) for item in value]
    if isinstance(value, dict) and (known := schema.get("properties")):
        fields = {
            name: item if item in _EMPTY else _coerced(item, known.get(name, {}))
            for name, item in value.items()
        }
        return {n: item for n, item in fields.items() if n not in known or not _is_unset(n, item)}
    return value


def _is_unset(name: str, value: Any) -> bool:
    return value in _EMPTY and not (value == [] and name in _MAY_BE_EMPTY)
