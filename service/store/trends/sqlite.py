"""Live counts in SQLite."""

from collections.abc import Mapping
from sqlite3 import Connection

from service.store.connections.sqlite import SqliteConnection, fetch_rows, placeholders
from service.store.trends.protocol import MAX_TRENDS, combined_score

TABLES = (
    "CREATE TABLE IF NOT EXISTS trends (item_id TEXT PRIMARY KEY, heat REAL) WITHOUT ROWID",
    "CREATE INDEX IF NOT EXISTS hottest ON trends (heat)",
)


class SqliteTrends:
    def __init__(self, connection: SqliteConnection) -> None:
        self._connection = connection

    async def add(self, heat: Mapping[str, float], half_life: float) -> None:
        def write(db: Connection) -> None:
            query = f"SELECT * FROM trends WHERE item_id IN ({placeholders(len(heat))})"
            totals = dict(heat)
            for item_id, earlier in db.execute(query, list(heat)):
                totals[item_id] = combined_score(earlier, heat[item_id], half_life)
            db.executemany("REPLACE INTO trends VALUES (?, ?)", totals.items())

        await self._connection.write(write)

    async def top(self, limit: int) -> list[tuple[str, float]]:
        source = "SELECT * FROM trends ORDER BY heat DESC LIMIT ?"
        rows = await self._connection.read(
            lambda db: fetch_rows(db, "item_id, heat", source, [limit])
        )
        return [(item_id, heat) for item_id, heat in rows]

    async def sweep(self) -> None:
        await self._connection.execute(
            "DELETE FROM trends WHERE item_id IN"
            f" (SELECT item_id FROM trends ORDER BY heat DESC LIMIT -1 OFFSET {MAX_TRENDS})"
        )
