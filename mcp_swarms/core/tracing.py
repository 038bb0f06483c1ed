"""OpenTelemetry spans. They go nowhere unless the operator has set up an exporter."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from opentelemetry import trace

from mcp_swarms.text import scrub, shorten


@contextmanager
def span(name: str, attributes: Mapping[str, str | int | float]) -> Iterator[trace.Span]:
    # The default handling would export an exception's text unscrubbed.
    with trace.get_tracer("mcp_swarms").start_as_current_span(
        name, attributes=attributes, record_exception=False, set_status_on_exception=False
    ) as current:
        try:
            yield current
        except Exception as error:
            current.set_attribute("error.type", type(error).__name__)
            current.set_status(trace.StatusCode.ERROR, shorten(scrub(str(error)), 200))
            raise
