"""The conversations in one home folder, which several processes may share."""

from collections.abc import Sequence
from pathlib import Path

from sqlalchemy import Connection

from mcp_swarms.core.conversation import Message
from mcp_swarms.core.journal import Entry
from mcp_swarms.store import reading, writing
from mcp_swarms.store.database import Database
from mcp_swarms.store.locks import Locks
from mcp_swarms.store.records import INTERRUPTED, Request, Snapshot, Status, StoredRun, Summary

FILE_NAME = "swarms.db"


class Store:
    """Whatever it returns shows a run whose process has died as `interrupted`."""

    def __init__(self, home: Path) -> None:
        self._database = Database(home / FILE_NAME)
        self._read, self._write = self._database.read, self._database.write
        self.locks = Locks(home / "locks")

    def close(self) -> None:
        self._database.close()

    async def check(self) -> str:
        """What the store is, once it has proved whole and writable."""
        return await self._database.check()

    async def begin_run(
        self, run: StoredRun, journal: Sequence[Entry], request: Request | None
    ) -> bool:
        return await self._write(lambda db: writing.begin_run(db, run, journal, request))

    async def save_run(self, run: StoredRun, journal: Sequence[Entry] = ()) -> None:
        await self._write(lambda db: writing.save_run(db, run, journal))

    async def append(self, run: StoredRun, journal: Sequence[Entry]) -> None:
        await self._write(lambda db: writing.append(db, run, journal))

    async def request_cancel(self, conversation_id: str, number: int) -> None:
        await self._write(lambda db: writing.request_cancel(db, conversation_id, number))

    async def delete(self, conversation_id: str) -> None:
        await self._write(lambda db: writing.delete(db, conversation_id))

    # A commit cannot pass an open read. So a run that reads as running while its lock is free
    # has not just finished: its process is gone.

    async def latest(self, owner: str, conversation_id: str) -> tuple[int, Status]:
        """The number and the status of the latest run."""

        def read(db: Connection) -> tuple[int, Status]:
            number, status = reading.latest(db, owner, conversation_id)
            return number, self._true_status(conversation_id, status)

        return await self._read(read)

    async def snapshot(
        self,
        owner: str,
        conversation_id: str,
        number: int | None = None,
        *,
        start: int | None = None,
        most: int | None = None,
        whole_journal: bool = False,
    ) -> Snapshot:
        def read(db: Connection) -> Snapshot:
            found = reading.snapshot(db, owner, conversation_id, number, start, most, whole_journal)
            if self._true_status(conversation_id, found.run.outcome.status) == "interrupted":
                found.run.outcome = INTERRUPTED
            return found

        return await self._read(read)

    async def summaries(
        self, owner: str, query: str, before: tuple[float, str] | None, most: int
    ) -> list[Summary]:
        def read(db: Connection) -> list[Summary]:
            found = reading.summaries(db, owner, query, before, most)
            for summary in found:
                summary.status = self._true_status(summary.conversation_id, summary.status)
            return found

        return await self._read(read)

    async def runs(self, owner: str, conversation_id: str) -> list[StoredRun]:
        return await self._read(lambda db: reading.all_runs(db, owner, conversation_id))

    async def messages_from(
        self, conversation_id: str, start: int, run: int | None = None
    ) -> list[Message]:
        return await self._read(lambda db: reading.messages_from(db, conversation_id, start, run))

    async def whole_conversation(self, conversation_id: str) -> list[Message]:
        return await self._read(lambda db: reading.whole_conversation(db, conversation_id))

    async def ids_starting(self, owner: str, prefix: str, most: int) -> list[str]:
        return await self._read(lambda db: reading.ids_starting(db, owner, prefix, most))

    async def earlier_request(self, owner: str, request_id: str) -> tuple[str, str, int] | None:
        return await self._read(lambda db: reading.earlier_request(db, owner, request_id))

    async def cancel_requests(self, conversation_ids: list[str]) -> list[tuple[str, int]]:
        return await self._read(lambda db: reading.cancel_requests(db, conversation_ids))

    async def changed_elsewhere(self, since: float) -> tuple[list[tuple[str, str]], float]:
        """The owners and ids of what other processes changed, and the moment to ask from next."""
        changes = await self._read(lambda db: reading.changed_since(db, since))
        theirs = [(row.owner, row.id) for row in changes if row.writer != writing.THIS_PROCESS]
        return theirs, max((row.updated_at for row in changes), default=since)

    def _true_status(self, conversation_id: str, status: Status) -> Status:
        died = status == "running" and not self.locks.is_held(conversation_id)
        return "interrupted" if died else status
