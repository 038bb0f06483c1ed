"""OpenTelemetry spans and metrics, in its conventions for generative AI.

They go nowhere unless an exporter is set up.
"""

import json
import os
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache

from opentelemetry import metrics, trace

from mcp_swarms.models.base import Model, Reply, Request, Usage
from mcp_swarms.text import scrub, shorten

Labels = dict[str, str]
_CAPTURE_TEXT = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
_SECONDS = tuple(0.01 * 2**n for n in range(18))
_TOKENS = tuple(4**n for n in range(12))


def run_span(name: str) -> AbstractContextManager[trace.Span]:
    return _operation("invoke_workflow", name, {"gen_ai.workflow.name": name})


@contextmanager
def turn_span(agent_name: str) -> Iterator[None]:
    with _operation("invoke_agent", f"invoke_agent {agent_name}", {}) as span:
        # Callers choose names freely, so they stay out of the metrics.
        span.set_attribute("gen_ai.agent.name", agent_name)
        yield


def tool_span(name: str) -> AbstractContextManager[trace.Span]:
    return _operation("execute_tool", f"execute_tool {name}", {"gen_ai.tool.name": name})


def call_span(model: Model) -> AbstractContextManager[trace.Span]:
    return _operation("chat", f"chat {model.name}", _labels(model), trace.SpanKind.CLIENT)


def note_usage(model: Model, usage: Usage) -> None:
    span = trace.get_current_span()
    for kind, count in (("input", usage.input_tokens), ("output", usage.output_tokens)):
        span.set_attribute(f"gen_ai.usage.{kind}_tokens", count)
        labels = _labels(model) | {"gen_ai.operation.name": "chat", "gen_ai.token.type": kind}
        _histogram("gen_ai.client.token.usage", "{token}", _TOKENS).record(count, labels)
    span.set_attribute("gen_ai.usage.cache_read.input_tokens", usage.cached_tokens)
    span.set_attribute("mcp_swarms.usage.estimated", usage.estimated)
    if usage.cost_usd is not None:
        span.set_attribute("mcp_swarms.usage.cost_usd", usage.cost_usd)


def note_text(request: Request, reply: Reply) -> None:
    """Only if the operator has opted in."""
    span = trace.get_current_span()
    if span.is_recording() and os.environ.get(_CAPTURE_TEXT, "").lower() == "true":
        asked = [_message(turn.role, turn.text) for turn in request.turns]
        span.set_attribute("gen_ai.input.messages", json.dumps(asked))
        answered = [_message("assistant", reply.written)]
        span.set_attribute("gen_ai.output.messages", json.dumps(answered))


@contextmanager
def _operation(
    operation: str, name: str, labels: Labels, kind: trace.SpanKind = trace.SpanKind.INTERNAL
) -> Iterator[trace.Span]:
    labels, started = labels | {"gen_ai.operation.name": operation}, time.monotonic()
    # The default handling would export an exception's text unscrubbed.
    with _tracer().start_as_current_span(
        name, kind=kind, attributes=labels, record_exception=False, set_status_on_exception=False
    ) as span:
        try:
            yield span
        except Exception as error:
            labels["error.type"] = type(error).__name__
            span.set_attributes(labels)
            span.set_status(trace.StatusCode.ERROR, shorten(scrub(str(error)), 200))
            raise
        finally:
            duration = _histogram("gen_ai.client.operation.duration", "s", _SECONDS)
            duration.record(time.monotonic() - started, labels)


def _labels(model: Model) -> Labels:
    # An alias's provider is its address, which may hold a password.
    provider = "custom" if "://" in model.provider else model.provider
    return {"gen_ai.provider.name": provider, "gen_ai.request.model": model.name}


def _message(role: str, text: str) -> dict[str, object]:
    return {"role": role, "parts": [{"type": "text", "content": text}]}


@cache
def _tracer() -> trace.Tracer:
    return trace.get_tracer("mcp_swarms")


@cache
def _histogram(name: str, unit: str, buckets: tuple[float, ...]) -> metrics.Histogram:
    meter = metrics.get_meter("mcp_swarms")
    return meter.create_histogram(name, unit, explicit_bucket_boundaries_advisory=buckets)
