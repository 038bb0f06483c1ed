"""Exporting spans and metrics, only to where the standard `OTEL_*` variables point."""

import logging
from importlib.metadata import version

from mcp_swarms.settings import variable

logger = logging.getLogger(__name__)


def export_telemetry() -> None:
    wanted = [signal for signal in ("TRACES", "METRICS") if _is_wanted(signal)]
    if not wanted:
        return
    if variable("OTEL_EXPORTER_OTLP_PROTOCOL") not in (None, "http/protobuf"):
        logger.warning("No telemetry is sent: set OTEL_EXPORTER_OTLP_PROTOCOL to http/protobuf.")
        return
    try:
        _export(wanted)
    except ImportError:
        logger.warning("No telemetry is sent: that needs the `otel` extra.")


def _is_wanted(signal: str) -> bool:
    endpoints = ("OTEL_EXPORTER_OTLP_ENDPOINT", f"OTEL_EXPORTER_OTLP_{signal}_ENDPOINT")
    return any(map(variable, endpoints)) and variable(f"OTEL_{signal}_EXPORTER") != "none"


def _export(signals: list[str]) -> None:
    from opentelemetry import metrics, trace
    from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.metrics import MeterProvider
    from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    name = variable("OTEL_SERVICE_NAME") or "mcp-swarms"
    service = Resource.create({"service.name": name, "service.version": version("mcp-swarms")})
    if "TRACES" in signals:
        tracing = TracerProvider(resource=service)
        tracing.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
        trace.set_tracer_provider(tracing)
    if "METRICS" in signals:
        reader = PeriodicExportingMetricReader(OTLPMetricExporter())
        metrics.set_meter_provider(MeterProvider([reader], service))
