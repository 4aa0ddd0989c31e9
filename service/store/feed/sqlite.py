"""The feed in SQLite."""

import json
from collections.abc import Sequence
from sqlite3 import Connection

from service.store.connections.sqlite import PAGE, SqliteConnection, fetch_rows
from service.store.feed.protocol import Change, Edit, Page

TABLES = (
    "CREATE TABLE feed (version INTEGER PRIMARY KEY, shopper TEXT NOT NULL UNIQUE,"
    " size INTEGER NOT NULL, record TEXT NOT NULL)",
    "CREATE INDEX feed_sizes ON feed (version, size)",  # so that a sweep reads no record
)

_ENDS = "SELECT (SELECT min(version) FROM feed), (SELECT max(version) FROM feed)"
# Each with the sum of the sizes before it.
_OLDEST = (
    "SELECT version, sum(size) OVER (ORDER BY version) - size AS sooner"
    f" FROM (SELECT version, size FROM feed ORDER BY version LIMIT {PAGE})"
)
_OF_SHOPPERS = "SELECT * FROM feed WHERE shopper IN (SELECT value FROM json_each(?))"


class SqliteFeed:
    def __init__(self, connection: SqliteConnection) -> None:
        self._connection = connection

    async def update(
        self, shoppers: Sequence[str], edit: Edit, version: int, *, even_if_full: bool
    ) -> None:
        def write(db: Connection) -> None:
            found = fetch_rows(db, "shopper, record", _OF_SHOPPERS, [json.dumps(shoppers)])
            edited = edit(dict.fromkeys(shoppers, "") | dict(found))
            first = max(version, (db.execute(_ENDS).fetchone()[1] or 0) + 1)
            rows = [
                (n, key, new.size, new.text) for n, (key, new) in enumerate(edited.items(), first)
            ]
            # One statement, since Python gives up its lock at each.
            db.execute(
                "REPLACE INTO feed SELECT json_extract(value, '$[0]'), json_extract(value, '$[1]'),"
                " json_extract(value, '$[2]'), json_extract(value, '$[3]') FROM json_each(?)",
                [json.dumps(rows)],
            )

        await self._connection.write(write)

    async def changes(self, after: int, limit: int) -> Page:
        def read(db: Connection) -> Page:
            query = "SELECT * FROM feed WHERE version > ? ORDER BY version LIMIT ?"
            rows = fetch_rows(db, "shopper, version, record", query, [after, limit])
            oldest, newest = db.execute(_ENDS).fetchone()
            changes = sorted(map(Change._make, rows), key=lambda change: change.version)
            return Page(changes, oldest or 0, newest or 0)

        return await self._connection.read(read)

    async def trim(self, expired: int, limit: int) -> None:
        def last_to_go(db: Connection) -> int | None:
            excess = db.execute("SELECT total(size) FROM feed").fetchone()[0] - limit
            query = f"SELECT max(version) FROM ({_OLDEST}) WHERE sooner < ? OR version <= ?"
            last: int | None = db.execute(query, [excess, expired]).fetchone()[0]
            return last

        while last := await self._connection.read(last_to_go):
            await self._connection.execute("DELETE FROM feed WHERE version <= ?", last)
