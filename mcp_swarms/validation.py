"""Pydantic models whose errors tell a person, or a calling model, what to change."""

from collections.abc import Iterator, Mapping
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_core import ErrorDetails

from mcp_swarms.errors import InvalidInputError, suggest
from mcp_swarms.text import scrub, shorten

Validated = TypeVar("Validated", bound=BaseModel)
_MAX_PROBLEMS = 5


class Strict(BaseModel):
    """Refuses unknown fields, and numbers that are not finite."""

    model_config = ConfigDict(
        extra="forbid", allow_inf_nan=False, defer_build=True, hide_input_in_errors=True
    )


class LibraryModel(Strict):
    """For the library's classes: bad arguments raise our own, readable error."""

    model_config = ConfigDict(arbitrary_types_allowed=True, validate_assignment=True)

    def __init__(self, **options: Any) -> None:
        try:
            super().__init__(**options)
        except ValidationError as error:
            raise InvalidInputError(explain(error, type(self))) from None


def validate(model: type[Validated], values: Mapping[str, Any]) -> Validated:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        raise InvalidInputError(explain(error, model)) from None


def problems_of(error: ValidationError) -> list[ErrorDetails]:
    # A misspelt field is also reported as missing. Show the misspelling first.
    return sorted(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")


def explain(
    error: ValidationError, model: type[BaseModel], labels: Mapping[str, str] | None = None
) -> str:
    """`labels` has the names to show for fields that the user set under another name."""
    problems = problems_of(error)
    lines = [_explain_one(problem, model, labels or {}) for problem in problems[:_MAX_PROBLEMS]]
    if len(problems) > _MAX_PROBLEMS:
        lines.append(f"There are {len(problems) - _MAX_PROBLEMS} more problems.")
    return scrub("\n".join(lines))


def _explain_one(problem: ErrorDetails, model: type[BaseModel], labels: Mapping[str, str]) -> str:
    path = problem["loc"]
    steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)
    location = shorten("".join(steps).lstrip("."), 100)
    label = labels.get(location, f"`{location}`")
    match problem["type"]:
        case "extra_forbidden":
            fields = _model_at(model, path[:-1]).model_fields
            return f"{label} is unknown. {suggest(str(path[-1]), fields)}"
        case "missing":
            return f"{label} is required."
        case _:
            message = problem["msg"].removeprefix("Value error, ").rstrip(".")
            return f"{label}: {message}." if location else f"{message}."


def _model_at(model: type[BaseModel], path: tuple[int | str, ...]) -> type[BaseModel]:
    for step in path:
        if field := model.model_fields.get(str(step)):
            model = next(_models_in(field.annotation), model)
    return model


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)
