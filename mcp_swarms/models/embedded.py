"""Hugging Face models, run inside this process by mistralrs."""

import asyncio
import atexit
import io
import json
import os
import threading
import time
from pathlib import Path
from typing import Any

from mcp_swarms.errors import ConfigurationError, ProviderError
from mcp_swarms.models.base import Capabilities, Notify, Reply, Request, Tokens
from mcp_swarms.models.http import chat_format
from mcp_swarms.settings import ModelSettings
from mcp_swarms.text import scrub, shorten
from mcp_swarms.threads import in_thread

# Weights and data only: a repository's code and pickles are never fetched.
_FILES = ["*.safetensors", "*.json", "*.jinja", "*.txt", "tokenizer.model"]
_MAX_OUTPUT = 512
_JSON_OVERHEAD_TOKENS = 24


class EmbeddedModel:
    provider = "local"
    concurrency = 1  # One request already uses every core.

    def __init__(self, name: str, repository: str, settings: ModelSettings) -> None:
        self.name = name
        self.traits = Capabilities()
        self._repository = repository
        self._settings = settings
        self._runner: Any = None
        self._loading = threading.Lock()
        #: Held by the one thread that is inside the engine.
        self._busy = threading.Lock()
        self._is_exiting = False

    def cost(self, tokens: Tokens) -> float:
        return 0.0

    async def load(self, notify: Notify) -> None:
        if self._runner is None:
            await in_thread(self._load, _from_any_thread(notify))

    def _load(self, notify: Notify) -> None:
        os.environ.setdefault("RUST_LOG", "error")
        from mistralrs import Runner, Which

        with self._loading:
            if self._runner is not None:
                return
            try:
                folder = _download(self._repository, notify)
                notify(f"Loading {self._repository}")
                config = json.loads((folder / "config.json").read_bytes())
                which: Any = Which.Plain(model_id=str(folder))
                atexit.register(self._leave_engine)
                with self._busy:
                    runner = Runner(which=which, in_situ_quant="Q8_0", token_source="none")
            except Exception as error:  # Neither library has a common base for its errors.
                raise ConfigurationError(
                    f"Cannot load {self.name}: {shorten(scrub(str(error)), 300)} Check the "
                    "network, and that the repository holds a chat model in safetensors."
                ) from None
            self.traits = Capabilities(
                window=self._settings.context_window or config.get("max_position_embeddings"),
                max_output=self._settings.max_output_tokens or _MAX_OUTPUT,
                form="schema",
                tools=False,
                reasoning_effort=False,
                streams=True,
            )
            self._runner = runner

    def _leave_engine(self) -> None:
        """Wait until no thread is in the engine, and let none enter.

        If one comes back from it while Python shuts down, the process aborts.
        """
        if not self._is_exiting:
            self._is_exiting = True
            self._busy.acquire()

    async def complete(self, request: Request) -> Reply:
        abandoned = threading.Event()

        def pass_on(text: str) -> None:
            if request.listener and not abandoned.is_set():
                request.listener(text)

        try:
            return await in_thread(self._generate, request, abandoned, _from_any_thread(pass_on))
        except (ValueError, RuntimeError) as error:
            raise ProviderError(f"{self.name} failed: {shorten(str(error), 300)}", 400) from None
        finally:
            abandoned.set()

    def _generate(self, request: Request, abandoned: threading.Event, listener: Notify) -> Reply:
        from mistralrs import ChatCompletionRequest

        grammar = None
        if request.response_schema:
            grammar = json.dumps(_bounded(request.response_schema.parameters, request.max_tokens))
        pieces: list[str] = []
        with self._busy:
            if abandoned.is_set() or self._is_exiting:
                return Reply("")
            for chunk in self._runner.send_chat_completion_request(
                ChatCompletionRequest(
                    model="default",
                    messages=chat_format.messages(request),
                    max_tokens=request.max_tokens,
                    temperature=request.temperature,
                    repetition_penalty=1.1,  # Small models repeat the previous turn.
                    grammar=grammar,
                    grammar_type="json_schema" if grammar else None,
                    stream=True,  # Dropping a stream is the only way to stop the engine.
                )
            ):
                pieces.append(chunk.choices[0].delta.content or "")
                if chunk.usage:
                    tokens = Tokens(chunk.usage.prompt_tokens, chunk.usage.completion_tokens)
                    cut_off = chunk.choices[0].finish_reason == "length"
                    return Reply("".join(pieces), tokens=tokens, cut_off=cut_off)
                if abandoned.is_set() or self._is_exiting:
                    break
                listener("".join(pieces))
        return Reply("".join(pieces))


def _from_any_thread(notify: Notify) -> Notify:
    loop = asyncio.get_running_loop()

    def call_on_loop(text: str) -> None:
        loop.call_soon_threadsafe(notify, text)

    return call_on_loop


def _bounded(schema: dict[str, Any], max_tokens: int) -> dict[str, Any]:
    """Bound the free texts in `schema`, since a small model may never close its JSON."""
    properties = dict(schema.get("properties", {}))
    texts = [name for name, field in properties.items() if _is_free_text(field)]
    for name in texts:
        # Half of the room is free. In the other half, the text ends with its current sentence.
        half = max(max_tokens - _JSON_OVERHEAD_TOKENS, 8) * 2 // len(texts)
        pattern = rf"^([\s\S]{{0,{half}}}|[\s\S]{{{half}}}[^.!?]{{0,{half}}}[.!?])$"
        properties[name] = {"type": "string", "pattern": pattern}
    return schema | {"properties": properties}


def _is_free_text(field: Any) -> bool:
    is_plain = isinstance(field, dict) and field.keys() <= {"type", "title", "description"}
    return is_plain and field.get("type") == "string"


def _download(repository: str, notify: Notify) -> Path:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import snapshot_download
    from tqdm.auto import tqdm

    class DownloadBar(tqdm):  # type: ignore[type-arg]
        """Reports bytes through `notify` once a second, and draws nothing."""

        reported = 0.0

        def __init__(self, *args: Any, **kwargs: Any) -> None:
            kwargs.pop("name", None)
            kwargs.update(file=io.StringIO(), disable=False)
            super().__init__(*args, **kwargs)

        def update(self, n: float | None = 1) -> None:
            super().update(n)
            # The total grows as files are started, and the small ones come first.
            if self.unit != "B" or not self.total or not 1e6 <= self.n <= self.total:
                return
            if time.monotonic() - DownloadBar.reported > 1:
                DownloadBar.reported = time.monotonic()
                notify(f"Downloading {repository}: {self.n / 1e6:.0f} of {self.total / 1e6:.0f} MB")

    # When offline, this finds the copy in the cache.
    return Path(
        snapshot_download(
            repository, allow_patterns=_FILES, ignore_patterns=["*/*"], tqdm_class=DownloadBar
        )
    )
