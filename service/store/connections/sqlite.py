"""The default store: one SQLite file, with transactions that stay off the event loop.

All SQL must run on SQLite 3.34, which RHEL 9 has. That rules out RETURNING, and an ON CONFLICT
that does not name its columns.
"""

import asyncio
import json
import os
import shutil
import sqlite3
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeVar

from models.core.errors import ConfigError
from service.store.connections.call_thread import CallThread
from service.store.errors import Cause, Health, StoreUnavailableError

T = TypeVar("T")
Work = Callable[[sqlite3.Connection], T]

MIN_LOCK_WAIT = 2  # seconds; several workers and an import take turns at one write lock
PAGE = 5000  # rows that one transaction of a long job reads or deletes
NEARLY_FULL = 1 << 20  # free bytes under which an I/O error is put down to a full disk

_CAUSES = {
    sqlite3.SQLITE_BUSY: Cause.LOCKED,
    sqlite3.SQLITE_PROTOCOL: Cause.LOCKED,
    sqlite3.SQLITE_FULL: Cause.FULL,
    sqlite3.SQLITE_READONLY: Cause.READ_ONLY,
    sqlite3.SQLITE_PERM: Cause.READ_ONLY,
    sqlite3.SQLITE_CANTOPEN: Cause.MISSING,
    sqlite3.SQLITE_CORRUPT: Cause.DAMAGED,
    sqlite3.SQLITE_NOTADB: Cause.DAMAGED,
    sqlite3.SQLITE_IOERR: Cause.UNREACHABLE,
}


class SqliteConnection:
    """Runs functions of a `sqlite3.Connection`, each in a transaction of its own.

    Reads have their own thread, so they never queue behind a write that waits for the lock.
    """

    def __init__(self, path: Path, timeout: float) -> None:
        self.address = str(path)
        self.health = Health()
        self._path = path.resolve()
        self._lock_wait = max(timeout, MIN_LOCK_WAIT)
        self._reader = _Thread(path, self._lock_wait)
        self._writer = _Thread(path, self._lock_wait)
        self._files = self._files_on_disk()

    @classmethod
    async def open(cls, path: Path, timeout: float) -> Self:
        try:
            return await asyncio.to_thread(cls, path, timeout)
        except sqlite3.Error as error:
            if (cause := _cause(error, path)) in (Cause.LOCKED, Cause.FULL, Cause.UNREACHABLE):
                raise _unavailable(path, cause, error) from error
            raise ConfigError(
                f"cannot open the store {path.absolute()}: {error}. Set TANDEM_STORE_URL to "
                "sqlite:///relative/file.db or sqlite:////absolute/file.db, in a writable folder"
            ) from error

    async def read(self, work: Work[T]) -> T:
        return await self._run(work, writing=False)

    async def write(self, work: Work[T]) -> T:
        return await self._run(work, writing=True)

    async def execute(self, statement: str, *values: str | float) -> int:
        """Write with one statement, and return the number of rows that it changed."""
        return await self.write(lambda db: db.execute(statement, values).rowcount)

    async def pages(self, table: str, key: str, columns: str) -> AsyncIterator[list[Any]]:
        """A whole table as rows of its key and the columns. Each page is a short read."""

        def page(after: Sequence[Any], db: sqlite3.Connection) -> list[Any]:
            start = f"WHERE {key} > ?" if after else ""
            query = f"SELECT {key}, {columns} FROM {table} {start} ORDER BY {key} LIMIT {PAGE}"
            return db.execute(query, after).fetchall()

        last_key: Sequence[Any] = ()
        while rows := await self.read(partial(page, last_key)):
            yield rows
            last_key = rows[-1][:1]

    async def delete_oldest(
        self, table: str, key: str, age_column: str, *, up_to: float, keep: int, count: str = ""
    ) -> None:
        """Delete the rows whose indexed column is at most `up_to`, and all but the `keep` highest.

        It works in pages, so that other writers get their turn. `count` is a query for the
        table's number of rows, where there is a quicker one than counting them.
        """
        count = count or f"SELECT count(*) FROM {table}"
        # Both statements count afresh, since several workers may be doing this at once.
        too_old = f"SELECT 1 FROM {table} WHERE {age_column} <= ?1 LIMIT {PAGE}"
        surplus = f"max(({count}) - ?2, (SELECT count(*) FROM ({too_old})))"
        delete = (
            f"DELETE FROM {table} WHERE {key} IN (SELECT {key} FROM {table}"
            f" ORDER BY {age_column}, {key} LIMIT min({surplus}, {PAGE}))"
        )

        def any_surplus(db: sqlite3.Connection) -> bool:
            return bool(db.execute(f"SELECT {surplus}", (up_to, keep)).fetchone()[0])

        while await self.read(any_surplus):
            await self.execute(delete, up_to, keep)

    async def _run(self, work: Work[T], *, writing: bool) -> T:
        thread = self._writer if writing else self._reader
        # Counted from now, so that the calls in the queue do not each wait the whole time in turn.
        deadline = time.monotonic() + self._lock_wait

        def transact() -> T:
            wait = max(deadline - time.monotonic(), 0)
            try:
                if writing:
                    thread.db.execute(f"PRAGMA busy_timeout = {round(wait * 1000)}")
                with thread.db:
                    thread.db.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
                    result = work(thread.db)
            except sqlite3.Error as error:
                if cause := _cause(error, self._path):
                    raise _unavailable(self._path, cause, error) from error
                raise
            # SQLite goes on using a deleted file, and what it writes there is lost at exit.
            if self._files_on_disk() != self._files:
                detail = "its files were deleted or replaced; restart Tandem"
                raise _unavailable(self._path, Cause.MISSING, detail)
            return result

        try:
            result = await thread.calls.run(transact)
        except StoreUnavailableError as error:
            self.health.failed(error, writing=writing)
            raise
        self.health.succeeded(writing=writing)
        return result

    def _files_on_disk(self) -> tuple[int | None, int | None]:
        return _inode(str(self._path)), _inode(f"{self._path}-wal")

    async def empty_log(self) -> None:
        """Empty the write-ahead log, which still holds the bytes of deleted rows."""

        def checkpoint() -> None:
            # While another process is reading, later writes overwrite the log instead.
            uri = f"{self._path.as_uri()}?mode=rw"
            with suppress(sqlite3.Error), closing(sqlite3.connect(uri, 0.2, uri=True)) as db:
                db.execute("PRAGMA wal_checkpoint(TRUNCATE)")

        await asyncio.to_thread(checkpoint)

    async def close(self) -> None:
        for thread in (self._reader, self._writer):
            await asyncio.to_thread(thread.close)


