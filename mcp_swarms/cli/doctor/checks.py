"""The checks of `doctor` that make no paid call."""

import os
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Literal

from mcp_swarms.catalog.agent_tools import NamedTools
from mcp_swarms.catalog.teams import Teams
from mcp_swarms.errors import ProviderError, SwarmError
from mcp_swarms.library.display import Display
from mcp_swarms.models.base import Model, Tokens
from mcp_swarms.models.http.ollama import ollama_models
from mcp_swarms.models.pricing.listed_price import OLD_AFTER_DAYS, days_since, price_warnings
from mcp_swarms.models.vendors import PROVIDERS
from mcp_swarms.runs.planner import Planner
from mcp_swarms.runs.service import Runs
from mcp_swarms.settings import Settings, variable
from mcp_swarms.settings.environment import refresh_keys
from mcp_swarms.text import counted, key_variables, scrub
from mcp_swarms.workspace.sandbox.choice import open_sandbox

_STYLES = {"ok": "green", "note": "yellow", "problem": "red"}


@dataclass
class Diagnosis:
    level: Literal["ok", "note", "problem"]
    text: str


Diagnoses = AsyncIterator[Diagnosis]


async def run_checks() -> int:
    display, healthy = Display(), True
    try:
        runs = Runs(Settings.load())
    except SwarmError as error:
        show(display, "settings", Diagnosis("problem", str(error)))
        return 1
    try:
        for check in (settings, keys, models, prices, store, roots, teams, tools, sandbox):
            try:
                async for diagnosis in check(runs):
                    healthy &= show(display, check.__name__, diagnosis)
            except SwarmError as error:
                healthy &= show(display, check.__name__, Diagnosis("problem", str(error)))
    finally:
        await runs.close()
    return 0 if healthy else 1


def show(display: Display, subject: str, diagnosis: Diagnosis) -> bool:
    """Print the diagnosis. False if it is a problem."""
    display.line(
        f"{diagnosis.level:8}{subject:10}{scrub(diagnosis.text)}", _STYLES[diagnosis.level]
    )
    return diagnosis.level != "problem"


async def settings(runs: Runs) -> Diagnoses:
    home = runs.settings.home
    yield Diagnosis("ok", f"The home folder is {home}.")
    for warning in runs.settings.warnings:
        yield Diagnosis("note", warning)
    for wrong in (".env.txt", "env", "env.txt", "config.toml.txt", "config.yaml", "config.json"):
        if (home / wrong).is_file():
            yield Diagnosis("problem", f"{home / wrong} is not read. Use .env and config.toml.")
    if os.name == "posix" and (home / ".env").is_file() and (home / ".env").stat().st_mode & 0o044:
        yield Diagnosis("note", f"Other users may read {home / '.env'}. Run chmod 600 on it.")


async def keys(runs: Runs) -> Diagnoses:
    found = {name: key for p in PROVIDERS for name in p.keys if (key := variable(name))}
    for name, key in found.items():
        if not key.isascii() or any(c.isspace() or c in "\"'" for c in key) or "..." in key:
            yield Diagnosis("problem", f"{name} holds spaces, quotes or dots. Copy the key again.")
        else:
            yield Diagnosis("ok", f"{name} is set. `doctor --live` shows if it is valid.")
    known = [name for provider in PROVIDERS for name in provider.keys]
    for name, line in refresh_keys(runs.settings.home).items():
        # Only a note, because LiteLLM knows many more providers than we do.
        near = get_close_matches(name.upper(), known, 1, 0.83)
        if near and near[0] not in found and name not in key_variables:
            yield Diagnosis("note", f"{line.place}: {name} is set. Did you mean {near[0]}?")
    if not found:
        yield Diagnosis("note", f"No provider's key is set. Keys go {runs.settings.where_keys_go}.")


async def models(runs: Runs) -> Diagnoses:
    registry = runs.models
    for name in registry.installed_clis():
        yield Diagnosis("ok", f"{name} is installed. Only a call can show that it is logged in.")
    try:
        yield Diagnosis("ok", f"Ollama has: {', '.join(await ollama_models()) or 'no chat model'}.")
    except ProviderError as error:
        needed = (runs.settings.model or "").startswith("ollama")
        yield Diagnosis("problem" if needed else "note", str(error))
    chargeable, names = Planner(registry, runs.plugins).chargeable, list(runs.settings.models)
    try:
        names.insert(0, await registry.default())
    except SwarmError as error:
        yield Diagnosis("problem", str(error))
    for name in dict.fromkeys(names):
        try:
            model = await registry.described(name)
            yield _price_check(model, runs)
            if fallbacks := await chargeable.fallbacks(model):
                order = ", then ".join(fallback.name for fallback in fallbacks)
                yield Diagnosis("ok", f"{name} falls back to {order}.")
            for fallback in (f for f in fallbacks if f.name not in names):
                yield _price_check(await registry.described(fallback.name), runs)
        except SwarmError as error:
            yield Diagnosis("problem", str(error))


