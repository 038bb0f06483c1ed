"""A cluster's PostgreSQL database."""

import hashlib
import re
from collections.abc import Collection

import sqlalchemy as sa

from mcp_swarms.errors import StoreError, StoreUnavailableError
from mcp_swarms.store.database import Database
from mcp_swarms.store.schema import REVISION

_CONNECTING = {
    "application_name": "mcp-swarms",
    "connect_timeout": "3",
    # A database that vanishes without closing its connections is noticed too.
    "keepalives_idle": "10",
    "keepalives_interval": "2",
    "tcp_user_timeout": "15000",
}
_LOCK = sa.text(
    "SELECT set_config('idle_in_transaction_session_timeout', :idle, true), "
    "(SELECT count(pg_advisory_xact_lock(key)) FROM unnest(CAST(:keys AS bigint[])) AS key)"
)
_TRY_LOCK = sa.text("SELECT pg_try_advisory_xact_lock(CAST(:key AS bigint))")
# A failure to connect has no code, only a message.
_REFUSED = re.compile(r"authentication failed|no password|does not exist|pg_hba|invalid .*option")
_REMEDIES = {
    "25006": "Point MCP_SWARMS_DATABASE_URL at the primary, not at a standby",
    "42501": "Make the user in MCP_SWARMS_DATABASE_URL the database's owner",
    "53100": "Free some space on its disk",
}


class Postgres(Database):
    how_to_switch = "Point MCP_SWARMS_DATABASE_URL at an empty database."
    #: A process frozen in a write loses its locks after this, before its runs are taken over.
    idle_seconds = 8
    # Transactions commit in any order, and machines' clocks differ a little.
    lag_seconds = idle_seconds + 2

    def __init__(self, address: str) -> None:
        url = sa.make_url(address).set(drivername="postgresql+psycopg")
        engine = sa.create_engine(
            url.set(query=_CONNECTING | dict(url.query)),
            client_encoding="utf8",
            hide_parameters=True,
            pool_pre_ping=True,
            pool_size=8,
            max_overflow=-1,
        )
        # The driver would send several rows as a pipeline, in which no idle time-out applies.
        engine.dialect.use_insertmanyvalues_wo_returning = True
        host = f"{url.host or 'localhost'}:{url.port or 5432}"
        super().__init__(f"postgresql://{host}/{url.database or ''}", engine)

    def revision(self, db: sa.Connection) -> str | None:
        if (encoding := db.scalar(sa.text("SHOW server_encoding"))) != "UTF8":
            raise StoreError(
                f"The database {self.name} is in {encoding}, which cannot hold every text. Create "
                "one with `createdb --encoding UTF8 --template template0`."
            )
        return super().revision(db)

    def _try_to_open(self) -> bool:
        if self._transact(self.revision) == REVISION:
            return True
        with self.transaction([]) as db:
            if not db.scalar(_TRY_LOCK, {"key": _key("schema")}):
                return False
            self._migrate(db)
        return True

    def _begin(self, db: sa.Connection, subjects: Collection[str] | None) -> None:
        if subjects is None:
            db.execution_options(isolation_level="REPEATABLE READ")
        else:
            # Each statement must see what the lock's last holder wrote.
            db.execution_options(isolation_level="READ COMMITTED")
            # All at once and in one order, so that two batches cannot deadlock.
            db.execute(
                _LOCK, {"keys": sorted(map(_key, subjects)), "idle": f"{self.idle_seconds}s"}
            )

    def _explain(self, error: sa.exc.DBAPIError) -> StoreError:
        # The lines after the first may quote a row.
        cause = str(error.orig).partition("\n")[0].rpartition("failed: ")[2].rstrip(".")
        cause = " ".join(cause.split())
        code = getattr(error.orig, "sqlstate", None) or ""
        if not code and _REFUSED.search(cause):
            return StoreError(
                f"The database {self.name} refused the connection: {cause}. Check the user, the "
                "password and the database's name in MCP_SWARMS_DATABASE_URL."
            )
        is_transient = isinstance(error, sa.exc.OperationalError) and code[:2] != "54"
        remedy = _REMEDIES.get(code)
        # After a fail-over, the old primary is read-only until its address moves.
        if is_transient or error.connection_invalidated or code == "25006":
            remedy = remedy or "Check that it is running, and MCP_SWARMS_DATABASE_URL"
            return StoreUnavailableError(
                f"The database {self.name} is not available: {cause}. {remedy}."
            )
        return StoreError(
            f"The database {self.name} gave an error: {cause}. {remedy or 'See its log'}."
        )


def _key(subject: str) -> int:
    digest = hashlib.blake2b(subject.encode(), digest_size=8).digest()
    return int.from_bytes(digest, signed=True)
