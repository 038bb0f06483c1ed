# One image for both roles: it serves HTTP, unless it is given the command `worker`.
FROM python:3.12-slim AS build
RUN pip install --no-cache-dir uv
WORKDIR /app
# The dependencies first, so that a change to the code does not install them again.
COPY pyproject.toml uv.lock README.md LICENSE ./
RUN uv sync --frozen --no-dev --extra cluster --extra otel --no-install-project
COPY mcp_swarms mcp_swarms
RUN uv sync --frozen --no-dev --extra cluster --extra otel --no-editable

FROM python:3.12-slim
# `diff` needs git.
RUN apt-get update && apt-get install --yes --no-install-recommends git \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home swarms \
    && install --directory --owner swarms --mode 700 /data
COPY --from=build /app/.venv /app/.venv
ENV PATH=/app/.venv/bin:$PATH MCP_SWARMS_HOME=/data MCP_SWARMS_LOG_FORMAT=json
USER 10001
EXPOSE 8000
ENTRYPOINT ["mcp-swarms"]
CMD ["serve", "--transport", "http", "--host", "0.0.0.0", "--port", "8000"]
