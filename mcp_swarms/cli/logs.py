"""Logging to stderr, with keys and control characters taken out."""

import json
import logging
from datetime import UTC, datetime

from mcp_swarms.cli.ci_logs import log_json, log_text
from mcp_swarms.settings import Settings
from mcp_swarms.text import scrub

_USUAL_FIELDS = {*vars(logging.makeLogRecord({})), "message", "asctime", "color_message"}


class _AsText(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return log_text(scrub(super().format(record)))


class _AsJson(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        from opentelemetry import trace

        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        } | {name: value for name, value in vars(record).items() if name not in _USUAL_FIELDS}
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        if (context := trace.get_current_span().get_span_context()).is_valid:
            line["trace_id"] = trace.format_trace_id(context.trace_id)
        safe = {
            name: v if isinstance(v, int | float) else scrub(str(v)) for name, v in line.items()
        }
        return log_json(json.dumps(safe))


def log_to_stderr(settings: Settings | None) -> None:
    as_json = settings and settings.log_format == "json"
    text = _AsText("%(asctime)s %(levelname)s %(name)s: %(message)s")
    handler = logging.StreamHandler()
    handler.setFormatter(_AsJson() if as_json else text)
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    if settings:  # Only our own: other libraries log whole requests.
        logging.getLogger("mcp_swarms").setLevel(settings.log_level.upper())
