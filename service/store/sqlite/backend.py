"""The SQLite back end: its users, and what the whole shop shares.

Python gives up its lock at every row that SQLite steps over, and a busy worker is slow to hand
it back. So batches go in and out as one JSON value.
"""

import asyncio
import json
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from sqlite3 import Connection
from typing import Any, Self

from service.store.backend import MAX_TRENDS, VECTOR_SECONDS, Changes, Cursor, Retention
from service.store.sqlite.database import Database
from service.store.sqlite.users import SqliteUsers
from service.store.trends import combined_heat


class SqliteBackend(SqliteUsers):
    @classmethod
    async def open(cls, path: Path, retention: Retention) -> Self:
        return cls(await asyncio.to_thread(Database, path), retention)

    async def close(self) -> None:
        await asyncio.to_thread(self._database.close)

    async def sweep(self, now: float) -> None:
        await super().sweep(now)
        await self._execute("DELETE FROM vectors WHERE time <= ?", now - VECTOR_SECONDS)
        await self._execute(
            "DELETE FROM trends WHERE item_id IN"
            f" (SELECT item_id FROM trends ORDER BY heat DESC LIMIT -1 OFFSET {MAX_TRENDS})"
        )

    async def read_items(self, item_ids: Sequence[str]) -> list[tuple[int, str]]:
        found = await self._database.read(lambda db: _stored(db, item_ids))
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
                db.execute(f"REPLACE INTO items VALUES {_marks('(?, ?, ?)', sum(wins))}", values)
            return wins

        return await self._database.write(write)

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

        return await self._database.read(read)

    async def mark(self, name: str, time: float = 0) -> float:
        upsert = (
            "INSERT INTO marks VALUES (?, ?)"
            " ON CONFLICT DO UPDATE SET value = max(value, excluded.value) RETURNING value"
        )
        rows = await self._database.write(lambda db: db.execute(upsert, (name, time)).fetchall())
        return float(rows[0][0])

    async def add_heat(self, heat: Mapping[str, float], half_life: float) -> None:
        def write(db: Connection) -> None:
            query = f"SELECT * FROM trends WHERE item_id IN ({_marks('?', len(heat))})"
            totals = dict(heat)
            for item_id, earlier in db.execute(query, list(heat)):
                totals[item_id] = combined_heat(earlier, heat[item_id], half_life)
            db.executemany("REPLACE INTO trends VALUES (?, ?)", totals.items())

        await self._database.write(write)

    async def hottest(self, limit: int) -> list[tuple[str, float]]:
        source = "SELECT * FROM trends ORDER BY heat DESC LIMIT ?"
        rows = await self._database.read(lambda db: _rows(db, "item_id, heat", source, [limit]))
        return [(item_id, heat) for item_id, heat in rows]

    async def read_vectors(self, keys: Sequence[str]) -> list[str | None]:
        source = f"SELECT * FROM vectors WHERE key IN ({_marks('?', len(keys))})"
        found = dict(await self._database.read(lambda db: _rows(db, "key, vector", source, keys)))
        return [found.get(key) for key in keys]

    async def write_vectors(self, vectors: Mapping[str, str], now: float) -> None:
        values = [value for key, vector in vectors.items() for value in (key, now, vector)]
        await self._execute(
            f"REPLACE INTO vectors VALUES {_marks('(?, ?, ?)', len(vectors))}", *values
        )


def _marks(placeholder: str, count: int) -> str:
    return ", ".join([placeholder] * count)


def _rows(db: Connection, columns: str, source: str, values: Sequence[str | int]) -> list[Any]:
    """In no particular order."""
    query = f"SELECT json_group_array(json_array({columns})) FROM ({source})"
    rows: list[Any] = json.loads(db.execute(query, values).fetchone()[0])
    return rows


def _items(db: Connection, condition: str, values: Sequence[str | int]) -> list[Any]:
    source = f"SELECT * FROM items WHERE {condition}"
    return sorted(_rows(db, "serial, item_id, record", source, values))


def _stored(db: Connection, item_ids: Sequence[str]) -> dict[str, tuple[int, str]]:
    rows = _items(db, f"item_id IN ({_marks('?', len(item_ids))})", item_ids)
    return {item_id: (serial, record) for serial, item_id, record in rows}
