"""Fixtures that spare each test work or waiting that it does not check.

They affect only the tests' own process, and not a server that a test starts as a program.
"""

import gc
import json
import os
import ssl
from functools import cache

import pytest
import sqlalchemy as sa
from jsonschema import Draft202012Validator
from mcp import ClientSession

from mcp_swarms.core.calls import call
from mcp_swarms.store.sqlite import Sqlite

_migration = []
_dialects = []
_compiled = {}


@pytest.fixture(scope="session", autouse=True)
def clients_prepared_once():
    """Each new client would check the same large schema, and read the same certificates."""
    check = cache(lambda text, check=Draft202012Validator.check_schema: check(json.loads(text)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Draft202012Validator, "check_schema", lambda given: check(json.dumps(given)))
        patch.setattr(ssl, "create_default_context", cache(ssl.create_default_context))
        yield


@pytest.fixture(scope="session", autouse=True)
def tools_listed_once():
    """Each new client would list the tools, only to learn the schemas that it checks results by."""
    schemas = {}

    async def validate(session, name, result, real=ClientSession.validate_tool_result):
        if name in schemas:
            session._tool_output_schemas.setdefault(name, schemas[name])
        await real(session, name, result)
        schemas.update(session._tool_output_schemas)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ClientSession, "validate_tool_result", validate)
        yield


@pytest.fixture(scope="session", autouse=True)
def room_for_connections():
    """Each test has an event loop of its own, whose idle connections last until the end."""
    if os.name == "posix":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        most = 10_000 if hard == resource.RLIM_INFINITY else min(hard, 10_000)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, most), hard))


@pytest.fixture(scope="module", autouse=True)
def garbage_collected_once_per_file():
    """The collector would scan all of LiteLLM many times in each file."""
    gc.disable()  # The command turns it on when it imports LiteLLM.
    yield
    gc.collect()
    gc.freeze()


@pytest.fixture(autouse=True)
def quick_retries(home, monkeypatch):
    monkeypatch.setattr(call, "_FIRST_DELAY", 0.001)


@pytest.fixture(autouse=True)
def quick_store(home, monkeypatch):
    """The store's own tests, in tests/store, turn this off."""
    monkeypatch.setattr(Sqlite, "open", _open)
    monkeypatch.setattr(Sqlite, "_migrate", _migrate)


def _open(self, real_open=Sqlite.open):
    # SQLAlchemy compiles each statement again for each dialect object and each engine.
    if not _dialects:
        _dialects.append(self._engine.dialect)
    self._engine.dialect = _dialects[0]
    self._engine.update_execution_options(compiled_cache=_compiled)
    # Waiting for the disk protects only against a power cut.
    sa.event.listen(self._engine, "connect", lambda db, _: db.execute("PRAGMA synchronous = OFF"))
    real_open(self)


def _migrate(self, db, real_migrate=Sqlite._migrate):
    """An empty store gets the SQL that Alembic ran on the first one."""
    connection = db.connection.driver_connection
    if self.revision(db) is not None:
        real_migrate(self, db)
    elif _migration:
        for statement in _migration:
            connection.execute(statement)
    else:
        traced = []
        connection.set_trace_callback(traced.append)
        real_migrate(self, db)
        connection.set_trace_callback(None)
        # SQLite reports the statements that it runs for itself as comments.
        _migration[:] = [statement for statement in traced if not statement.startswith("--")]
