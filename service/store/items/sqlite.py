"""The catalogue in SQLite."""

import time
from collections.abc import AsyncIterator, Sequence
from functools import partial
from itertools import chain, compress
from sqlite3 import Connection
from typing import Any

from pydantic_core import to_json

from service.store.connections.sqlite import PAGE, SqliteConnection, fetch_rows, placeholders
from service.store.items.protocol import (
    CLOCK,
    LEDGER,
    Changes,
    Cursor,
    LedgerChangedError,
    StoredItem,
)
from service.store.items.records import ALIASES_MARK

TABLES = (
    "CREATE TABLE IF NOT EXISTS items"
    " (serial INTEGER PRIMARY KEY, item_id TEXT UNIQUE, record TEXT)",
    "CREATE TABLE IF NOT EXISTS marks (name TEXT PRIMARY KEY, value)",
    "INSERT OR IGNORE INTO marks VALUES ('epoch', hex(randomblob(8)))",
)
LAYERS = ("CREATE TABLE item_layers (item_id TEXT PRIMARY KEY, layers TEXT NOT NULL)",)
ALIASES = ("CREATE TABLE item_aliases (item_id TEXT PRIMARY KEY, aliases TEXT NOT NULL)",)

_RECORDS = "items LEFT JOIN item_aliases USING (item_id)"
_RECORD = f"record || ifnull('{ALIASES_MARK}' || aliases, '')"


class SqliteItems:
    def __init__(self, connection: SqliteConnection) -> None:
        self._connection = connection

    async def read_items(self, item_ids: Sequence[str]) -> tuple[list[StoredItem], float]:
        def read(db: Connection) -> tuple[list[StoredItem], float]:
            tables = f"{_RECORDS} LEFT JOIN item_layers USING (item_id)"
            source = f"SELECT * FROM {tables} {_among(item_ids)}"
            columns = f"item_id, serial, {_RECORD}, ifnull(layers, '')"
            rows = fetch_rows(db, columns, source, item_ids)
            found = {row[0]: StoredItem(*row) for row in rows}
            return [found.get(i) or StoredItem(i) for i in item_ids], _mark(db, CLOCK) or 0

        return await self._connection.read(read)

    async def swap_items(self, writes: Sequence[StoredItem], ledger: str | None) -> list[bool]:
        def write(db: Connection) -> list[bool]:
            if ledger is not None:
                _check_ledger(db, ledger)
            item_ids = [item.item_id for item in writes]
            source = f"SELECT * FROM items {_among(item_ids)}"
            serials = dict(fetch_rows(db, "item_id, serial", source, item_ids))
            wins = [serials.get(item.item_id, 0) == item.serial for item in writes]
            if winners := list(compress(writes, wins)):
                _write_items(db, winners)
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
            source = f"SELECT * FROM {_RECORDS} WHERE serial > ? ORDER BY serial LIMIT ?"
            # A record holds no raw line break. The id is that of the row with the last serial.
            lines, *last = db.execute(
                f"SELECT group_concat({_RECORD}, char(10)), max(serial), item_id FROM ({source})",
                [start.serial, limit],
            ).fetchone()
            if lines is None:
                return Changes([], start, lost)
            return Changes(lines.split("\n"), Cursor(epoch, *last), lost)

        return await self._connection.read(read)

    async def items_with_layers_of(self, version: str) -> AsyncIterator[list[str]]:
        def page(after: str, db: Connection) -> list[Any]:
            source = f"SELECT * FROM item_layers WHERE item_id > ? ORDER BY item_id LIMIT {PAGE}"
            values = [to_json(version).decode(), after]
            return sorted(fetch_rows(db, "item_id, instr(layers, ?)", source, values))

        last = ""
        while rows := await self._connection.read(partial(page, last)):
            yield [item_id for item_id, found in rows if found]
            last = rows[-1][0]

    async def read_ledger(self) -> str:
        return await self._connection.read(lambda db: _mark(db, LEDGER) or "")

    async def swap_ledger(self, expected: str, ledger: str) -> None:
        def write(db: Connection) -> None:
            _check_ledger(db, expected)
            db.execute("REPLACE INTO marks VALUES (?, ?)", (LEDGER, ledger))

        await self._connection.write(write)

    async def mark(self, name: str, date: float = 0) -> float:
        if date:
            return await self.advance(name, date, 0)
        return await self._connection.read(lambda db: _mark(db, name) or 0)

    async def advance(self, name: str, date: float, step: float) -> float:
        def write(db: Connection) -> float:
            moved = float(max((_mark(db, name) or 0) + step, date))
            db.execute("REPLACE INTO marks VALUES (?, ?)", (name, moved))
            return moved

        return await self._connection.write(write)

    async def marks(self) -> dict[str, float]:
        query = "SELECT name, value FROM marks WHERE typeof(value) != 'text'"
        return await self._connection.read(lambda db: dict(db.execute(query)))


def _among(item_ids: Sequence[str]) -> str:
    return f"WHERE item_id IN ({placeholders(len(item_ids))})"


def _mark(db: Connection, name: str) -> Any:
    row = db.execute("SELECT value FROM marks WHERE name = ?", [name]).fetchone()
    return row[0] if row else None


def _check_ledger(db: Connection, expected: str) -> None:
    if (_mark(db, LEDGER) or "") != expected:
        raise LedgerChangedError


def _write_items(db: Connection, items: Sequence[StoredItem]) -> None:
    (last,) = db.execute("SELECT coalesce(max(serial), 0) FROM items").fetchone()
    # Serials follow the clock, so a store restored from a backup does not reuse them.
    first = max(last + 1, time.time_ns() // 1000)
    rows, aliases = [], {}
    for serial, item in enumerate(items, first):
        record, _, aliases[item.item_id] = item.record.partition(ALIASES_MARK)
        rows.append((serial, item.item_id, record))
    db.execute(f"REPLACE INTO items VALUES {placeholders(len(rows), '(?, ?, ?)')}", [*chain(*rows)])
    _write_beside(db, "item_aliases", aliases)
    _write_beside(db, "item_layers", {item.item_id: item.layers for item in items})


def _write_beside(db: Connection, table: str, texts: dict[str, str]) -> None:
    """Such a table has a row only for those items whose text is not empty."""
    if empty := [item_id for item_id, text in texts.items() if not text]:
        db.execute(f"DELETE FROM {table} {_among(empty)}", empty)
    if filled := [(item_id, text) for item_id, text in texts.items() if text]:
        statement = f"REPLACE INTO {table} VALUES {placeholders(len(filled), '(?, ?)')}"
        db.execute(statement, [*chain(*filled)])
