# A cluster on one machine. Its secrets go in .env beside this file: see docs/operating.md.
name: mcp-swarms

x-swarms: &swarms
  build: .
  init: true
  restart: unless-stopped
  env_file: .env
  volumes:
    # config.toml, teams and algorithms, which servers and workers must agree on.
    - home:/data
  depends_on:
    postgres: { condition: service_healthy }
    temporal: { condition: service_healthy }
  environment:
    MCP_SWARMS_DATABASE_URL: postgresql://swarms:${POSTGRES_PASSWORD:?Set it in .env}@postgres:5432/swarms
    MCP_SWARMS_TEMPORAL_ADDRESS: temporal:7233
    MCP_SWARMS_LOG_LEVEL: ${MCP_SWARMS_LOG_LEVEL:-info}

services:
  server:
    <<: *swarms
    # Tokens travel in the clear, so put a proxy with TLS in front before opening this further.
    ports: ["127.0.0.1:8000:8000"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:8000/readyz')"]
      interval: 10s
      timeout: 6s
      start_period: 30s

  worker:
    <<: *swarms
    command: [worker]
    # Calls in flight get 20 s, and storing the hand-over up to 10 s more.
    stop_grace_period: 35s

  postgres:
    image: postgres:18
    restart: unless-stopped
    environment:
      POSTGRES_USER: swarms
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set it in .env}
    volumes: ["postgres:/var/lib/postgresql"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, swarms]
      interval: 3s
      retries: 20

  # The development server, in memory. Runs live in PostgreSQL, and workers dispatch again
  # whichever of them Temporal has forgotten.
  temporal:
    image: temporalio/temporal:1.8.1
    restart: unless-stopped
    command: [server, start-dev, --headless, --ip, 0.0.0.0]
    healthcheck:
      test: [CMD, temporal, operator, namespace, describe, --namespace, default]
      interval: 3s
      retries: 20

volumes:
  home:
  postgres:
