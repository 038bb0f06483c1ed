"""Refuses look-ups and connections beyond loopback, in every thread of the tests' process."""

import ipaddress
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pytest

_LOOK_UPS = {"socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr"}
_SENDS = {"socket.connect", "socket.sendto", "socket.sendmsg"}
_WATCHED = _LOOK_UPS | _SENDS | {"socket.getnameinfo"}
_guards: list[list[str]] = []


@contextmanager
def only_loopback() -> Iterator[None]:
    """Fails at its end if anything was refused, as the code under test may catch the error."""
    refused: list[str] = []
    _guards.append(refused)
    try:
        yield
    finally:
        _guards.pop()
    if refused:
        pytest.fail(f"Tests may reach only loopback, but this one tried {', '.join(refused)}.")


def _check(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in _WATCHED or not _guards:
        return
    if event in _SENDS:
        sender, address = arguments
        if address is None or sender.family not in (socket.AF_INET, socket.AF_INET6):
            return
        host = address[0]
    else:
        host = arguments[0] if event in _LOOK_UPS else arguments[0][0]
    host = host.decode() if isinstance(host, bytes) else host
    if not _is_local(host):
        _guards[-1].append(host)
        raise PermissionError(f"Tests may reach only loopback, not {host}.")


def _is_local(host: str | None) -> bool:
    try:
        address = ipaddress.ip_address(host or "0.0.0.0")
    except ValueError:
        return host == "localhost"
    return address.is_loopback or address.is_unspecified


# Python raises these events before it acts, whichever library asks. A hook cannot be removed.
sys.addaudithook(_check)
