"""Google's Gemini CLI."""

import json
from pathlib import Path

from mcp_swarms.models.base import Reply, Tokens
from mcp_swarms.models.clis import SYSTEM_FILE
from mcp_swarms.models.clis.program import Escape, Launch, Output, Program, ProgramError, objects
from mcp_swarms.settings import variable

# With no tool at all it sends an empty list of declarations, which an API may reject.
# This one lists the commands that the call itself has started: none.
_TOOLS = {"core": ["list_background_processes"], "discoveryCommand": "", "sandbox": False}
_SETTINGS = {
    "mcp": {"serverCommand": ""},
    "context": {"includeDirectoryTree": False, "memoryBoundaryMarkers": []},
    "experimental": {"enableAgents": False, "autoMemory": False},
    "skills": {"enabled": False},
    "hooksConfig": {"enabled": False},
    "ide": {"enabled": False},
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    "privacy": {"usageStatisticsEnabled": False},
    "telemetry": {"enabled": False},
}
_SEARCH = "google_web_search"
_NOT_LOGGED_IN = 41


class Gemini(Program):
    name = "gemini"
    package = "@google/gemini-cli"
    how_to_log_in = (
        "run `gemini` and sign in to an account with a Gemini Code Assist Standard or Enterprise "
        "licence. Google no longer serves personal accounts here: with one of those, set "
        "GEMINI_API_KEY and use a gemini/ model instead"
    )
    window = 1_000_000
    inherits = (
        "GEMINI_CLI_HOME",
        "GEMINI_FORCE_ENCRYPTED_FILE_STORAGE",
        "GOOGLE_CLOUD_PROJECT",
        "GOOGLE_CLOUD_PROJECT_ID",
    )
    takes_effort = False
    escape = Escape(
        "@",
        r"\@",
        "In transit, a backslash was put before every @ of the conversation. It is not in the "
        "original.",
    )

    def launch(self, folder: Path, effort: str | None, searches: int = 0) -> Launch:
        # Not `web_fetch`, which can fetch from this machine.
        tools = _TOOLS | {"core": [_SEARCH]} if searches else _TOOLS
        settings = json.dumps(_SETTINGS | {"tools": tools})
        return Launch(
            [
                "--output-format=json",
                "--approval-mode=default",
                "--extensions=none",
                f"--allowed-mcp-server-names={folder.name}",  # An empty list would allow them all.
            ],
            {
                "GEMINI_SYSTEM_MD": str(folder / SYSTEM_FILE),
                "GEMINI_CLI_TRUST_WORKSPACE": "true",  # Or it ignores the settings below.
                "GEMINI_CLI_NO_RELAUNCH": "true",
                "NO_BROWSER": "true",
                # Its error reports hold the prompt, so they must go when the folder goes.
                **dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(folder)),
            },
            # It loads the first .env that it finds from here upwards, with any API key in it.
            {".gemini/settings.json": settings, ".gemini/.env": "", ".env": ""},
        )

    def read(self, output: Output) -> Reply | ProgramError | None:
        for report in (*objects(output.stdout), *objects(output.stderr)):
            match report:
                case {"error": {"message": str(message)} as error}:
                    code = 401 if output.code == _NOT_LOGGED_IN else error.get("code")
                    return ProgramError(message, code if code in range(400, 600) else None)
                case {"response": str(text)}:
                    # One call may use two models: a small one chooses which one answers.
                    models = report.get("stats", {}).get("models", {}).values()
                    uses = report.get("stats", {}).get("tools", {}).get("byName", {})
                    searches = uses.get(_SEARCH, {})
                    return Reply(
                        text,
                        tokens=_total([m.get("tokens", {}) for m in models]),
                        searches=searches.get("success", 0),
                        search_errors=("no reason given",) if searches.get("fail") else (),
                    )
        return ProgramError(output.stderr, 401) if output.code == _NOT_LOGGED_IN else None

    def traces(self, folder: Path) -> list[Path]:
        home = Path(variable("GEMINI_CLI_HOME") or Path.home()) / ".gemini"
        return [home / "tmp" / folder.name, home / "history" / folder.name]


def _total(counts: list[dict[str, int]]) -> Tokens | None:
    def of(kind: str) -> int:
        return sum(count.get(kind, 0) for count in counts)

    tokens = Tokens(of("prompt"), of("candidates") + of("thoughts"), of("cached"))
    return tokens if tokens.input else None
