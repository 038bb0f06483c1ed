"""The stand-in's server. It refuses what the strictest real provider would refuse."""

import asyncio
import inspect
import json
import threading
from dataclasses import dataclass, field, replace
from itertools import pairwise

from aiohttp import web

from tests.support.standin import billing, search
from tests.support.standin.cache import PromptCache, has_too_many_marks
from tests.support.standin.generated import Generated
from tests.support.standin.streams import stream
from tests.support.standin.thinking import BoundThinking
from tests.support.standin.wires import WIRES, Say, read_anthropic, read_gemini

KEY = "sk-standin-0123456789abcdef"


@dataclass
class Refuse:
    status: int
    message: str = "No."
    headers: dict = field(default_factory=dict)
    #: More of the error's body.
    fields: dict = field(default_factory=dict)


class Drop:
    """Close the connection without an answer."""


class Drip:
    """Send a byte now and then, for ever."""


class Provider:
    """`script` maps a `Call` to a text, a dict, a `Say`, a fault, or None for the usual answer."""

    def __init__(self):
        self.reset()
        self.loop = asyncio.new_event_loop()
        threading.Thread(target=self.loop.run_forever, daemon=True).start()
        self.url = asyncio.run_coroutine_threadsafe(self._start(), self.loop).result()

    def reset(self):
        self.script = lambda call: None
        self.calls, self.violations = [], []
        self.in_flight = self.peak = 0
        #: Count tokens with a real tokenizer, keep to each call's output limit, and cache.
        self.meters = False
        self.cache, self.thinking = PromptCache(), BoundThinking()
        #: Whether Anthropic's and Gemini's free counts are served, as a gateway may not.
        self.counts_tokens = True
        self._gate = asyncio.Event()

    @property
    def environment(self):
        return {
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "ANTHROPIC_API_BASE": self.url,
            "GEMINI_API_BASE": f"{self.url}/v1beta",
            "OLLAMA_API_BASE": f"{self.url}/ollama",
            "OPENAI_API_KEY": KEY,
            "ANTHROPIC_API_KEY": KEY,
            "GEMINI_API_KEY": KEY,
            "MCP_SWARMS_MODEL": "gpt-5.4",
        }

    @property
    def bill(self):
        return sum(map(billing.cost, self.calls))

    def of(self, agent):
        return [call for call in self.calls if call.agent == agent]

    async def held(self, answer=None):
        """For a script: answer only once the test has called `release`."""
        await self._gate.wait()
        return answer

    def release(self):
        self.loop.call_soon_threadsafe(self._gate.set)

    def close(self):
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self.loop).result()
        self.loop.call_soon_threadsafe(self.loop.stop)

    async def _start(self):
        app = web.Application(client_max_size=2**27)
        app.router.add_post("/{path:.*}", self._handle)
        self._runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=1024).start()
        return f"http://127.0.0.1:{self._runner.addresses[0][1]}"

    async def _handle(self, request):
        path = request.path.replace(":streamGenerateContent", ":generateContent")
        if path.endswith(("/count_tokens", ":countTokens")) and self.counts_tokens:
            return _count(path, await request.json())
        wire = next((wire for end, wire in WIRES.items() if path.endswith(end)), None)
        if wire is None:
            return _error(Refuse(404))
        read, write = wire
        call = read(await request.json())
        call.model = call.model or request.path.rpartition("/")[2].partition(":")[0]
        call.key = _key(request)
        call.searches = search.allowed(call)
        self.calls.append(call)
        if problem := _violation(call) or search.violation(call):
            self.violations.append(problem)
            return _error(Refuse(400, problem))
        self.in_flight += 1
        self.peak = max(self.peak, self.in_flight)
        try:
            return await self._answer(request, call, write)
        except (asyncio.CancelledError, ConnectionError):
            call.hung_up = True
            raise asyncio.CancelledError from None  # Any other error would be logged.
        except Exception as error:
            self.violations.append(f"The script raised {error!r}")
            raise
        finally:
            self.in_flight = max(self.in_flight - 1, 0)

    async def _answer(self, request, call, write):
        if self.meters:
            self.cache.read(call)
        is_stale = call.wire == "anthropic" and self.thinking.refusal(call)
        answer = Refuse(400, is_stale) if is_stale else self.script(call)
        if inspect.isawaitable(answer):
            answer = await answer
        if isinstance(answer, Refuse):
            call.refused = True
            return _error(answer)
        if answer is Drop:
            request.transport.abort()
            return web.Response()
        if answer is Drip:
            response = web.StreamResponse(headers={"content-type": "application/json"})
            await response.prepare(request)
            while True:
                await response.write(b" ")
                await asyncio.sleep(0.1)
        if isinstance(answer, Generated):
            return await answer.send(request, call)
        say = (billing.metered if self.meters else _metered)(call, self._as_say(call, answer))
        call.output_tokens = say.output_tokens
        if self.meters:
            self.cache.write(call)
        if say.thinking and call.wire == "anthropic":
            self.thinking.signed(call)
        say = search.limited(call, say)
        whole = search.added(call, say, write(call, say))
        if (call.body.get("stream") or ":stream" in request.path) and not say.ignores_stream:
            return await stream(request, call, say, whole)
        return web.json_response(whole)

    def _as_say(self, call, answer):
        if answer is None:
            text = f"{call.agent} says #{len(call.turns)}"
            bid = {"score": 0.9, "message": text}
            answer = {name: bid[name] for name in call.fields} if "score" in call.fields else text
        if isinstance(answer, dict):
            return Say(calls=[(call.forced, answer)]) if call.forced else Say(json.dumps(answer))
        return answer if isinstance(answer, Say) else Say(answer)


def _metered(call, say):
    written = say.text + "".join(json.dumps(arguments) for _, arguments in say.calls)
    return replace(
        say,
        input_tokens=say.input_tokens or len(call.system + call.text) // 4 + 1,
        output_tokens=say.output_tokens or len(written) // 4 + 1,
    )


def _count(path, body):
    if path.endswith("/count_tokens"):
        for message in body["messages"]:
            if isinstance(message["content"], str):
                message["content"] = [{"type": "text", "text": message["content"]}]
        return web.json_response({"input_tokens": billing.input_tokens(read_anthropic(body))})
    call = read_gemini(body.get("generateContentRequest", body))
    return web.json_response({"totalTokens": billing.input_tokens(call)})


def _key(request):
    headers = request.headers
    given = headers.get("x-api-key") or headers.get("x-goog-api-key") or request.query.get("key")
    return given or headers.get("authorization", "").removeprefix("Bearer ")


def _violation(call):
    roles = [role for role, _ in call.turns]
    checks = {
        "The request has no key.": call.key,
        "The request has no output limit.": call.max_tokens,
        "The first turn is not the user's.": roles[:1] == ["user"],
        "The last turn is the assistant's.": roles[-1:] != ["assistant"] or search.is_paused(call),
        "Roles do not alternate.": all(a != b or a == "tool" for a, b in pairwise(roles)),
        "A turn is blank.": all(text.strip() for _, text in call.turns),
        "Tool calls and their results do not match.": call.open_calls == 0,
        "There are tool results, but no tools.": call.tools or not call.results,
        "There are too many cache_control marks.": not has_too_many_marks(call),
    }
    return next((problem for problem, holds in checks.items() if not holds), None)


def _error(refusal):
    body = {"error": {"message": refusal.message, "type": "error", "code": refusal.status}}
    body["error"] |= refusal.fields
    return web.json_response(body, status=refusal.status, headers=refusal.headers)
