"""Experiments' participants in SQLite."""

import json
from collections import Counter
from collections.abc import AsyncIterator, Sequence
from functools import partial
from sqlite3 import Connection

from service.store.connections.sqlite import PAGE, SqliteConnection, fetch_rows
from service.store.experiments.protocol import Buyer, Change

TABLES = (
    "CREATE TABLE participants (run TEXT, key TEXT, record TEXT NOT NULL,"
    " variant TEXT, orders INTEGER, revenue REAL, PRIMARY KEY (run, key)) WITHOUT ROWID",
    "CREATE INDEX experiment_buyers ON participants (run, variant, orders, revenue)"
    " WHERE orders IS NOT NULL",
    "CREATE TABLE participant_counts (run TEXT, name TEXT, shoppers INTEGER NOT NULL,"
    " PRIMARY KEY (run, name)) WITHOUT ROWID",
    "CREATE TABLE experiment_runs (run TEXT PRIMARY KEY) WITHOUT ROWID",
)

# One statement for the whole batch: Python gives up its lock at each, and gets it back slowly.
_REPLACE = "REPLACE INTO participants SELECT ?, {} FROM json_each(?)".format(
    ", ".join(f"json_extract(value, '$[{place}]')" for place in range(2 + len(Buyer._fields)))
)
_COUNT = (
    "INSERT INTO participant_counts VALUES (?, ?, ?)"
    " ON CONFLICT (run, name) DO UPDATE SET shoppers = shoppers + excluded.shoppers"
)


class SqliteParticipants:
    def __init__(self, connection: SqliteConnection) -> None:
        self._connection = connection

    async def read(self, run: str, keys: Sequence[str]) -> list[str | None]:
        return await self._connection.read(lambda db: _read(db, run, keys))

    async def swap(self, run: str, changes: Sequence[Change], *, erasing: bool) -> bool:
        counts = Counter(change.group_after for change in changes)
        counts.subtract(change.group_before for change in changes)
        rows = json.dumps([(change.key, change.after, *(change.buyer or ())) for change in changes])

        def write(db: Connection) -> bool:
            if _read(db, run, [c.key for c in changes]) != [c.before for c in changes]:
                return False
            db.execute("INSERT OR IGNORE INTO experiment_runs VALUES (?)", [run])
            db.execute(_REPLACE, [run, rows])
            db.executemany(_COUNT, [(run, name, n) for name, n in counts.items() if name and n])
            return True

        return await self._connection.write(write)

    async def counts(self, run: str) -> dict[str, int]:
        query = "SELECT name, shoppers FROM participant_counts WHERE run = ?"
        return dict(await self._connection.read(lambda db: db.execute(query, [run]).fetchall()))

    async def buyers(self, run: str) -> list[Buyer]:
        columns = ", ".join(Buyer._fields)
        query = f"SELECT {columns} FROM participants WHERE run = ? AND orders IS NOT NULL"
        rows = await self._connection.read(lambda db: fetch_rows(db, columns, query, [run]))
        return [Buyer(*row) for row in rows]

    async def records(self, run: str) -> AsyncIterator[dict[str, str]]:
        query = f"SELECT * FROM participants WHERE run = ? AND key > ? ORDER BY key LIMIT {PAGE}"
        page = partial(fetch_rows, columns="key, record", query=query)
        last = ""
        while rows := dict(await self._connection.read(partial(page, values=[run, last]))):
            yield rows
            last = max(rows)

    async def runs(self) -> list[str]:
        query = "SELECT run FROM experiment_runs"
        return await self._connection.read(lambda db: [run for (run,) in db.execute(query)])

    async def drop(self, run: str) -> None:
        page = f"SELECT key FROM participants WHERE run = ?1 LIMIT {PAGE}"
        delete = f"DELETE FROM participants WHERE run = ?1 AND key IN ({page})"
        while await self._connection.execute(delete, run):
            pass
        for table in ("participant_counts", "experiment_runs"):
            await self._connection.execute(f"DELETE FROM {table} WHERE run = ?", run)


def _read(db: Connection, run: str, keys: Sequence[str]) -> list[str | None]:
    wanted = "SELECT value FROM json_each(?)"
    query = f"SELECT key, record FROM participants WHERE run = ? AND key IN ({wanted})"
    found = dict(fetch_rows(db, "key, record", query, [run, json.dumps(keys)]))
    return [found.get(key) for key in keys]
