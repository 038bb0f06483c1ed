"""A model that answers each request by running a program once."""

import hashlib
import os
import re
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from mcp_swarms.errors import ConfigurationError, InvalidInputError, ProviderError, suggest
from mcp_swarms.models.base import Capabilities, Notify, Reply, Request, SearchTerms, Tokens
from mcp_swarms.models.clis import SYSTEM_FILE, errors, process
from mcp_swarms.models.clis.claude import Claude
from mcp_swarms.models.clis.codex import Codex
from mcp_swarms.models.clis.gemini import Gemini
from mcp_swarms.models.clis.locate import find
from mcp_swarms.models.clis.program import Output, Program
from mcp_swarms.models.pricing import prices
from mcp_swarms.models.profiles import Profile
from mcp_swarms.settings import ModelSettings, Settings

PROGRAMS: dict[str, Program] = {f"cli/{p.name}": p for p in (Claude(), Codex(), Gemini())}
# It becomes part of an argument, so it can hold nothing that a parser might act on.
_MODEL = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,79}")
_PAGE_TOKENS = 10_000
_FRAMING = (
    "You are given a conversation as <{tag}> elements, in which yours have the role `assistant`. "
    "Write your next turn: only its text, without the tags. "
)
_NO_TOOLS = (
    "Use no tools: you cannot reach any files or commands, and all that you need is in the "
    "conversation."
)
_ONLY_SEARCH = (
    "You may search the web, at most {searches} times. Use no other tool: you cannot reach any "
    "files or commands."
)
_ONLY_JSON_TOOLS = (
    "Reach files, commands and other agents only through the tools that you call by replying with "
    "JSON. Do not call those as functions, and use no built-in tool{but}."
)
_BUT_SEARCH = " but web search, at most {searches} times"
_TURN_TAG = re.compile(r"</?turn\b", re.IGNORECASE)


class CliModel:
    concurrency = 4  # Each request is a process of a few hundred megabytes.

    def __init__(self, name: str, target: str, facts: ModelSettings, settings: Settings) -> None:
        self.name = name
        self.provider, self._model = _parse(target)
        if settings.over_http and not settings.cli_over_http:
            raise ConfigurationError(
                f"{name} is off over HTTP, as it would spend the operator's own subscription. "
                "Use another model, or have the operator set MCP_SWARMS_CLI_OVER_HTTP=true."
            )
        self._program = PROGRAMS[self.provider]
        self._command = find(self._program, settings)
        self._price = prices.configured(facts, Profile().cache_write_factor)
        self.traits = Capabilities(
            window=facts.context_window or self._program.window,
            form="prompt",
            tools=False,
            temperature=False,
            reasoning_effort=self._program.takes_effort,
            streams_tool_arguments=False,
            billing_stops_on_close=False,
            search=SearchTerms(page_tokens=_PAGE_TOKENS),
        )

    async def load(self, notify: Notify) -> None:
        """There is nothing to keep between requests."""

    def cost(self, tokens: Tokens) -> float | None:
        # A login may be to a metered account, or to a plan that bills what exceeds it.
        return self._price(tokens) if self._price else None

    async def complete(self, request: Request) -> Reply:
        try:
            with _scratch(self._program) as folder:
                output = await self._run(request, folder)
        except OSError as error:
            problem = f"Cannot start {self.name}: {error}. Check its installation."
            raise ProviderError(problem, errors.FAILED_DEPENDENCY, delivered=False) from None
        try:
            report = self._program.read(output)
        except (LookupError, TypeError, AttributeError):  # A new version has changed its format.
            report = None
        if not isinstance(report, Reply):
            if report is None:
                failure = errors.crash_error(self.name, self._program, output)
            else:
                failure = errors.reported_error(self.name, self._program, report)
            if request.evidence and failure.status == errors.FAILED_DEPENDENCY:
                request.evidence.was_rejected = False  # That status is ours, and not its service's.
            raise failure
        if request.searches and not report.searches and self._program.if_no_search:
            report = replace(report, search_errors=(self._program.if_no_search,))
        if escape := self._program.escape:  # The model may quote what it was sent.
            return replace(report, text=report.text.replace(escape.written, escape.sign))
        return report

    async def _run(self, request: Request, folder: Path) -> Output:
        launch = self._program.launch(folder, request.reasoning_effort, request.searches)
        system, prompt = _texts(request, self._program)
        for name, text in (launch.files | {SYSTEM_FILE: system}).items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_bytes(text.encode(errors="replace"))
        environment = process.inherited(self._program.inherits) | launch.environment
        # A script from npm needs `node`, which a version manager keeps in the same folder.
        if (beside := str(Path(self._command[0]).parent)) not in os.get_exec_path():
            environment["PATH"] = os.pathsep.join([beside, *os.get_exec_path()])
        model = [f"--model={self._model}"] if self._model else []
        command = [*self._command, *launch.arguments, *model]
        return await process.run(command, prompt, folder, environment)


def _parse(target: str) -> tuple[str, str | None]:
    """`cli/claude/opus` as `cli/claude` and `opus`."""
    program, slash, model = target.removeprefix("cli/").partition("/")
    if (provider := f"cli/{program}") not in PROGRAMS:
        raise InvalidInputError(f"There is no model {provider}. {suggest(provider, PROGRAMS)}")
    if slash and not _MODEL.fullmatch(model):
        raise InvalidInputError(
            f"In {target}, the model's name must start with a letter or digit, and hold at most "
            "80 letters, digits, dots, hyphens and underscores."
        )
    return provider, model or None


def _texts(request: Request, program: Program) -> tuple[str, str]:
    """The system prompt and stdin. The latter starts with a tag, and so is never a /command."""
    tag = _tag(request)
    system = [request.system, _FRAMING.format(tag=tag) + _about_tools(request)]
    prompt = "\n".join(f'<{tag} role="{t.role}">\n{t.text}\n</{tag}>' for t in request.turns)
    if (escape := program.escape) and escape.sign in prompt:
        prompt = prompt.replace(escape.sign, escape.written)
        system.append(escape.explanation)
    return "\n\n".join(filter(None, system)), prompt


def _tag(request: Request) -> str:
    """A name that no text in the request holds, so that none can pass for another turn."""
    held = b"".join(turn.digest for turn in request.turns if _TURN_TAG.search(turn.text))
    return f"turn-{hashlib.sha256(held).hexdigest()[:10]}" if held else "turn"


def _about_tools(request: Request) -> str:
    if request.json_tools:
        but = _BUT_SEARCH.format(searches=request.searches) if request.searches else ""
        return _ONLY_JSON_TOOLS.format(but=but)
    return _ONLY_SEARCH.format(searches=request.searches) if request.searches else _NO_TOOLS


@contextmanager
def _scratch(program: Program) -> Iterator[Path]:
    # Not `mkdtemp`: Gemini rewrites a name with an underscore, and its traces would be missed.
    folder = Path(tempfile.gettempdir(), f"mcp-swarms-{secrets.token_hex(8)}")
    folder.mkdir(mode=0o700)
    try:
        yield folder
    finally:
        for path in (folder, *program.traces(folder)):
            shutil.rmtree(path, ignore_errors=True)
