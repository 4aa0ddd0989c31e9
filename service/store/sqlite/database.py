"""The SQLite file: its tables, and transactions that stay off the event loop."""

import asyncio
import sqlite3
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from typing import TypeVar

from models.core.errors import ConfigError
from service.store.backend import FORMAT, StoreUnavailableError, check_format

T = TypeVar("T")
Work = Callable[[sqlite3.Connection], T]

SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS events (
    id INTEGER PRIMARY KEY,
    user_id TEXT NOT NULL, item_id TEXT NOT NULL, event_type TEXT NOT NULL, event_name TEXT,
    timestamp REAL NOT NULL, order_id TEXT, quantity REAL, event_id TEXT, recommendation_id TEXT,
    received REAL NOT NULL, counted INTEGER NOT NULL
);
CREATE INDEX IF NOT EXISTS history ON events (user_id, timestamp);
CREATE UNIQUE INDEX IF NOT EXISTS same_event ON events (user_id, item_id, event_type, event_id);
CREATE UNIQUE INDEX IF NOT EXISTS same_order ON events (user_id, item_id, event_type, order_id)
    WHERE order_id IS NOT NULL;
CREATE TABLE IF NOT EXISTS links (guest TEXT PRIMARY KEY, customer TEXT NOT NULL, time REAL);
CREATE INDEX IF NOT EXISTS guests ON links (customer, time);
CREATE TABLE IF NOT EXISTS erasures (digest TEXT PRIMARY KEY, time REAL) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS items (serial INTEGER PRIMARY KEY, item_id TEXT UNIQUE, record TEXT);
CREATE TABLE IF NOT EXISTS trends (item_id TEXT PRIMARY KEY, heat REAL) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS hottest ON trends (heat);
CREATE TABLE IF NOT EXISTS vectors (key TEXT PRIMARY KEY, time REAL, vector TEXT);
CREATE TABLE IF NOT EXISTS marks (name TEXT PRIMARY KEY, value);
INSERT OR IGNORE INTO marks VALUES ('epoch', hex(randomblob(8)));
PRAGMA user_version = {FORMAT};
COMMIT;
"""


class Database:
    """Reads have a thread of their own, so they never queue behind a write that awaits the lock."""

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            with closing(sqlite3.connect(path, timeout=30, isolation_level=None)) as db:
                if found := db.execute("PRAGMA user_version").fetchone()[0]:
                    check_format(found, str(path))
                else:
                    db.execute("PRAGMA journal_mode = WAL")
                    db.executescript(SCHEMA)
            self._reader, self._writer = (
                _Connection(path, "DEFERRED"),
                _Connection(path, "IMMEDIATE"),
            )
        except sqlite3.Error as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                raise StoreUnavailableError(f"the store {path} is locked") from error
            raise ConfigError(
                f"cannot open the store {path.absolute()}: {error}. Set TANDEM_STORE_URL to "
                "sqlite:///relative/file.db or sqlite:////absolute/file.db, in a writable folder"
            ) from error

    async def read(self, work: Work[T]) -> T:
        return await self._reader.run(work)

    async def write(self, work: Work[T]) -> T:
        return await self._writer.run(work)

    async def scrub(self) -> None:
        """Empty the write-ahead log, which still holds the bytes of deleted rows."""

        def checkpoint() -> None:
            # While another process is reading, later writes overwrite the log instead.
            with suppress(sqlite3.Error), closing(sqlite3.connect(self._path, timeout=0.2)) as db:
                db.execute("PRAGMA wal_checkpoint(TRUNCATE)")

        await asyncio.to_thread(checkpoint)

    def close(self) -> None:
        self._reader.close()
        self._writer.close()


class _Connection:
    """One connection, used by one thread."""

    def __init__(self, path: Path, locking: str) -> None:
        self._begin = f"BEGIN {locking}"
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="sqlite")
        self._db = sqlite3.connect(path, timeout=5, isolation_level=None, check_same_thread=False)
        self._db.execute("PRAGMA synchronous = FULL")
        self._db.execute("PRAGMA secure_delete = ON")

    async def run(self, work: Work[T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._thread, self._transact, work)

    def _transact(self, work: Work[T]) -> T:
        try:
            with self._db:
                self._db.execute(self._begin)
                return work(self._db)
        except sqlite3.OperationalError as error:
            raise StoreUnavailableError(f"the SQLite store failed: {error}") from error

    def close(self) -> None:
        self._thread.shutdown()
        self._db.close()
