"""The settings of a server that several people share, and the services that they name."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec

ANN, BOB = "ann-secret-0123456789", "bob:secret-0123456789"
ISSUER, PUBLIC = "https://login.test", "https://swarms.test/mcp"
SIGNING_KEY, OTHER_KEY = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))


class Neighbour(BaseHTTPRequestHandler):
    """The OAuth provider's keys, and a collector of telemetry."""

    exports = []

    def do_GET(self):
        key = jwt.algorithms.ECAlgorithm.to_jwk(SIGNING_KEY.public_key(), as_dict=True)
        self.send_response(200 if self.path == "/keys" else 500)
        self.end_headers()
        self.wfile.write(json.dumps({"keys": [key | {"kid": "1"}]}).encode())

    def do_POST(self):
        self.exports.append((self.path, self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(200)
        self.end_headers()

    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="module")
def shared_settings():
    with ThreadingHTTPServer(("127.0.0.1", 0), Neighbour) as neighbour:
        threading.Thread(target=neighbour.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{neighbour.server_port}"
        yield {
            "MCP_SWARMS_TOKENS": f"ann:{ANN}, bob:{BOB},",
            "MCP_SWARMS_JWT_ISSUER": ISSUER,
            "MCP_SWARMS_JWT_AUDIENCE": PUBLIC,
            "MCP_SWARMS_JWKS_URL": f"{address}/keys",
            "MCP_SWARMS_PUBLIC_URL": PUBLIC,
            "MCP_SWARMS_ALLOWED_HOSTS": "inside.test",
            "MCP_SWARMS_ALLOWED_ORIGINS": "https://app.test",
            "MCP_SWARMS_LOG_FORMAT": "json",
            "MCP_SWARMS_LOG_LEVEL": "info",
            "OTEL_EXPORTER_OTLP_ENDPOINT": address,
            "OTEL_BSP_SCHEDULE_DELAY": "100",
            "OTEL_METRIC_EXPORT_INTERVAL": "500",
        }
        neighbour.shutdown()
