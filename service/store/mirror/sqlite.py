"""The mirror in SQLite."""

from collections.abc import AsyncIterator, Mapping, Sequence

from pydantic_core import to_json

from service.store.connections.sqlite import PAGE, SqliteConnection, fetch_rows, placeholders

TABLES = (
    "CREATE TABLE mirror (key TEXT PRIMARY KEY, text TEXT NOT NULL, expires REAL)",
    "CREATE INDEX mirror_expiry ON mirror (expires) WHERE expires IS NOT NULL",
)


class SqliteMirror:
    def __init__(self, connection: SqliteConnection) -> None:
        self._connection = connection

    async def read(self, keys: Sequence[str]) -> list[str | None]:
        source = f"SELECT * FROM mirror WHERE key IN ({placeholders(len(keys))})"
        rows = await self._connection.read(lambda db: fetch_rows(db, "key, text", source, keys))
        return list(map(dict(rows).get, keys))

    async def write(self, texts: Mapping[str, str], now: float, life: float | None) -> None:
        # One statement, since a busy worker is slow to hand Python's lock back after each.
        statement = "REPLACE INTO mirror SELECT key, value, ? FROM json_each(?)"
        values = life and now + life, to_json(texts).decode()
        await self._connection.write(lambda db: db.execute(statement, values).rowcount)

    def pages(self) -> AsyncIterator[list[tuple[str, str]]]:
        return self._connection.pages("mirror", "key", "text")

    async def sweep(self, now: float) -> None:
        expired = f"SELECT key FROM mirror WHERE expires <= ? LIMIT {PAGE}"
        while await self._connection.read(lambda db: db.execute(expired, [now]).fetchone()):
            await self._connection.execute(f"DELETE FROM mirror WHERE key IN ({expired})", now)
