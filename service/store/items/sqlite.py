"""The catalogue in SQLite."""

import time
from collections.abc import Sequence
from sqlite3 import Connection
from typing import Any

from service.store.connections.sqlite import SqliteConnection, fetch_rows, placeholders
from service.store.items.protocol import Changes, Cursor

TABLES = (
    "CREATE TABLE IF NOT EXISTS items"
    " (serial INTEGER PRIMARY KEY, item_id TEXT UNIQUE, record TEXT)",
    "CREATE TABLE IF NOT EXISTS marks (name TEXT PRIMARY KEY, value)",
    "INSERT OR IGNORE INTO marks VALUES ('epoch', hex(randomblob(8)))",
)


class SqliteItems:
    def __init__(self, connection: SqliteConnection) -> None:
        self._connection = connection

    async def read_items(self, item_ids: Sequence[str]) -> list[tuple[int, str]]:
        found = await self._connection.read(lambda db: _stored(db, item_ids))
        return [found.get(item_id, (0, "")) for item_id in item_ids]

    async def swap_items(self, writes: Sequence[tuple[str, int, str]]) -> list[bool]:
        def write(db: Connection) -> list[bool]:
            found = _stored(db, [item_id for item_id, *_ in writes])
            wins = [found.get(item_id, [0])[0] == serial for item_id, serial, _ in writes]
            (last,) = db.execute("SELECT coalesce(max(serial), 0) FROM items").fetchone()
            # Serials follow the clock, so a store restored from a backup does not reuse them.
            first = max(last + 1, time.time_ns() // 1000)
            values: list[str | int] = []
            for offset, (item_id, _, record) in enumerate(writes):
                values += (first + offset, item_id, record) if wins[offset] else ()
            if values:
                db.execute(
                    f"REPLACE INTO items VALUES {placeholders(sum(wins), '(?, ?, ?)')}", values
                )
            return wins

        return await self._connection.write(write)

    async def item_changes(self, cursor: Cursor, limit: int) -> Changes:
        def read(db: Connection) -> Changes:
            epoch, witness = db.execute(
                "SELECT value, coalesce((SELECT serial FROM items WHERE item_id = ?), 0)"
                " FROM marks WHERE name = 'epoch'",
                [cursor.item_id],
            ).fetchone()
            lost = cursor.serial > 0 and (epoch != cursor.epoch or witness < cursor.serial)
            start = Cursor() if lost else cursor
            rows = _items(db, "serial > ? ORDER BY serial LIMIT ?", [start.serial, limit])
            end = Cursor(epoch, *rows[-1][:2]) if rows else start
            return Changes([record for *_, record in rows], end, lost)

        return await self._connection.read(read)

    async def mark(self, name: str, time: float = 0) -> float:
        if time:
            await self._connection.execute(
                "INSERT INTO marks VALUES (?, ?)"
                " ON CONFLICT (name) DO UPDATE SET value = max(value, excluded.value)",
                name,
                time,
            )
        query = "SELECT value FROM marks WHERE name = ?"
        row = await self._connection.read(lambda db: db.execute(query, [name]).fetchone())
        return float(row[0]) if row else 0


def _items(db: Connection, condition: str, values: Sequence[str | int]) -> list[Any]:
    source = f"SELECT * FROM items WHERE {condition}"
    return sorted(fetch_rows(db, "serial, item_id, record", source, values))


def _stored(db: Connection, item_ids: Sequence[str]) -> dict[str, tuple[int, str]]:
    rows = _items(db, f"item_id IN ({placeholders(len(item_ids))})", item_ids)
    return {item_id: (serial, record) for serial, item_id, record in rows}
