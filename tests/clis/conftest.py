import base64
import json
import os
import shlex
from pathlib import Path

import pytest

from tests.clis.programs import GEMINI_LOGIN, write
from tests.clis.vendors import LOGIN, Vendors

INSTALLED = Path(__file__).parent / "node_modules" / ".bin"


@pytest.fixture
def vendors():
    with Vendors() as vendors:
        yield vendors
        vendors.shutdown()


@pytest.fixture
def user(tmp_path, home, vendors):
    """The home folder of someone who is logged in to all three programs.

    The server hands no address on to a program, so each is started through a script that adds it.
    """
    assert INSTALLED.is_dir(), "The programs are not installed. Run .ci/clis."
    user = tmp_path / "user"
    for name in list(os.environ):
        if name.upper().startswith(("XDG_", "CLAUDE", "CODEX", "GEMINI_CLI", "DBUS")):
            del os.environ[name]
    for name in ("https_proxy", "http_proxy", "all_proxy"):
        os.environ[name] = os.environ[name.upper()] = vendors.url
    os.environ.update(HOME=str(user), NO_PROXY="127.0.0.1", no_proxy="127.0.0.1")

    provider = (
        f'{{name="standin",base_url="{vendors.url}/v1",requires_openai_auth=true,'
        "request_max_retries=0,stream_max_retries=0}"
    )
    for_codex = (
        "model_provider=standin",
        f"model_providers.standin={provider}",
        f"chatgpt_base_url={vendors.url}/chatgpt",
    )
    scripts = {
        "claude": (f"ANTHROPIC_BASE_URL={vendors.url}", []),
        "codex": ("", [f"--config={setting}" for setting in for_codex]),
        # A Google login is checked against Google, so a key has to stand in for it.
        "gemini": (f"GOOGLE_GEMINI_BASE_URL={vendors.url} GEMINI_API_KEY={LOGIN}", []),
    }
    for name, (variables, arguments) in scripts.items():
        command = f'{shlex.quote(str(INSTALLED / name))} "$@" {shlex.join(arguments)}'
        write(user / "bin" / name, f"#!/bin/sh\n{variables} exec {command}\n").chmod(0o755)
    os.environ["PATH"] = f"{user / 'bin'}{os.pathsep}{os.environ['PATH']}"

    oauth = {"accessToken": LOGIN, "expiresAt": 4_000_000_000_000, "scopes": ["user:inference"]}
    write(user / ".claude/.credentials.json", {"claudeAiOauth": oauth})
    claims = json.dumps({"https://api.openai.com/auth": {"chatgpt_plan_type": "plus"}})
    identity = f"e30.{base64.urlsafe_b64encode(claims.encode()).decode().rstrip('=')}.e30"
    tokens = {"id_token": identity, "access_token": LOGIN, "refresh_token": "", "account_id": "a"}
    write(user / ".codex/auth.json", {"tokens": tokens, "last_refresh": "2096-01-01T00:00:00Z"})
    write(user / ".gemini/settings.json", GEMINI_LOGIN)
    return user
