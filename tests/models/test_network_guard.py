"""These raise Python's audit events themselves, so nothing is sent even if the guard is broken."""

import socket
import sys
from types import SimpleNamespace

import pytest

from tests.support import network_guard as guard

SOCKET = SimpleNamespace(family=socket.AF_INET)


@pytest.mark.parametrize(
    "event",
    [
        ("socket.getaddrinfo", "example.invalid", 443, 0, 0, 0),
        ("socket.getaddrinfo", b"localhost.invalid", 443, 0, 0, 0),
        ("socket.gethostbyname", "example.invalid"),
        ("socket.getnameinfo", ("192.0.2.1", 443)),
        ("socket.connect", SOCKET, ("192.0.2.1", 443)),
        ("socket.sendto", SOCKET, ("2001:db8::1", 53)),
    ],
)
def test_another_address_fails_the_test_even_if_the_error_is_caught(event):
    with (
        pytest.raises(pytest.fail.Exception, match="only loopback"),
        guard.only_loopback(),
        pytest.raises(PermissionError),
    ):
        sys.audit(*event)


def test_every_test_is_guarded_and_real_sockets_are_checked(monkeypatch):
    assert len(guard._guards) == 1
    checked = []
    monkeypatch.setattr(guard, "_is_local", lambda host: checked.append(host) or True)
    with socket.create_server(("127.0.0.1", 0)) as server:
        socket.create_connection(server.getsockname()).close()
    assert checked == ["127.0.0.1"] * 2  # The look-up and the connection.


@pytest.mark.parametrize("host", ["localhost", "127.0.0.2", "::1", None])
def test_loopback_is_allowed(host):
    sys.audit("socket.getaddrinfo", host, 80, 0, 0, 0)