def _price_check(model: Model, runs: Runs) -> Diagnosis:
    name = _with_route(model.name, runs)
    if model.cost(Tokens(1, 1)) is None:
        remedy = "Give it input_price and output_price in config.toml."
        return Diagnosis("note", f"{name} has no known price, so no budget covers it. {remedy}")
    return Diagnosis("ok", f"{name} is set up.")


def _with_route(name: str, runs: Runs) -> str:
    return f"{name} (through OpenRouter)" if runs.models.rerouted(name) else name


async def prices(runs: Runs) -> Diagnoses:
    registry, described = runs.models, []
    registry.prices.read()
    day = registry.prices.editions[0][0]
    days = days_since(day)
    yield Diagnosis(
        "note" if days > OLD_AFTER_DAYS else "ok",
        f"From {day}, {counted(days, 'day')} ago. `mcp-swarms update-prices` gets today's.",
    )
    for name in filter(None, [runs.settings.model, *registry.defaults(), *runs.settings.models]):
        with suppress(SwarmError):  # `models` reports it.
            described.append(await registry.described(name))
    for note in dict.fromkeys(filter(None, [registry.prices.problem, *price_warnings(described)])):
        yield Diagnosis("note", note)


async def store(runs: Runs) -> Diagnoses:
    yield Diagnosis("ok", await runs.check_store())


async def roots(runs: Runs) -> Diagnoses:
    for root in runs.settings.readable:
        if os.access(root, os.R_OK | os.X_OK) and root.is_dir():
            yield Diagnosis("ok", f"Files may be read from {root}.")
        else:
            yield Diagnosis("problem", f"{root} is not a readable folder. Fix MCP_SWARMS_ROOTS.")
    if not runs.settings.readable:
        yield Diagnosis("note", "No files may be read from here. Name folders in MCP_SWARMS_ROOTS.")


async def teams(runs: Runs) -> Diagnoses:
    found, plugins = Teams.read(runs.settings.home), runs.plugins
    for name, team in list(found.usable.items()):
        try:
            NamedTools(runs.settings).check(team.agents)
            for model_name in filter(None, (agent.model_name for agent in team.agents)):
                await runs.models.get(model_name)
        except SwarmError as error:
            found.problems[name] = f"{name}: {error}"
            del found.usable[name]
    yield Diagnosis("ok", f"Usable: {', '.join(found.usable)}.")
    has_default = runs.settings.model or runs.models.defaults()  # If not, `models` has said so.
    for name, team in found.usable.items():
        if has_default or all(agent.model_name for agent in team.agents):
            members = (
                f"{agent.agent_name} on {_with_route(agent.model_name or '', runs)}"
                for agent in await found.line_up(name, runs.models)
            )
            yield Diagnosis("ok", f"{name}: {', '.join(members)}.")
    broken = (await plugins.algorithms()).problems + (await plugins.modes()).problems
    for problem in (*found.problems.values(), *broken):
        yield Diagnosis("problem", problem)


async def tools(runs: Runs) -> Diagnoses:
    toolbox = NamedTools(runs.settings)
    for name in runs.settings.mcp_servers:
        try:
            yield Diagnosis("ok", f"{name} provides {len(await toolbox.named(name))} tools.")
        except SwarmError as error:
            yield Diagnosis("problem", str(error))
    await toolbox.close()


async def sandbox(runs: Runs) -> Diagnoses:
    is_on = runs.settings.run_commands
    try:
        name = (await open_sandbox(runs.settings.with_commands())).name
    except SwarmError as error:
        yield Diagnosis("problem" if is_on else "note", str(error))
        return
    switch = "Commands are on." if is_on else "MCP_SWARMS_RUN_COMMANDS=true lets clients use it."
    yield Diagnosis("ok", f"{name} passed its self-check. {switch}")
    if runs.settings.run_commands_over_http and not is_on:
        yield Diagnosis("note", "run_commands_over_http has no effect without run_commands.")
    for folder in runs.settings.sandbox_folders:
        if folder.is_absolute() and not folder.is_dir():
            yield Diagnosis("problem", f"{folder} is not a folder. Fix MCP_SWARMS_SANDBOX_FOLDERS.")
