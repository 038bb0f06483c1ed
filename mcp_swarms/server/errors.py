"""Our errors as the protocol's, for every request other than a tool call."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import mcp_types as types
from mcp import MCPError

from mcp_swarms.errors import InvalidInputError, SwarmError


@contextmanager
def as_protocol_errors(data: Any = None) -> Iterator[None]:
    try:
        yield
    except InvalidInputError as error:
        raise MCPError(types.INVALID_PARAMS, str(error), data) from None
    except SwarmError as error:
        raise MCPError(types.INTERNAL_ERROR, str(error), data) from None
