"""Asking a running Ollama which models it has, and how much they can read."""

import asyncio
import re
from collections.abc import Mapping
from typing import Any

from mcp_swarms.errors import ProviderError
from mcp_swarms.models.http.network import fetch_json
from mcp_swarms.settings import variable
from mcp_swarms.text import scrub, shorten
from mcp_swarms.threads import in_thread

_USUAL_ADDRESS = "http://127.0.0.1:11434"
_EMBEDDING = re.compile("embed|bert", re.IGNORECASE)


def ollama_address(base_url: str | None = None) -> str:
    return (base_url or variable("OLLAMA_API_BASE") or _USUAL_ADDRESS).rstrip("/")


def ollama_facts(address: str, model: str, headers: Mapping[str, str]) -> dict[str, Any]:
    """What Ollama says of `model`, under the names of LiteLLM's table. It blocks."""
    try:
        shown = fetch_json(f"{address}/api/show", headers, {"model": model}, timeout=5)
        sizes = (int(n) for key, n in shown["model_info"].items() if key.endswith("context_length"))
        most, sees = next(sizes, None), "vision" in shown.get("capabilities", ["vision"])
        return {"max_input_tokens": most, "max_output_tokens": most, "supports_vision": sees}
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return {}  # If Ollama is down or lacks the model, the call says so.


async def ollama_models(timeout: float = 2.0) -> list[str]:
    """Its chat models, as `ollama/<name>`. Raises `ProviderError` if no Ollama answers."""
    address = ollama_address()
    try:
        async with asyncio.timeout(timeout):  # The socket's own time-out restarts at each byte.
            tags = await in_thread(fetch_json, f"{address}/api/tags", {}, timeout=timeout)
        return [f"ollama/{model['name']}" for model in tags["models"] or [] if _can_chat(model)]
    except TimeoutError:
        cause = f"no reply within {timeout:g} s"
    except OSError as error:
        cause = str(error)
    except (ValueError, LookupError, TypeError, AttributeError):
        cause = "no list of models came back"
    shown = re.sub(r"//[^/]*@", "//", address)
    raise ProviderError(
        scrub(f"No Ollama answers at {shown} ({shorten(cause, 100)}). ")
        + "Start it with `ollama serve`, or set OLLAMA_API_BASE to its http:// address."
    )


def _can_chat(model: dict[str, Any]) -> bool:
    if capabilities := model.get("capabilities"):
        return "completion" in capabilities
    family = (model.get("details") or {}).get("family")
    return not _EMBEDDING.search(f"{model['name']} {family}")
