"""Named locks that all workers respect, and that free themselves when their holder dies."""

import asyncio
import secrets
import sqlite3
import time
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager, suppress

from service.store.connections import Connection
from service.store.connections.sqlite import SqliteConnection
from service.store.errors import Cause, StoreUnavailableError

LEASE_SECONDS = 5.0  # how long a killed holder keeps others waiting
RENEWALS_PER_LEASE = 4  # so that a lease outlasts a few slow renewals
RETRY_SECONDS = 0.02

SQLITE_TABLE = "CREATE TABLE leases (name TEXT PRIMARY KEY, holder TEXT, taken REAL) WITHOUT ROWID"

# A full Redis lets a script go on once it has deleted, and an erasure must work there too.
_TAKE = """
for _, key in ipairs(KEYS) do
  if (redis.call('GET', key) or ARGV[1]) ~= ARGV[1] then return 0 end
end
redis.call('DEL', unpack(KEYS))
for _, key in ipairs(KEYS) do redis.call('SET', key, ARGV[1], 'PX', ARGV[2]) end
return 1
"""

_RELEASE = """
for _, key in ipairs(KEYS) do
  if redis.call('GET', key) == ARGV[1] then redis.call('DEL', key) end
end
return 0
"""


@asynccontextmanager
async def leased(
    connection: Connection, names: Iterable[str], *, wait: float
) -> AsyncIterator[None]:
    """Hold all the names, after waiting up to `wait` seconds for their present holders."""
    wanted, holder = list(names), secrets.token_hex(8)
    deadline = time.monotonic() + wait
    while not await _take(connection, wanted, holder):
        if time.monotonic() > deadline:
            raise StoreUnavailableError("another request is changing the same data", Cause.LOCKED)
        await asyncio.sleep(RETRY_SECONDS)
    finished = asyncio.Event()

    async def renew() -> None:
        while not finished.is_set():
            try:
                await asyncio.wait_for(finished.wait(), LEASE_SECONDS / RENEWALS_PER_LEASE)
            except TimeoutError:
                with suppress(StoreUnavailableError):
                    await _take(connection, wanted, holder)

    renewing = asyncio.create_task(renew())
    try:
        yield
    finally:
        finished.set()
        await renewing
        with suppress(StoreUnavailableError):  # then it runs out by itself
            await _release(connection, wanted, holder)


async def _take(connection: Connection, names: Sequence[str], holder: str) -> bool:
    """Take or renew all of the names, or none."""

    def take(db: sqlite3.Connection) -> bool:
        now = time.time()
        # A lease from the future was taken under a wrong clock, and must not last until then.
        db.execute("DELETE FROM leases WHERE abs(? - taken) > ?", (now, LEASE_SECONDS))
        query = "SELECT 1 FROM leases WHERE name = ? AND holder != ?"
        if any(db.execute(query, (name, holder)).fetchone() for name in names):
            return False
        db.executemany("REPLACE INTO leases VALUES (?, ?, ?)", [(n, holder, now) for n in names])
        return True

    if isinstance(connection, SqliteConnection):
        return await connection.write(take)
    keys = [connection.key("leases", name) for name in names]
    return bool(await connection.write(_TAKE, keys, holder, round(LEASE_SECONDS * 1000)))


async def _release(connection: Connection, names: Sequence[str], holder: str) -> None:
    if isinstance(connection, SqliteConnection):
        await connection.execute("DELETE FROM leases WHERE holder = ?", holder)
    else:
        await connection.write(_RELEASE, [connection.key("leases", n) for n in names], holder)
