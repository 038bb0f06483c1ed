"""OpenAI's Codex CLI."""

import os
import tomllib
from contextlib import suppress
from pathlib import Path

from mcp_swarms.models.base import Reply, Tokens
from mcp_swarms.models.clis import SYSTEM_FILE
from mcp_swarms.models.clis.program import Escape, Launch, Output, Program, ProgramError, objects
from mcp_swarms.settings import variable

_ARGUMENTS = (
    "exec",
    "--json",
    "--ignore-user-config",  # It lists MCP servers, this one perhaps among them.
    "--ignore-rules",
    "--ephemeral",
    "--skip-git-repo-check",
)
# `apply_patch` cannot be turned off, and even in the read-only sandbox its errors tell whether a
# file holds a given line. So reading is denied too, except on Windows, which needs elevation.
_SANDBOX = (
    ("sandbox_mode=read-only",)
    if os.name == "nt"
    else ("default_permissions=swarm", 'permissions.swarm.filesystem={":minimal"="read"}')
)
_FEATURES_OFF = (
    "apps",
    "browser_use",
    "code_mode_host",
    "computer_use",
    "daemon_auto_start",  # A daemon would outlive a cancelled call.
    "goals",
    "hooks",
    "image_generation",
    "memories",
    "multi_agent",
    "plugins",
    "shell_snapshot",
    "shell_tool",
    "skill_mcp_dependency_install",
    "sleep_tool",
    "tool_suggest",
    "unbounded_connection_retries",
    "unified_exec",
    "view_image",
)
_SETTINGS = (
    f"model_instructions_file={SYSTEM_FILE}",
    "approval_policy=never",
    "agents.enabled=false",
    "project_doc_max_bytes=0",
    "project_root_markers=[]",  # Nothing is taken from the folders above the scratch folder.
    "skills.include_instructions=false",
    "skills.bundled.enabled=false",
    "include_environment_context=false",
    "include_permissions_instructions=false",
    "analytics.enabled=false",
    "check_for_update_on_startup=false",
    # Unlike `--disable`, this form is accepted by a version that lacks the feature.
    *(f"features.{feature}=false" for feature in _FEATURES_OFF),
)
_LOGIN_STORE = "cli_auth_credentials_store"


class Codex(Program):
    name = "codex"
    package = "@openai/codex"
    how_to_log_in = "run `codex login`"
    window = 250_000
    inherits = ("CODEX_HOME", "CODEX_CA_CERTIFICATE")
    # Its other models reach tools only by running code, which stays off.
    if_no_search = "Codex made none. Only some of its models can, such as cli/codex/gpt-5.5"
    # `$name` attaches the user's skill of that name. No setting or backslash prevents it.
    escape = Escape(
        "$",
        "$\N{WORD JOINER}",
        "In transit, U+2060 was put after every $ of the conversation. It is not in the original.",
    )

    def launch(self, folder: Path, effort: str | None, searches: int = 0) -> Launch:
        settings = [*_SANDBOX, *_SETTINGS, *_login_store()]
        settings.append(f"web_search={'live' if searches else 'disabled'}")
        if effort:
            settings.append(f"model_reasoning_effort={effort}")
        return Launch([*_ARGUMENTS, *(f"--config={setting}" for setting in settings)])

    def read(self, output: Output) -> Reply | ProgramError | None:
        text, searches = "", 0
        for event in objects(output.stdout):
            match event:
                case {"type": "item.completed", "item": {"type": "agent_message", "text": latest}}:
                    text = latest  # Any earlier one was a remark on its progress.
                case {"type": "item.completed", "item": {"type": "web_search"}}:
                    searches += 1
                case {"type": "turn.failed", "error": {"message": message}}:
                    return ProgramError(message)
                case {"type": "turn.completed"}:
                    usage = event.get("usage") or {}
                    tokens = Tokens(
                        input=usage.get("input_tokens") or 0,
                        output=usage.get("output_tokens") or 0,
                        cached=usage.get("cached_input_tokens") or 0,
                        cache_written=usage.get("cache_write_input_tokens") or 0,
                    )
                    return Reply(text, tokens=tokens if tokens.input else None, searches=searches)
        return None


def _login_store() -> list[str]:
    """The one setting of the user's that is needed: without it, a login in a keyring is missed."""
    home = Path(variable("CODEX_HOME") or Path.home() / ".codex")
    with suppress(OSError, ValueError):  # Then the default holds, and Codex says if that fails.
        store = tomllib.loads((home / "config.toml").read_text("utf-8-sig")).get(_LOGIN_STORE)
        if store in ("keyring", "auto"):
            return [f"{_LOGIN_STORE}={store}"]
    return []
