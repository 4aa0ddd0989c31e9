"""Ledgers, marks and roll-ups in SQLite."""

from collections.abc import AsyncIterator, Sequence
from sqlite3 import Connection

from service.store.attribution.protocol import Change, Versioned
from service.store.connections.sqlite import PAGE, SqliteConnection

TABLES = (
    "CREATE TABLE ledgers (name TEXT PRIMARY KEY, version INTEGER NOT NULL,"
    " review_at REAL NOT NULL, text TEXT NOT NULL)",
    "CREATE INDEX ledger_reviews ON ledgers (review_at)",
    "CREATE TABLE ledger_entries (total INTEGER NOT NULL)",
    "INSERT INTO ledger_entries VALUES (0)",
    "CREATE TABLE buyers (order_digest TEXT PRIMARY KEY, user_id TEXT NOT NULL) WITHOUT ROWID",
    "CREATE TABLE list_marks (mark TEXT PRIMARY KEY, until REAL NOT NULL) WITHOUT ROWID",
    "CREATE INDEX list_mark_expiry ON list_marks (until)",
    # An id is never used again, or a slow fold could take a new part for one that it has read.
    "CREATE TABLE rollup_parts (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL,"
    " weight INTEGER NOT NULL, text TEXT NOT NULL)",
    "CREATE INDEX rollup_tables ON rollup_parts (name, weight)",
    "CREATE TABLE signing_keys (key TEXT PRIMARY KEY) WITHOUT ROWID",
)
_ADD_PART = "INSERT INTO rollup_parts (name, text, weight) VALUES (?, ?, ?)"


class SqliteAttribution:
    def __init__(self, connection: SqliteConnection) -> None:
        self._connection = connection

    async def read(
        self, names: Sequence[str], marks: Sequence[str]
    ) -> tuple[list[Versioned], set[str]]:
        def read(db: Connection) -> tuple[list[Versioned], set[str]]:
            query = "SELECT version, text FROM ledgers WHERE name = ?"
            ledgers = [Versioned(*db.execute(query, [name]).fetchone() or ()) for name in names]
            return ledgers, {mark for mark in marks if _is_set(db, mark)}

        return await self._connection.read(read)

    async def commit(self, change: Change) -> bool:
        def write(db: Connection) -> bool:
            for ledger in change.ledgers:
                query = "SELECT total(version) FROM ledgers WHERE name = ?"
                if db.execute(query, [ledger.name]).fetchone()[0] != ledger.expected_version:
                    return False
            if any(_is_set(db, mark) for mark in change.marks):
                return False
            for name, _, version, text, review_at in change.ledgers:
                if text:
                    row = name, version, review_at, text
                    db.execute("REPLACE INTO ledgers VALUES (?, ?, ?, ?)", row)
                else:
                    db.execute("DELETE FROM ledgers WHERE name = ?", [name])
            if change.growth:
                db.execute("UPDATE ledger_entries SET total = total + ?", [change.growth])
            db.executemany("INSERT INTO list_marks VALUES (?, ?)", change.marks.items())
            db.executemany(_ADD_PART, [(name, *part) for name, part in change.parts.items()])
            forget = "DELETE FROM buyers WHERE order_digest = ? AND user_id = ?"
            db.executemany(forget, change.buyers_gone)
            db.executemany("REPLACE INTO buyers VALUES (?, ?)", change.buyers)
            return True

        return await self._connection.write(write)

    async def buyers(self, orders: Sequence[str]) -> list[str | None]:
        query = "SELECT max(user_id) FROM buyers WHERE order_digest = ?"
        return await self._connection.read(
            lambda db: [db.execute(query, [order]).fetchone()[0] for order in orders]
        )

    async def all_ledgers(self) -> AsyncIterator[list[str]]:
        async for rows in self._connection.pages("ledgers", "name", "text"):
            yield [text for _, text in rows]

    async def next_reviews(self, limit: int) -> tuple[list[tuple[str, float]], int]:
        def read(db: Connection) -> tuple[list[tuple[str, float]], int]:
            query = "SELECT name, review_at FROM ledgers ORDER BY review_at LIMIT ?"
            (total,) = db.execute("SELECT total FROM ledger_entries").fetchone()
            return db.execute(query, [limit]).fetchall(), total

        return await self._connection.read(read)

    def all_marks(self) -> AsyncIterator[list[tuple[str, float]]]:
        return self._connection.pages("list_marks", "mark", "until")

    async def drop_marks(self, until: float) -> None:
        expired = f"SELECT mark FROM list_marks WHERE until <= ? LIMIT {PAGE}"
        while await self._connection.read(lambda db: db.execute(expired, [until]).fetchone()):
            await self._connection.execute(
                f"DELETE FROM list_marks WHERE mark IN ({expired})", until
            )

    async def tables(self) -> dict[str, int]:
        query = "SELECT name, sum(weight) FROM rollup_parts GROUP BY name"
        return await self._connection.read(lambda db: dict(db.execute(query)))

    async def parts(self, tables: Sequence[str]) -> list[dict[str, str]]:
        query = "SELECT CAST(id AS TEXT), text FROM rollup_parts WHERE name = ?"
        return await self._connection.read(
            lambda db: [dict(db.execute(query, [table])) for table in tables]
        )

    async def replace_parts(self, table: str, ids: Sequence[str], packed: str | None) -> bool:
        def write(db: Connection) -> bool:
            query = "SELECT CAST(id AS TEXT) FROM rollup_parts WHERE name = ?"
            present = {part_id for (part_id,) in db.execute(query, [table])}
            if not present.issuperset(ids) or (present and not ids):
                return False
            db.executemany("DELETE FROM rollup_parts WHERE id = ?", [[int(i)] for i in ids])
            if packed:
                db.execute(_ADD_PART, (table, packed, 0))
            return True

        return await self._connection.write(write)

    async def signing_keys(self) -> list[str]:
        query = "SELECT key FROM signing_keys"
        return await self._connection.read(lambda db: [key for (key,) in db.execute(query)])

    async def add_signing_keys(self, keys: Sequence[str], *, if_none: bool = False) -> None:
        def write(db: Connection) -> None:
            if not (if_none and db.execute("SELECT 1 FROM signing_keys").fetchone()):
                db.executemany("INSERT OR IGNORE INTO signing_keys VALUES (?)", zip(keys))

        await self._connection.write(write)


def _is_set(db: Connection, mark: str) -> bool:
    return bool(db.execute("SELECT 1 FROM list_marks WHERE mark = ?", [mark]).fetchone())
