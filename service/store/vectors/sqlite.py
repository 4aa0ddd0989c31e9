"""Text vectors in SQLite."""

from collections.abc import AsyncIterator, Mapping, Sequence

from service.store.connections.sqlite import SqliteConnection, fetch_rows, placeholders
from service.store.vectors.protocol import VECTOR_SECONDS

TABLES = ("CREATE TABLE IF NOT EXISTS vectors (key TEXT PRIMARY KEY, time REAL, vector TEXT)",)


class SqliteVectors:
    def __init__(self, connection: SqliteConnection) -> None:
        self._connection = connection

    async def read(self, keys: Sequence[str]) -> list[str | None]:
        source = f"SELECT * FROM vectors WHERE key IN ({placeholders(len(keys))})"
        found = dict(
            await self._connection.read(lambda db: fetch_rows(db, "key, vector", source, keys))
        )
        return [found.get(key) for key in keys]

    async def write(self, vectors: Mapping[str, str], now: float) -> None:
        values = [value for key, vector in vectors.items() for value in (key, now, vector)]
        await self._connection.execute(
            f"REPLACE INTO vectors VALUES {placeholders(len(vectors), '(?, ?, ?)')}", *values
        )

    async def pages(self) -> AsyncIterator[list[tuple[str, str]]]:
        async for page in self._connection.pages("vectors", "key", "vector"):
            yield page

    async def sweep(self, now: float) -> None:
        await self._connection.execute("DELETE FROM vectors WHERE time <= ?", now - VECTOR_SECONDS)