class _Thread:
    """One `sqlite3.Connection`, and the one thread that uses it."""

    def __init__(self, path: Path, lock_wait: float) -> None:
        self.db = sqlite3.connect(path, lock_wait, isolation_level=None, check_same_thread=False)
        self.calls = CallThread("sqlite")
        try:
            self._use_write_ahead_log(time.monotonic() + lock_wait)
            self.db.execute("PRAGMA synchronous = FULL")
            self.db.execute("PRAGMA secure_delete = ON")
            self.db.execute("PRAGMA user_version")  # the first read makes the log's file
        except BaseException:
            self.close()
            raise

    def _use_write_ahead_log(self, deadline: float) -> None:
        # When workers make a new file together, SQLite refuses this at once instead of waiting.
        while True:
            try:
                self.db.execute("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)

    def close(self) -> None:
        self.calls.close()
        self.db.close()


def _inode(path: str) -> int | None:
    try:
        return os.stat(path).st_ino  # noqa: PTH116  # it runs twice in every transaction
    except OSError:
        return None


def _cause(error: sqlite3.Error, path: Path) -> Cause | None:
    """None for an error that is no outage, such as a mistake in a query."""
    primary_code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    if primary_code == sqlite3.SQLITE_IOERR:
        with suppress(OSError):
            if shutil.disk_usage(path.parent).free < NEARLY_FULL:
                return Cause.FULL
    return _CAUSES.get(primary_code)


def _unavailable(path: Path, cause: Cause, detail: object) -> StoreUnavailableError:
    return StoreUnavailableError(f"the store {path} is {cause}: {detail}", cause)


def placeholders(count: int, each: str = "?") -> str:
    return ", ".join([each] * count)


def fetch_rows(
    db: sqlite3.Connection, columns: str, query: str, values: Sequence[str | float]
) -> list[Any]:
    """The columns of a query's rows, in no particular order.

    Python gives up its lock at every row that SQLite steps over, and a busy worker is slow to
    hand it back. So the rows come out as one JSON value.
    """
    as_json = f"SELECT json_group_array(json_array({columns})) FROM ({query})"
    rows: list[Any] = json.loads(db.execute(as_json, values).fetchone()[0])
    return rows
