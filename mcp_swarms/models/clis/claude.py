"""Claude Code."""

from pathlib import Path

from mcp_swarms.models.base import Reply, Source, Tokens
from mcp_swarms.models.clis import SYSTEM_FILE
from mcp_swarms.models.clis.program import Launch, Output, Program, ProgramError, objects
from mcp_swarms.models.search.sources import objects_in, sources_in

_ARGUMENTS = (
    "--print",
    f"--system-prompt-file={SYSTEM_FILE}",
    "--permission-mode=dontAsk",
    "--strict-mcp-config",
    "--safe-mode",  # No CLAUDE.md, hooks, skills or plugins.
    "--setting-sources=",  # Settings can name an API key.
    "--disable-slash-commands",
    "--no-session-persistence",
)
_WITHOUT_TOOLS = ("--output-format=json", "--tools=")
# Only this format has the searches' results. WebFetch stays off, as it fetches from this machine.
_WITH_SEARCH = (
    "--output-format=stream-json",
    "--verbose",
    "--tools=WebSearch",
    "--allowedTools=WebSearch",
)
_ENVIRONMENT = {
    "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",  # It reads an @path even when it has no tools.
    "CLAUDE_CODE_DISABLE_FILE_MENTIONS": "1",
    "CLAUDE_CODE_DISABLE_ENVIRONMENT_INFO": "1",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_MAX_RETRIES": "0",  # Hidden retries would multiply the run's own.
}


class Claude(Program):
    name = "claude"
    package = "@anthropic-ai/claude-code"
    how_to_log_in = "run `claude auth login`"
    window = 200_000
    inherits = ("CLAUDE_CONFIG_DIR", "CLAUDE_CODE_OAUTH_TOKEN", "CLAUDE_CODE_GIT_BASH_PATH")

    def launch(self, folder: Path, effort: str | None, searches: int = 0) -> Launch:
        level = "low" if effort in ("none", "minimal") else effort
        arguments = [*_ARGUMENTS, *(_WITH_SEARCH if searches else _WITHOUT_TOOLS)]
        limit = {"CLAUDE_CODE_MAX_WEB_SEARCHES_PER_SESSION": str(searches)} if searches else {}
        if level:
            arguments.append(f"--effort={level}")
        return Launch(arguments, _ENVIRONMENT | limit)

    def read(self, output: Output) -> Reply | ProgramError | None:
        events = list(objects(output.stdout))
        result = next((o for o in events if o.get("type") == "result"), None)
        if result is None:
            return None
        if result.get("is_error") or "result" not in result:
            message = result.get("result") or " ".join(result.get("errors") or [result["subtype"]])
            return ProgramError(message, result.get("api_error_status"))
        usage = result.get("usage") or {}
        cached = usage.get("cache_read_input_tokens") or 0
        written = usage.get("cache_creation_input_tokens") or 0
        read = (usage.get("input_tokens") or 0) + cached + written
        found: list[Source] = []
        errors: list[str] = []
        searches = 0
        for event in events:
            match event:
                case {"tool_use_result": {"results": results}}:
                    searches += 1
                    found += (s for r in objects_in(results) for s in sources_in(r.get("content")))
                case {"tool_use_result": str(error)}:
                    errors.append(error)
        return Reply(
            result["result"],
            tokens=Tokens(read, usage.get("output_tokens") or 0, cached, written) if read else None,
            cut_off=result.get("stop_reason") == "max_tokens",
            sources=tuple(found),
            uncited=bool(found),
            searches=searches,
            search_errors=tuple(errors),
        )
